/* Kernels' object files have entries of their own in each tier, so that programs which have kernels
 * in common share the work of compiling them. */
#pragma once

#include "jit/jit.h"
#include "launcher/core/context.h"

typedef struct kernel_request {
  const kiln_context *context;
  const jit_lowered *lowered;
  size_t kernel;
  bool replaces;     /* what the cache has, rather than using it */
  bool was_compiled; /* the answer */
} kernel_request;

/* Appends the object file. Threads may ask together. */
kiln_status kernel_obtain(kernel_request *request, bytes *out, kiln_error *err);
