/* One launch on a CPU, whose temporaries and scratch lie in the frame. */
#include <string.h>

#include "base/clock.h"
#include "base/float_mode.h"
#include "launcher/core/steps.h"

typedef struct cpu_execution {
  execution base;
  char *scratch;
  lap *lap;
} cpu_execution;

static bool is_work(const plan_step *step) {
  return step->kind == STEP_KERNEL || step->kind == STEP_ROUTINE || step->kind == STEP_COPY;
}

static int64_t start_step(const execution *x) {
  return x->call->profiler ? clock_ns() : 0;
}

static const char *library_name(const plan_step *step) {
  if (step->kind == STEP_ROUTINE) return routine_is_fourier(step->callee) ? "fourier" : "sort";
  return step->kind == STEP_COPY ? "copy" : "extern";
}

static void report_step(const execution *x, const plan_step *step, int64_t start_ns) {
  kiln_step_info info = {library_name(step), -1, clock_ns() - start_ns, step->effort.operations,
                         step->effort.bytes};
  kernel_symbol symbol;
  if (step->kind == STEP_KERNEL) {
    symbol = kernel_symbol_of(x->executable->plan.kernels[step->callee]);
    info.name = symbol.text;
    info.kernel = step->callee;
  }
  /* The application's code gets the usual arithmetic. */
  float_mode ours = float_mode_reset();
  x->call->profiler(x->call->profiler_state, &info);
  float_mode_restore(ours);
}

/* What a cancelled kernel wrote means nothing, so no later step may see it. */
static kiln_status work(const execution *x, const plan_step **next, const plan_step *end) {
  const direct_executable *e = x->executable;
  const cpu_execution *cpu = (const cpu_execution *)x;
  const plan_step *step = *next;
  for (; step < end && is_work(step); step = plan_after(step)) {
    device_work job = {.step = step,
                       .kernel = step->kind == STEP_KERNEL ? e->kernels[step->callee] : NULL,
                       .buffers = x->buffers + step->first_slot,
                       .scratch = cpu->scratch,
                       .scratch_stride = e->frame.scratch_stride,
                       .cancelled = &x->call->cancellation->is_cancelled,
                       .is_alone = cpu->lap->was_alone};
    cpu->lap->steps++;
    cpu->lap->work += step->workers;
    int64_t start_ns = start_step(x);
    e->device->driver->run(e->device, &job);
    if (x->call->profiler) report_step(x, step, start_ns);
    TRY(invocation_check_cancelled(x->call, x->err));
  }
  *next = step;
  return KILN_OK;
}

static kiln_status read_buffer(const execution *x, const void *buffer, void *out, size_t size) {
  (void)x;
  memcpy(out, buffer, size);
  return KILN_OK;
}

static kiln_status call_extern(const execution *x, const ir_op *op, void *const *buffers) {
  int64_t start_ns = start_step(x);
  TRY(extern_call(op, buffers, x->call, x->err));
  if (x->call->profiler) report_step(x, &(plan_step){.kind = STEP_EXTERN}, start_ns);
  return KILN_OK;
}

static kiln_status run_paced(const cpu_execution *x) {
  pace *p = x->base.executable->pace;
  if (!p) return steps_run(&x->base);
  x->lap->was_alone = pace_is_alone(p);
  int64_t start_ns = clock_ns();
  TRY(steps_run(&x->base));
  x->lap->ns = clock_ns() - start_ns;
  pace_record(p, *x->lap);
  return KILN_OK;
}

static kiln_status launch_in(char *frame, execution common, binding *b) {
  static const executor cpu = {work, read_buffer, call_extern};
  const direct_executable *e = common.executable;
  cpu_execution x = {common, frame + e->frame.scratch, &(lap){0}};
  x.base.executor = &cpu;
  TRY(binding_open(b, frame, common.err));
  slot_bases bases = {(char *)e->plan.constants, frame + e->frame.temporaries, NULL};
  slots_resolve(&e->plan, b, bases, common.buffers);
  bool flushes = b->program->context->flags.flush_subnormals;
  float_mode callers = float_mode_enter(flushes);
  kiln_status status = run_paced(&x);
  float_mode_leave(callers, flushes);
  binding_close(b, status == KILN_OK);
  return status;
}

kiln_status executable_launch(const struct executable *loaded, const kiln_program *program,
                              const invocation *call, kiln_error *err) {
  return launch_framed(loaded, program, call, launch_in, err);
}
