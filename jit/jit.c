/* The pipeline:
 *
 *   StableHLO -expand-> core graph -fuse-> stored nodes -assign_buffers-> -lower_graph-> stages
 *             -merge_stages-> -slice_chains-> -group_into_kernels-> kernels -make_plan-> plan
 *
 * and then, for each distinct kernel, emit_cpu_kernel. A GPU has its own grouping and emitter. */
#include "jit/jit.h"

#include <stdlib.h>

#include "base/float_mode.h"
#include "jit/codegen/cpu/cpu.h"
#include "jit/codegen/gpu/gpu.h"
#include "jit/llvm/targets.h"
#include "jit/passes/expand/expand.h"
#include "jit/passes/fuse.h"

struct jit_lowered {
  arena arena;
  const target *target;
  bool flushes_subnormals;
  expr_pool exprs;
  planned planned;
};

typedef struct lower_job {
  const jit_request *request;
  jit_lowered *lowered;
  bytes text;
} lower_job;

static kiln_status lower(void *state, kiln_error *err) {
  lower_job *job = state;
  jit_lowered *out = job->lowered;
  graph g;
  graph_init(&g, &out->arena);
  g.keeps_constants = job->request->keeps_constants;
  g.converts_f16 = target_converts_f16(out->target);
  g.is_for_gpu = target_is_gpu(out->target);
  TRY(expand_entry(&g, job->request->entry, err));
  fuse(&g);
  buffer_set buffers = {.arena = &out->arena};
  assign_buffers(&g, job->request->donations, &buffers);
  block tasks = lower_graph(&g, &buffers, &out->exprs);
  merge_stages(&out->exprs, &buffers, &tasks);
  if (target_is_gpu(out->target)) {
    TRY(group_for_gpu(&out->exprs, &buffers, &tasks, err));
  } else {
    slice_chains(&out->exprs, out->target, &buffers, &tasks);
    tasks = group_into_kernels(&out->exprs, out->target, &tasks, false);
    choose_hasty_kernels(&out->arena, &tasks, job->request->haste);
  }
  digest setting = digest_of(out->target, sizeof *out->target);
  setting.low ^= out->flushes_subnormals;
  return make_plan(&out->arena, &buffers, &tasks, setting, &job->text, &out->planned, err);
}

/* Both steps fold constants, with the arithmetic of the thread that they run on. */
static kiln_status run_folding(const jit_lowered *lowered, arena *a,
                               kiln_status (*step)(void *state, kiln_error *err), void *state,
                               kiln_error *err) {
  float_mode callers = float_mode_enter(lowered->flushes_subnormals);
  kiln_status status = arena_run(a, step, state, err);
  float_mode_leave(callers, lowered->flushes_subnormals);
  return status;
}

kiln_status jit_lower(const jit_request *request, jit_lowered **out, kiln_error *err) {
  *out = NULL;
  jit_lowered *lowered = calloc(1, sizeof *lowered);
  if (!lowered) return FAIL_NO_MEMORY(err);
  lowered->target = request->target;
  lowered->flushes_subnormals = request->flushes_subnormals;
  lowered->exprs.arena = &lowered->arena;
  lower_job job = {.request = request, .lowered = lowered};
  kiln_status status = run_folding(lowered, &lowered->arena, lower, &job, err);
  bytes_free(&job.text);
  if (status == KILN_OK)
    *out = lowered;
  else
    jit_lowered_free(lowered);
  return status;
}

void jit_lowered_free(jit_lowered *lowered) {
  if (!lowered) return;
  arena_free(&lowered->arena);
  free(lowered);
}

const plan *jit_plan(const jit_lowered *lowered) {
  return &lowered->planned.plan;
}

/* Work on a finished lowering, which has its own arena so that threads can share the lowering. */
typedef struct output_job {
  const jit_lowered *lowered;
  arena arena;
  bytes *out;
  size_t kernel;
  llvm_unit unit;
} output_job;

static kiln_status print(void *state, kiln_error *err) {
  output_job *job = state;
  const planned *p = &job->lowered->planned;
  print_plan(&p->plan, job->out);
  for (size_t i = 0; i < p->plan.num_kernels; i++) {
    bytes_printf(job->out, "\nkernel %zu: ", i);
    print_kernel(&job->arena, p->kernels[i], job->out);
  }
  return bytes_check(job->out, err);
}

kiln_status jit_print_plan(const jit_lowered *lowered, bytes *out, kiln_error *err) {
  output_job job = {.lowered = lowered, .out = out};
  kiln_status status = arena_run(&job.arena, print, &job, err);
  arena_free(&job.arena);
  return status;
}

static kiln_status emit(void *state, kiln_error *err) {
  (void)err;
  output_job *job = state;
  const planned *p = &job->lowered->planned;
  expr_pool exprs = {.arena = &job->arena, .parent = &job->lowered->exprs};
  kernel_symbol name = kernel_symbol_of(p->plan.kernels[job->kernel]);
  if (target_is_gpu(job->lowered->target))
    emit_gpu_kernel(&job->unit, &exprs, p->kernels[job->kernel], name.text);
  else
    emit_cpu_kernel(&job->unit, &exprs, p->kernels[job->kernel], name.text);
  return KILN_OK;
}

kiln_status jit_emit(const jit_lowered *lowered, size_t number, jit_format format, bytes *out,
                     kiln_error *err) {
  output_job job = {.lowered = lowered, .kernel = number};
  const kernel *k = lowered->planned.kernels[number];
  unit_open(&job.unit, lowered->target);
  job.unit.is_hasty = k->is_hasty;
  job.unit.flushes_subnormals = lowered->flushes_subnormals;
  kiln_status status = run_folding(lowered, &job.arena, emit, &job, err);
  arena_free(&job.arena);
  const char *passes = target_is_gpu(lowered->target) ? NULL : cpu_kernel_passes(k);
  if (status == KILN_OK) status = unit_finish(&job.unit, passes, format, out, err);
  unit_close(&job.unit);
  return status;
}

/* A region that is not one expression runs on one element at a time, which a GPU is no good at. */
bool jit_has_gpu_form(const ir_op *op) {
  bool is_control = op->code == OP_WHILE || op->code == OP_IF || op->code == OP_CASE;
  for (int r = 0; r < op->num_regions && !is_control; r++)
    if (!region_is_expression(&op->regions[r])) return false;
  return op_class_of(op->code) != CLASS_EXTERN;
}
