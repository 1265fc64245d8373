/* The memory tier's bounds, with real code. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/base/allocations.h"
#include "tests/base/threads.h"
#include "tests/launcher/fixture.h"

enum { LONGEST = 12000 };

/* Safe in any thread. */
static bool doubles(int length) {
  static _Thread_local float x[LONGEST], y[LONGEST];
  x[length - 1] = (float)length;
  y[length - 1] = 0;
  const char *text = doubling(length);
  kiln_type type = {KILN_F32, 1, (const int64_t[]){length}};
  kiln_program *program;
  kiln_tensor *inputs[1], *outputs[1];
  kiln_program_create(context, text, strlen(text), NULL, &program, NULL);
  kiln_tensor_wrap(context, 0, type, x, inputs, NULL);
  kiln_tensor_wrap(context, 0, type, y, outputs, NULL);
  kiln_run(program, NULL, CALL(inputs, outputs), NULL);
  kiln_tensor_release(inputs[0]);
  kiln_tensor_release(outputs[0]);
  kiln_program_release(program);
  return y[length - 1] == 2 * x[length - 1];
}

typedef struct usage {
  int64_t mappings, heap_bytes, allocations;
} usage;

/* The heap's size counts what LLVM holds too. Sanitizers have heaps and mappings of their own, so
 * there only kiln's allocations and the mappings of code say anything. */
static usage measure(void) {
  FILE *maps = fopen("/proc/self/maps", "r");
  if (!maps) stop("cannot read ", "/proc/self/maps", __FILE__, __LINE__);
  usage now = {.allocations = allocations_live()};
  for (char line[1000]; fgets(line, sizeof line, maps);) now.mappings += !strstr(line, " rw-p ");
  fclose(maps);
  struct mallinfo2 heap = mallinfo2();
  now.heap_bytes = (int64_t)(heap.uordblks + heap.hblkhd);
  return now;
}

TEST(cycles_of_compiling_and_evicting_keep_memory_and_mappings_flat) {
  enum { WARM_UP = 100, KEPT = 8 };
  const char *full = getenv("KILN_TEST_FULL");
  int cycles = full && !strcmp(full, "1") ? 10000 : 500;
  USE_CONTEXT("--no-disk-cache", "--memory-cache-max-mappings=16");
  for (int i = 1; i <= WARM_UP; i++) assert_true(doubles(i));
  usage before = measure();
  for (int i = 1; i <= cycles; i++) assert_true(doubles(WARM_UP + i));
  usage after = measure();
  assert_int_equal(COUNT(COMPILE), WARM_UP + cycles);
  assert_int_equal(COUNT(MEMORY_EVICTION), WARM_UP + cycles - KEPT);
  print_message("%d cycles: %+jd mappings, %+jd bytes of heap, %+jd allocations\n", cycles,
                after.mappings - before.mappings, after.heap_bytes - before.heap_bytes,
                after.allocations - before.allocations);
  assert_true(after.mappings - before.mappings <= 2 * KEPT);
  assert_true(after.heap_bytes - before.heap_bytes < 128 << 10);
  assert_true(after.allocations - before.allocations <= 4);
}

TEST(evicted_code_comes_back_from_the_disk_and_a_held_executable_still_runs) {
  USE_CONTEXT("--memory-cache-max-bytes=1");
  kiln_executable *held = compile(parse(doubling(8)), NULL);
  assert_true(doubles(9));
  assert_int_equal(COUNT(MEMORY_EVICTION), 1);
  kiln_tensor *inputs[] = {filled(f32x8, 2)}, *outputs[] = {filled(f32x8, 0)};
  assert_ok(kiln_launch(held, CALL(inputs, outputs), &err));
  assert_true(is_filled(outputs[0], 4));
  assert_string_equal(tier_of(doubling(8), NULL), "disk");
  assert_int_equal(COUNT(COMPILE), 2);
}

static void *run_many(void *item) {
  int *seed_then_wrong = item, seed = *seed_then_wrong;
  *seed_then_wrong = 0;
  for (int i = 0; i < 150; i++) *seed_then_wrong += !doubles(LONGEST - (i / 3 + seed) % 5);
  return NULL;
}

TEST(threads_run_code_while_others_evict_it) {
  USE_CONTEXT("--memory-cache-max-mappings=4");
  int threads[] = {0, 1, 2, 3};
  RUN_TOGETHER(run_many, threads);
  for (size_t i = 0; i < COUNT_OF(threads); i++) assert_int_equal(threads[i], 0);
  assert_int_equal(COUNT(COMPILE), 5);
  assert_true(COUNT(MEMORY_EVICTION) > 20);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(cycles_of_compiling_and_evicting_keep_memory_and_mappings_flat),
      WITH_CONTEXT(evicted_code_comes_back_from_the_disk_and_a_held_executable_still_runs),
      WITH_CONTEXT(threads_run_code_while_others_evict_it),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
