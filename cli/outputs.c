#include "cli/outputs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/buffer.h"
#include "cli/literal.h"

kiln_status check_outputs(const job *j, kiln_error *err) {
  const char *path = j->options->output, *extension = path ? strrchr(path, '.') : NULL;
  size_t count = kiln_program_num_results(j->program);
  if (!extension || strcmp(extension, ".npy") != 0 || count == 1) return KILN_OK;
  return FAIL_USAGE(err, "%s can hold one result, but there are %zu; name an .npz file", path,
                    count);
}

static kiln_status save(const job *j, const char *path, kiln_error *err) {
  size_t count = j->call.num_outputs;
  kiln_named_tensor *results = calloc(count + 1, sizeof *results);
  if (!results) return FAIL_NO_MEMORY(err);
  for (size_t i = 0; i < count; i++) results[i].tensor = j->outputs[i];
  kiln_status status = is_standard_stream(path)
                           ? kiln_arrays_write(STDOUT_FILENO, results, count, err)
                           : kiln_arrays_save(path, results, count, err);
  free(results);
  if (status != KILN_OK)
    describe_failure(err, "cannot write %s: %s",
                     is_standard_stream(path) ? "the standard output" : path, err->message);
  return status;
}

static kiln_status print(const job *j, size_t index, kiln_error *err) {
  const char *name = kiln_program_result(j->program, index)->name;
  array a = {0};
  kiln_status status = array_from_tensor(j->context, j->outputs[index], &a, err);
  if (status == KILN_OK) {
    printf("arr_%zu: %s%s%s\n", index, type_label(array_type(&a)).text, *name ? " " : "", name);
    literal_print(&a, stdout);
    putchar('\n');
  }
  array_free(&a);
  return status;
}

kiln_status deliver_outputs(const job *j, kiln_error *err) {
  if (j->options->output) return save(j, job_path(j, j->options->output).text, err);
  for (size_t i = 0; !j->options->json && i < j->call.num_outputs; i++) TRY(print(j, i, err));
  return KILN_OK;
}
