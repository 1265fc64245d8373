/* Runs a generated program through the public API, in memory that shows a stray access. */
#pragma once

#include "kiln/kiln.h"
#include "tests/random/program.h"

/* How to run it. */
typedef struct execution {
  kiln_context *context;
  bool is_interpreted;
  uint64_t seed; /* chooses donations, misalignments and who allocates each output */
} execution;

typedef struct outcome {
  void *results[MAX_RESULTS];
} outcome;

/* Also fails if the launch changed an input that was not donated, or wrote outside a tensor. Give
 * *out to outcome_free either way. */
kiln_status execute(const program *p, execution how, outcome *out, kiln_error *err);
void outcome_free(outcome *o);
