/* Fourier transforms, computed as c128. A power of two is transformed by halving. Any other length
 * is Bluestein's convolution, which three transforms of a power of two compute. */
#include <math.h>

#include "base/numbers.h"
#include "jit/interpret/machine.h"

/* The forward transform of one length. */
typedef struct transform {
  int64_t length, padded;
  double complex *roots;          /* exp(-2 pi i k / padded), for the first half of the circle */
  double complex *chirp, *filter; /* NULL if length == padded */
  double complex *line;           /* the input and then the output, with room for `padded` */
} transform;

/* exp(-2 pi i k / n), for 0 <= k < n. Exact on the axes. */
static double complex root_of_unity(int64_t k, int64_t n) {
  double angle = (double)(M_PI_2l * (long double)(4 * k % n) / (long double)n);
  double complex root = CMPLX(cos(angle), -sin(angle));
  for (int64_t turn = 0; turn < 4 * k / n; turn++) root = CMPLX(cimag(root), -creal(root));
  return root;
}

static void reverse_index_bits(double complex *x, int64_t n) {
  for (int64_t i = 1, j = 0; i < n; i++) {
    int64_t bit = n / 2;
    for (; j & bit; bit /= 2) j ^= bit;
    j ^= bit;
    if (i >= j) continue;
    double complex moved = x[i];
    x[i] = x[j];
    x[j] = moved;
  }
}

static void transform_padded(const transform *t, double complex *x) {
  reverse_index_bits(x, t->padded);
  for (int64_t half = 1; half < t->padded; half *= 2)
    for (int64_t start = 0, step = t->padded / (2 * half); start < t->padded; start += 2 * half)
      for (int64_t k = 0; k < half; k++) {
        double complex even = x[start + k], odd = x[start + half + k];
        if (k) odd *= t->roots[k * step];
        x[start + k] = even + odd;
        x[start + half + k] = even - odd;
      }
}

/* Since 2 j k = j^2 + k^2 - (j - k)^2, the transform is a convolution between two chirps. */
static void prepare_chirp(machine *m, transform *t) {
  t->chirp = machine_allocate(m, (size_t)t->length, sizeof *t->chirp);
  t->filter = machine_allocate(m, (size_t)t->padded, sizeof *t->filter);
  for (int64_t k = 0, square = 0; k < t->length; square += 2 * k + 1, k++) {
    square %= 2 * t->length;
    t->chirp[k] = root_of_unity(square, 2 * t->length);
    t->filter[k] = t->filter[k ? t->padded - k : 0] = conj(t->chirp[k]) / (double)t->padded;
  }
  transform_padded(t, t->filter);
}

static transform transform_create(machine *m, int64_t length) {
  transform t = {length,
                 .padded = length == ceil_pow2(length) ? length : ceil_pow2(2 * length - 1)};
  t.line = machine_allocate(m, (size_t)t.padded, sizeof *t.line);
  t.roots = machine_allocate(m, (size_t)t.padded / 2, sizeof *t.roots);
  for (int64_t k = 0; k < t.padded / 2; k++) t.roots[k] = root_of_unity(k, t.padded);
  if (t.padded != length) prepare_chirp(m, &t);
  return t;
}

static void transform_release(transform *t) {
  machine_release(t->line);
  machine_release(t->roots);
  machine_release(t->chirp);
  machine_release(t->filter);
}

/* An inverse transform is a forward one between two conjugations. */
static void transform_line(const transform *t) {
  double complex *x = t->line;
  if (!t->chirp) {
    transform_padded(t, x);
    return;
  }
  for (int64_t k = 0; k < t->padded; k++) x[k] = k < t->length ? x[k] * t->chirp[k] : 0;
  transform_padded(t, x);
  for (int64_t k = 0; k < t->padded; k++) x[k] = conj(x[k] * t->filter[k]);
  transform_padded(t, x);
  for (int64_t k = 0; k < t->length; k++) x[k] = conj(x[k]) * t->chirp[k];
}

typedef struct signal {
  double complex *elements;
  int64_t dims[KILN_MAX_RANK];
  int rank;
} signal;

/* Transforms each line along `dim`. A line that is shorter than `length` is half of a symmetric
 * one. Only the first `kept` elements of each result remain. */
static void transform_along(machine *m, signal *s, int dim, int64_t length, int64_t kept,
                            bool is_inverse) {
  int64_t given = s->dims[dim], outer = product_of((int_list){s->dims, dim});
  int64_t stride = product_of((int_list){s->dims + dim + 1, s->rank - dim - 1});
  double complex *result = machine_allocate(m, (size_t)(outer * kept * stride), sizeof *result);
  transform t = transform_create(m, length);
  for (int64_t line = 0; line < outer * stride; line++) {
    machine_poll(m);
    const double complex *from = s->elements + line / stride * given * stride + line % stride;
    double complex *to = result + line / stride * kept * stride + line % stride;
    for (int64_t k = 0; k < length; k++) {
      double complex x = k < given ? from[k * stride] : conj(from[(length - k) * stride]);
      t.line[k] = is_inverse ? conj(x) : x;
    }
    transform_line(&t);
    for (int64_t k = 0; k < kept; k++)
      to[k * stride] = is_inverse ? conj(t.line[k]) / (double)length : t.line[k];
  }
  transform_release(&t);
  machine_release(s->elements);
  s->elements = result;
  s->dims[dim] = kept;
}

void eval_fft(machine *m, const ir_op *op) {
  kiln_type operand = op->operands[0]->type;
  if (!type_elements(operand)) return;
  int_list lengths = op->fft.lengths;
  bool is_inverse = op->fft.type == FFT_IFFT || op->fft.type == FFT_IRFFT;
  signal s = {load_as_complex(m, op->operands[0]), .rank = operand.rank};
  memcpy(s.dims, operand.dims, (size_t)s.rank * sizeof *s.dims);
  for (int step = 0; step < lengths.count; step++) {
    int i = is_inverse ? step : lengths.count - 1 - step, dim = s.rank - lengths.count + i;
    transform_along(m, &s, dim, lengths.items[i], op->results->type.dims[dim], is_inverse);
  }
  store_from_complex(m, op->results, s.elements);
}
