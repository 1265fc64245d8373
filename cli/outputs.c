#include "cli/outputs.h"

#include <stdlib.h>
#include <string.h>

#include "cli/formats/literal.h"
#include "cli/formats/npy.h"
#include "cli/formats/npz.h"

static bool names_npy(const char *path) {
  const char *extension = strrchr(path, '.');
  return extension && strcmp(extension, ".npy") == 0;
}

kiln_status check_outputs(const job *j, kiln_error *err) {
  const char *path = j->options->output;
  size_t count = kiln_program_num_results(j->program);
  if (!path || !names_npy(path) || count == 1) return KILN_OK;
  return FAIL_USAGE(err, "%s can hold one result, but there are %zu; name an .npz file", path,
                    count);
}

static kiln_status save(const array *results, size_t count, const char *path, kiln_error *err) {
  buffer file = {0};
  kiln_status status =
      names_npy(path) ? npy_encode(results, &file, err) : npz_encode(results, count, &file, err);
  if (status == KILN_OK) status = write_file(path, &file, err);
  free(file.data);
  return status;
}

static void print(const kiln_program *program, const array *results, size_t count) {
  for (size_t i = 0; i < count; i++) {
    const kiln_value_info *result = kiln_program_result(program, i);
    printf("arr_%zu: %s%s%s\n", i, type_label(result->type).text, *result->name ? " " : "",
           result->name);
    literal_print(&results[i], stdout);
    putchar('\n');
  }
}

static kiln_status deliver(const job *j, array *results, size_t count, kiln_error *err) {
  for (size_t i = 0; i < count; i++) TRY(array_from_tensor(j->outputs[i], &results[i], err));
  if (j->options->output) return save(results, count, j->options->output, err);
  print(j->program, results, count);
  return KILN_OK;
}

kiln_status deliver_outputs(const job *j, kiln_error *err) {
  if (j->options->json && !j->options->output) return KILN_OK;
  size_t count = j->call.num_outputs;
  array *results = calloc(count + 1, sizeof *results);
  if (!results) return FAIL_NO_MEMORY(err);
  kiln_status status = deliver(j, results, count, err);
  for (size_t i = 0; i < count; i++) free(results[i].data);
  free(results);
  return status;
}
