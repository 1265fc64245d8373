/* c[m, n] = sum over k of a[m, k] * b[k, n], where a and b are any expressions: a convolution's
 * windows are just an index.
 *
 * A block brings a few steps of k into shared memory at a time, and each of its threads sums a
 * small block of c in registers. The next steps are already on their way from memory meanwhile. */
#include "base/numbers.h"
#include "jit/codegen/gpu/grouper.h"
#include "jit/codegen/gpu/threads.h"

enum {
  DEPTH = 16, /* the steps of k in shared memory */
  RUN = 4,    /* the neighbouring rows or columns that a thread has */
  MOST_PER_THREAD = 8,
  UNROLLED_PRODUCTS = 128,
  UNROLLED_EPILOGUE_SIZE = 256, /* in the units of op_cost */
};

/* The rows, with a, or the columns, with b. */
typedef struct side {
  expr factor;
  int variable;
  int64_t extent, tile;
  int count;     /* of each thread */
  expr start;    /* of the block's tile */
  expr thread;   /* its place along this side */
  buffer *panel; /* [k][tile], padded so that a column lies in several banks */
  bool runs_along_k;
  int lanes;
  LLVMValueRef incoming[MOST_PER_THREAD]; /* registers: the thread's share of the next panel */
} side;

typedef struct multiplier {
  gpu_emitter *gpu;
  expr_pool *exprs;
  const stage *product;
  side rows, columns;
  expr batch, thread;
  LLVMValueRef *sums; /* registers, in row-major order */
  int lanes;          /* of the stores */
} multiplier;

static int64_t pitch_of(const side *s) {
  return s->tile + RUN;
}

static expr_list loads_in(arena *a, expr e) {
  expr_closure closure = {0};
  expr_list loads = {0};
  closure_add(a, &closure, e);
  for (size_t i = 0; i < closure.all.count; i++)
    if (closure.all.items[i]->kind == EXPR_LOAD) VEC_PUSH(a, &loads, closure.all.items[i]);
  return loads;
}

static bool is_contiguous_along(const multiplier *x, expr factor, int variable) {
  expr_list loads = loads_in(x->exprs->arena, factor);
  for (size_t i = 0; i < loads.count; i++)
    if (first_step(x->exprs, x->product, loads.items[i]->args[0], variable) == 1) return true;
  return false;
}

static side start_side(const multiplier *x, expr factor, int variable, int64_t tile, num *tiles,
                       num thread) {
  gpu_emitter *g = x->gpu;
  const stage *product = x->product;
  side s = {factor, variable, product->extents[variable], tile, .count = (int)(tile / MATMUL_SIDE)};
  int64_t count = ceil_div(s.extent, tile);
  s.start = index_add(x->exprs, index_constant(x->exprs, 0), tile,
                      bind_index(g, remainder_of(*tiles, count), count));
  *tiles = quotient_of(*tiles, count);
  s.thread = bind_index(g, thread, MATMUL_SIDE);
  s.panel = shared_buffer(g, factor->dtype, DEPTH * pitch_of(&s));
  s.runs_along_k = !is_contiguous_along(x, factor, variable);
  s.lanes = lanes_dividing((int)min64(s.count, RUN),
                           s.runs_along_k ? product->extents[product->parallel] : s.extent);
  for (int i = 0; i < s.count; i++)
    s.incoming[i] = new_register(g, value_constant(g->em.unit, factor->dtype, 1, 0));
  return s;
}

/* Where in a panel the thread's incoming element number `i` belongs. */
typedef struct cell {
  expr k, place;
} cell;

static cell incoming_cell(const multiplier *x, const side *s, int i) {
  expr_pool *p = x->exprs;
  expr unit = index_offset(p, x->thread, (int64_t)(i / s->lanes) * MATMUL_SIDE * MATMUL_SIDE);
  expr flat = index_add(p, index_constant(p, i % s->lanes), s->lanes, unit);
  if (s->runs_along_k) return (cell){index_modulo(p, flat, DEPTH), index_divide(p, flat, DEPTH)};
  return (cell){index_divide(p, flat, s->tile), index_modulo(p, flat, s->tile)};
}

static num holds(gpu_emitter *g, expr guard) {
  return guard ? gpu_number(g, evaluate(&g->em, guard).llvm) : true_number(g);
}

static rewriter in_batch(const multiplier *x) {
  rewriter r = {.pool = x->exprs};
  replace_variables(&r, x->product, variables_from(0, x->rows.variable), x->batch);
  return r;
}

