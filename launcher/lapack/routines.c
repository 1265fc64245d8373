/* Each custom call's signature, as jaxlib defines it, and its call of LAPACK. */
#include <math.h>

#include "base/numbers.h"
#include "launcher/lapack/routine.h"

#define LAPACK(p, ...) FORTRAN_CALL((p)->fortran, __VA_ARGS__)
#define MATRIX(a) (a).data, &(a).stride
#define WORK(p) (p)->work, &(p)->work_size

static bool is_complex(const problem *p) {
  return dtype_is_complex(p->dtype);
}

/* Linear systems. */

static void getrf(problem *p) {
  matrix a = p->in[0];
  LAPACK(p, &a.rows, &a.columns, MATRIX(a), p->out[1].data, &p->info);
}

static void potrf(problem *p) {
  matrix a = p->in[0];
  LAPACK(p, &p->letters[0], &a.rows, MATRIX(a), &p->info);
  /* OpenBLAS, unlike the reference, carries on past a pivot that is NaN. */
  for (int64_t i = 0; i < a.rows && !p->info; i++)
    if (isnan(real_at(a, i * (a.rows + 1) * (is_complex(p) ? 2 : 1)))) p->info = (int)i + 1;
}

static const char *check_side(const problem *p, bool is_left, matrix other) {
  bool fits = p->in[0].rows == (is_left ? other.rows : other.columns);
  return fits ? NULL : "the sizes of its matrices do not fit together";
}

static const char *prepare_trsm(problem *p) {
  return check_side(p, p->letters[0] == 'L', p->in[1]);
}

static void solve_and_scale(problem *p, const void *factor) {
  const char *how = p->letters;
  matrix a = p->in[0], b = p->in[1];
  LAPACK(p, &how[0], &how[1], &how[2], &how[3], &b.rows, &b.columns, factor, MATRIX(a), MATRIX(b));
}

static void trsm(problem *p) {
  uint64_t one[2] = {0};
  scalar_store(dtype_part(p->dtype), one, 0, scalar_from_int(dtype_part(p->dtype), 1));
  solve_and_scale(p, one);
}

/* As JAX used to export it. */
static void scaled_trsm(problem *p) {
  solve_and_scale(p, p->in[2].data);
}

/* JAX pads the diagonals to one length: the lower at its start, and the upper at its end. */
static void gtsv(problem *p) {
  matrix b = p->in[3];
  char *lower = (char *)p->in[0].data + kiln_dtype_size(p->dtype);
  LAPACK(p, &b.rows, &b.columns, lower, p->in[1].data, p->in[2].data, MATRIX(b), &p->info);
}

/* Householder reflections. */

static void geqrf(problem *p) {
  matrix a = p->in[0];
  LAPACK(p, &a.rows, &a.columns, MATRIX(a), p->out[1].data, WORK(p), &p->info);
}

static const char *prepare_geqp3(problem *p) {
  p->num_reals = 2 * (int64_t)p->in[0].columns;
  return NULL;
}

static void geqp3(problem *p) {
  matrix a = p->in[0];
  void *pivots = p->in[1].data, *tau = p->out[2].data;
  if (is_complex(p))
    LAPACK(p, &a.rows, &a.columns, MATRIX(a), pivots, tau, WORK(p), p->reals, &p->info);
  else
    LAPACK(p, &a.rows, &a.columns, MATRIX(a), pivots, tau, WORK(p), &p->info);
}

static const char *check_reflectors(const problem *p) {
  bool fit = p->in[1].rows <= min64(p->in[0].rows, p->in[0].columns);
  return fit ? NULL : "it has more reflectors than its matrix holds";
}

static const char *prepare_orgqr(problem *p) {
  return p->in[0].rows < p->in[0].columns ? "its matrix is wider than it is tall"
                                          : check_reflectors(p);
}

static void orgqr(problem *p) {
  matrix a = p->in[0], tau = p->in[1];
  LAPACK(p, &a.rows, &a.columns, &tau.rows, MATRIX(a), tau.data, WORK(p), &p->info);
}

static const char *prepare_ormqr(problem *p) {
  const char *fault = check_side(p, p->options[0], p->in[2]);
  return fault ? fault : check_reflectors(p);
}

static void ormqr(problem *p) {
  matrix a = p->in[0], tau = p->in[1], c = p->in[2];
  const char *side = p->options[0] ? "L" : "R", *adjoint = is_complex(p) ? "C" : "T";
  LAPACK(p, side, p->options[1] ? adjoint : "N", &c.rows, &c.columns, &tau.rows, MATRIX(a),
         tau.data, MATRIX(c), WORK(p), &p->info);
}

static const char *prepare_gehrd(problem *p) {
  int n = p->in[0].rows, low = p->options[0], high = p->options[1];
  bool fit = low >= 1 && low <= max64(n, 1) && high >= min64(low, n) && high <= n;
  return fit ? NULL : "low and high do not lie within its matrix";
}

static void gehrd(problem *p) {
  matrix a = p->in[0];
  LAPACK(p, &a.rows, &p->options[0], &p->options[1], MATRIX(a), p->out[1].data, WORK(p), &p->info);
}

