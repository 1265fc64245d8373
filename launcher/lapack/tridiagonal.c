/* A tridiagonal solver for inverse iteration, whose matrices are singular on purpose. It is
 * Gaussian elimination with row exchanges, in which a pivot that vanishes becomes a rounding error.
 */
#include <complex.h>
#include <float.h>
#include <math.h>

#include "launcher/lapack/routine.h"

typedef double complex number;

static number element(matrix a, int row, int column) {
  int64_t at = (int64_t)column * a.stride + row;
  switch (a.dtype) {
  case KILN_F32: return ((float *)a.data)[at];
  case KILN_F64: return ((double *)a.data)[at];
  case KILN_C64: return ((float complex *)a.data)[at];
  default: return ((number *)a.data)[at];
  }
}

static void set_element(matrix a, int row, int column, number x) {
  int64_t at = (int64_t)column * a.stride + row;
  switch (a.dtype) {
  case KILN_F32: ((float *)a.data)[at] = (float)creal(x); break;
  case KILN_F64: ((double *)a.data)[at] = creal(x); break;
  case KILN_C64: ((float complex *)a.data)[at] = (float complex)x; break;
  default: ((number *)a.data)[at] = x; break;
  }
}

/* Three elements, from the diagonal on. */
typedef struct band_row {
  number at[3];
} band_row;

/* The factor U replaces the three diagonals, in the order of a band_row. */
static void keep_row(const problem *p, int i, band_row row) {
  for (int d = 0; d < 3; d++) set_element(p->in[d], i, 0, row.at[d]);
}

static void eliminate(const problem *p) {
  matrix b = p->in[3];
  band_row top = {{element(p->in[1], 0, 0), element(p->in[2], 0, 0), 0}};
  for (int i = 1; i < b.rows; i++) {
    band_row next = {{element(p->in[0], i, 0), element(p->in[1], i, 0), element(p->in[2], i, 0)}};
    bool swaps = cabs(next.at[0]) > cabs(top.at[0]);
    band_row pivot = swaps ? next : top, other = swaps ? top : next;
    number factor = pivot.at[0] == 0 ? 0 : other.at[0] / pivot.at[0];
    for (int j = 0; j < b.columns; j++) {
      number kept = element(b, i - !swaps, j);
      set_element(b, i, j, element(b, i - swaps, j) - factor * kept);
      set_element(b, i - 1, j, kept);
    }
    keep_row(p, i - 1, pivot);
    top = (band_row){{other.at[1] - factor * pivot.at[1], other.at[2] - factor * pivot.at[2], 0}};
  }
  keep_row(p, b.rows - 1, top);
}

void perturbed_solve(problem *p) {
  matrix b = p->in[3];
  if (!b.rows) return;
  eliminate(p);
  double epsilon = dtype_part(p->dtype) == KILN_F32 ? FLT_EPSILON : DBL_EPSILON, largest = 0;
  for (int d = 0; d < 3; d++)
    for (int i = 0; i + d < b.rows; i++) largest = fmax(largest, cabs(element(p->in[d], i, 0)));
  double error = epsilon * (largest > 0 ? largest : 1);
  for (int i = b.rows; i--;) {
    number pivot = element(p->in[0], i, 0);
    if (cabs(pivot) <= epsilon * error) pivot = error;
    for (int j = 0; j < b.columns; j++) {
      number rest = element(b, i, j);
      for (int d = 1; d < 3 && i + d < b.rows; d++)
        rest -= element(p->in[d], i, 0) * element(b, i + d, j);
      set_element(b, i, j, rest / pivot);
    }
  }
}
