/* Turns the name of a target into its description. */
#pragma once

#include <stdbool.h>

#include "base/status.h"
#include "base/target.h"

/* `name` is "host", "x86-64" (SSE2), "x86-64-v2", "x86-64-v3" (AVX2), "x86-64-v4" (AVX-512) or
 * "aarch64" (NEON), or a GPU's "sm_70" and up, such as "sm_90". A GPU's code is PTX for the newest
 * architecture up to its own that LLVM 19 knows, which the driver compiles for any later one, in
 * the oldest version of PTX that has that architecture. */
kiln_status target_resolve(const char *name, target *out, kiln_error *err);

bool target_runs_on_host(const target *t);

bool target_is_x86(const target *t);
/* Whether it has instructions that convert between f16 and f32. */
bool target_converts_f16(const target *t);
/* `name` is in LLVM's notation, without the sign: "sse4.1". */
bool target_has_feature(const target *t, const char *name);
