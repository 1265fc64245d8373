/* Drives the compiler, which generates only the kernels that no tier has. */
#pragma once

#include "launcher/core/signature.h"

typedef struct compile_job {
  const signature *signature;
  store_visit *visit;    /* hears of each step; may be NULL */
  bool on_one_thread;    /* or else on the device's, if they are free */
  bool replaces_kernels; /* rather than reusing them */
                         /* What the path may report: */
  atomic_bool reused_kernels;
  bool is_unkeepable;        /* the artifact means nothing to another process */
  struct executable *loaded; /* if compiling also loaded it */
} compile_job;

kiln_status compile_artifact(compile_job *job, artifact *out, kiln_error *err);

/* The same, with one more step for each kernel, which turns the compiler's `code` into what the
 * artifact is to hold. Threads call it together. */
typedef kiln_status kernel_finisher(compile_job *job, const plan *p, size_t kernel, bytes *code,
                                    kiln_error *err);
kiln_status compile_and_finish(compile_job *job, kernel_finisher *finish, artifact *out,
                               kiln_error *err);

typedef enum compile_stage { COMPILE_PLAN, COMPILE_LLVM, COMPILE_ASM } compile_stage;

/* Appends a stage, for people. */
kiln_status compile_print(const signature *s, const target *t, compile_stage stage, bytes *out,
                          kiln_error *err);
