/* Finds products of matrices among the contractions, chooses their tiles, and describes to a
 * library those that it could do. */
#include "base/numbers.h"
#include "jit/codegen/gpu/grouper.h"

enum {
  LEAST_SIDE = 8,
  LEAST_DEPTH = 4,
  /* In multiply-adds. Below this the epilogue's launch costs more than a library gains. */
  LEAST_LIBRARY_WORK = 64 * 64 * 64,
  /* Past this, a library repays copying a factor that it cannot read where it lies. */
  LEAST_COPYING_WORK = 512 * 512 * 512,
  LARGE_TILE = 128,
  LEAST_SPLIT_DEPTH = 256,
  SIZE_OF_PRODUCT = 400, /* what its loops take to compile, in the units of op_cost */
};

/* The variables of a contraction, as sets. */
typedef struct roles {
  uint64_t batch, rows, columns, summed;
} roles;

static roles roles_of(const stage *s) {
  factor_pair f = factors_of(s);
  uint64_t parallel = variables_from(0, s->parallel);
  return (roles){.batch = parallel & f.a->variables & f.b->variables,
                 .rows = parallel & ~f.b->variables,
                 .columns = parallel & f.b->variables & ~f.a->variables,
                 .summed = variables_from(s->parallel, s->rank)};
}

static bool is_product(const stage *s) {
  if (!stage_is_contraction(s) || kiln_dtype_size(s->outputs[0].buffer->dtype) < 4) return false;
  roles r = roles_of(s);
  return (r.columns & variable_bit(s->parallel - 1)) && count_points(s, r.rows) >= LEAST_SIDE &&
         count_points(s, r.columns) >= LEAST_SIDE && count_points(s, r.summed) >= LEAST_DEPTH;
}

/* The product, or its epilogue, over the variables (batch, m, n, k). */
static stage *as_matrices(expr_pool *p, const stage *product, const stage *s) {
  roles r = roles_of(product);
  uint64_t sets[] = {r.batch, r.rows, r.columns, s == product ? r.summed : 0};
  stage space = {0};
  rewriter moves = {.pool = p};
  for (size_t i = 0; i < COUNT_OF(sets); i++) {
    space.parallel = space.rank;
    replace_variables(&moves, s, sets[i], append_variable(p, &space, count_points(s, sets[i])));
  }
  return stage_moved(&moves, s, &space);
}

static int64_t count_tiles(const stage *s, const kernel *k) {
  return stage_points(s, 0, k->depth) * ceil_div(s->extents[k->depth], k->rows) *
         ceil_div(s->extents[k->depth + 1], k->columns);
}

/* Halves the longer side until the tiles fill the chip, or are down to `least`. */
static void shrink_tile(const stage *s, kernel *k, int64_t least) {
  while (count_tiles(s, k) < FULL_CHIP_BLOCKS && max64(k->rows, k->columns) > least)
    *(k->rows >= k->columns ? &k->rows : &k->columns) /= 2;
}

static kernel tiled_kernel(const stage *s) {
  kernel k = {.kind = KERNEL_MATMUL,
              .depth = s->parallel - 2,
              .workers = MATMUL_SIDE * MATMUL_SIDE,
              .size = SIZE_OF_PRODUCT};
  int64_t most = LARGE_TILE * 4 / (int64_t)kiln_dtype_size(s->outputs[0].buffer->dtype);
  k.rows = max64(MATMUL_SIDE, min64(most, ceil_pow2(s->extents[k.depth])));
  k.columns = max64(MATMUL_SIDE, min64(most, ceil_pow2(s->extents[k.depth + 1])));
  shrink_tile(s, &k, LARGE_TILE / 2);
  int64_t most_splits = s->extents[s->parallel] / LEAST_SPLIT_DEPTH;
  k.splits = min64(most_splits, 2 * FULL_CHIP_BLOCKS / count_tiles(s, &k));
  if (k.splits < 4) {
    k.splits = 1;
    shrink_tile(s, &k, LARGE_TILE / 4);
  }
  k.items = count_tiles(s, &k) * k.splits;
  return k;
}

