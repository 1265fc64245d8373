#include "launcher/core/steps.h"

#include <assert.h>

static kiln_status run_steps(const execution *x, const plan_step *step, const plan_step *end);

static kiln_status run_block(const execution *x, const plan_step *block) {
  return run_steps(x, block + 1, plan_after(block));
}

static kiln_status run_loop(const execution *x, const plan_step *loop) {
  for (int64_t trip = 0;; trip++) {
    uint8_t carries_on = trip < loop->items;
    if (!loop->items) TRY(x->executor->read(x, x->buffers[loop->first_slot], &carries_on, 1));
    if (!carries_on) return KILN_OK;
    TRY(invocation_check_cancelled(x->call, x->err));
    TRY(run_block(x, loop));
  }
}

static kiln_status run_branch(const execution *x, const plan_step *branch) {
  uint32_t index; /* a negative one is then past the last, as it should be */
  TRY(x->executor->read(x, x->buffers[branch->first_slot], &index, sizeof index));
  const plan_step *block = branch + 1;
  for (; index && plan_after(block) != plan_after(branch); index--) block = plan_after(block);
  return run_block(x, block);
}

static kiln_status run_control(const execution *x, const plan_step *step) {
  if (step->kind == STEP_LOOP) return run_loop(x, step);
  if (step->kind == STEP_BRANCH) return run_branch(x, step);
  if (step->kind != STEP_EXTERN) return run_block(x, step);
  assert(x->externs && "loading checks that the program has this one");
  return x->executor->call(x, x->externs[step->callee], x->buffers + step->first_slot);
}

static kiln_status run_steps(const execution *x, const plan_step *step, const plan_step *end) {
  while (step < end) {
    const plan_step *first = step;
    TRY(x->executor->work(x, &step, end));
    if (step != first) continue;
    TRY(run_control(x, step));
    step = plan_after(step);
  }
  return KILN_OK;
}

kiln_status steps_run(const execution *x) {
  const plan *p = &x->executable->plan;
  return run_steps(x, p->steps, p->steps + p->num_steps);
}