/* What lies past an edge is zero. */
static void prefetch(const multiplier *x, const side *s, expr first_k) {
  gpu_emitter *g = x->gpu;
  expr_pool *p = x->exprs;
  int k = x->product->parallel;
  expr_list loads = loads_in(p->arena, s->factor);
  for (int first = 0; first < s->count; first += s->lanes) {
    rewriter copies[RUN];
    expr inside = NULL;
    for (int lane = s->lanes; lane--;) {
      cell c = incoming_cell(x, s, first + lane);
      c = (cell){index_add(p, c.k, 1, first_k), index_add(p, c.place, 1, s->start)};
      copies[lane] = in_batch(x);
      rewriter_replace(&copies[lane], stage_variable(p, x->product, k), c.k);
      rewriter_replace(&copies[lane], stage_variable(p, x->product, s->variable), c.place);
      inside = guard_both(p, index_below(p, c.k, x->product->extents[k]),
                          index_below(p, c.place, s->extent));
      write_register(g, s->incoming[first + lane],
                     value_constant(g->em.unit, s->factor->dtype, 1, 0));
    }
    guarded exists = open_guard(g, holds(g, inside));
    fetch_copies(g, &loads, copies, s->lanes, s->lanes);
    for (int lane = 0; lane < s->lanes; lane++)
      write_register(g, s->incoming[first + lane],
                     evaluate(&g->em, rewrite(&copies[lane], s->factor)).llvm);
    close_guard(g, &exists);
  }
}

static void fill_panel(const multiplier *x, const side *s) {
  expr indices[MOST_PER_THREAD];
  LLVMValueRef values[MOST_PER_THREAD];
  for (int i = 0; i < s->count; i++) {
    cell c = incoming_cell(x, s, i);
    indices[i] = index_add(x->exprs, c.place, pitch_of(s), c.k);
    values[i] = read_register(x->gpu, s->incoming[i]);
  }
  store_elements(x->gpu, s->panel, indices, values, s->count);
}

/* The thread's row or column number `i`, within the tile. Runs interleave with other threads'. */
static expr own_place(const multiplier *x, const side *s, expr i) {
  expr_pool *p = x->exprs;
  int64_t run = min64(s->count, RUN);
  return index_sum(p, 0, 3, (expr[]){index_divide(p, i, run), s->thread, index_modulo(p, i, run)},
                   (int64_t[]){run * MATMUL_SIDE, run, 1});
}

static void read_panel(const multiplier *x, const side *s, expr k, num *values) {
  expr_pool *p = x->exprs;
  expr loads[MOST_PER_THREAD];
  for (int i = 0; i < s->count; i++)
    loads[i] = expr_load(p, s->panel,
                         index_add(p, own_place(x, s, index_constant(p, i)), pitch_of(s), k), NULL);
  fetch(x->gpu, loads, s->count);
  for (int i = 0; i < s->count; i++)
    values[i] = gpu_number(x->gpu, evaluate(&x->gpu->em, loads[i]).llvm);
}

static void multiply_steps(void *state, const expr *steps, int count) {
  const multiplier *x = state;
  for (int step = 0; step < count; step++) {
    num a[MOST_PER_THREAD], b[MOST_PER_THREAD];
    read_panel(x, &x->rows, steps[step], a);
    read_panel(x, &x->columns, steps[step], b);
    LLVMValueRef *slot = x->sums;
    for (int i = 0; i < x->rows.count; i++)
      for (int j = 0; j < x->columns.count; j++, slot++) {
        num sum = gpu_number(x->gpu, read_register(x->gpu, *slot));
        sum = is_real(sum) ? mad(a[i], b[j], sum) : add(mul(a[i], b[j]), sum);
        write_register(x->gpu, *slot, sum.value);
      }
  }
}

static int count_sums(const multiplier *x) {
  return x->rows.count * x->columns.count;
}

/* Each trip fetches one pair of panels and multiplies the pair before, so there is one trip more.
 */
static void sum_panels(multiplier *x) {
  gpu_emitter *g = x->gpu;
  expr_pool *p = x->exprs;
  int64_t splits = g->kernel->splits;
  int64_t panels = ceil_div(ceil_div(x->product->extents[x->product->parallel], DEPTH), splits);
  loop trips = open_range(g, index_number(g, 0), index_number(g, panels + 1));
  num trip = gpu_number(g, trips.counter);
  guarded more = open_guard(g, lt(trip, panels));
  expr first_k = index_sum(p, 0, 2, (expr[]){g->split_index, bind_index(g, trip, panels)},
                           (int64_t[]){panels * DEPTH, DEPTH});
  prefetch(x, &x->rows, first_k);
  prefetch(x, &x->columns, first_k);
  close_guard(g, &more);
  guarded filled = open_guard(g, gt(trip, 0));
  int unroll = (int)min64(DEPTH, UNROLLED_PRODUCTS / count_sums(x));
  emit_sweep(g, (sweep){index_number(g, 0), 1, DEPTH, unroll}, multiply_steps, x);
  close_guard(g, &filled);
  emit_barrier(g);
  fill_panel(x, &x->rows);
  fill_panel(x, &x->columns);
  emit_barrier(g);
  close_range(g, &trips);
}