void shape_product(gpu_grouper *g, kernel *k) {
  const stage *product = stage_at(k, 0);
  for (size_t i = 0; i < k->tasks.count; i++)
    k->tasks.items[i]->stage = as_matrices(g->exprs, product, stage_at(k, i));
}

static void group_own_product(gpu_grouper *g, stage *s, stage *matrices) {
  kernel k = tiled_kernel(matrices);
  if (k.splits == 1) {
    finish_grouping(g);
    g->open = COPY_ARRAY(g->arena, kernel, &k, 1);
    add_to_kernel(g, g->open, s);
    return;
  }
  stage *first = split_first_pass(g, matrices, k.splits);
  add_to_kernel(g, add_gpu_kernel(g, k), first);
  group_stage(g, split_second_pass(g, matrices, first, k.splits));
}

/* Describes the element at `index` as that of a column-major matrix, if it is one. */
static bool describe_matrix(expr_pool *p, const stage *s, expr index, int row, int column,
                            plan_matrix *out) {
  int64_t strides[MAX_VARIABLES];
  for (int v = 0; v < s->rank; v++) {
    if (!index_stride(index, v, &strides[v]) || strides[v] < 0) return false;
    index = index_add(p, index, -strides[v], stage_variable(p, s, v));
  }
  bool is_transposed = strides[row] != 1;
  int inner = is_transposed ? column : row, outer = is_transposed ? row : column;
  *out = (plan_matrix){is_transposed, strides[outer], s->parallel > 2 ? strides[0] : 0};
  return index->kind == EXPR_CONSTANT && strides[inner] == 1 &&
         strides[outer] >= s->extents[inner] && strides[outer] <= INT32_MAX;
}

static bool describe_factor(expr_pool *p, const stage *s, expr factor, int row, int column,
                            plan_matrix *out) {
  return factor->kind == EXPR_LOAD && !load_guard(factor) &&
         describe_matrix(p, s, factor->args[0], row, column, out);
}

static uint64_t variables_of_factor(const stage *s, int side) {
  return variables_from(0, s->parallel - 2) | variable_bit(side) | variable_bit(s->parallel);
}

/* Not the windows of a convolution, which would grow. */
static bool is_worth_copying(const stage *s, expr factor, int side) {
  return (double)stage_points(s, 0, s->rank) >= LEAST_COPYING_WORK && factor->kind == EXPR_LOAD &&
         count_points(s, variables_of_factor(s, side)) <= factor->buffer->elements;
}

static expr copy_factor(gpu_grouper *g, const stage *s, expr factor, int side) {
  expr_pool *p = g->exprs;
  uint64_t variables = variables_of_factor(s, side);
  stage copy = {.num_outputs = 1};
  rewriter r = {.pool = p};
  for (int v = 0; v < s->rank; v++)
    if (variables & variable_bit(v))
      rewriter_replace(&r, stage_variable(p, s, v), append_variable(p, &copy, s->extents[v]));
  copy.parallel = copy.rank;
  expr index = flatten_variables(p, s, variables);
  buffer *dense = add_temporary(g, factor->dtype, count_points(s, variables));
  copy.outputs =
      &(output){.buffer = dense, .index = rewrite(&r, index), .value = rewrite(&r, factor)};
  group_stage(g, stage_split_variables(p, stage_finish(g->arena, &copy)));
  return expr_load(p, dense, index, NULL);
}

static bool is_widening(expr e) {
  if (e->kind != EXPR_APPLY || e->dtype != KILN_F32) return false;
  if (e->op.code == OP_CONVERT) return e->op.operand == KILN_F16 || dtype_bits(e->op.operand) <= 8;
  expr bits = e->args[0];
  return e->op.code == OP_BITCAST_CONVERT && bits->kind == EXPR_APPLY &&
         bits->op.code == OP_SHIFT_LEFT && bits->args[1]->kind == EXPR_CONSTANT &&
         bits->args[1]->value == 16;
}

