/* The matrix decompositions that JAX exports as custom calls, served by LAPACK. */
#pragma once

#include "kiln/host.h"

/* The function that serves `target`, or NULL, and its state. It opens LAPACK when first run. */
kiln_host_function *lapack_function_for(const char *target, void **state);
