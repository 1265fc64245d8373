/* The parts of `kiln check`. A *case* is one self-checking function, in a module of its own. */
#pragma once

#include <stdatomic.h>

#include "cli/job.h"

typedef enum verdict { PASSED, FAILED, REFUSED, UNCHECKED, NUM_VERDICTS } verdict;

/* Runs cases, one at a time. */
typedef struct checker {
  job job;
  /* Of the running case. */
  const char *file_name, *text;
  size_t size, kernels;
  atomic_size_t checks; /* made so far */
} checker;

/* Close the job also after a failure. */
kiln_status checker_open(const options *o, checker *out, kiln_error *err);

/* A list with an object for each case: "file", "line", "function" if known, "verdict" as a number,
 * and then "checks" and "kernels" if it passed, or else "reason". NULL if memory ran out. */
json_t *check_file(checker *c, const char *path);

/* A function of the running case's module. NULL for `name` is the default entry. */
kiln_status read_function(const checker *c, const char *name, kiln_program **out, kiln_error *err);

/* Serves `check.expect_eq`, `check.expect_almost_eq` and `check.expect_close`. */
kiln_status serve_expectations(checker *c, kiln_error *err);

/* Serves `interpreter.run_parallel`. */
kiln_status serve_replicas(checker *c, kiln_error *err);
