/* Compares compiled code with the interpreter on random programs. Integers must be equal. Floats
 * must be within the error that the generator derived for them, which for most is none. */
#pragma once

#include "tests/random/execution.h"

/* One target. Some programs run in the second context too, and must give the same bits there. */
typedef struct machine {
  const char *flag;
  kiln_context *threaded, *serial;
  const remote_device *device; /* NULL for the CPU */
} machine;

typedef struct seeds {
  uint64_t first, count;
  uint64_t count_with_large; /* past so many, the seeds of large programs are left out */
} seeds;

/* KILN_RANDOM_SEED is the first seed and KILN_RANDOM_COUNT the number of programs. */
seeds seeds_to_try(uint64_t usual_count, uint64_t full_count);
program_options options_for(uint64_t seed);

/* The machines take the seeds in turn. Prints each failure with the shortest program that shows
 * it, and stops after a few. */
int count_disagreements(const machine *machines, size_t num_machines, seeds range);

bool outcomes_agree(const program *p, const outcome *actual, const outcome *expected,
                    kiln_error *err);
double float_at(const value *v, const void *data, int64_t i);
