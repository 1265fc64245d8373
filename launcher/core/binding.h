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
  invocation call;
  bool allows_opaque; /* tensors with no address, whose buffers are then NULL */
  bool lacks_outputs;
  /* In the workspace: */
  void **buffers;        /* for each argument, then each result */
  kiln_tensor **outputs; /* the call's, with the missing ones made */
  extent *writes;
} binding;

static inline size_t binding_workspace_bytes(const kiln_program *program) {
  return program_num_values(program) * (sizeof(void *) + sizeof(kiln_tensor *) + sizeof(extent));
}

/* Checks that a tensor, opaque or not, can be value number `value` of the program on `d`. */
kiln_status tensor_check_value(const kiln_program *program, size_t value, const device *d,
                               const kiln_tensor *t, kiln_error *err);

/* Checks the tensors that the call was given, and fills their b->buffers. It changes none. */
kiln_status binding_check(binding *b, void *workspace, kiln_error *err);

/* Checks likewise, and fills all of b->buffers. If this succeeds, binding_close must follow; if
 * not, the caller's tensors are as they were. It allocates only the missing outputs. On a device
 * that kiln does not drive, tensors may be opaque, and the path gives new outputs their storage. */
kiln_status binding_open(binding *b, void *workspace, kiln_error *err);
/* Consumes the donated inputs. Hands over the new outputs if the launch succeeded, or frees them.
 */
void binding_close(const binding *b, bool succeeded);
