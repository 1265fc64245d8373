/* The boundary that a device's shape functions put around a static program. */
#pragma once

#include "launcher/shapes/boundary.h"

kiln_status layouts_acquire(const kiln_program *program, const kiln_compile_options *options,
                            bool is_brief, cache_hold *out, kiln_error *err);
