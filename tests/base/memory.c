#include "base/memory.h"

#include "tests/base/allocations.h"
#include "tests/base/check.h"

TEST(blocks_of_every_size_are_aligned_whole_and_freed) {
  static const size_t sizes[] = {0, 1, 100, (1 << 20) - 1, 1 << 20, 2 << 20, (5 << 20) + 3};
  int64_t live = allocations_live();
  for (size_t i = 0; i < 5 * COUNT_OF(sizes); i++) {
    size_t size = sizes[i % COUNT_OF(sizes)];
    char *data = memory_allocate(size);
    assert_non_null(data);
    assert_int_equal((uintptr_t)data % CACHE_LINE, 0);
    memset(data, 1, size);
    memory_free(data, size);
  }
  assert_int_equal(allocations_live(), live);
}

TEST(large_blocks_start_at_different_places_in_a_page) {
  enum { SIZE = 4 << 20 };
  void *a = memory_allocate(SIZE), *b = memory_allocate(SIZE);
  assert_int_not_equal((uintptr_t)a % 4096, (uintptr_t)b % 4096);
  memory_free(a, SIZE);
  memory_free(b, SIZE);
}

TEST(an_impossible_size_gives_null) {
  assert_null(memory_allocate(SIZE_MAX - 5));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(blocks_of_every_size_are_aligned_whole_and_freed),
      cmocka_unit_test(large_blocks_start_at_different_places_in_a_page),
      cmocka_unit_test(an_impossible_size_gives_null),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
