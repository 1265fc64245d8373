/* One launch on a GPU. It returns once its work is queued, and waits only where the host must hear
 * from the GPU: for a predicate, for an extern's operands, or to pass a cancellation on.
 *
 * Each launch has temporaries of its own until it has queued its last step, since other threads'
 * launches, and those of its host functions, may come between its steps. */
#include "base/float_mode.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/types.h"
#include "devices/cuda/code.h"
#include "launcher/core/steps.h"
#include "launcher/core/tensor.h"
#include "launcher/gpu/path.h"

typedef struct gpu_execution {
  execution base;
  gpu *gpu;
  const gpu_code_facts *facts;
  gpu_launch launch;
  gpu_mailbox *mailbox; /* NULL if the plan has no use for one */
  void *temporaries;    /* likewise */
} gpu_execution;

static const gpu_execution *own(const execution *x) {
  return (const gpu_execution *)x;
}

static kiln_status work(const execution *x, const plan_step **step, const plan_step *end) {
  (void)end; /* which no sequence passes */
  TRY(gpu_launch_steps(&own(x)->launch, step, x->err));
  return invocation_check_cancelled(x->call, x->err);
}

static kiln_status read_buffer(const execution *x, const void *buffer, void *out, size_t size) {
  return gpu_peek(own(x)->gpu, own(x)->mailbox, out, buffer, size, x->err);
}

/* Externs, whose servers work in the host's memory */

static size_t value_bytes(const ir_op *op, int value) {
  return type_bytes(value < op->num_operands ? op->operands[value]->type
                                             : op->results[value - op->num_operands].type);
}

static size_t aligned(size_t size) {
  return (size_t)round_up((int64_t)size, CACHE_LINE);
}

static kiln_status call_on_host(const execution *x, const ir_op *op, void *const *buffers,
                                void *const *copies) {
  gpu *g = own(x)->gpu;
  gpu_ticket written = gpu_now(g);
  TRY(gpu_wait(g, written, x->err));
  for (int i = 0; i < op->num_operands; i++)
    TRY(gpu_download(g, copies[i], buffers[i], value_bytes(op, i), written, x->err));
  bool flushes = x->call->program->context->flags.flush_subnormals;
  float_mode callers = float_mode_enter(flushes);
  kiln_status status = extern_call(op, copies, x->call, x->err);
  float_mode_leave(callers, flushes);
  TRY(status);
  for (int i = op->num_operands; i < op->num_operands + op->num_results; i++)
    TRY(gpu_upload(g, buffers[i], copies[i], value_bytes(op, i), x->err));
  return KILN_OK;
}

static kiln_status call_extern(const execution *x, const ir_op *op, void *const *buffers) {
  int count = op->num_operands + op->num_results;
  size_t list_size = aligned((size_t)count * sizeof(void *)), size = list_size;
  for (int i = 0; i < count; i++) size += aligned(value_bytes(op, i));
  frame_stock *stock = x->executable->frames;
  void **copies = frames_take(stock, size);
  if (!copies) return FAIL_NO_MEMORY(x->err);
  char *next = (char *)copies + list_size;
  for (int i = 0; i < count; next += aligned(value_bytes(op, i++))) copies[i] = next;
  kiln_status status = call_on_host(x, op, buffers, copies);
  frames_return(stock, copies);
  return status;
}

/* The launch */

static kiln_status acquire(gpu_execution *x, const kiln_program *program) {
  const direct_executable *e = x->base.executable;
  kiln_error *err = x->base.err;
  bool is_watched = x->facts->reads_flag && invocation_can_be_cancelled(x->base.call);
  if (is_watched || x->facts->has_predicates) TRY(gpu_mailbox_take(x->gpu, &x->mailbox, err));
  if (is_watched) x->launch.flag = &x->mailbox->is_cancelled;
  size_t size = e->plan.temporary_bytes;
  kiln_status status = size ? gpu_allocate(x->gpu, size, &x->temporaries, err) : KILN_OK;
  if (status != KILN_OUT_OF_MEMORY) return status;
  return FAIL(err, status, "out of memory: @%s needs %zu bytes of temporaries on GPU:%d for %s",
              program->name, size, e->device->info.ordinal, x->facts->kernels);
}

static void let_go(const gpu_execution *x) {
  if (x->mailbox) gpu_mailbox_return(x->gpu, x->mailbox);
  if (x->temporaries)
    gpu_deallocate(x->gpu, x->temporaries, x->base.executable->plan.temporary_bytes);
}

static kiln_status bind_tensors(const gpu_execution *x, binding *b, char *frame) {
  kiln_status status = binding_open(b, frame, x->base.err);
  if (status == KILN_OUT_OF_MEMORY)
    error_prefix(x->base.err, "the results of %s of @%.100s", x->facts->kernels, b->program->name);
  return status;
}

static kiln_status run(const gpu_execution *x, binding *b, char *frame) {
  TRY(bind_tensors(x, b, frame));
  slot_bases bases = {x->facts->constants, x->temporaries,
                      x->launch.flag ? (char *)x->launch.flag : x->facts->idle_flag, NULL};
  slots_resolve(&x->base.executable->plan, b, bases, x->base.buffers);
  kiln_status status = steps_run(&x->base);
  gpu_ticket ticket = gpu_launch_end(&x->launch);
  binding_close(b, status == KILN_OK);
  for (size_t i = 0; i < b->call.num_outputs; i++)
    if (b->call.outputs[i]) b->call.outputs[i]->ticket = ticket;
  return status;
}

static kiln_status launch_in(char *frame, execution common, binding *b) {
  static const executor on_gpu = {work, read_buffer, call_extern};
  gpu_execution x = {.base = common,
                     .gpu = b->device->gpu,
                     .facts = gpu_code_describe(common.executable->gpu_code),
                     .launch = {.code = common.executable->gpu_code,
                                .buffers = common.buffers,
                                .function = b->program->name,
                                .cancelled = &b->call.cancellation->is_cancelled}};
  x.base.executor = &on_gpu;
  kiln_status status = acquire(&x, b->program);
  if (status == KILN_OK) status = run(&x, b, frame);
  let_go(&x);
  return status;
}

kiln_status gpu_execute(const struct executable *loaded, const kiln_program *program,
                        const invocation *call, kiln_error *err) {
  if (cuda_is_inherited()) return FAIL(err, KILN_FAILED_PRECONDITION, CUDA_FORK_ADVICE);
  return launch_framed(loaded, program, call, launch_in, err);
}
