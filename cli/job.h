/* What one command holds. Steps fill it in and job_close releases it, so they can simply return. */
#pragma once

#include <jansson.h>
#include <limits.h>

#include "cli/options.h"

typedef enum missing_inputs {
  REFUSE_MISSING,
  MAKE_UP_MISSING,
  ONLY_TYPES_OF_MISSING
} missing_inputs;

typedef struct job {
  const options *options;
  kiln_context *context;
  kiln_compile_options placement;
  kiln_program *program;
  double parse_ms;
  kiln_executable *executable;
  kiln_tensor **inputs, **outputs;
  kiln_call call; /* of those tensors */
  /* What `placement` points to: */
  kiln_type *types;
  int64_t (*shapes)[KILN_MAX_RANK];
  size_t *donated;
  kiln_bucket *buckets;
  json_t *report;       /* what --json prints */
  bool reports_failure; /* the report is complete, and is printed although the command fails */
} job;

/* Creates the context and finds the device. Close the job also after a failure. */
kiln_status job_open(const options *o, job *out, kiln_error *err);
void job_close(job *j);

typedef struct flag_state {
  const char *origin;
  char value[4096];
} flag_state;
/* `name` is that of one of the library's flags. */
flag_state job_flag(const job *j, const char *name);

/* A file's name, with this process's rank for each "{rank}". */
typedef struct own_path {
  char text[PATH_MAX];
} own_path;
own_path job_path(const job *j, const char *pattern);

/* Each replaces what the job held before. */
kiln_status job_read_program(job *j, const char *path, kiln_error *err);
kiln_status job_compile(job *j, kiln_error *err);

/* Compiles without loading. */
kiln_status job_fill_cache(const job *j, kiln_executable_info *out, kiln_error *err);

/* Makes the call from the inputs that the options give, and settles the signature. The first launch
 * makes the outputs, and later ones reuse them unless they are dropped. */
kiln_status job_prepare_call(job *j, missing_inputs missing, kiln_error *err);
/* The same for a measurement, whose inputs are random if none is given. */
kiln_status job_prepare_timed_call(job *j, kiln_error *err);
void job_drop_outputs(const job *j);

/* Both wait for every result. The first launches the executable, and the second leaves it to the
 * context's policy whether to compile. */
kiln_status job_launch(const job *j, kiln_error *err);
kiln_status job_run(const job *j, kiln_error *err);
