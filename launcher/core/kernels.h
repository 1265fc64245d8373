/* Kernels' code has entries of its own in each tier, so that programs which have kernels in common
 * share the work of compiling them. */
#pragma once

#include "launcher/core/signature.h"

typedef struct kernel_request {
  const signature *signature;
  digest kernel; /* stands for the code, together with the device's key base */
  kiln_status (*make)(const void *state, bytes *out, kiln_error *err);
  const void *state;
  bool is_cubin;     /* made from code that was itself obtained here, so a hit is no news */
  bool replaces;     /* what the cache has, rather than using it */
  bool was_compiled; /* the answer */
} kernel_request;

/* Fills an empty `out` with the code. Threads may ask together. */
kiln_status kernel_obtain(kernel_request *request, bytes *out, kiln_error *err);

/* Does the kernels 0 to count - 1, on the pool's threads unless that is NULL, until one fails. */
typedef kiln_status kernel_task(void *state, size_t kernel, kiln_error *err);
kiln_status kernels_visit(pool *threads, size_t count, kernel_task *task, void *state,
                          kiln_error *err);
