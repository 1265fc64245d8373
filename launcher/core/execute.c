/* One launch: find a frame, bind the tensors, resolve the plan's slots and walk its steps. */
#include "launcher/core/executable.h"

#include <assert.h>
#include <stdalign.h>
#include <string.h>

#include "base/float_mode.h"
#include "launcher/core/binding.h"
#include "launcher/core/externs.h"

enum { STACK_FRAME_BYTES = 16 << 10 };

typedef struct execution {
  const direct_executable *executable;
  void **buffers; /* for each slot */
  char *scratch;
  const ir_op *const *externs;
  const invocation *call;
  kiln_error *err;
} execution;

static const plan_step *after(const plan_step *step) {
  return step + 1 + step->nested;
}

static kiln_status run_steps(const execution *x, const plan_step *step, const plan_step *end);

static kiln_status run_block(const execution *x, const plan_step *block) {
  return run_steps(x, block + 1, after(block));
}

static kiln_status run_loop(const execution *x, const plan_step *loop) {
  const uint8_t *carry_on = x->buffers[loop->first_slot];
  while (*carry_on) {
    TRY(invocation_check_cancelled(x->call, x->err));
    TRY(run_block(x, loop));
  }
  return KILN_OK;
}

static kiln_status run_branch(const execution *x, const plan_step *branch) {
  uint32_t index; /* a negative one is then past the last, as it should be */
  memcpy(&index, x->buffers[branch->first_slot], sizeof index);
  const plan_step *block = branch + 1;
  for (; index && after(block) != after(branch); index--) block = after(block);
  return run_block(x, block);
}

/* What a cancelled kernel wrote means nothing, so no later step may see it. */
static kiln_status run_work(const execution *x, const plan_step *step) {
  const direct_executable *e = x->executable;
  device_work work = {.step = step,
                      .kernel = step->kind == STEP_KERNEL ? e->kernels[step->callee] : NULL,
                      .buffers = x->buffers + step->first_slot,
                      .scratch = x->scratch,
                      .scratch_stride = e->frame.scratch_stride,
                      .cancelled = &x->call->cancellation->is_cancelled};
  e->device->driver->run(e->device, &work);
  return invocation_check_cancelled(x->call, x->err);
}

static kiln_status run_step(const execution *x, const plan_step *step) {
  switch ((plan_step_kind)step->kind) {
  case STEP_KERNEL:
  case STEP_ROUTINE:
  case STEP_COPY: break;
  case STEP_BLOCK: return run_block(x, step);
  case STEP_LOOP: return run_loop(x, step);
  case STEP_BRANCH: return run_branch(x, step);
  case STEP_EXTERN:
    assert(x->externs && "loading checks that the program has this one");
    return extern_call(x->externs[step->callee], x->buffers + step->first_slot, x->call, x->err);
  }
  return run_work(x, step);
}

static kiln_status run_steps(const execution *x, const plan_step *step, const plan_step *end) {
  for (; step < end; step = after(step)) TRY(run_step(x, step));
  return KILN_OK;
}

/* Once for the launch, so that the steps of a loop pay nothing for it. */
static void resolve_slots(const plan *p, const binding *b, char *temporaries, void **restrict out) {
  void *const *arguments = b->buffers, *const *results = arguments + b->call.num_inputs;
  for (size_t i = 0; i < p->num_slots; i++) {
    plan_slot slot = p->slots[i];
    char *base = temporaries;
    if (slot.space == SPACE_ARGUMENT) base = arguments[slot.index];
    if (slot.space == SPACE_RESULT) base = results[slot.index];
    if (slot.space == SPACE_CONSTANT) base = (char *)p->constants;
    out[i] = base + slot.offset;
  }
}

static kiln_status launch_in(char *frame, const direct_executable *e, binding *b, kiln_error *err) {
  execution x = {e,  (void **)(frame + e->frame.buffers), frame + e->frame.scratch, NULL, &b->call,
                 err};
  size_t num_externs;
  if (b->program->has_externs) TRY(program_externs(b->program, &x.externs, &num_externs, err));
  TRY(binding_open(b, frame, err));
  resolve_slots(&e->plan, b, frame + e->frame.temporaries, x.buffers);
  bool flushes = b->program->context->flags.flush_subnormals;
  float_mode callers = float_mode_enter(flushes);
  kiln_status status = run_steps(&x, e->plan.steps, e->plan.steps + e->plan.num_steps);
  float_mode_leave(callers, flushes);
  binding_close(b, status == KILN_OK);
  return status;
}

kiln_status executable_launch(const struct executable *loaded, const kiln_program *program,
                              const invocation *call, kiln_error *err) {
  const direct_executable *e = (const direct_executable *)loaded;
  TRY(invocation_admit(program, call, err));
  binding b = {.program = program, .device = e->device, .fates = e->fates, .call = *call};
  b.call.program = program;
  alignas(PLAN_ALIGNMENT) char on_stack[STACK_FRAME_BYTES];
  char *frame = e->frame.size <= sizeof on_stack ? on_stack : frames_take(e->frames, e->frame.size);
  if (!frame)
    return FAIL(err, KILN_OUT_OF_MEMORY, "out of memory: @%s needs %zu bytes of temporaries",
                program->name, e->frame.size);
  kiln_status status = launch_in(frame, e, &b, err);
  if (frame != on_stack) frames_return(e->frames, frame);
  return status;
}
