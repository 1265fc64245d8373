/* Cholesky factors and triangular solves, by substitution. Every type is computed as c128. */
#include <math.h>

#include "jit/interpret/machine.h"

/* One matrix of a batch, or its transpose. */
typedef struct matrix {
  double complex *elements;
  int64_t rows, columns, row_stride, column_stride;
} matrix;

static double complex *at(matrix x, int64_t row, int64_t column) {
  return &x.elements[row * x.row_stride + column * x.column_stride];
}

static matrix matrix_in(double complex *batch, kiln_type type, int64_t index, bool transposed) {
  int64_t rows = type.dims[type.rank - 2], columns = type.dims[type.rank - 1];
  double complex *start = batch + index * rows * columns;
  return transposed ? (matrix){start, columns, rows, 1, columns}
                    : (matrix){start, rows, columns, columns, 1};
}

static int64_t batch_size(kiln_type type) {
  return product_of((int_list){type.dims, type.rank - 2});
}

/* Replaces `a`, of which only the lower triangle counts, with the L for which a = L L*. Returns
 * whether there is one. */
static bool factorise(machine *m, matrix a) {
  for (int64_t j = 0; j < a.rows; j++) {
    machine_poll(m);
    for (int64_t i = j; i < a.rows; i++)
      for (int64_t k = 0; k < j; k++) *at(a, i, j) -= *at(a, i, k) * conj(*at(a, j, k));
    double pivot = sqrt(creal(*at(a, j, j)));
    if (!(pivot > 0)) return false;
    for (int64_t i = 0; i < a.rows; i++)
      *at(a, i, j) = i < j ? 0 : i == j ? pivot : *at(a, i, j) / pivot;
  }
  return true;
}

/* The other triangle is zero. As in XLA, a matrix that is not positive definite gives NaNs. */
void eval_cholesky(machine *m, const ir_op *op) {
  kiln_type type = op->results->type;
  double complex *batch = load_as_complex(m, op->operands[0]);
  for (int64_t b = 0; b < batch_size(type); b++) {
    matrix a = matrix_in(batch, type, b, !op->triangular.lower);
    if (factorise(m, a)) continue;
    for (int64_t i = 0; i < a.rows * a.columns; i++) a.elements[i] = CMPLX(NAN, NAN);
  }
  store_from_complex(m, op->results, batch);
}

typedef struct triangle {
  matrix a;
  bool is_lower, is_conjugated, is_unit, is_real;
} triangle;

static double complex coefficient(const triangle *t, int64_t row, int64_t column) {
  return t->is_conjugated ? conj(*at(t->a, row, column)) : *at(t->a, row, column);
}

/* Replaces a column of `b` with the x for which t x = b. Real types keep to real arithmetic, where
 * an infinity does not breed NaNs. */
static void substitute(const triangle *t, matrix b, int64_t column) {
  for (int64_t step = 0; step < b.rows; step++) {
    int64_t i = t->is_lower ? step : b.rows - 1 - step, first = t->is_lower ? 0 : i + 1;
    double complex x = *at(b, i, column);
    for (int64_t k = first; k < first + step; k++) {
      double complex a = coefficient(t, i, k), known = *at(b, k, column);
      x -= t->is_real ? creal(a) * creal(known) : a * known;
    }
    if (!t->is_unit) x = t->is_real ? creal(x) / creal(*at(t->a, i, i)) : x / coefficient(t, i, i);
    *at(b, i, column) = x;
  }
}

/* x a = b is the same as aT xT = bT. */
void eval_triangular_solve(machine *m, const ir_op *op) {
  const ir_triangular *how = &op->triangular;
  kiln_type type = op->results->type;
  bool transposed = (how->transpose_a != TRANSPOSE_NONE) == how->left_side;
  double complex *as = load_as_complex(m, op->operands[0]);
  double complex *bs = load_as_complex(m, op->operands[1]);
  for (int64_t i = 0; i < batch_size(type); i++) {
    triangle t = {matrix_in(as, op->operands[0]->type, i, transposed),
                  .is_lower = how->lower != transposed,
                  .is_conjugated = how->transpose_a == TRANSPOSE_ADJOINT,
                  .is_unit = how->unit_diagonal, .is_real = !dtype_is_complex(type.dtype)};
    matrix b = matrix_in(bs, type, i, !how->left_side);
    for (int64_t column = 0; column < b.columns; column++) {
      machine_poll(m);
      substitute(&t, b, column);
    }
  }
  machine_release(as);
  store_from_complex(m, op->results, bs);
}
