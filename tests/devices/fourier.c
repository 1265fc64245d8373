#include "devices/cpu/fourier/fourier.h"

#include <complex.h>
#include <math.h>

#include "base/numbers.h"
#include "tests/base/check.h"

enum { OUTER = 3, LONGEST = 420, WIDEST = 11, ROOM = OUTER * LONGEST * WIDEST };

typedef struct signals {
  float re[ROOM], im[ROOM];
} signals;

static signals given, baseline, fastest;

static double complex root(int k, int n) {
  return cexp(-2 * M_PI * I * (k % n) / n);
}

static void transform(fourier_function *routine, int size, int inner, signals *out) {
  static _Alignas(PLAN_ALIGNMENT) char scratch[LONGEST * 4 * FOURIER_VECTOR_BYTES];
  float roots[LONGEST][2];
  for (int k = 0; k < size; k++) {
    roots[k][0] = (float)creal(root(k, size));
    roots[k][1] = (float)cimag(root(k, size));
  }
  plan_step step = {.size = size, .signals = (uint64_t)OUTER * inner, .inner = inner};
  void *buffers[] = {out->re, out->im, given.re, given.im, roots};
  int64_t items = ceil_div((int64_t)step.signals, FOURIER_VECTOR_BYTES / sizeof(float));
  for (int64_t item = 0; item < items; item++) routine(&step, buffers, item, scratch);
}

static void assert_matches_the_definition(const signals *got, int size, int inner) {
  for (int i = 0; i < OUTER * size * inner; i++) {
    int k = i / inner % size, first = i - k * inner;
    double complex sum = 0;
    for (int j = 0; j < size; j++)
      sum += (given.re[first + j * inner] + I * given.im[first + j * inner]) * root(j * k, size);
    assert_true(cabs(got->re[i] + I * got->im[i] - sum) < 2e-7 * size);
  }
}

TEST(every_radix_is_right_and_gives_the_same_bits_on_any_processor) {
  for (int i = 0; i < ROOM; i++) {
    given.re[i] = (float)sin((double)i * i);
    given.im[i] = (float)cos(0.7 * i * i);
  }
  static const int sizes[] = {18, 32, 49, 64, 75, LONGEST}, inners[] = {1, 3, WIDEST};
  for (size_t s = 0; s < COUNT_OF(sizes); s++)
    for (size_t i = 0; i < COUNT_OF(inners); i++) {
      transform(fourier_f32, sizes[s], inners[i], &baseline);
      transform(fastest_fourier(ROUTINE_FOURIER_F32), sizes[s], inners[i], &fastest);
      assert_matches_the_definition(&baseline, sizes[s], inners[i]);
      assert_memory_equal(&baseline, &fastest, sizeof baseline);
    }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_radix_is_right_and_gives_the_same_bits_on_any_processor),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
