/* Finds out, from how long launches take, whether their threads are any help.
 *
 * That cannot be known when compiling. Handing data to another core costs five times as much if the
 * two share no cache, a virtual machine's cores move about, and another process may have the core.
 * Results are the same on any number of threads, so only the time is at stake. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Zero is the start, in which threads are used. Any thread may use one at any time. */
typedef struct pace {
  atomic_bool is_alone;
  atomic_bool is_busy; /* guards the rest */
  int launches, losses;
  int64_t elapsed_ns;
  double best_ns;  /* for a unit of work, in this spell of launches */
  double alone_ns; /* the same in the last spell alone; 0 before the first */
} pace;

/* Whether the next launch should stay on the caller's thread. */
static inline bool pace_is_alone(const pace *p) {
  return atomic_load_explicit(&p->is_alone, memory_order_relaxed);
}

typedef struct lap {
  bool was_alone;
  int64_t ns;
  int64_t steps; /* that could use more than one thread */
  int64_t work;  /* the sum of the steps' `workers`, each of which stands for about a microsecond */
} lap;

void pace_record(pace *p, lap launch);
