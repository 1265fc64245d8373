#include "tests/base/allocations.h"

#include <errno.h>
#include <stdatomic.h>

#include "tests/base/check.h"

static _Atomic int64_t made, live;
static _Atomic int64_t first_to_fail = INT64_MAX, last_to_fail;

int64_t allocations_made(void) {
  return made;
}

int64_t allocations_live(void) {
  return live;
}

static bool must_fail(void) {
  int64_t number = made++;
  return number >= first_to_fail && number <= last_to_fail;
}

static void *counted(void *memory) {
  live += memory != NULL;
  return memory;
}

#define WRAP(type, name, ...)                                                                      \
  type real_##name(__VA_ARGS__) __asm__("__real_" #name);                                          \
  type wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                          \
  type wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size) {
  return must_fail() ? NULL : counted(real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size) {
  return must_fail() ? NULL : counted(real_calloc(count, size));
}

WRAP(void *, aligned_alloc, size_t alignment, size_t size) {
  return must_fail() ? NULL : counted(real_aligned_alloc(alignment, size));
}

WRAP(void *, realloc, void *old, size_t size) {
  if (must_fail()) return NULL;
  return old ? real_realloc(old, size) : counted(real_malloc(size));
}

WRAP(int, posix_memalign, void **out, size_t alignment, size_t size) {
  int error = must_fail() ? ENOMEM : real_posix_memalign(out, alignment, size);
  live += !error;
  return error;
}

WRAP(void, free, void *memory) {
  live -= memory != NULL;
  real_free(memory);
}

/* False once the attempt ends before the allocation that was to fail. */
static bool fail_from(kiln_status (*attempt)(kiln_error *err), int64_t number, bool persistently) {
  int64_t live_before = live, first = made + number;
  last_to_fail = persistently ? INT64_MAX : first;
  first_to_fail = first;
  kiln_error err;
  kiln_status status = attempt(&err);
  first_to_fail = INT64_MAX;
  bool has_failed = made > first;
  if (status != KILN_OK && !(has_failed && status == KILN_OUT_OF_MEMORY))
    fail_msg("failing allocation %jd: %s", (intmax_t)number, err.message);
  if (live != live_before) fail_msg("failing allocation %jd leaks", (intmax_t)number);
  return has_failed;
}

void fail_each_allocation(kiln_status (*attempt)(kiln_error *err)) {
  assert_ok(attempt(&err)); /* fills what lives as long as the process */
  for (int persistently = 0; persistently < 2; persistently++) {
    int64_t number = 0;
    while (fail_from(attempt, number, persistently)) number++;
    assert_true(number > 0);
  }
}