static void sytrd(problem *p) {
  matrix a = p->in[0], *out = p->out;
  LAPACK(p, &p->letters[0], &a.rows, MATRIX(a), out[1].data, out[2].data, out[3].data, WORK(p),
         &p->info);
}

/* Eigenvalues and singular values. */

static const char *prepare_syevd(problem *p) {
  int64_t n = p->in[0].rows;
  p->num_reals = is_complex(p) ? 1 + 5 * n + 2 * n * n : 0;
  p->num_integers = 3 + 5 * n;
  return NULL;
}

static void syevd(problem *p) {
  matrix a = p->in[0];
  const char *uplo = &p->letters[0], *mode = &p->letters[1];
  int reals = (int)p->num_reals, integers = (int)p->num_integers;
  if (is_complex(p))
    LAPACK(p, mode, uplo, &a.rows, MATRIX(a), p->out[1].data, WORK(p), p->reals, &reals,
           p->integers, &integers, &p->info);
  else
    LAPACK(p, mode, uplo, &a.rows, MATRIX(a), p->out[1].data, WORK(p), p->integers, &integers,
           &p->info);
}

/* The first number of its configuration says whether the lower triangle is the one to read. */
static const char *prepare_eigh(problem *p) {
  p->letters[0] = p->config && *p->config == '0' ? 'U' : 'L';
  p->letters[1] = 'V';
  return prepare_syevd(p);
}

static const char *prepare_svd(problem *p) {
  matrix a = p->in[0];
  int64_t k = min64(a.rows, a.columns), longer = max64(a.rows, a.columns);
  char mode = p->letters[0];
  if (is_complex(p))
    p->num_reals = mode == 'N' ? 7 * k : k * max64(5 * k + 7, 2 * (longer + k) + 1);
  p->num_integers = 8 * k;
  bool fit = p->out[2].columns == (mode == 'A' ? a.rows : k) &&
             p->out[3].rows == (mode == 'A' ? a.columns : k);
  return fit || mode == 'N' ? NULL : "the sizes of its singular vectors do not fit its mode";
}

static void gesdd(problem *p) {
  matrix a = p->in[0], s = p->out[1], u = p->out[2], vt = p->out[3];
  const char *mode = p->letters;
  if (is_complex(p))
    LAPACK(p, mode, &a.rows, &a.columns, MATRIX(a), s.data, MATRIX(u), MATRIX(vt), WORK(p),
           p->reals, p->integers, &p->info);
  else
    LAPACK(p, mode, &a.rows, &a.columns, MATRIX(a), s.data, MATRIX(u), MATRIX(vt), WORK(p),
           p->integers, &p->info);
}

static void gesvd(problem *p) {
  matrix a = p->in[0], s = p->out[1], u = p->out[2], vt = p->out[3];
  const char *mode = p->letters;
  if (is_complex(p))
    LAPACK(p, mode, mode, &a.rows, &a.columns, MATRIX(a), s.data, MATRIX(u), MATRIX(vt), WORK(p),
           p->reals, &p->info);
  else
    LAPACK(p, mode, mode, &a.rows, &a.columns, MATRIX(a), s.data, MATRIX(u), MATRIX(vt), WORK(p),
           &p->info);
}

static const char *prepare_geev(problem *p) {
  int64_t n = p->in[0].rows;
  p->num_reals = is_complex(p) ? 2 * n : 2 * n * n;
  return NULL;
}

/* A conjugate pair of eigenvectors comes as two real columns: the parts of the first. */
static void unpack_eigenvectors(const void *packed, matrix imaginary, matrix out) {
  kiln_dtype t = imaginary.dtype;
  int64_t n = out.rows;
  for (int64_t j = 0; j < n; j++) {
    double side = scalar_to_double(t, scalar_load(t, imaginary.data, j));
    bool is_second = side < 0 && j > 0, is_paired = is_second || (side > 0 && j + 1 < n);
    scalar sign = is_second ? float_sign_bit(float_format_of(t)) : 0;
    for (int64_t i = 0, from = (j - is_second) * n; i < n; i++, from++) {
      scalar_store(t, out.data, 2 * (j * n + i), scalar_load(t, packed, from));
      if (is_paired)
        scalar_store(t, out.data, 2 * (j * n + i) + 1, scalar_load(t, packed, from + n) ^ sign);
    }
  }
}

static void real_geev(problem *p) {
  matrix a = p->in[0], left = a, right = a;
  left.data = p->reals;
  right.data = (char *)p->reals + p->num_reals / 2 * kiln_dtype_size(p->dtype);
  LAPACK(p, &p->letters[0], &p->letters[1], &a.rows, MATRIX(a), p->out[0].data, p->out[1].data,
         MATRIX(left), MATRIX(right), WORK(p), &p->info);
  if (p->letters[0] == 'V') unpack_eigenvectors(left.data, p->out[1], p->out[2]);
  if (p->letters[1] == 'V') unpack_eigenvectors(right.data, p->out[1], p->out[3]);
}

