/* rewrite IN OUT [TYPE]: reads every array, prints its element type, and saves them all again.
 * TYPE is what an untyped array holds. */
#include <kiln/files.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static kiln_dtype dtype_named(const char *name) {
  for (kiln_dtype t = KILN_BOOL; name && kiln_dtype_name(t); t++)
    if (strcmp(kiln_dtype_name(t), name) == 0) return t;
  return 0;
}

int main(int argc, char **argv) {
  if (argc < 3) return 2;
  kiln_context *context = NULL;
  kiln_array_file *file = NULL;
  kiln_error err;
  bool failed =
      kiln_context_create(NULL, &context, &err) || kiln_array_file_open(argv[1], &file, &err);
  size_t count = 0;
  while (kiln_array_file_at(file, count)) count++;
  kiln_named_tensor *arrays = calloc(count + 1, sizeof *arrays);
  if (!arrays) abort();
  for (size_t i = 0; !failed && i < count; i++) {
    kiln_tensor *tensor;
    failed = kiln_array_file_read(file, i, dtype_named(argv[3]), context, 0, &tensor, &err);
    const char *name = kiln_array_file_at(file, i)->name;
    arrays[i] = (kiln_named_tensor){*name ? name : NULL, tensor};
    if (!failed) printf("%s\n", kiln_dtype_name(kiln_tensor_type(tensor).dtype));
  }
  failed = failed || kiln_arrays_save(argv[2], arrays, count, &err);
  if (failed) fprintf(stderr, "%s\n", err.message);
  for (size_t i = 0; i < count; i++) kiln_tensor_release((kiln_tensor *)arrays[i].tensor);
  free(arrays);
  kiln_array_file_release(file);
  kiln_context_release(context);
  return failed;
}