void note_widening(gpu_grouper *g, const stage *s) {
  for (int i = s->num_folds; i < s->num_outputs; i++) {
    buffer *b = s->outputs[i].buffer;
    bool is_written_once = b->slot.space == SPACE_TEMPORARY && b->accesses == b->reads + 1;
    if (is_written_once && is_widening(s->outputs[i].value)) VEC_PUSH(g->arena, g->widened, b);
  }
}

static bool is_widened(const gpu_grouper *g, const buffer *b) {
  for (size_t i = g->widened->count; i--;)
    if (g->widened->items[i] == b) return true;
  return false;
}

static bool suits_library(const stage *s) {
  const output *o = &s->outputs[0];
  for (int v = 0; v < s->rank; v++)
    if (s->extents[v] > INT32_MAX) return false;
  return dtype_is_float(o->buffer->dtype) && o->init->kind == EXPR_CONSTANT &&
         scalar_to_double(o->init->dtype, (scalar)o->init->value) == 0 &&
         (double)stage_points(s, 0, s->rank) >= LEAST_LIBRARY_WORK;
}

/* A row-major c is its transpose to BLAS, so the factors change places. */
static bool group_library_dot(gpu_grouper *g, const stage *s) {
  expr_pool *p = g->exprs;
  int m = s->parallel - 2, n = m + 1, k = m + 2;
  output c = s->outputs[0];
  factor_pair f = factors_of(s);
  plan_dot dot = {.dtype = (int32_t)c.buffer->dtype,
                  .m = s->extents[n],
                  .n = s->extents[m],
                  .k = s->extents[k],
                  .batch = stage_points(s, 0, m)};
  bool b_is_plain = describe_factor(p, s, f.b, n, k, &dot.a);
  bool a_is_plain = describe_factor(p, s, f.a, k, m, &dot.b);
  if (!describe_matrix(p, s, c.index, n, m, &dot.c) || dot.c.is_transposed ||
      !(a_is_plain || is_worth_copying(s, f.a, m)) || !(b_is_plain || is_worth_copying(s, f.b, n)))
    return false;
  dot.fits_tf32 = is_widened(g, f.a->buffer) && is_widened(g, f.b->buffer);
  if (!b_is_plain) describe_factor(p, s, f.b = copy_factor(g, s, f.b, n), n, k, &dot.a);
  if (!a_is_plain) describe_factor(p, s, f.a = copy_factor(g, s, f.a, m), k, m, &dot.b);
  library_dot call = {
      add_buffer(g->buffers, KILN_U8, sizeof dot, (plan_slot){.space = SPACE_CONSTANT}),
      {c.buffer, f.b->buffer, f.a->buffer},
      {constant_term(c.index), constant_term(f.b->args[0]), constant_term(f.a->args[0])}};
  call.description->data = COPY_ARRAY(g->arena, plan_dot, &dot, 1);

  stage own = *s;
  c.value = expr_binary(p, OP_MULTIPLY, f.a, f.b);
  own.outputs = &c;
  stage *product = stage_finish(g->arena, &own);
  gpu_grouper inner = inner_grouper(g);
  group_own_product(&inner, product, product);
  block kernels = finish_grouping(&inner);
  add_gpu_task(g, (task){.kind = TASK_DOT,
                         .dot = COPY_ARRAY(g->arena, library_dot, &call, 1),
                         .num_blocks = 1,
                         .blocks = COPY_ARRAY(g->arena, block, &kernels, 1)});
  return true;
}

bool group_product(gpu_grouper *g, stage *s) {
  if (!is_product(s)) return false;
  stage *matrices = as_matrices(g->exprs, s, s);
  if (!is_product(matrices)) return false;
  if (!suits_library(matrices) || !group_library_dot(g, matrices))
    group_own_product(g, s, matrices);
  return true;
}
