/* Stockham's method on a vector of signals, one in each lane, so that butterflies need no shuffles.
 * No product is fused with a sum, and so every processor gives the same bits.
 *
 * A file that includes this defines the type REAL, VECTOR_BYTES and the function's name TRANSFORM.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "base/numbers.h"
#include "devices/cpu/fourier/fourier.h"

/* Each radix gets code of its own, in which it is a constant. */
#define INLINE __attribute__((always_inline)) static inline
#define UNROLLED _Pragma("GCC unroll 8")

typedef REAL real;
typedef real lanes __attribute__((vector_size(VECTOR_BYTES)));

/* Shuffles are cheap only within a span, which is 16 bytes of a vector. */
typedef real span __attribute__((vector_size(16)));
enum { LANES = sizeof(lanes) / sizeof(real), SPAN = sizeof(span) / sizeof(real) };

typedef struct point {
  lanes re, im;
} point;

typedef struct root {
  real re, im;
} root;

/* Butterflies, which transform `a` in place. */

INLINE void sum_and_difference(point *a, point *b) {
  point sum = {a->re + b->re, a->im + b->im};
  *b = (point){a->re - b->re, a->im - b->im};
  *a = sum;
}

/* a - i b, and a + i b. */
INLINE void turn_both_ways(const point *a, const point *b, point *minus, point *plus) {
  *minus = (point){a->re + b->im, a->im - b->re};
  *plus = (point){a->re - b->im, a->im + b->re};
}

INLINE void butterfly_of_four(point *a) {
  point even = a[0], even_gap = a[2], odd = a[1], odd_gap = a[3];
  sum_and_difference(&even, &even_gap);
  sum_and_difference(&odd, &odd_gap);
  sum_and_difference(&even, &odd);
  a[0] = even;
  a[2] = odd;
  turn_both_ways(&even_gap, &odd_gap, &a[1], &a[3]);
}

/* Frequencies k and radix - k have the same terms, but for the sign of the sines. */
INLINE void odd_butterfly(point *a, int radix, const root *roots, int64_t spacing) {
  point first = a[0], sums[FOURIER_MAX_PRIME / 2 + 1], gaps[FOURIER_MAX_PRIME / 2 + 1];
  UNROLLED for (int j = 1; j <= radix / 2; j++) {
    sums[j] = a[j];
    gaps[j] = a[radix - j];
    sum_and_difference(&sums[j], &gaps[j]);
    a[0] = (point){a[0].re + sums[j].re, a[0].im + sums[j].im};
  }
  UNROLLED for (int k = 1; k <= radix / 2; k++) {
    point cosines = first, sines = {0};
    UNROLLED for (int j = 1; j <= radix / 2; j++) {
      root w = roots[j * k % radix * spacing];
      cosines = (point){cosines.re + sums[j].re * w.re, cosines.im + sums[j].im * w.re};
      sines = (point){sines.re - gaps[j].re * w.im, sines.im - gaps[j].im * w.im};
    }
    turn_both_ways(&cosines, &sines, &a[k], &a[radix - k]);
  }
}

/* Passes. */

typedef struct progress {
  point *from, *to;
  const root *roots;
  int64_t length, done; /* the product of the radices so far */
} progress;

INLINE void butterflies(const progress *p, int radix, int64_t group, bool rotates) {
  int64_t spacing = p->length / radix, done = p->done;
  const point *restrict from = p->from + group * done;
  point *restrict to = p->to + group * done * radix;
  const root *restrict roots = p->roots;
  for (int64_t i = 0; i < done; i++) {
    point a[FOURIER_MAX_PRIME];
    UNROLLED for (int j = 0; j < radix; j++) a[j] =
        (point){from[i + j * spacing].re, from[i + j * spacing].im};
    if (radix == 2)
      sum_and_difference(&a[0], &a[1]);
    else if (radix == 4)
      butterfly_of_four(a);
    else
      odd_butterfly(a, radix, roots, spacing);
    UNROLLED for (int k = 0; k < radix; k++) {
      root w = roots[group * done * k];
      bool is_rotated = k && rotates;
      to[i + k * done].re = is_rotated ? a[k].re * w.re - a[k].im * w.im : a[k].re;
      to[i + k * done].im = is_rotated ? a[k].re * w.im + a[k].im * w.re : a[k].im;
    }
  }
}

/* Takes every factor of `radix` that the length has left. */
INLINE void passes(progress *p, int radix) {
  for (; p->length / p->done % radix == 0; p->done *= radix) {
    butterflies(p, radix, 0, false);
    for (int64_t group = 1, count = p->length / p->done / radix; group < count; group++)
      butterflies(p, radix, group, true);
    point *written = p->to;
    p->to = p->from;
    p->from = written;
  }
}

/* Moving one part of the signals between its tensor and the lanes, where it is every other vector.
 */

