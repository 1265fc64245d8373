/* Names for generated code, in the file where Linux's perf looks for them. */
#pragma once

#include "base/plan.h"
#include "base/status.h"

/* Adds a line to /tmp/perf-PID.map. Threads may do so together. */
kiln_status perf_map_add(digest kernel, kernel_function *code, size_t size, kiln_error *err);
