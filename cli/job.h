/* What one command holds. Steps fill it in and job_close releases it, so they can simply return. */
#pragma once

#include <jansson.h>

#include "cli/options.h"

typedef struct job {
  const options *options;
  kiln_context *context;
  kiln_compile_options placement;
  kiln_program *program;
  double parse_ms;
  kiln_executable *executable;
  kiln_tensor **inputs, **outputs;
  kiln_call call;       /* of those tensors */
  json_t *report;       /* what --json prints */
  bool reports_failure; /* the report is complete, and is printed although the command fails */
} job;

/* Creates the context and finds the device. Close the job also after a failure. */
kiln_status job_open(const options *o, job *out, kiln_error *err);
void job_close(job *j);

/* Each replaces what the job held before. */
kiln_status job_read_program(job *j, const char *path, kiln_error *err);
kiln_status job_compile(job *j, kiln_error *err);

/* Compiles without loading. */
kiln_status job_fill_cache(const job *j, kiln_executable_info *out, kiln_error *err);

/* Makes the call: the inputs that the options give, and room for the results. With `make_up`,
 * arguments that remain get random values. */
kiln_status job_prepare_call(job *j, bool make_up, kiln_error *err);

/* Both wait for every result. The first launches the executable, and the second leaves it to the
 * context's policy whether to compile. */
kiln_status job_launch(const job *j, kiln_error *err);
kiln_status job_run(const job *j, kiln_error *err);
