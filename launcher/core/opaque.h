/* The walk down the stored tiers for code that kiln neither parses nor keeps in memory, such as a
 * wrapped plugin's: disk, then shared, then the maker, each under its lease. */
#pragma once

#include "base/bytes.h"
#include "launcher/core/context.h"

typedef struct opaque_recipe {
  /* Borrows the bytes. A failure is a miss. */
  kiln_status (*adopt)(void *state, const void *data, size_t size, kiln_error *err);
  /* Leaves `out` empty if what it made cannot be kept. The leases are renewed meanwhile. */
  kiln_status (*make)(void *state, bytes *out, kiln_error *err);
  const char *description; /* as description.h writes one; may be NULL */
} opaque_recipe;

/* After success, exactly one call of the recipe has succeeded. It reports the hit, or the miss and
 * the compile, and heeds --require-cached. */
kiln_status opaque_obtain(const kiln_context *context, digest key, const opaque_recipe *recipe,
                          void *state, kiln_error *err);
