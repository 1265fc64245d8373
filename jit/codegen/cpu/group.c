/* Groups consecutive tasks into kernels. A task joins the kernel before it if it can, and
 * otherwise starts one of the kind that suits it. */
#include "base/hash.h"
#include "base/numbers.h"
#include "jit/codegen/cpu/cpu.h"
#include "jit/codegen/cpu/matmul.h"
#include "jit/codegen/cpu/rows.h"
#include "jit/codegen/cpu/schedule.h"

enum {
  CYCLES_PER_WORKER = 4000, /* about what it costs to bring in another thread, and its data */
  MAX_RUN_SIZE = 500,       /* of stages that share a kernel, in the units of op_cost */
  MAX_LOOP_SIZE = 3000,     /* of a loop that is one kernel */
  MAX_STACK_BYTES = 512,
  MAX_MIRRORED_BYTES = 128,
};

/* What grouping needs to know of a task and all that is in it. */
typedef struct weight {
  double cycles; /* of its slowest stage */
  size_t size;
  uint64_t form;
  bool needs_executor;
} weight;

typedef struct grouper {
  expr_pool *exprs;
  const target *target;
  block done;
  kernel *open;
  double cycles;       /* of the open kernel */
  VEC(uint64_t) forms; /* of the open kernel's tasks, after those that began earlier runs */
  size_t num_beginnings;
} grouper;

static weight weigh(const grouper *g, const task *t) {
  weight w = {.form = t->kind, .needs_executor = t->kind == TASK_ARGSORT || t->kind == TASK_EXTERN};
  if (t->stage) {
    const stage *s = t->stage;
    w.cycles = choose_schedule(s, s->extents, g->target).cycles;
    w.size = s->size;
    for (int i = 0; i < s->num_outputs; i++)
      w.form = hash_mix(hash_mix(w.form, s->outputs[i].value->form), s->outputs[i].index->form);
  }
  for (int b = 0; b < t->num_blocks; b++)
    for (size_t i = 0; i < t->blocks[b].count; i++) {
      weight inner = weigh(g, t->blocks[b].items[i]);
      w = (weight){w.cycles > inner.cycles ? w.cycles : inner.cycles, w.size + inner.size,
                   hash_mix(w.form, inner.form), w.needs_executor || inner.needs_executor};
    }
  return w;
}

static bool is_small(double cycles) {
  return cycles < 2 * CYCLES_PER_WORKER;
}

static void add_task(grouper *g, task t) {
  VEC_PUSH(g->exprs->arena, &g->done, COPY_ARRAY(g->exprs->arena, task, &t, 1));
}

static void note_buffer(void *state, access a) {
  grouper *g = state;
  kernel *k = g->open;
  size_t position = kernel_buffer_position(k, a.buffer);
  if (position == k->buffers.count)
    VEC_PUSH(g->exprs->arena, &k->buffers, (kernel_buffer){.buffer = a.buffer});
  k->buffers.items[position].accesses++;
  k->buffers.items[position].is_written |= a.is_write;
}

/* Whether a guard is needed depends on where the buffer really begins, so those keep their place.
 */
static void lower_origin(void *state, access a) {
  kernel *k = state;
  kernel_buffer *b = &k->buffers.items[kernel_buffer_position(k, a.buffer)];
  b->origin = a.index && !a.is_guarded ? min64(b->origin, max64(constant_term(a.index), 0)) : 0;
}

