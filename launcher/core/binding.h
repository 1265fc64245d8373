/* Binds the tensors of one call to a program's arguments and results: checks them, makes the
 * missing outputs and carries out donation. */
#pragma once

#include "kiln/launch.h"
#include "launcher/core/program.h"

/* A range of memory that a launch uses for one of the program's values. */
typedef struct extent {
  uintptr_t begin, end;
  size_t value;
} extent;

typedef struct binding {
  const kiln_program *program;
  device *device;
  const int32_t *fates; /* as signature_pair_donations gives them; NULL if nothing is donated */
  kiln_call call;
  bool lacks_outputs;
  /* In the workspace: */
  void **buffers;        /* for each argument, then each result */
  kiln_tensor **outputs; /* the call's, with the missing ones made */
  extent *writes;
} binding;

static inline size_t binding_workspace_bytes(const kiln_program *program) {
  return program_num_values(program) * (sizeof(void *) + sizeof(kiln_tensor *) + sizeof(extent));
}

/* Reads the caller's struct into b->call, and checks its counts against b->program. */
kiln_status binding_read_call(binding *b, const kiln_call *call, kiln_error *err);

/* Fills b->buffers. If this succeeds, one of the next two must follow; if not, the caller's tensors
 * are as they were. It allocates only the missing outputs. */
kiln_status binding_open(binding *b, void *workspace, kiln_error *err);
/* Consumes the donated inputs and hands over the new outputs. */
void binding_commit(const binding *b);
void binding_abandon(const binding *b);