/* Stores a few neighbouring sums, the first of which is the thread's number `first`. */
static void finish_run(const multiplier *x, expr first, const LLVMValueRef *sums) {
  gpu_emitter *g = x->gpu;
  expr_pool *p = x->exprs;
  const kernel *k = g->kernel;
  const side *rows = &x->rows, *columns = &x->columns;
  expr m = index_add(p, rows->start, 1, own_place(x, rows, index_divide(p, first, columns->count)));
  expr n = index_add(p, columns->start, 1,
                     own_place(x, columns, index_modulo(p, first, columns->count)));
  guarded exists = open_guard(g, holds(g, guard_both(p, index_below(p, m, rows->extent),
                                                     index_below(p, n, columns->extent))));
  rewriter copies[RUN];
  for (int lane = 0; lane < x->lanes; lane++) {
    copies[lane] = in_batch(x);
    rewriter_replace(&copies[lane], stage_variable(p, x->product, rows->variable), m);
    rewriter_replace(&copies[lane], stage_variable(p, x->product, columns->variable),
                     index_offset(p, n, lane));
    rewriter_replace(&copies[lane], index_variable(p, x->product->rank, k->splits), g->split_index);
  }
  const output *c = &x->product->outputs[0];
  if (is_passed_in(&k->buffers.items[kernel_buffer_position(k, c->buffer)]))
    store_copies(g, c, copies, sums, x->lanes);
  if (k->tasks.count > 1) {
    for (int lane = 0; lane < x->lanes; lane++)
      remember(&g->em, &g->em.values,
               expr_load(p, c->buffer, rewrite(&copies[lane], c->index), NULL),
               (value){sums[lane], top_level(&g->em)});
    fetch_copies(g, &g->em.stage->loads, copies, x->lanes, x->lanes);
    store_plain_outputs(g, copies, x->lanes, x->lanes);
  }
  close_guard(g, &exists);
}

/* A loop cannot index registers, so each trip finishes the first few and moves the others up. */
static void finish_runs(void *state, const expr *runs, int count) {
  const multiplier *x = state;
  gpu_emitter *g = x->gpu;
  LLVMValueRef *sums = new_gpu_values(g, count_sums(x));
  for (int i = 0; i < count_sums(x); i++) sums[i] = read_register(g, x->sums[i]);
  for (int i = 0; i < count; i++)
    finish_run(x, index_add(x->exprs, index_constant(x->exprs, 0), x->lanes, runs[i]),
               sums + (ptrdiff_t)i * x->lanes);
  for (int i = count * x->lanes; i < count_sums(x); i++)
    write_register(g, x->sums[i - count * x->lanes], sums[i]);
}

static void finish_sums(multiplier *x) {
  gpu_emitter *g = x->gpu;
  g->em.stage = stage_at(g->kernel, g->kernel->tasks.count - 1);
  x->lanes = lanes_dividing((int)min64(x->columns.count, RUN), x->columns.extent);
  int runs = count_sums(x) / x->lanes;
  int64_t size = g->kernel->tasks.count > 1 ? (int64_t)g->em.stage->size : 1;
  int unroll = (int)min64(runs, floor_pow2(UNROLLED_EPILOGUE_SIZE / (size * x->lanes)));
  emit_sweep(g, (sweep){index_number(g, 0), 1, runs, unroll}, finish_runs, x);
}

void emit_gpu_matmul(gpu_emitter *g) {
  const kernel *k = g->kernel;
  const stage *s = stage_at(k, 0);
  begin_stage(g, s, k->workers, 0);
  multiplier x = {g, g->em.exprs, s, .thread = bind_index(g, g->thread, k->workers)};
  factor_pair f = factors_of(s);
  num tiles = g->group;
  x.columns =
      start_side(&x, f.b, k->depth + 1, k->columns, &tiles, remainder_of(g->thread, MATMUL_SIDE));
  x.rows = start_side(&x, f.a, k->depth, k->rows, &tiles, quotient_of(g->thread, MATMUL_SIDE));
  x.batch = bind_index(g, tiles, stage_points(s, 0, k->depth));
  x.sums = new_gpu_values(g, count_sums(&x));
  for (int i = 0; i < count_sums(&x); i++)
    x.sums[i] = new_register(g, evaluate(&g->em, s->outputs[0].init).llvm);
  sum_panels(&x);
  finish_sums(&x);
  end_stage(g);
}
