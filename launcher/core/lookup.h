/* The walk down the tiers: memory, then disk and shared, each under a lease, then the compiler. */
#pragma once

#include "launcher/core/signature.h"

/* One walk, and the work that fell to the walker. Start with all but the first two zero. */
typedef struct lookup {
  const signature *signature;
  bool in_background; /* then it leaves the device's threads to launches */
  const char *source; /* as kiln_executable_info's `cache` */
  double compile_ms, load_ms;
} lookup;

/* The hold's executable is a `struct executable`. */
kiln_status lookup_acquire(lookup *l, cache_hold *out, kiln_error *err);
kiln_executable_info lookup_describe(const lookup *l, const struct executable *e);

/* Sees to it that the stores have the artifact, as far as they can be written. It links no code, so
 * the target may be one that this host cannot run. */
kiln_status lookup_fill(const signature *s, kiln_executable_info *out, kiln_error *err);

/* Which tier would answer: "memory", "disk", "shared" or NULL. It changes nothing. */
const char *lookup_peek(const signature *s);
/* The same without the shared tier, so it never waits for a network. */
const char *lookup_peek_host(const signature *s);
