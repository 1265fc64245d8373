/* Where kernels hand each other more than a cache holds, a thread takes one slice through all of
 * them before it begins the next. What they hand over is then one slice large, and the thread's
 * own. So attention need not hold all its scores, and no thread waits for another between the
 * kernels.
 *
 * The kernels are compiled for one slice, and read its number from memory. */
#include <limits.h>

#include "base/numbers.h"
#include "base/types.h"
#include "jit/codegen/cpu/chain.h"
#include "jit/codegen/cpu/cpu.h"
#include "jit/codegen/grouping.h"

enum {
  WORTHWHILE_BYTES = 3 << 19, /* handed from kernel to kernel */
  SLICE_BYTES = 128 << 10,    /* of one buffer, so that several fit the second-level cache */
  MAX_SLICE_BYTES = 3 << 20,  /* of all of them, unless no slice can be so small */
  MAX_SLICES = 1 << 20,
  PRODUCT_ROWS = 192,
  FEWEST_PRODUCT_ROWS = 24, /* if a slice would otherwise be too large */
};

typedef struct slicer {
  expr_pool *exprs;
  const target *target;
  buffer_set *buffers;
} slicer;

/* Cutting one chain. */
typedef struct cut {
  const slicer *slicer;
  const chain *chain;
  int64_t slices;
  expr number;    /* of the slice */
  buffer **parts; /* for each buffer of the chain; NULL unless it is passed along */
} cut;

static buffer *thread_buffer(const slicer *s, kiln_dtype dtype, int64_t elements) {
  buffer *b = add_buffer(s->buffers, dtype, elements, (plan_slot){.space = SPACE_TEMPORARY});
  b->is_per_thread = true;
  return b;
}

static buffer *part_of(const cut *c, const buffer *whole) {
  for (size_t i = 0; i < c->chain->buffers.count; i++)
    if (c->chain->buffers.items[i].buffer == whole) return c->parts[i];
  return NULL;
}

static expr within_part(const cut *c, const buffer *part, expr index) {
  return index_add(c->slicer->exprs, index, -part->elements, c->number);
}

/* Narrows the variable to one slice, or drops it if that leaves one value. */
static stage narrow_variable(const cut *c, const stage *s, int variable, rewriter *r) {
  expr_pool *p = r->pool;
  stage slice = *s;
  int64_t rows = slice.extents[variable] /= c->slices;
  rewriter_replace(r, stage_variable(p, s, variable),
                   index_add(p, stage_variable(p, &slice, variable), rows, c->number));
  if (rows > 1) return slice;
  slice.parallel--;
  slice.rank--;
  for (int v = variable; v < slice.rank; v++) {
    slice.extents[v] = s->extents[v + 1];
    rewriter_replace(r, stage_variable(p, s, v + 1), stage_variable(p, &slice, v));
  }
  return slice;
}

static stage *slice_stage(const cut *c, const stage *s, int variable) {
  rewriter r = {.pool = c->slicer->exprs};
  stage narrowed = narrow_variable(c, s, variable, &r);
  for (size_t i = 0; i < s->loads.count; i++) {
    expr load = s->loads.items[i];
    buffer *part = part_of(c, load->buffer);
    if (!part) continue;
    expr index = within_part(c, part, rewrite(&r, load->args[0]));
    rewriter_replace(&r, load, expr_load(r.pool, part, index, rewrite(&r, load_guard(load))));
  }
  stage *slice = stage_rewrite(&r, &narrowed);
  for (output *o = slice->outputs; o < slice->outputs + slice->num_outputs; o++) {
    buffer *part = part_of(c, o->buffer);
    if (!part) continue;
    o->buffer = part;
    o->index = within_part(c, part, o->index);
  }
  return stage_finish(r.pool->arena, slice);
}

/* The two parts of a transform's operands or results, and what follows them. */
static node **slice_parts(const cut *c, node *const *nodes, int count) {
  arena *a = c->slicer->exprs->arena;
  node **sliced = COPY_ARRAY(a, node *, nodes, count);
  for (int part = 0; part < 2; part++) {
    sliced[part] = COPY_ARRAY(a, node, nodes[part], 1);
    sliced[part]->buffer = part_of(c, nodes[part]->buffer);
  }
  return sliced;
}

