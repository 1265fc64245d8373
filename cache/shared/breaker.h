/* A circuit breaker: after trouble it is open for a while, and each time that the trouble soon
 * returns, for twice as long. Threads may share one, and zero is closed. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct breaker {
  _Atomic int64_t until_ns, pause_ns;
} breaker;

static inline bool breaker_is_open(const breaker *b, int64_t now_ns) {
  return now_ns < b->until_ns;
}

/* False if it was open already. */
bool breaker_trip(breaker *b, int64_t first_pause_ns, int64_t now_ns);
