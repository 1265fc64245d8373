/* One call, as it passes down through the launcher. */
#pragma once

#include <stdatomic.h>

#include "jit/ir/ir.h"
#include "kiln/launch.h"

/* Zero is not cancelled. */
struct kiln_cancellation {
  atomic_int is_cancelled;
};

typedef struct invocation invocation;
typedef struct extern_server extern_server;

/* Does the work of some externs. A chain of these ends with the context's own; whoever knows more,
 * such as which replica this is, puts a server in front for the length of a call. */
struct extern_server {
  const extern_server *next;
  bool (*serves)(const extern_server *self, const ir_op *op);
  /* `buffers` are as for `outside.call`. One that waits also watches call->cancellation. */
  kiln_status (*call)(const extern_server *self, const ir_op *op, void *const *buffers,
                      const invocation *call, kiln_error *err);
};

/* The tensors follow the rules of kiln_call. */
struct invocation {
  kiln_tensor *const *inputs;
  size_t num_inputs;
  kiln_tensor **outputs;
  size_t num_outputs;
  const kiln_cancellation *cancellation; /* never NULL */
  const extern_server *servers;
  const kiln_program *program; /* for servers alone: the one whose extern it is */
  kiln_profiler *profiler;     /* may be NULL */
  void *profiler_state;
};

/* From the caller's struct, whose counts it checks against the program's. */
kiln_status invocation_read(const kiln_program *program, const kiln_call *call, invocation *out,
                            kiln_error *err);
/* One with no tensors yet, that nothing cancels. */
invocation invocation_plain(const kiln_context *context);

/* That of the call's first tensor, or else the default. Binding refuses any that are elsewhere. */
struct device *invocation_device(const kiln_context *context, const invocation *call);

bool invocation_can_be_cancelled(const invocation *call);

static inline kiln_status invocation_check_cancelled(const invocation *call, kiln_error *err) {
  if (!atomic_load_explicit(&call->cancellation->is_cancelled, memory_order_relaxed))
    return KILN_OK;
  return FAIL(err, KILN_CANCELLED, "the launch was cancelled");
}

/* Goes on with a call whose opaque inputs are replaced by row-major copies, where the device has
 * such memory. An input whose copy is consumed is consumed too. */
typedef kiln_status invocation_step(const void *state, const invocation *call, kiln_error *err);
kiln_status invocation_with_packed_inputs(const invocation *call, invocation_step *step,
                                          const void *state, kiln_error *err);