static void complex_geev(problem *p) {
  matrix a = p->in[0];
  LAPACK(p, &p->letters[0], &p->letters[1], &a.rows, MATRIX(a), p->out[0].data, MATRIX(p->out[1]),
         MATRIX(p->out[2]), WORK(p), p->reals, &p->info);
}

static const char *prepare_gees(problem *p) {
  p->num_reals = p->num_integers = p->in[0].rows;
  return NULL;
}

static void gees(problem *p) {
  matrix a = p->in[0], *out = p->out;
  if (is_complex(p))
    LAPACK(p, p->letters, "N", NULL, &a.rows, MATRIX(a), out[3].data, out[2].data, MATRIX(out[1]),
           WORK(p), p->reals, p->integers, &p->info);
  else
    LAPACK(p, p->letters, "N", NULL, &a.rows, MATRIX(a), out[4].data, out[2].data, out[3].data,
           MATRIX(out[1]), WORK(p), p->integers, &p->info);
}

// clang-format off
#define UPLO {"uplo", "LU"}
#define TRSM {{"side", "LR"}, UPLO, {"trans_x", "NTC"}, {"diag", "NU"}}
#define GEEV {{"compute_left", "NV"}, {"compute_right", "NV"}}
#define GEES {{"mode", "NV"}, {"sort", "N"}}
#define SVD  {{"mode", "ASN"}}

const routine lapack_routines[] = {
  {NULL, "getrf", "getrf", "Tmn -> 0 Ik !",            {{0}},  NULL,          getrf,       DIRECT},
  {NULL, "potrf", "potrf", "Tnn -> 0 !",               {UPLO}, NULL,          potrf,       DIRECT},
  {NULL, "trsm",  "trsm",  "Txx Tmn -> 1",             TRSM,   prepare_trsm,  trsm,        DIRECT},
  {NULL, "trsm",  "trsm",  "Txx Tmn S -> 1",           TRSM,   prepare_trsm,  scaled_trsm, DIRECT},
  {NULL, "gtsv",  "gtsv",  "Tm Tm Tm Tmn -> 0 1 2 3 !", {{0}}, NULL,          gtsv,        DIRECT},
  {NULL, "geqrf", "geqrf", "Tmn -> 0 Tk",              {{0}},  NULL,          geqrf,       BLOCKED},
  {NULL, "geqp3", "geqp3", "Tmn In -> 0 1 Tk",         {{0}},  prepare_geqp3, geqp3,       BLOCKED},
  {NULL, "orgqr", "ungqr", "Tmn Tr -> 0",              {{0}},  prepare_orgqr, orgqr,       BLOCKED},
  {NULL, "ormqr", "unmqr", "Txy Tr Tmn -> 2",
   {{"left", NULL}, {"transpose", NULL}},                      prepare_ormqr, ormqr,       BLOCKED},
  {NULL, "gehrd", "gehrd", "Tnn -> 0 Tp !",
   {{"low", NULL}, {"high", NULL}},                            prepare_gehrd, gehrd,       BLOCKED},
  {NULL, "sytrd", "hetrd", "Tnn -> 0 Rn Rp Tp !",      {UPLO}, NULL,          sytrd,       BLOCKED},
  {NULL, "syevd", "heevd", "Tnn -> 0 Rn !",
   {UPLO, {"mode", "NV"}},                                     prepare_syevd, syevd,       SYMMETRIC},
  {NULL, "gesdd", "gesdd", "Tmn -> 0 Rk Tmu Tvn !",    SVD,    prepare_svd,   gesdd,       ITERATIVE},
  {NULL, "gesvd", "gesvd", "Tmn -> 0 Rk Tmu Tvn !",    SVD,    prepare_svd,   gesvd,       ITERATIVE},
  {NULL, "geev",  NULL,    "Tnn -> Tn Tn Cnn Cnn !",   GEEV,   prepare_geev,  real_geev,   ITERATIVE},
  {NULL, NULL,    "geev",  "Tnn -> Tn Tnn Tnn !",      GEEV,   prepare_geev,  complex_geev, ITERATIVE},
  {NULL, "gees",  NULL,    "Tnn -> 0 Tnn Tn Tn I !",   GEES,   prepare_gees,  gees,        ITERATIVE},
  {NULL, NULL,    "gees",  "Tnn -> 0 Tnn Tn I !",      GEES,   prepare_gees,  gees,        ITERATIVE},

  /* What JAX exports for a platform that it has no library for. */
  {"Qr",   "geqrf", "geqrf", "Tmn -> 0 Tk",            {{0}},  NULL,          geqrf,       BLOCKED},
  {"ProductOfElementaryHouseholderReflectors",
           "orgqr", "ungqr", "Tmn Tr -> 0",            {{0}},  prepare_orgqr, orgqr,       BLOCKED},
  {"Eigh", "syevd", "heevd", "Tnn -> 0 Rn",            {{0}},  prepare_eigh,  syevd,       SYMMETRIC},

  {"tridiagonal_solve_perturbed_ffi",
           NULL,    NULL,    "Tm Tm Tm Tmn -> 3",      {{0}},  NULL,      perturbed_solve, DIRECT},
};
// clang-format on

const size_t num_lapack_routines = COUNT_OF(lapack_routines);
