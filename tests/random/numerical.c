/* The rarer ops, which only exotic programs have. */
#include "tests/random/generator.h"

/* How much of the interpreter's time one transform or solve may take. */
enum { MAX_ELEMENTS = 20000, MAX_TRIANGLE = 80 };

static const char *truth(bool b) {
  return b ? "true" : "false";
}

static value *make_complex(generator *g, value *re, value *im) {
  return emit(g, declare(g, dtype_complex(re->dtype), re->shape, either(re->facts, im->facts)),
              "complex", VALUES(re, im), "");
}

/* Only a real value can carry an error, so this is how one leaves a complex result. */
static void keep_parts(generator *g, value *v, facts known) {
  if (!dtype_is_complex(v->dtype)) {
    keep(g, v);
    return;
  }
  for (int p = 0; p < 2; p++)
    keep(g, emit(g, declare(g, dtype_part(v->dtype), v->shape, known), p ? "imag" : "real",
                 VALUES(v), ""));
}

static value *small_numbers(generator *g, kiln_dtype dtype, shape s) {
  value *re = obtain(g, dtype_part(dtype), s, SMALL);
  return dtype_is_complex(dtype) ? make_complex(g, re, obtain_like(g, re, SMALL)) : re;
}

void step_complex(generator *g) {
  value *v = pick(g);
  if (dtype_is_complex(v->dtype)) {
    keep_parts(g, v, v->facts);
    return;
  }
  v = coerce(g, v, any_float_dtype(g), v->shape, EXACT);
  keep(g, make_complex(g, v, obtain_like(g, v, EXACT)));
}

void step_map(generator *g) {
  value *a = meet(g, pick(g), SMALL), *b = obtain_like(g, a, SMALL);
  value *x = declare(g, a->dtype, (shape){0}, a->facts);
  value *y = declare(g, a->dtype, (shape){0}, b->facts);
  scope body;
  open_scope(g, &body);
  value *result = by_detour(g, binary(g, "maximum", binary(g, "multiply", x, y), x));
  const char *region = close_region(g, &body, VALUES(x, y), VALUES(result));
  const char *dims = array_text(g, other_dims((numbers){0}, a->shape.rank));
  keep(g, emit(g, declare(g, a->dtype, a->shape, result->facts), "map", VALUES(a, b),
               format(g, "(%s) {dimensions = %s}", region, dims)));
}

void step_random_bits(generator *g) {
  static const char *const algorithms[] = {"THREE_FRY", "PHILOX", "DEFAULT"};
  int64_t algorithm = below(g, COUNT_OF(algorithms));
  value *state = obtain(g, KILN_U64, (shape){1, {algorithm ? between(g, 2, 3) : 2}}, ANYTHING);
  kiln_dtype dtype = any_integer_dtype(g);
  values results = VALUES(declare(g, KILN_U64, state->shape, state->facts));
  add_value(&results, declare(g, dtype, any_shape(g), state->facts));
  write_op(g, results, "rng_bit_generator", VALUES(state),
           format(g, "{rng_algorithm = #stablehlo<rng_algorithm %s>}", algorithms[algorithm]));
  keep_all(g, results);
}

/* The error of a transform is some epsilons of the operand's norm. */
void step_fft(generator *g) {
  enum { FFT, IFFT, RFFT, IRFFT };
  static const char *const kinds[] = {"FFT", "IFFT", "RFFT", "IRFFT"};
  shape whole = pick_with_rank(g, 1)->shape, half = whole;
  if (!elements_of(whole) || elements_of(whole) > MAX_ELEMENTS) return;
  half.dims[half.rank - 1] = whole.dims[half.rank - 1] / 2 + 1;
  int64_t kind = below(g, COUNT_OF(kinds));
  int others = whole.rank - (int)between(g, 1, min64(whole.rank, 3));
  shape lengths = dims_apart(whole, permutation(g, others));
  kiln_dtype real = any_float_dtype(g), pairs = dtype_complex(real);
  value *v = small_numbers(g, kind == RFFT ? real : pairs, kind == IRFFT ? half : whole);
  double points = (double)elements_of(lengths), scale = kind % 2 ? 1 / points : 1;
  facts known = {.bound = 2 * SMALL_BOUND * points * scale};
  known.error = 8 * epsilon_of(real) * known.bound;
  value *result = declare(g, kind == IRFFT ? real : pairs, kind == RFFT ? half : whole, known);
  emit(g, result, "fft", VALUES(v),
       format(g, "{fft_type = #stablehlo<fft_type %s>, fft_length = %s}", kinds[kind],
              array_text(g, lengths)));
  keep_parts(g, result, known);
}

static shape any_squares(generator *g) {
  shape s = {0};
  for (int64_t n = below(g, 3); n > 0; n--) append(&s, between(g, 1, 3));
  int64_t size = max64(1, any_size(g, MAX_TRIANGLE));
  append(&s, size);
  append(&s, size);
  return s;
}

/* Its diagonal is near 1, and the rest of each row and column adds up to less than a half. */
static value *dominant_matrices(generator *g, kiln_dtype dtype, shape s) {
  double scale = 1 / (double)(4 * SMALL_BOUND * ceil_pow2(s.dims[s.rank - 1]));
  value *noise = with_number(g, "multiply", small_numbers(g, dtype, s), scale);
  value *rows = iota(g, KILN_I32, s, s.rank - 2), *columns = iota(g, KILN_I32, s, s.rank - 1);
  return binary(g, "add", noise, convert(g, compare(g, "EQ", rows, columns, false), dtype));
}

static kiln_dtype any_field(generator *g) {
  kiln_dtype real = any_float_dtype(g);
  return chance(g, 35) ? dtype_complex(real) : real;
}

void step_triangular_solve(generator *g) {
  static const char *const transposes[] = {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"};
  shape squares = any_squares(g), s = squares;
  bool left_side = chance(g, 50), lower = chance(g, 50), unit_diagonal = chance(g, 30);
  s.dims[s.rank - 2 + left_side] = any_size(g, MAX_TRIANGLE);
  kiln_dtype dtype = any_field(g);
  value *a = dominant_matrices(g, dtype, squares), *b = small_numbers(g, dtype, s);
  facts known = {.bound = 4 * SMALL_BOUND,
                 .error = 16 * SMALL_BOUND * epsilon_of(dtype_part(dtype))};
  const char *attributes = format(
      g, "{left_side = %s, lower = %s, unit_diagonal = %s, transpose_a = #stablehlo<transpose %s>}",
      truth(left_side), truth(lower), truth(unit_diagonal), ONE_OF(g, transposes));
  keep_parts(g, emit(g, declare(g, dtype, s, known), "triangular_solve", VALUES(a, b), attributes),
             known);
}

void step_cholesky(generator *g) {
  kiln_dtype dtype = any_field(g);
  value *a = dominant_matrices(g, dtype, any_squares(g));
  facts known = {.bound = 2, .error = 16 * epsilon_of(dtype_part(dtype))};
  const char *attributes = format(g, "{lower = %s}", truth(chance(g, 50)));
  keep_parts(g, emit(g, declare(g, dtype, a->shape, known), "cholesky", VALUES(a), attributes),
             known);
}
