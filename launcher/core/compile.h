/* Drives the compiler, which generates only the kernels that no tier has. */
#pragma once

#include "launcher/core/signature.h"

typedef struct compile_job {
  store_visit *visit;    /* names the signature, and hears of each step */
  bool on_one_thread;    /* or else on the device's, if they are free */
  bool replaces_kernels; /* rather than reusing them */
  atomic_bool reused_kernels;
} compile_job;

kiln_status compile_artifact(compile_job *job, artifact *out, kiln_error *err);
