/* Runs an exported model on the arrays of a NumPy file, and prints its results:
 *
 *   exported model.mlir inputs.npz
 */
#include <kiln/kiln.h>
#include <stdio.h>
#include <stdlib.h>

static kiln_error err;

static void check(kiln_status status) {
  if (status == KILN_OK) return;
  fprintf(stderr, "%s\n", err.message);
  exit(1);
}

static void *need(void *pointer, const char *what) {
  if (pointer) return pointer;
  perror(what);
  exit(1);
}

/* The file may be text or bytecode. */
static kiln_program *read_program(kiln_context *context, const char *path) {
  FILE *file = need(fopen(path, "rb"), path);
  char *source = NULL;
  size_t size = 0;
  for (size_t capacity = 4096; !feof(file) && !ferror(file); capacity *= 2) {
    source = need(realloc(source, capacity), path);
    size += fread(source + size, 1, capacity - size, file);
  }
  need(ferror(file) ? NULL : file, path);
  fclose(file);
  kiln_program *program;
  kiln_program_options options = {.struct_size = sizeof options, .file_name = path};
  check(kiln_program_create(context, source, size, &options, &program, &err));
  free(source);
  return program;
}

static void print_tensor(const kiln_tensor *tensor) {
  kiln_type type = kiln_tensor_type(tensor);
  void *data;
  check(kiln_tensor_device_pointer(tensor, &data, &err));
  char name[256];
  kiln_type_format(type, name, sizeof name);
  printf("%s:", name);
  for (size_t i = 0; i < kiln_tensor_size(tensor) / kiln_dtype_size(type.dtype); i++)
    printf(" %g", kiln_element_get(type.dtype, data, i).real);
  printf("\n");
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s MODEL INPUTS.npz\n", argv[0]);
    return 2;
  }
  kiln_context *context;
  check(kiln_context_create(NULL, &context, &err));
  kiln_program *program = read_program(context, argv[1]);
  size_t inputs = kiln_program_num_arguments(program), outputs = kiln_program_num_results(program);
  kiln_tensor **tensors = need(calloc(inputs + outputs + 1, sizeof *tensors), "tensors");

  kiln_array_file *arrays;
  check(kiln_array_file_open(argv[2], &arrays, &err));
  for (size_t i = 0; i < inputs; i++) {
    kiln_dtype dtype = kiln_program_argument(program, i)->type.dtype;
    check(kiln_array_file_read(arrays, i, dtype, context, 0, &tensors[i], &err));
  }
  kiln_array_file_release(arrays);

  /* The outputs are NULL, so the call makes them. Only the first process to come compiles. */
  kiln_call call = {sizeof call, tensors, inputs, tensors + inputs, outputs, NULL};
  check(kiln_run(program, NULL, &call, &err));
  for (size_t i = 0; i < outputs; i++) print_tensor(call.outputs[i]);

  for (size_t i = 0; i < inputs + outputs; i++) kiln_tensor_release(tensors[i]);
  free(tensors);
  kiln_program_release(program);
  kiln_context_release(context);
  return 0;
}
