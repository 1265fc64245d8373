/* The maths functions: their bounds, their values in long double, and where to try them. */
#pragma once

#include <complex.h>

#include "tests/jit/codegen/harness.h"

typedef struct maths_function {
  opcode code;
  double f32_bound, f64_bound; /* in ULP */
  long double (*unary)(long double);
  long double (*binary)(long double, long double);
  /* If set, a ULP is at least that of its value. It takes the operands, of which y is the last. */
  long double (*scale)(long double x, long double y);
  long double complex (*of_complex)(long double complex);
  double complex_bound; /* of each part of a c128 */
} maths_function;

/* Those that the emitter has come first. The others are decomposed. */
enum { NUM_EMITTED_FUNCTIONS = 17, NUM_MATHS_FUNCTIONS = 32 };
extern const maths_function maths_functions[NUM_MATHS_FUNCTIONS];

scalar random_argument(kiln_dtype t);
scalar random_partner(opcode code, kiln_dtype t, scalar first);
/* The f32 or f64 that comes closest to a multiple of pi/2. */
double hardest_angle(kiln_dtype t);

/* A ULP is the spacing of floats at the exact value, or at `scale` if that is larger. Infinity
 * counts as the float after the last. */
double error_in_ulp(kiln_dtype t, long double got, long double exact, long double scale);
