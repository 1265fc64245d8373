/* Groups consecutive tasks into kernels. A task joins the kernel before it if it can, and
 * otherwise starts one of the kind that suits it. */
#include "base/numbers.h"
#include "jit/codegen/cpu/cpu.h"
#include "jit/codegen/cpu/matmul.h"
#include "jit/codegen/cpu/rows.h"
#include "jit/codegen/cpu/schedule.h"
#include "jit/codegen/grouping.h"

enum {
  CYCLES_PER_WORKER = 4000, /* about what it costs to bring in another thread, and its data */
  MAX_RUN_SIZE = 500,       /* of stages that share a kernel, in the units of op_cost */
  MAX_LOOP_SIZE = 3000,     /* of a loop that is one kernel */
  LONG_LOOP_CYCLES = 20000,
  MAX_STACK_BYTES = 512,
  MAX_MIRRORED_BYTES = 128,
};

/* What grouping needs to know of a task and all that is in it. */
typedef struct weight {
  double cycles; /* of its slowest stage */
  double total_cycles;
  size_t size;
  bool needs_executor;
} weight;

typedef struct grouper {
  expr_pool *exprs;
  const target *target;
  block done;
  kernel *open;
  run_history runs;
  bool is_alone;
} grouper;

static weight weigh(const grouper *g, const task *t) {
  weight w = {.needs_executor = t->kind == TASK_ARGSORT || t->kind == TASK_SLICES || t->call};
  if (t->stage) {
    const stage *s = t->stage;
    w.cycles = w.total_cycles = choose_schedule(s, s->extents, g->target).cycles;
    w.size = s->size;
  }
  for (int b = 0; b < t->num_blocks; b++)
    for (size_t i = 0; i < t->blocks[b].count; i++) {
      weight inner = weigh(g, t->blocks[b].items[i]);
      w = (weight){w.cycles > inner.cycles ? w.cycles : inner.cycles,
                   w.total_cycles + inner.total_cycles * likely_trips(t), w.size + inner.size,
                   w.needs_executor || inner.needs_executor};
    }
  return w;
}

static bool is_small(double cycles) {
  return cycles < 2 * CYCLES_PER_WORKER;
}

static void add_task(grouper *g, task t) {
  VEC_PUSH(g->exprs->arena, &g->done, COPY_ARRAY(g->exprs->arena, task, &t, 1));
}

static bool has_loop(const kernel *k) {
  for (size_t i = 0; i < k->tasks.count; i++)
    if (k->tasks.items[i]->kind == TASK_LOOP) return true;
  return false;
}

/* How much of a buffer that nothing else touches the kernel has to keep; 0 if all, in memory. */
static int64_t private_elements(const grouper *g, const kernel *k, const kernel_buffer *b) {
  if (b->buffer->slot.space != SPACE_TEMPORARY || b->accesses != b->buffer->accesses) return 0;
  if (k->kind == KERNEL_SERIAL) return b->buffer->elements;
  if (k->kind == KERNEL_ROWS) return rows_private_elements(g->exprs, k, b->buffer);
  bool is_product = b->buffer == k->tasks.items[0]->stage->outputs[0].buffer;
  return is_product && b->accesses == 2 ? matmul_private_elements(g->target, k) : 0;
}

static void place_buffers(const grouper *g, kernel *k) {
  if (k->kind == KERNEL_MATMUL) k->scratch_bytes = matmul_packing_bytes(g->target, k);
  for (size_t i = 0; i < k->buffers.count; i++) {
    kernel_buffer *b = &k->buffers.items[i];
    size_t size = (size_t)private_elements(g, k, b) * kiln_dtype_size(b->buffer->dtype);
    if (!size) {
      if (has_loop(k) && buffer_bytes(b->buffer) <= MAX_MIRRORED_BYTES) b->residence = MIRRORED;
    } else if (k->kind == KERNEL_SERIAL && size <= MAX_STACK_BYTES) {
      b->residence = IN_STACK;
    } else {
      b->residence = IN_SCRATCH;
      b->scratch_offset = (size_t)round_up((int64_t)k->scratch_bytes, PLAN_ALIGNMENT);
      k->scratch_bytes = b->scratch_offset + size;
    }
  }
}

