/* One launch: find a frame, bind the tensors, resolve the plan's slots and walk its steps. */
#include "launcher/core/executable.h"

#include <stdalign.h>
#include <string.h>

#include "base/float_mode.h"
#include "launcher/core/binding.h"

enum { STACK_FRAME_BYTES = 16 << 10 };

typedef struct execution {
  const direct_executable *executable;
  void **buffers; /* for each slot */
  char *scratch;
} execution;

static const plan_step *after(const plan_step *step) {
  return step + 1 + step->nested;
}

static void run_steps(const execution *x, const plan_step *step, const plan_step *end);

static void run_block(const execution *x, const plan_step *block) {
  run_steps(x, block + 1, after(block));
}

static void run_loop(const execution *x, const plan_step *loop) {
  const uint8_t *carry_on = x->buffers[loop->first_slot];
  while (*carry_on) run_block(x, loop);
}

static void run_branch(const execution *x, const plan_step *branch) {
  uint32_t index; /* a negative one is then past the last, as it should be */
  memcpy(&index, x->buffers[branch->first_slot], sizeof index);
  const plan_step *block = branch + 1;
  for (; index && after(block) != after(branch); index--) block = after(block);
  run_block(x, block);
}

static void run_work(const execution *x, const plan_step *step) {
  const direct_executable *e = x->executable;
  static const atomic_int never;
  device_work work = {step,
                      step->kind == STEP_KERNEL ? e->kernels[step->callee] : NULL,
                      x->buffers + step->first_slot,
                      x->scratch,
                      e->frame.scratch_stride,
                      &never};
  e->device->driver->run(e->device, &work);
}

static void run_steps(const execution *x, const plan_step *step, const plan_step *end) {
  for (; step < end; step = after(step)) {
    switch ((plan_step_kind)step->kind) {
    case STEP_KERNEL:
    case STEP_ROUTINE:
    case STEP_COPY: run_work(x, step); break;
    case STEP_BLOCK: run_block(x, step); break;
    case STEP_LOOP: run_loop(x, step); break;
    case STEP_BRANCH: run_branch(x, step); break;
    }
  }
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
  TRY(binding_open(b, frame, err));
  execution x = {e, (void **)(frame + e->frame.buffers), frame + e->frame.scratch};
  resolve_slots(&e->plan, b, frame + e->frame.temporaries, x.buffers);
  float_mode callers = float_mode_reset();
  run_steps(&x, e->plan.steps, e->plan.steps + e->plan.num_steps);
  float_mode_restore(callers);
  binding_commit(b);
  return KILN_OK;
}

kiln_status executable_launch(const direct_executable *e, const kiln_program *program,
                              const kiln_call *call, kiln_error *err) {
  binding b = {.program = program, .device = e->device, .fates = e->fates};
  TRY(binding_read_call(&b, call, err));
  alignas(PLAN_ALIGNMENT) char on_stack[STACK_FRAME_BYTES];
  char *frame = e->frame.size <= sizeof on_stack ? on_stack : frames_take(e->frames, e->frame.size);
  if (!frame)
    return FAIL(err, KILN_OUT_OF_MEMORY, "out of memory: @%s needs %zu bytes of temporaries",
                program->name, e->frame.size);
  kiln_status status = launch_in(frame, e, &b, err);
  if (frame != on_stack) frames_return(e->frames, frame);
  return status;
}
