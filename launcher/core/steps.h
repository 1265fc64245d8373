/* What launches have in common on every device: finding a frame, resolving the plan's slots, and
 * walking its steps. */
#pragma once

#include <stdalign.h>

#include "launcher/core/binding.h"
#include "launcher/core/executable.h"
#include "launcher/core/externs.h"

typedef struct execution execution;

/* What a kind of device does for the walk. */
typedef struct executor {
  /* Does as many steps before `end` as it can by itself, perhaps none, and moves *step past them.
   */
  kiln_status (*work)(const execution *x, const plan_step **step, const plan_step *end);
  /* Reads a few bytes of a buffer, as the steps so far leave them. */
  kiln_status (*read)(const execution *x, const void *buffer, void *out, size_t size);
  kiln_status (*call)(const execution *x, const ir_op *op, void *const *buffers);
} executor;

/* Each kind's own struct begins with this. */
struct execution {
  const executor *executor;
  const direct_executable *executable;
  void **buffers; /* for each slot */
  const ir_op *const *externs;
  const invocation *call;
  kiln_error *err;
};

kiln_status steps_run(const execution *x);

/* Where the spaces begin that are not the caller's. */
typedef struct slot_bases {
  char *constants, *temporaries, *cancel_flag, *scratch;
} slot_bases;

/* Once for the launch, so that the steps of a loop pay nothing for it. */
static inline void slots_resolve(const plan *p, const binding *b, slot_bases bases,
                                 void **restrict out) {
  void *const *arguments = b->buffers, *const *results = arguments + b->call.num_inputs;
  for (size_t i = 0; i < p->num_slots; i++) {
    plan_slot slot = p->slots[i];
    char *base = bases.temporaries;
    if (slot.space == SPACE_ARGUMENT) base = arguments[slot.index];
    if (slot.space == SPACE_RESULT) base = results[slot.index];
    if (slot.space == SPACE_CONSTANT) base = bases.constants;
    if (slot.space == SPACE_CANCEL_FLAG) base = bases.cancel_flag;
    if (slot.space == SPACE_SCRATCH) base = bases.scratch;
    out[i] = base + slot.offset;
  }
}

/* The rest of a launch. The binding is not yet open, and `x` lacks its executor. */
typedef kiln_status framed_launch(char *frame, execution x, binding *b);

/* Inline, so that a CPU's shortest launch makes no call that it need not. */
static inline kiln_status launch_framed(const struct executable *loaded,
                                        const kiln_program *program, const invocation *call,
                                        framed_launch *rest, kiln_error *err) {
  enum { STACK_FRAME_BYTES = 16 << 10 };
  const direct_executable *e = (const direct_executable *)loaded;
  TRY(invocation_admit(program, call, err));
  binding b = {.program = program, .device = e->device, .fates = e->fates, .call = *call};
  b.call.program = program;
  const ir_op *const *externs = NULL;
  size_t num_externs;
  if (program->has_externs) TRY(program_externs(program, &externs, &num_externs, err));
  alignas(PLAN_ALIGNMENT) char on_stack[STACK_FRAME_BYTES];
  char *frame = e->frame.size <= sizeof on_stack ? on_stack : frames_take(e->frames, e->frame.size);
  if (!frame)
    return FAIL(err, KILN_OUT_OF_MEMORY, "out of memory: @%s needs %zu bytes of temporaries",
                program->name, e->frame.size);
  execution x = {NULL, e, (void **)(frame + e->frame.buffers), externs, &b.call, err};
  kiln_status status = rest(frame, x, &b);
  if (frame != on_stack) frames_return(e->frames, frame);
  return status;
}
