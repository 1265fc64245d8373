/* Google Benchmark, as much of it as benchmarks written in C need. */
#pragma once

#include <stddef.h>

#include "kiln/status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct micro_benchmark {
  const char *name;
  kiln_status (*iteration)(void *state, kiln_error *err);
} micro_benchmark;

/* Runs those that the command line selects, and reports wall time and allocations per iteration.
 * Returns an exit code, which is not 0 if any of them failed. */
int run_benchmarks(const micro_benchmark *benchmarks, size_t count, void *state, int argc,
                   char **argv);

#ifdef __cplusplus
}
#endif
