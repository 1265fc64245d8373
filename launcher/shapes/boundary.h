/* A boundary runs one static program in the place of another, whose tensors it lays out anew.
 * Shape functions make boundaries, and so do buckets: a bucket is a layout with padding. */
#pragma once

#include "kiln/shapes.h"
#include "launcher/core/program.h"
#include "launcher/stages.h"

/* Immutable once made. It is the context's, so it keeps its programs but does not retain them. */
typedef struct boundary {
  const kiln_program *outer; /* what the caller sees */
  const kiln_program *inner; /* what runs, on physical types; NULL if that is `outer` after all */
  kiln_layout *layouts;      /* of the arguments, then the results */
  bool is_hidden;            /* the caller's tensors never have these layouts */
  launch_stage next;
  char *remark; /* why there is no `inner`; may be NULL */
} boundary;

static inline const kiln_program *boundary_program(const boundary *b) {
  return b->inner ? b->inner : b->outer;
}

/* Fills a zeroed boundary. What it has set is freed for it, also if it fails. */
typedef kiln_status boundary_maker(const void *state, boundary *b, kiln_error *err);

/* For a maker. Both turn a retained program into one that the boundary keeps, and the first gives
 * it plain layouts. */
kiln_status boundary_set_outer(boundary *b, kiln_program *outer, kiln_error *err);
void boundary_set_inner(boundary *b, kiln_program *inner);

/* Finds or makes the boundary that `key` stands for, which is the hold's `executable`. A brief hold
 * is cheaper, but must end before the API call does. */
kiln_status boundary_acquire(kiln_context *context, digest key, bool is_brief, boundary_maker *make,
                             const void *state, cache_hold *out, kiln_error *err);

/* These go on to the next stage, and take the hold. */
kiln_status boundary_compile(const cache_hold *hold, const kiln_compile_options *options,
                             kiln_executable **out, kiln_error *err);
kiln_status boundary_run(const cache_hold *hold, const kiln_compile_options *options,
                         const invocation *call, kiln_error *err);
/* Gives the retained program that would run, and takes the hold. */
kiln_program *boundary_take_program(const cache_hold *hold);