static const node *slice_fourier(const cut *c, const node *whole) {
  arena *a = c->slicer->exprs->arena;
  node *n = COPY_ARRAY(a, node, whole, 1);
  int64_t *dims = COPY_ARRAY(a, int64_t, n->type.dims, n->type.rank);
  dims[0] /= c->slices;
  n->type.dims = dims;
  n->elements /= c->slices;
  n->operands = slice_parts(c, n->operands, n->num_operands);
  n->results = slice_parts(c, n->results, n->num_results);
  return n;
}

static task *slice_task(const cut *c, chain_link link) {
  task *t = COPY_ARRAY(c->slicer->exprs->arena, task, link.task, 1);
  if (t->stage) t->stage = slice_stage(c, t->stage, link.variable);
  if (t->call) t->call = slice_fourier(c, t->call);
  if (t->kind == TASK_ARGSORT) {
    t->input = part_of(c, t->input);
    t->result = part_of(c, t->result);
  }
  return t;
}

static void count_access_to_part(void *state, access a) {
  (void)state;
  a.buffer->accesses += a.buffer->is_per_thread;
}

static block slice_chain(const slicer *s, const chain *whole, int64_t slices, expr number) {
  arena *a = s->exprs->arena;
  cut c = {s, whole, slices, number, NEW_ARRAY(a, buffer *, whole->buffers.count)};
  for (size_t i = 0; i < whole->buffers.count; i++) {
    const chain_buffer *b = &whole->buffers.items[i];
    if (is_passed_along(b))
      c.parts[i] = thread_buffer(s, b->buffer->dtype, b->buffer->elements / slices);
  }
  block tasks = {0};
  for (size_t i = 0; i < whole->links.count; i++) {
    VEC_PUSH(a, &tasks, slice_task(&c, whole->links.items[i]));
    visit_accesses(tasks.items[i], count_access_to_part, NULL);
  }
  return tasks;
}

typedef struct bulk {
  int64_t largest, total;
} bulk;

static bulk bytes_passed_along(const chain *c) {
  bulk sizes = {0};
  for (size_t i = 0; i < c->buffers.count; i++) {
    if (!is_passed_along(&c->buffers.items[i])) continue;
    int64_t size = (int64_t)buffer_bytes(c->buffers.items[i].buffer);
    sizes = (bulk){max64(sizes.largest, size), min64(sizes.total + size, MAX_TENSOR_BYTES)};
  }
  return sizes;
}

/* The fewest that are small enough and many enough, or else as near to that as the chain allows. */
static int64_t choose_slices(const chain *c, int64_t earlier_slices) {
  int64_t wanted = max64(ceil_div(bytes_passed_along(c).largest, SLICE_BYTES),
                         ceil_div(PLAN_ENOUGH_SLICES, earlier_slices));
  int64_t slices = most_slices(c, MAX_SLICES / earlier_slices);
  for (int64_t fewer; slices > wanted && (fewer = most_slices(c, slices - 1)) >= wanted;)
    slices = fewer;
  return slices;
}

/* A slice that is still large is cut again, as attention is by batch, head and query. */
static task slice_repeatedly(const slicer *s, chain c, int product_rows) {
  expr_pool *p = s->exprs;
  task sliced = {
      .kind = TASK_SLICES, .input = thread_buffer(s, KILN_I32, 1), .length = 1, .num_blocks = 1};
  sliced.blocks = NEW(p->arena, block);
  expr number = expr_load(p, sliced.input, index_constant(p, 0), NULL);
  /* With a tighter bound, the digits below might be simplified into other forms. */
  number = index_clamp(p, number, 0, 2 * (int64_t)MAX_SLICES);
  for (int64_t slices = choose_slices(&c, 1); slices > 1;
       slices = choose_slices(&c, sliced.length)) {
    expr digit = index_modulo(p, index_divide(p, number, sliced.length), slices);
    block tasks = sliced.blocks[0] = slice_chain(s, &c, slices, digit);
    sliced.length *= slices;
    c = find_chain(p, s->target, tasks.items, tasks.count, product_rows);
    if (c.links.count < tasks.count) break;
  }
  sliced.input->accesses = INT_MAX; /* the executor writes it, so no kernel has it to itself */
  return sliced;
}

