/* Triangular solves and Cholesky factors, on [batch, rows, columns]. Both halve the triangle until
 * it is small, so that nearly all the work is products of matrices, and then go row by row. */
#include <math.h>

#include "base/numbers.h"
#include "jit/passes/expand/arithmetic.h"
#include "jit/passes/expand/expander.h"

enum { BATCH, ROWS, COLUMNS };

enum {
  SMALL_TRIANGLE = 32,
  MOST_TRIANGLES = 256, /* on the diagonal; past that they grow, and the graph does not */
};

static int64_t extent(legal m, int dim) {
  return m.parts[0]->type.dims[dim];
}

static legal transposed(graph *g, legal m) {
  EACH_PART(m, graph_transpose(g, part, (int64_t[]){BATCH, COLUMNS, ROWS}));
  return m;
}

static legal conjugated(graph *g, legal m) {
  return dtype_is_complex(m.dtype) ? legal_complex(m.parts[0], negative(g, m.parts[1])) : m;
}

static legal reversed(graph *g, legal m, int dim) {
  EACH_PART(m, reverse_along(g, part, dim));
  return m;
}

/* The two sides of a cut through a matrix. */
typedef struct halves {
  legal first, second;
} halves;

static halves cut(graph *g, legal m, int dim, int64_t at) {
  halves h = {m, m};
  EACH_PART(h.first, graph_slice(g, part, dim, 0, at, 1));
  EACH_PART(h.second, graph_slice(g, part, dim, at, extent(m, dim) - at, 1));
  return h;
}

static legal joined(graph *g, legal first, legal second, int dim) {
  shape whole = shape_of(first.parts[0]->type);
  whole.dims[dim] += extent(second, dim);
  kiln_type type = shape_type(&whole, dtype_part(first.dtype));
  EACH_PART(first, graph_concat(g, (node *[]){part, second.parts[p]}, 2, type, dim));
  return first;
}

/* c - a b */
static legal less_product(graph *g, legal c, legal a, legal b) {
  static const int64_t dims[] = {BATCH, ROWS, COLUMNS};
  ir_dot dot = {.lhs_batch = {&dims[BATCH], 1},
                .rhs_batch = {&dims[BATCH], 1},
                .lhs_contracting = {&dims[COLUMNS], 1},
                .rhs_contracting = {&dims[ROWS], 1}};
  return legal_binary(g, OP_SUBTRACT, c, legal_dot(g, &dot, a, b, c.dtype));
}

static legal line_at(graph *g, legal m, int dim, node *index) {
  EACH_PART(m, slice_at(g, part, dim, index));
  return m;
}

/* One number for each matrix, in every place of `row`. */
static node *along(graph *g, node *numbers, const node *row) {
  return graph_view(g, numbers, row->type, (axis_map[COLUMNS + 1]){axis_from(BATCH)});
}

/* Zeroes each element of `row` whose column does not compare so with `index`. */
static legal keep_columns(graph *g, legal row, comparison direction, node *index) {
  kiln_type type = with_dtype(row.parts[0]->type, index->type.dtype);
  node *kept =
      graph_compare(g, direction, graph_iota(g, type, COLUMNS), graph_broadcast(g, index, type));
  return legal_select(g, kept, row, legal_zeros(g, legal_type(row)));
}

/* A loop that fills a matrix of zeros, a row at a time. */
typedef struct filling {
  counted_loop loop;
  legal so_far;
} filling;

static filling begin_filling(graph *g, kiln_type type) {
  filling f = {.so_far = legal_zeros(g, type)};
  f.loop = begin_counted_loop(g, type.dims[ROWS], f.so_far.parts, count_parts(type.dtype));
  take_parts(&f.so_far, 1, f.loop.state);
  return f;
}

static legal end_filling(graph *g, filling *f, legal row) {
  for (int p = 0; p < f->loop.count; p++)
    f->loop.state[p] = update_at(g, f->so_far.parts[p], ROWS, f->loop.index, row.parts[p]);
  end_counted_loop(g, &f->loop);
  take_parts(&f->so_far, 1, f->loop.state);
  return f->so_far;
}

static legal substitute(graph *g, legal lower, legal b, bool unit_diagonal) {
  filling x = begin_filling(g, legal_type(b));
  node *i = x.loop.index;
  legal weights = line_at(g, lower, ROWS, i);
  legal row =
      less_product(g, line_at(g, b, ROWS, i), keep_columns(g, weights, CMP_LT, i), x.so_far);
  legal pivot = line_at(g, weights, COLUMNS, i);
  EACH_PART(pivot, along(g, part, row.parts[0]));
  return end_filling(g, &x, unit_diagonal ? row : legal_binary(g, OP_DIVIDE, row, pivot));
}

/* Cuts at a power of two leave pieces of few shapes, which share their kernels. */
static int64_t cut_for(legal square) {
  return floor_pow2(extent(square, ROWS) - 1);
}

