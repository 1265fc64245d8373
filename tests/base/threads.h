/* Threads for tests. cmocka's assertions belong to the main thread, so these only record. */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "tests/base/check.h"

enum { MOST_THREADS = 16 };

/* Runs `body` on each of `count` items of `size` bytes, all at once. */
static inline void run_together(void *(*body)(void *item), void *items, size_t count, size_t size) {
  pthread_t threads[MOST_THREADS];
  assert_true(count <= MOST_THREADS);
  for (size_t i = 0; i < count; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, body, (char *)items + i * size), 0);
  for (size_t i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

#define RUN_TOGETHER(body, array) run_together(body, array, COUNT_OF(array), sizeof *(array))

/* Returns once `count` threads have come here, so it hangs unless they really run together. */
static inline void meet(atomic_int *arrived, int count) {
  for (++*arrived; *arrived < count;) sched_yield();
}