/* For one slice, in all. Grouping may have kept everything within one kernel anyway. */
static int64_t bytes_between_steps(arena *a, const block *steps) {
  kernel all = {0}; /* only for its list of buffers */
  for (size_t i = 0; i < steps->count; i++) {
    const kernel *k = steps->items[i]->kernel;
    list_buffers(a, &all, steps->items[i]);
    for (size_t j = 0; k && j < k->buffers.count; j++) {
      const kernel_buffer *b = &k->buffers.items[j];
      if (is_passed_in(b) && kernel_buffer_position(&all, b->buffer) == all.buffers.count)
        VEC_PUSH(a, &all.buffers, *b);
    }
  }
  int64_t total = 0;
  for (size_t i = 0; i < all.buffers.count; i++) {
    const buffer *b = all.buffers.items[i].buffer;
    if (b->is_per_thread) total = min64(total + (int64_t)buffer_bytes(b), MAX_TENSOR_BYTES);
  }
  return total;
}

static bool suits_executor(const block *steps) {
  for (size_t i = 0; i < steps->count; i++) {
    const kernel *k = steps->items[i]->kernel;
    if (k && k->buffers.count > PLAN_MAX_SLICE_SLOTS) return false;
  }
  return true;
}

typedef struct proposal {
  chain chain;
  task *sliced; /* NULL if slicing would not repay */
  int64_t slice_bytes;
} proposal;

static proposal propose(const slicer *s, task *const *tasks, size_t count, int product_rows) {
  arena *a = s->exprs->arena;
  chain c = find_chain(s->exprs, s->target, tasks, count, product_rows);
  if (bytes_passed_along(&c).total < WORTHWHILE_BYTES) return (proposal){0};
  task sliced = slice_repeatedly(s, c, product_rows);
  bool is_alone = sliced.length >= PLAN_ENOUGH_SLICES;
  *sliced.blocks = group_into_kernels(s->exprs, s->target, sliced.blocks, is_alone);
  int64_t size = bytes_between_steps(a, sliced.blocks);
  bool repays = size >= WORTHWHILE_BYTES / sliced.length && suits_executor(sliced.blocks) &&
                (is_alone || size <= MAX_SLICE_BYTES);
  return (proposal){c, repays ? COPY_ARRAY(a, task, &sliced, 1) : NULL, size};
}

/* Products give up rows for the sake of a slice that fits the cache, but not in vain. */
static proposal best_proposal(const slicer *s, task *const *tasks, size_t count) {
  proposal first = propose(s, tasks, count, PRODUCT_ROWS), last = first;
  for (int rows = PRODUCT_ROWS / 2;
       rows >= FEWEST_PRODUCT_ROWS && last.slice_bytes > MAX_SLICE_BYTES; rows /= 2)
    last = propose(s, tasks, count, rows);
  return last.sliced && (last.slice_bytes <= MAX_SLICE_BYTES || !first.sliced) ? last : first;
}

static bool can_begin_chain(const task *t, const task *before) {
  if (!t->stage || stage_points(t->stage, 0, t->stage->rank) < SLICE_BYTES / 4) return false;
  return !before || !before->stage || !stage_is_contraction(before->stage) ||
         !is_epilogue(before->stage, t->stage);
}

static void slice_block(const slicer *s, block *tasks) {
  arena *a = s->exprs->arena;
  block done = {0};
  for (size_t i = 0, taken; i < tasks->count; i += taken) {
    task *const *rest = tasks->items + i;
    for (int b = 0; b < rest[0]->num_blocks; b++) slice_block(s, &rest[0]->blocks[b]);
    proposal best = {0};
    if (can_begin_chain(rest[0], i ? rest[-1] : NULL))
      best = best_proposal(s, rest, tasks->count - i);
    taken = (size_t)max64(1, (int64_t)(best.chain.ahead.count + best.chain.links.count));
    block before =
        best.sliced ? best.chain.ahead : (block){.items = tasks->items + i, .count = taken};
    for (size_t j = 0; j < before.count; j++) VEC_PUSH(a, &done, before.items[j]);
    if (best.sliced) VEC_PUSH(a, &done, best.sliced);
  }
  *tasks = done;
}

void slice_chains(expr_pool *p, const target *t, buffer_set *buffers, block *tasks) {
  slice_block(&(slicer){p, t, buffers}, tasks);
}
