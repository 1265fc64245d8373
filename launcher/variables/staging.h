/* Serves `kiln.read_variable` and `kiln.assign_variable` for one run at a time. What is assigned is
 * kept aside, where later reads find it, until the run has succeeded. */
#pragma once

#include "launcher/variables/bound.h"

typedef struct staging staging;

kiln_status staging_create(const kiln_bound_program *bound, staging **out, kiln_error *err);
/* Accepts NULL. */
void staging_free(staging *s);

/* Forgets the last run's assignments, and joins the call's servers. From here to the commit, the
 * caller holds the locks. */
void staging_begin(staging *s, invocation *call);

/* Does all that could fail, and changes no variable. */
kiln_status staging_prepare(staging *s, kiln_error *err);
void staging_commit(staging *s);
