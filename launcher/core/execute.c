/* One launch on a CPU, whose temporaries and scratch lie in the frame. */
#include <string.h>

#include "base/clock.h"
#include "base/float_mode.h"
#include "base/numbers.h"
#include "launcher/core/steps.h"

typedef struct cpu_execution {
  execution base;
  char *scratch;
  lap *lap;
} cpu_execution;

static int64_t start_step(const execution *x) {
  return x->call->profiler ? clock_ns() : 0;
}

static const char *library_name(const plan_step *step) {
  if (step->kind == STEP_ROUTINE) return routine_is_fourier(step->callee) ? "fourier" : "sort";
  return step->kind == STEP_COPY ? "copy" : "extern";
}

/* A step that ran beside others had only a share of the time that it took. */
static void report_step(const execution *x, const plan_step *step, int64_t start_ns, int at_once) {
  kiln_step_info info = {library_name(step), -1, (clock_ns() - start_ns) / at_once,
                         step->effort.operations, step->effort.bytes};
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

/* Where a step runs: on `worker`, while so many threads run steps. A lone one may use the rest. */
typedef struct seat {
  int worker, at_once;
} seat;

static inline void run_step(const cpu_execution *cpu, const plan_step *step, void *const *buffers,
                            seat where) {
  const execution *x = &cpu->base;
  const direct_executable *e = x->executable;
  device_work job = {.step = step,
                     .kernel = step->kind == STEP_KERNEL ? e->kernels[step->callee] : NULL,
                     .buffers = buffers,
                     .scratch = cpu->scratch + where.worker * e->frame.scratch_stride,
                     .scratch_stride = e->frame.scratch_stride,
                     .cancelled = &x->call->cancellation->is_cancelled,
                     .is_alone = cpu->lap->was_alone || where.at_once > 1};
  int64_t start_ns = start_step(x);
  e->device->driver->run(e->device, &job);
  if (x->call->profiler) report_step(x, step, start_ns, where.at_once);
}

typedef struct slicing {
  const cpu_execution *cpu;
  const plan_step *step;
  int threads;
} slicing;

static void *workers_buffer(const execution *x, size_t slot, int worker) {
  const direct_executable *e = x->executable;
  bool is_own = e->plan.slots[slot].space == SPACE_SCRATCH;
  return (char *)x->buffers[slot] + (is_own ? worker * e->frame.scratch_stride : 0);
}

static void run_some_slices(void *state, int64_t begin, int64_t end, int worker) {
  const slicing *s = state;
  const execution *x = &s->cpu->base;
  void *counter = workers_buffer(x, s->step->first_slot, worker), *buffers[PLAN_MAX_SLICE_SLOTS];
  for (int32_t number = (int32_t)begin; number < end; number++) {
    memcpy(counter, &number, sizeof number);
    for (const plan_step *step = s->step + 1; step < plan_after(s->step); step++) {
      if (x->call->cancellation->is_cancelled) return;
      for (size_t i = 0; i < step->num_slots; i++)
        buffers[i] = workers_buffer(x, step->first_slot + i, worker);
      run_step(s->cpu, step, buffers, (seat){worker, s->threads});
    }
  }
}

/* A few slices that would leave threads idle take turns instead, and share out each step. */
static void run_slices(const cpu_execution *cpu, const plan_step *step) {
  const device *d = cpu->base.executable->device;
  int64_t threads = cpu->lap->was_alone ? 1 : min64(d->info.threads, step->workers);
  bool take_turns = step->items < PLAN_ENOUGH_SLICES && step->items % threads;
  slicing s = {cpu, step, take_turns ? 1 : (int)min64(threads, step->items)};
  pool_run(d->pool, s.threads, step->items, run_some_slices, &s);
}

/* What a cancelled kernel wrote means nothing, so no later step may see it. */
static kiln_status work(const execution *x, const plan_step **next, const plan_step *end) {
  const cpu_execution *cpu = (const cpu_execution *)x;
  const plan_step *step = *next;
  for (; step < end; step = plan_after(step)) {
    if (step_is_work(step))
      run_step(cpu, step, x->buffers + step->first_slot, (seat){0, 1});
    else if (step->kind == STEP_SLICES)
      run_slices(cpu, step);
    else
      break;
    cpu->lap->steps += step->workers > 1;
    cpu->lap->work += step->workers;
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
  if (x->call->profiler) report_step(x, &(plan_step){.kind = STEP_EXTERN}, start_ns, 1);
  return KILN_OK;
}

static kiln_status run_paced(const cpu_execution *x) {
  pace *p = x->base.executable->pace;
  if (!p || x->base.call->profiler) return steps_run(&x->base);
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
  slot_bases bases = {(char *)e->plan.constants, frame + e->frame.temporaries, NULL, x.scratch};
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
