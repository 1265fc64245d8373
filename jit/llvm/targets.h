/* Turns the name of a target into its description. */
#pragma once

#include <stdbool.h>

#include "base/status.h"
#include "base/target.h"

/* `name` is "host", "x86-64" (SSE2), "x86-64-v2", "x86-64-v3" (AVX2), "x86-64-v4" (AVX-512) or
 * "aarch64" (NEON). */
kiln_status target_resolve(const char *name, target *out, kiln_error *err);

bool target_runs_on_host(const target *t);
