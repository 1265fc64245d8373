/* Times complete launches of a job's executable. */
#pragma once

#include "cli/buffer.h"
#include "cli/job.h"

/* Zero is empty. The owner frees the samples' data, also after a failure. */
typedef struct timings {
  size_t batch;   /* launches in each sample */
  buffer samples; /* doubles, sorted: microseconds per launch */
} timings;

/* Keeps what a process pays once out of the compile time: starting LLVM, cuBLAS or a plugin. */
kiln_status warm_up(const job *j, kiln_error *err);

/* For as long as --seconds says. */
kiln_status time_launches(const job *j, timings *t, kiln_error *err);

size_t sample_count(const timings *t);
/* Interpolates between neighbouring samples. */
double percentile(const timings *t, double percent);