typedef struct layout {
  int64_t length, stride; /* this and the starts are in bytes */
  int64_t starts[LANES];
  int count;
} layout;

/* In each span, the elements of a and b by turns, from that span's `first` on. */
INLINE lanes interleave(lanes a, lanes b, int first) {
  __typeof__(a < b) picks = a < b;
  UNROLLED for (int i = 0; i < LANES; i++) picks[i] =
      i % 2 * LANES + i / SPAN * SPAN + first + i % SPAN / 2;
#if defined(__clang__) /* finds the shuffle by itself */
  lanes both = {0};
  UNROLLED for (int i = 0; i < LANES; i++) both[i] = (i % 2 ? b : a)[picks[i] % LANES];
  return both;
#else
  return __builtin_shuffle(a, b, picks);
#endif
}

/* Transposes each square of spans in SPAN vectors. */
INLINE void transpose_spans(lanes *v) {
  UNROLLED for (int round = 0; round < SPAN / 2; round++) {
    lanes before[SPAN];
    UNROLLED for (int i = 0; i < SPAN; i++) before[i] = v[i];
    UNROLLED for (int i = 0; i < SPAN; i++) v[i] =
        interleave(before[i / 2], before[i / 2 + SPAN / 2], i % 2 * SPAN / 2);
  }
}

INLINE bool lanes_are_neighbours(const layout *l) {
  return l->count == LANES && l->starts[LANES - 1] - l->starts[0] == (LANES - 1) * sizeof(real);
}

/* How many points can move SPAN at a time. */
INLINE int64_t transposable(const layout *l) {
  return l->count == LANES && l->stride == sizeof(real) ? l->length / SPAN * SPAN : 0;
}

INLINE void gather(const layout *l, const char *restrict from, lanes *restrict to) {
  int64_t t = 0;
  for (bool is_whole = lanes_are_neighbours(l); is_whole && t < l->length; t++)
    memcpy(&to[2 * t], from + l->starts[0] + t * l->stride, sizeof(lanes));
  for (int64_t end = transposable(l); t < end; t += SPAN) {
    lanes v[SPAN] = {0};
    UNROLLED for (int i = 0; i < LANES; i++) memcpy(
        (span *)&v[i % SPAN] + i / SPAN, from + l->starts[i] + t * sizeof(real), sizeof(span));
    transpose_spans(v);
    UNROLLED for (int i = 0; i < SPAN; i++) to[2 * (t + i)] = v[i];
  }
  for (; t < l->length; t++) {
    to[2 * t] = (lanes){0};
    for (int i = 0; i < l->count; i++)
      memcpy((real *)&to[2 * t] + i, from + l->starts[i] + t * l->stride, sizeof(real));
  }
}

INLINE void scatter(const layout *l, const lanes *restrict from, char *restrict to) {
  int64_t t = 0;
  for (bool is_whole = lanes_are_neighbours(l); is_whole && t < l->length; t++)
    memcpy(to + l->starts[0] + t * l->stride, &from[2 * t], sizeof(lanes));
  for (int64_t end = transposable(l); t < end; t += SPAN) {
    lanes v[SPAN] = {0};
    UNROLLED for (int i = 0; i < SPAN; i++) v[i] = from[2 * (t + i)];
    transpose_spans(v);
    UNROLLED for (int i = 0; i < LANES; i++)
        memcpy(to + l->starts[i] + t * sizeof(real), (span *)&v[i % SPAN] + i / SPAN, sizeof(span));
  }
  for (; t < l->length; t++)
    for (int i = 0; i < l->count; i++)
      memcpy(to + l->starts[i] + t * l->stride, (const real *)&from[2 * t] + i, sizeof(real));
}

static void transform(const plan_step *step, void *const *buffers, int64_t first, void *scratch) {
  int64_t length = (int64_t)step->size, inner = (int64_t)step->inner;
  layout l = {length, inner * (int64_t)sizeof(real),
              .count = (int)min64(LANES, (int64_t)step->signals - first)};
  for (int i = 0; i < l.count; i++)
    l.starts[i] =
        (first + i) / inner * length * l.stride + (first + i) % inner * (int64_t)sizeof(real);
  progress p = {scratch, (point *)scratch + length, buffers[4], length, 1};
  for (int part = 0; part < 2; part++) gather(&l, buffers[2 + part], (lanes *)p.from + part);
  passes(&p, 4);
  passes(&p, 2);
  passes(&p, 3);
  passes(&p, 5);
  passes(&p, 7);
  for (int part = 0; part < 2; part++) scatter(&l, (const lanes *)p.from + part, buffers[part]);
}

void TRANSFORM(const plan_step *step, void *const *buffers, int64_t item, void *scratch) {
  int64_t count = FOURIER_VECTOR_BYTES / sizeof(real),
          end = min64((item + 1) * count, (int64_t)step->signals);
  for (int64_t first = item * count; first < end; first += LANES)
    transform(step, buffers, first, scratch);
}