/* The x with `lower` x = b. Nothing above the diagonal has any effect. */
static legal solve(graph *g, legal lower, legal b, bool unit_diagonal, int64_t small) {
  if (extent(lower, ROWS) <= small) return substitute(g, lower, b, unit_diagonal);
  int64_t at = cut_for(lower);
  halves rows = cut(g, lower, ROWS, at), bottom = cut(g, rows.second, COLUMNS, at);
  halves x = cut(g, b, ROWS, at);
  x.first = solve(g, cut(g, rows.first, COLUMNS, at).first, x.first, unit_diagonal, small);
  x.second = less_product(g, x.second, bottom.first, x.first);
  return joined(g, x.first, solve(g, bottom.second, x.second, unit_diagonal, small), ROWS);
}

/* A pivot that is not positive gives NaN, which spreads to every later one. */
static legal factor_by_rows(graph *g, legal a) {
  filling u = begin_filling(g, legal_type(a));
  node *i = u.loop.index;
  legal above = conjugated(g, transposed(g, line_at(g, u.so_far, COLUMNS, i)));
  legal row = less_product(g, line_at(g, a, ROWS, i), above, u.so_far);
  node *square = slice_at(g, row.parts[0], COLUMNS, i);
  node *pivot = replace_where(g, le(g, square, 0), NAN, graph_unary(g, OP_SQRT, square));
  pivot = along(g, pivot, row.parts[0]);
  EACH_PART(row, quotient(g, part, pivot));
  legal diagonal = keep_columns(g, legal_convert(g, legal_of(pivot), a.dtype), CMP_EQ, i);
  return end_filling(g, &u, legal_binary(g, OP_ADD, keep_columns(g, row, CMP_GT, i), diagonal));
}

/* The upper triangle u with adjoint(u) u = a. Nothing below the diagonal has any effect. */
static legal factor(graph *g, legal a, int64_t small) {
  if (extent(a, ROWS) <= small) return factor_by_rows(g, a);
  int64_t at = cut_for(a);
  halves rows = cut(g, a, ROWS, at);
  halves top = cut(g, rows.first, COLUMNS, at), bottom = cut(g, rows.second, COLUMNS, at);
  legal corner = factor(g, top.first, small);
  legal side = solve(g, conjugated(g, transposed(g, corner)), top.second, false, small);
  legal rest = less_product(g, bottom.second, conjugated(g, transposed(g, side)), side);
  rest = joined(g, legal_zeros(g, legal_type(bottom.first)), factor(g, rest, small), COLUMNS);
  return joined(g, joined(g, corner, side, COLUMNS), rest, ROWS);
}

static int64_t small_size(legal square) {
  return max64(SMALL_TRIANGLE, ceil_div(extent(square, ROWS), MOST_TRIANGLES));
}

static legal as_matrices(graph *g, legal m) {
  kiln_type type = legal_type(m);
  int64_t rows = type.dims[type.rank - 2], columns = type.dims[type.rank - 1];
  EACH_PART(m, graph_reshape(g, part, SIZES(part->elements / rows / columns, rows, columns)));
  return legal_widen(g, m);
}

static legal as_result(graph *g, legal m, kiln_type type) {
  m = legal_convert(g, m, type.dtype);
  EACH_PART(m, graph_reshape(g, part, type));
  return m;
}

legal expand_cholesky(graph *g, const ir_op *op, const legal *in) {
  legal a = as_matrices(g, in[0]);
  legal u = factor(g, op->triangular.lower ? transposed(g, a) : a, small_size(a));
  int64_t last = extent(u, ROWS) - 1;
  node *pivot = graph_view(g, u.parts[0], u.parts[0]->type,
                           (axis_map[]){axis_from(BATCH), {.offset = last}, {.offset = last}});
  EACH_PART(u, replace_where(g, ne(g, pivot, pivot), NAN, part));
  return as_result(g, op->triangular.lower ? transposed(g, u) : u, op->results[0].type);
}

/* Transposing turns a solve on the right into one on the left, and reversing both dimensions turns
 * an upper triangle into a lower one. */
legal expand_triangular_solve(graph *g, const ir_op *op, const legal *in) {
  const ir_triangular *how = &op->triangular;
  legal a = as_matrices(g, in[0]), b = as_matrices(g, in[1]);
  bool flips = (how->transpose_a != TRANSPOSE_NONE) == how->left_side;
  bool is_upper = how->lower == flips;
  if (how->transpose_a == TRANSPOSE_ADJOINT) a = conjugated(g, a);
  if (flips) a = transposed(g, a);
  if (!how->left_side) b = transposed(g, b);
  if (is_upper) {
    a = reversed(g, reversed(g, a, ROWS), COLUMNS);
    b = reversed(g, b, ROWS);
  }
  legal x = solve(g, a, b, how->unit_diagonal, small_size(a));
  if (is_upper) x = reversed(g, x, ROWS);
  return as_result(g, how->left_side ? x : transposed(g, x), op->results[0].type);
}