static void shape_kernel(grouper *g, kernel *k) {
  for (size_t i = 0; i < k->tasks.count; i++) list_buffers(g->exprs->arena, k, k->tasks.items[i]);
  if (k->kind == KERNEL_SERIAL) collapse_all(g->exprs, &k->tasks);
  if (k->kind == KERNEL_ROWS) shape_rows(g->exprs, g->target, k);
  if (k->kind == KERNEL_MATMUL) shape_matmul(g->exprs, g->target, k);
  double repaid = k->cycles / CYCLES_PER_WORKER;
  k->workers = (int)max64(1, k->items == 1 ? 1 : repaid < INT16_MAX ? (int64_t)repaid : INT16_MAX);
  place_buffers(g, k);
  find_origins(k, 1);
}

static void close_kernel(grouper *g) {
  kernel *k = g->open;
  if (!k) return;
  buffer *source = copied_buffer(k);
  if (source) {
    add_task(g, (task){.kind = TASK_COPY,
                       .input = source,
                       .result = k->tasks.items[0]->stage->outputs[0].buffer});
  } else {
    shape_kernel(g, k);
    add_task(g, (task){.kind = TASK_KERNEL, .kernel = k});
  }
  g->open = NULL;
}

/* It has a kernel to itself, so that what surrounds it can be compiled beside it, and in haste. */
static bool is_long_loop(const task *t, weight w) {
  return t->kind == TASK_LOOP && w.total_cycles >= LONG_LOOP_CYCLES;
}

static bool joins(grouper *g, const task *t, weight w, bool is_product) {
  kernel *k = g->open;
  if (!k || is_product || is_long_loop(t, w)) return false;
  if (k->size + (t->blocks ? 0 : w.size) > MAX_RUN_SIZE && k->kind != KERNEL_MATMUL) return false;
  if (k->kind == KERNEL_SERIAL) return is_small(w.cycles) && extends_run(&g->runs, t, w.size);
  if (!t->stage) return false;
  if (k->kind == KERNEL_ROWS) return admit_to_rows(g->exprs, k, t->stage);
  return k->tasks.count == 1 && is_epilogue(k->tasks.items[0]->stage, t->stage);
}

static void open_kernel(grouper *g, const task *t, weight w, bool is_product) {
  close_kernel(g);
  kernel *k = g->open = NEW(g->exprs->arena, kernel);
  k->items = 1;
  k->is_alone = g->is_alone;
  if (is_product) {
    k->kind = KERNEL_MATMUL;
  } else if (t->stage && t->stage->parallel && !is_small(w.cycles)) {
    k->kind = KERNEL_ROWS;
    k->depth = t->stage->parallel;
  }
  begin_run(&g->runs, k, t);
}

static void group_task(grouper *g, task *t) {
  weight w = weigh(g, t);
  if (w.needs_executor || (t->blocks && (!is_small(w.cycles) || w.size > MAX_LOOP_SIZE))) {
    close_kernel(g);
    for (int b = 0; b < t->num_blocks && t->kind != TASK_SLICES; b++)
      t->blocks[b] = group_into_kernels(g->exprs, g->target, &t->blocks[b], g->is_alone);
    add_task(g, *t);
    return;
  }
  bool is_product = t->stage && !is_small(w.cycles) && is_matmul(g->exprs, t->stage);
  if (!joins(g, t, w, is_product)) open_kernel(g, t, w, is_product);
  VEC_PUSH(g->exprs->arena, &g->open->tasks, t);
  add_to_run(g->exprs->arena, &g->runs, t);
  g->open->size += is_product ? 8 * w.size : w.size;
  g->open->cycles += w.total_cycles;
  if (is_long_loop(t, w)) close_kernel(g);
}

block group_into_kernels(expr_pool *p, const target *t, const block *tasks, bool is_alone) {
  grouper g = {.exprs = p, .target = t, .is_alone = is_alone};
  for (size_t i = 0; i < tasks->count; i++) group_task(&g, tasks->items[i]);
  close_kernel(&g);
  return g.done;
}
