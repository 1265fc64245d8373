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

/* The time that a service has lately cost beyond what a healthy one would. It is forgiven slowly,
 * so delays that come between long compiles never add up. Threads may share one, and zero is none.
 */
typedef struct delay_debt {
  _Atomic int64_t forgiven_at_ns;
} delay_debt;

/* Returns what is then owed. A negative `ns` pays some back. */
int64_t delay_debt_add(delay_debt *d, int64_t ns, int64_t now_ns);
