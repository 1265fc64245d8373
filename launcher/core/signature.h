/* A signature is a static program, the arguments that are donated, and a path. With the target, it
 * decides what is compiled. */
#pragma once

#include "kiln/launch.h"
#include "launcher/core/program.h"

typedef struct signature {
  const kiln_program *program;
  device *device;
  const launch_path *path;
  const size_t *donated; /* the caller's list */
  size_t num_donated;
  digest key; /* of the signature and the device's key base; names and ordinals do not enter */
} signature;

/* Allocates nothing. The options have been checked, and name a device that has `path`. The
 * signature borrows `program` and what they point to. */
kiln_status signature_form(const kiln_program *program, const kiln_compile_options *options,
                           const launch_path *path, signature *out, kiln_error *err);

static inline const device_entry *signature_entry(const signature *s) {
  return context_entry_of(s->program->context, s->device);
}

static inline store *signature_store(const signature *s) {
  return context_store(s->program->context, s->device);
}

/* For each argument, writes the result that takes its storage, or else one of these. */
enum { NOT_DONATED = -2, DONATED_TO_NONE = -1 };
kiln_status signature_pair_donations(const signature *s, int32_t *fates, kiln_error *err);
