/* The boundary between a program at its true sizes and at its buckets'. */
#pragma once

#include "launcher/shapes/boundary.h"
#include "launcher/shapes/refined.h"

kiln_status buckets_acquire(given_types given, const kiln_compile_options *options, bool is_brief,
                            cache_hold *out, kiln_error *err);
