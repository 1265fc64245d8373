/* A signature is a program, the arguments that are donated, and the shapes that a device gives its
 * arguments and results. With the target, it decides what is compiled. */
#pragma once

#include "kiln/launch.h"
#include "launcher/core/program.h"

typedef struct signature {
  const kiln_program *program;
  device *device;
  const size_t *donated; /* the caller's list */
  size_t num_donated;
  bool has_identity_shapes;
  digest key; /* of the signature and the context's key base; names and ordinals do not enter */
} signature;

/* Allocates nothing. The signature borrows `program` and what `options` points to. */
kiln_status signature_form(const kiln_program *program, const kiln_compile_options *options,
                           signature *out, kiln_error *err);

/* For each argument, writes the result that takes its storage, or else one of these. */
enum { NOT_DONATED = -2, DONATED_TO_NONE = -1 };
kiln_status signature_pair_donations(const signature *s, int32_t *fates, kiln_error *err);
