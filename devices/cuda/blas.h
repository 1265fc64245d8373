/* cuBLAS, opened at run time by the first program that has a use for it. */
#pragma once

#include "devices/cuda/gpu.h"

/* Whether the GPU's dots go to cuBLAS, which never changes. It fails only if the library was named
 * and cannot be used, or if memory is lacking. */
kiln_status blas_find(gpu *g, bool *is_there, kiln_error *err);

/* Under the lock, with the context current. `buffers` are c, a and b. */
kiln_status blas_multiply(gpu *g, const plan_dot *dot, void *const *buffers, cu_stream stream,
                          kiln_error *err);
