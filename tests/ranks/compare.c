/* ranks_compare PARTITIONS WAY PROGRAM...: each rank runs programs that have no arguments, once
 * with the other ranks and once on a parallel device of its own, and demands the same bits. WAY is
 * "interpret" or the name of a mode. */
#include <string.h>

#include "tests/ranks/require.h"

enum { MOST_RANKS = 16, MOST_RESULTS = 512 };

static kiln_context *context;
static kiln_device_id parallel;
static const char *way;

static kiln_program *read_program(const char *path) {
  static char text[1 << 20];
  FILE *file = fopen(path, "r");
  REQUIRE(file);
  size_t size = fread(text, 1, sizeof text, file);
  fclose(file);
  kiln_program *program;
  REQUIRE_OK(kiln_program_create(context, text, size, NULL, &program, &err));
  return program;
}

static void run(const kiln_program *program, kiln_device_id device, kiln_tensor **outputs) {
  kiln_call call = {sizeof call, NULL, 0, outputs, kiln_program_num_results(program), NULL};
  REQUIRE(call.num_outputs <= MOST_RESULTS);
  for (size_t i = 0; i < call.num_outputs; i++)
    REQUIRE_OK(kiln_tensor_create(context, device, kiln_program_result(program, i)->type, NULL,
                                  &outputs[i], &err));
  if (!strcmp(way, "interpret")) {
    REQUIRE_OK(kiln_interpret(program, &call, &err));
    return;
  }
  kiln_compile_options options = {.struct_size = sizeof options, .device = device};
  while (strcmp(kiln_mode_name(options.mode), way) != 0) options.mode++;
  REQUIRE_OK(kiln_run(program, &options, &call, &err));
}

static bool is_own_part(const kiln_tensor *got, const kiln_tensor *packed) {
  const kiln_rank_info *place = kiln_rank_describe(context);
  kiln_tensor *parts[MOST_RANKS];
  void *left, *right;
  REQUIRE_OK(kiln_tensor_unpack(packed, parts, place->size, &err));
  REQUIRE_OK(kiln_tensor_device_pointer(got, &left, &err));
  REQUIRE_OK(kiln_tensor_device_pointer(parts[place->rank], &right, &err));
  bool is_same = !kiln_tensor_size(got) || !memcmp(left, right, kiln_tensor_size(got));
  for (int i = 0; i < place->size; i++) kiln_tensor_release(parts[i]);
  return is_same;
}

static size_t compare(const char *path) {
  kiln_program *program = read_program(path);
  size_t count = kiln_program_num_results(program);
  kiln_tensor *got[MOST_RESULTS], *expected[MOST_RESULTS];
  run(program, 0, got);
  run(program, parallel, expected);
  for (size_t i = 0; i < count; i++) {
    snprintf(err.message, sizeof err.message, "%s differs in result %zu", path, i);
    REQUIRE(is_own_part(got[i], expected[i]));
    kiln_tensor_release(got[i]);
    kiln_tensor_release(expected[i]);
  }
  kiln_program_release(program);
  return count;
}

int main(int argc, char **argv) {
  REQUIRE(argc > 3);
  size_t partitions = strtoul(argv[1], NULL, 10), compared = 0;
  way = argv[2];
  REQUIRE_OK(kiln_context_create(NULL, &context, &err));
  REQUIRE_OK(kiln_ranks_join(
      context, &(kiln_ranks_options){sizeof(kiln_ranks_options), partitions, NULL}, &err));
  const kiln_rank_info *place = kiln_rank_describe(context);
  REQUIRE(place->size <= MOST_RANKS);
  kiln_parallel_options grid = {sizeof grid, (kiln_device_id[MOST_RANKS]){0}, place->size,
                                partitions};
  REQUIRE_OK(kiln_parallel_device_create(context, "/device:PARALLEL:0", &grid, &parallel, &err));
  for (int i = 3; i < argc; i++) compared += compare(argv[i]);
  printf("%zu\n", compared);
  kiln_context_release(context); /* which leaves the job */
  return 0;
}
