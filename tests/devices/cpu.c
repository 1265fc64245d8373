#include "devices/cpu/cpu.h"

#include <stdlib.h>

#include "tests/base/allocations.h"
#include "tests/base/check.h"

enum { THREADS = 3 };

static device *cpu;

static int open_cpu(__attribute__((unused)) void **state) {
  return cpu_open(&(flags){.cpu_device_count = 1, .threads = THREADS}, &cpu, NULL);
}

static int close_cpu(__attribute__((unused)) void **state) {
  cpu->driver->destroy(cpu);
  return 0;
}

static uint64_t next_random(void) {
  static uint64_t counter;
  return hash_mix(hash_mix(0, counter++), 1);
}

/* Exactly as large as asked and at an odd address, so that sanitizers see any liberty taken. */
static char *odd_buffer(size_t size) {
  return (char *)test_malloc(size + 1) + 1;
}

static uint64_t element(const char *array, size_t index, size_t width) {
  uint64_t value = 0;
  memcpy(&value, array + index * width, width);
  return value;
}

/* Pairs of key and position that strictly ascend can only be the stable order. */
static void assert_stably_sorted(const char *positions, const char *keys, size_t count,
                                 size_t width) {
  uint64_t last_key = 0, last_position = 0;
  for (size_t i = 0; i < count; i++) {
    uint64_t position = element(positions, i, sizeof(int32_t));
    assert_true(position < count);
    uint64_t key = element(keys, position, width);
    assert_true(!i || key > last_key || (key == last_key && position > last_position));
    last_key = key;
    last_position = position;
  }
}

static void check_argsort(plan_routine routine, size_t count, uint64_t varying_bits) {
  enum { ROWS = 5 };
  size_t width = routine == ROUTINE_ARGSORT_U32 ? 4 : 8;
  char *keys = odd_buffer(ROWS * count * width), *positions = odd_buffer(ROWS * count * 4);
  uint64_t fixed_bits = next_random() & ~varying_bits;
  for (size_t i = 0; i < ROWS * count; i++)
    memcpy(keys + i * width, &(uint64_t){fixed_bits | (next_random() & varying_bits)}, width);
  size_t stride = routine_scratch_bytes(routine, count);
  char *scratch = test_malloc(THREADS * stride);
  plan_step step = {.kind = STEP_ROUTINE,
                    .callee = routine,
                    .workers = 64,
                    .items = ROWS,
                    .size = count,
                    .kept = count};
  cpu->driver->run(
      cpu, &(device_work){&step, NULL, (void *[]){positions, keys}, scratch, stride, NULL, false});
  for (size_t row = 0; row < ROWS; row++)
    assert_stably_sorted(positions + row * count * 4, keys + row * count * width, count, width);
  char *firsts = odd_buffer(ROWS * count * 4);
  for (step.kept = 1; step.kept < count; step.kept *= 7) {
    cpu->driver->run(
        cpu, &(device_work){&step, NULL, (void *[]){firsts, keys}, scratch, stride, NULL, false});
    for (size_t row = 0; row < ROWS; row++)
      assert_memory_equal(firsts + row * step.kept * 4, positions + row * count * 4, step.kept * 4);
  }
  test_free(firsts - 1);
  test_free(scratch);
  test_free(positions - 1);
  test_free(keys - 1);
}

TEST(argsort_is_stable_at_every_length_and_spread) {
  static const size_t counts[] = {0, 1, 2, 7, 48, 49, 300, 1535, 1536, 9000};
  static const uint64_t spreads[] = {0,
                                     1,
                                     0xff00,
                                     0x80000001,
                                     UINT32_MAX,
                                     0x1ffffffff,
                                     0x8000000000000fff,
                                     0xffff000000000003,
                                     0x0000100000100010,
                                     UINT64_MAX};
  for (size_t c = 0; c < COUNT_OF(counts); c++) {
    for (size_t s = 0; s < COUNT_OF(spreads); s++) {
      check_argsort(ROUTINE_ARGSORT_U32, counts[c], spreads[s]);
      check_argsort(ROUTINE_ARGSORT_U64, counts[c], spreads[s]);
    }
  }
}

TEST(copies_are_whole_however_they_are_split) {
  static const size_t sizes[] = {0, 1, 4096, 4097, 1000003};
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    char *from = odd_buffer(sizes[i]), *to = odd_buffer(sizes[i]);
    for (size_t at = 0; at < sizes[i]; at++) from[at] = (char)next_random();
    plan_step step = {.kind = STEP_COPY, .workers = THREADS, .size = sizes[i]};
    cpu->driver->run(cpu, &(device_work){.step = &step, .buffers = (void *[]){to, from}});
    assert_memory_equal(to, from, sizes[i]);
    test_free(from - 1);
    test_free(to - 1);
  }
}

TEST(more_than_the_host_has_is_refused) {
  assert_null(cpu->driver->allocate(cpu, (size_t)1 << 46));
  assert_null(cpu->driver->allocate(cpu, SIZE_MAX));
}

static kiln_status open_three(kiln_error *err) {
  device *devices[3];
  TRY(cpu_open(&(flags){.cpu_device_count = 3}, devices, err));
  for (int i = 0; i < 3; i++) {
    assert_int_equal(devices[i]->info.ordinal, i);
    devices[i]->driver->destroy(devices[i]);
  }
  return KILN_OK;
}

TEST(opening_survives_each_failed_allocation) {
  fail_each_allocation(open_three);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(argsort_is_stable_at_every_length_and_spread),
      cmocka_unit_test(copies_are_whole_however_they_are_split),
      cmocka_unit_test(more_than_the_host_has_is_refused),
      cmocka_unit_test(opening_survives_each_failed_allocation),
  };
  return cmocka_run_group_tests(tests, open_cpu, close_cpu);
}
