/* Triangular solves and Cholesky factors, on [batch, rows, columns]. Both fill their result a band
 * of rows at a time, each from a product of matrices, and within a band a row at a time. Masks keep
 * the shapes the same on every trip, so the number of kernels does not depend on the size. */
#include <math.h>

#include "base/numbers.h"
#include "jit/passes/expand/arithmetic.h"
#include "jit/passes/expand/expander.h"

enum { BATCH, ROWS, COLUMNS };

enum { TALLEST_BAND = 64 };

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

static legal band_of(graph *g, legal m, int dim, node *start, int64_t size) {
  EACH_PART(m, slice_at(g, part, dim, start, size));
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

/* A loop that fills a matrix of zeros, a band at a time. The last band may overlap another. */
typedef struct filling {
  counted_loop loop;
  legal so_far;
  node *start; /* the band's first row */
} filling;

static filling begin_filling(graph *g, kiln_type type, int64_t height) {
  filling f = {.so_far = legal_zeros(g, type)};
  f.loop = begin_counted_loop(g, ceil_div(type.dims[ROWS], height), f.so_far.parts,
                              count_parts(type.dtype));
  take_parts(&f.so_far, 1, f.loop.state);
  f.start = at_most(g, mul(g, f.loop.index, height), type.dims[ROWS] - height);
  return f;
}

static legal end_filling(graph *g, filling *f, legal band) {
  for (int p = 0; p < f->loop.count; p++)
    f->loop.state[p] = update_at(g, f->so_far.parts[p], ROWS, f->start, band.parts[p]);
  end_counted_loop(g, &f->loop);
  take_parts(&f->so_far, 1, f->loop.state);
  return f->so_far;
}

/* The band of `given`, less the rows above it with these weights. */
static legal remainder_of(graph *g, const filling *f, legal given, legal weights) {
  legal above = legal_matmul(g, keep_columns(g, weights, CMP_LT, f->start), f->so_far, given.dtype);
  return legal_binary(g, OP_SUBTRACT, band_of(g, given, ROWS, f->start, extent(weights, ROWS)),
                      above);
}

static int64_t band_height(legal m) {
  int64_t rows = extent(m, ROWS);
  return rows > TALLEST_BAND ? ceil_div(rows, ceil_div(rows, TALLEST_BAND)) : 1;
}

/* The x with `lower` x = b. Nothing above the diagonal has any effect. */
static legal solve(graph *g, legal lower, legal b, bool unit_diagonal) {
  int64_t height = band_height(b);
  filling x = begin_filling(g, legal_type(b), height);
  legal weights = band_of(g, lower, ROWS, x.start, height);
  legal band = remainder_of(g, &x, b, weights),
        pivot = band_of(g, weights, COLUMNS, x.start, height);
  if (height > 1) return end_filling(g, &x, solve(g, pivot, band, unit_diagonal));
  EACH_PART(pivot, along(g, part, band.parts[0]));
  return end_filling(g, &x, unit_diagonal ? band : legal_binary(g, OP_DIVIDE, band, pivot));
}

/* A pivot that is not positive gives NaN, which spreads to every later one. */
static legal divide_by_pivot(graph *g, legal row, node *column) {
  node *square = slice_at(g, row.parts[0], COLUMNS, column, 1);
  node *pivot = replace_where(g, le(g, square, 0), NAN, graph_unary(g, OP_SQRT, square));
  pivot = along(g, pivot, row.parts[0]);
  EACH_PART(row, quotient(g, part, pivot));
  legal diagonal = keep_columns(g, legal_convert(g, legal_of(pivot), row.dtype), CMP_EQ, column);
  return legal_binary(g, OP_ADD, keep_columns(g, row, CMP_GT, column), diagonal);
}

/* The rows u with adjoint(u) u = a, whose diagonal begins at the column `first`. Nothing below the
 * diagonal has any effect. */
static legal factor(graph *g, legal a, node *first) {
  int64_t height = band_height(a);
  filling u = begin_filling(g, legal_type(a), height);
  node *column = add(g, u.start, graph_convert(g, first, u.start->type.dtype));
  legal weights = conjugated(g, transposed(g, band_of(g, u.so_far, COLUMNS, column, height)));
  legal band = remainder_of(g, &u, a, weights);
  return end_filling(g, &u, (height > 1 ? factor : divide_by_pivot)(g, band, column));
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
  legal u = factor(g, op->triangular.lower ? transposed(g, a) : a,
                   graph_splat(g, scalar_type(KILN_I32), 0));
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
  legal x = solve(g, a, b, how->unit_diagonal);
  if (is_upper) x = reversed(g, x, ROWS);
  return as_result(g, how->left_side ? x : transposed(g, x), op->results[0].type);
}