static void find_origins(kernel *k) {
  for (size_t i = 0; i < k->buffers.count; i++) {
    kernel_buffer *b = &k->buffers.items[i];
    b->origin = b->residence == IN_MEMORY ? b->buffer->elements - 1 : 0;
  }
  for (size_t i = 0; i < k->tasks.count; i++) visit_accesses(k->tasks.items[i], lower_origin, k);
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

static void collapse_all(expr_pool *p, const block *tasks) {
  for (size_t i = 0; i < tasks->count; i++) {
    task *t = tasks->items[i];
    if (t->stage) t->stage = stage_collapse(p, t->stage, 0);
    for (int b = 0; b < t->num_blocks; b++) collapse_all(p, &t->blocks[b]);
  }
}

/* The buffer that a kernel does nothing but copy whole, or NULL. */
static buffer *copied_buffer(const kernel *k) {
  const stage *s = k->tasks.items[0]->stage;
  if (k->tasks.count > 1 || !s || !stage_is_map(s) || s->num_outputs > 1) return NULL;
  const output *o = &s->outputs[0];
  int64_t points = stage_points(s, 0, s->rank);
  bool is_copy = o->value->kind == EXPR_LOAD && o->value->args[0] == o->index &&
                 o->buffer->elements == points && o->value->buffer->elements == points;
  return is_copy && o->value->buffer != o->buffer ? o->value->buffer : NULL;
}

static void shape_kernel(grouper *g, kernel *k) {
  for (size_t i = 0; i < k->tasks.count; i++) visit_accesses(k->tasks.items[i], note_buffer, g);
  if (k->kind == KERNEL_SERIAL) collapse_all(g->exprs, &k->tasks);
  if (k->kind == KERNEL_ROWS) shape_rows(g->exprs, g->target, k);
  if (k->kind == KERNEL_MATMUL) shape_matmul(g->exprs, g->target, k);
  double repaid = g->cycles / CYCLES_PER_WORKER;
  k->workers = (int)max64(1, min64(k->items, repaid < INT16_MAX ? (int64_t)repaid : INT16_MAX));
  place_buffers(g, k);
  find_origins(k);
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

static bool has_form(const grouper *g, size_t count, uint64_t form) {
  for (size_t i = 0; i < count; i++)
    if (g->forms.items[i] == form) return true;
  return false;
}

/* A run of small tasks ends where it would begin to repeat itself or an earlier run. The layers of
 * an unrolled model then come out as the same kernel, which is compiled once. */
static bool extends_run(const grouper *g, const task *t, weight w) {
  bool is_trivial = w.size < 4;
  return t->blocks || is_trivial || !has_form(g, g->forms.count, w.form);
}

static bool joins(grouper *g, const task *t, weight w, bool is_product) {
  kernel *k = g->open;
  if (!k || is_product) return false;
  if (k->size + (t->blocks ? 0 : w.size) > MAX_RUN_SIZE && k->kind != KERNEL_MATMUL) return false;
  if (k->kind == KERNEL_SERIAL) return is_small(w.cycles) && extends_run(g, t, w);
  if (!t->stage) return false;
  if (k->kind == KERNEL_ROWS) return admit_to_rows(g->exprs, k, t->stage);
  return k->tasks.count == 1 && is_matmul_epilogue(k->tasks.items[0]->stage, t->stage);
}

static void open_kernel(grouper *g, const task *t, weight w, bool is_product) {
  close_kernel(g);
  kernel *k = g->open = NEW(g->exprs->arena, kernel);
  k->items = 1;
  g->cycles = 0;
  if (is_product) {
    k->kind = KERNEL_MATMUL;
  } else if (t->stage && t->stage->parallel && !is_small(w.cycles)) {
    k->kind = KERNEL_ROWS;
    k->depth = t->stage->parallel;
  }
  g->forms.count = g->num_beginnings;
  if (k->kind == KERNEL_SERIAL && !has_form(g, g->num_beginnings, w.form)) g->num_beginnings++;
}

static void group_task(grouper *g, task *t) {
  weight w = weigh(g, t);
  if (w.needs_executor || (t->blocks && (!is_small(w.cycles) || w.size > MAX_LOOP_SIZE))) {
    close_kernel(g);
    for (int b = 0; b < t->num_blocks; b++)
      t->blocks[b] = group_into_kernels(g->exprs, g->target, &t->blocks[b]);
    add_task(g, *t);
    return;
  }
  bool is_product = t->stage && !is_small(w.cycles) && is_matmul(g->exprs, t->stage);
  if (!joins(g, t, w, is_product)) open_kernel(g, t, w, is_product);
  VEC_PUSH(g->exprs->arena, &g->open->tasks, t);
  VEC_PUSH(g->exprs->arena, &g->forms, w.form);
  g->open->size += is_product ? 8 * w.size : w.size;
  g->cycles += w.cycles;
}

block group_into_kernels(expr_pool *p, const target *t, const block *tasks) {
  grouper g = {.exprs = p, .target = t};
  for (size_t i = 0; i < tasks->count; i++) group_task(&g, tasks->items[i]);
  close_kernel(&g);
  return g.done;
}
