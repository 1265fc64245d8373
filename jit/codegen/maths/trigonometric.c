/* sin, cos and tan reduce their argument in f64 for both types. For an f32 that is short with or
 * without FMA, and leaves so much precision that one polynomial covers half a turn. */
#include "base/numbers.h"
#include "jit/codegen/maths/coefficients.h"
#include "jit/codegen/maths/flow.h"
#include "jit/codegen/maths/maths.h"

/* x + phase = n * step + r, where |r| <= step / 2. */
typedef struct angle {
  num r; /* f64; negated for an odd number of half turns, which leaves the sine as it was */
  num n; /* i64, of which the two low bits count */
} angle;

/* In quarter turns. */
typedef struct grid {
  int step;  /* 1 or 2 */
  int phase; /* 0, or 1 with a step of 2 */
} grid;

typedef angle reduction(num x, grid g);

/* Up to here, reduce_modest is accurate. */
#define LARGEST_MODEST 0x1p23

static angle angle_of(num r, num n, grid g) {
  return (angle){g.step == 2 ? flip_sign(r, shift_left(n, 63)) : r, n};
}

/* Cody and Waite: pi/2 comes in parts so short that their multiples are exact. */
static angle reduce_modest(num x, grid g) {
  bool is_short = precision_of(x) == F32;
  const double *parts = is_short ? HALF_PI_2 : HALF_PI_4;
  size_t count = is_short ? COUNT_OF(HALF_PI_2) : COUNT_OF(HALF_PI_4);
  num r = to_real(x, F64);
  double per_step = M_2_PI / g.step;
  num shifted = g.phase ? add(mad(r, per_step, 0.5), rounder(r)) : mad(r, per_step, rounder(r));
  num steps = sub(shifted, rounder(r));
  for (size_t i = 0; i < count; i++) {
    r = mad(steps, -g.step * parts[i], r);
    if (i == 0 && g.phase) r = add(r, M_PI_2);
  }
  return angle_of(r, as_bits(shifted), g);
}

/* 192 bits of TURNS_PER_RADIAN, from a byte offset. */
static num load_turns_per_radian(num offset) {
  llvm_unit *unit = offset.unit;
  LLVMValueRef table = LLVMGetNamedGlobal(unit->module, "turns_per_radian");
  if (!table) {
    LLVMValueRef data = LLVMConstStringInContext2(unit->context, (const char *)TURNS_PER_RADIAN,
                                                  sizeof TURNS_PER_RADIAN, true);
    table = LLVMAddGlobal(unit->module, LLVMTypeOf(data), "turns_per_radian");
    LLVMSetInitializer(table, data);
    LLVMSetGlobalConstant(table, true);
    LLVMSetLinkage(table, LLVMPrivateLinkage);
  }
  LLVMValueRef address = LLVMBuildGEP2(unit->builder, LLVMInt8TypeInContext(unit->context), table,
                                       &offset.value, 1, "");
  LLVMValueRef window =
      LLVMBuildLoad2(unit->builder, LLVMIntTypeInContext(unit->context, 192), address, "");
  LLVMSetAlignment(window, 1);
  return num_of(unit, window);
}

/* Payne and Hanek: the fraction of x / 2pi, as 128 bits. With x = m 256^k for an integer m, the
 * leading bits of 1 / 2pi only add whole turns, so the product starts k bytes in. */
static num fraction_of_turn(num x) {
  num bits = as_bits(magnitude(x));
  num exponent = sub(at_least(shift_right(bits, 52), 1023), 1023 + 52);
  num significand = bit_or(bit_and(bits, (INT64_C(1) << 52) - 1), INT64_C(1) << 52);
  num m = resize_unsigned(shift_left(significand, bit_and(exponent, 7)), 192);
  int offset_of_units = (1160 - 192) / 8; /* the window for k = 0 */
  num window = load_turns_per_radian(sub(offset_of_units, shift_right_signed(exponent, 3)));
  return resize_unsigned(shift_right(mul(m, window), 64), 128);
}

/* Of a signed 128-bit fraction. */
static pair fraction_to_pair(num fraction) {
  num top = resize_signed(shift_right(fraction, 64), 64);
  num bottom = resize_signed(fraction, 64);
  num middle = bit_or(shift_left(bit_and(top, 2047), 42), shift_right(bottom, 22));
  pair sum = exact_sum(mul(to_real(shift_right_signed(top, 11), F64), 0x1p-53),
                       mul(to_real(middle, F64), 0x1p-106));
  sum.low = mad(to_real(bit_and(bottom, (1 << 22) - 1), F64), 0x1p-128, sum.low);
  return sum;
}

static angle reduce_huge(num x, grid g) {
  num wide = to_real(x, F64);
  num turn = fraction_of_turn(wide);
  turn = choose(lt(x, 0), negative(turn), turn);
  turn = add(turn, shift_left(like(turn, g.phase), 126));
  int n_bits = g.step == 1 ? 2 : 1;
  num rest = shift_left(turn, n_bits);
  num n = resize_unsigned(add(shift_right(turn, 128 - n_bits), shift_right(rest, 127)), 64);
  pair r = pair_product(fraction_to_pair(rest), pair_constant(wide, HALF_PI_F64));
  num nan_if_infinite = sub(wide, wide);
  return angle_of(mad(add(r.high, r.low), g.step, nan_if_infinite), n, g);
}

/* -(a * b), but -0 whatever the sign of a zero product. Adding it leaves any zero as it was. */
static num minus_product(num a, num b) {
  return negative(mad(a, b, 0));
}

/* r + r^3 P(r^2), where P is negative. */
static num sin_series(num r, const coefficients *table) {
  num z = square(r);
  return mad(minus_product(r, z), negative(polynomial(z, table)), r);
}

static num cos_series(num r) {
  num z = square(r);
  return mad(z, mad(z, polynomial(z, COS), -0.5), 1);
}

static num sin_of_half_turns(angle a) {
  return to_real(sin_series(a.r, SIN_SHORT), F32);
}

static num is_odd(num n) {
  return lt(shift_left(n, 63), 0);
}

static num sin_of_quarter_turns(num r, num n) {
  num y = choose(is_odd(n), cos_series(r), sin_series(r, SIN));
  return flip_sign(y, shift_left(shift_right(n, 1), 63));
}

static num sin_by(reduction *reduce, num x) {
  if (precision_of(x) == F32) return sin_of_half_turns(reduce(x, (grid){2, 0}));
  angle a = reduce(x, (grid){1, 0});
  return sin_of_quarter_turns(a.r, a.n);
}

static num cos_by(reduction *reduce, num x) {
  if (precision_of(x) == F32) return sin_of_half_turns(reduce(x, (grid){2, 1}));
  angle a = reduce(x, (grid){1, 0});
  return sin_of_quarter_turns(a.r, add(a.n, 1));
}

/* With c = r cot r, tan r is r / c, and a quarter turn later it is -c / r. */
static num tan_by(reduction *reduce, num x) {
  angle a = reduce(x, (grid){1, 0});
  num z = square(a.r);
  num c = mad(z, polynomial(z, precision_of(x) == F32 ? COT_SHORT : COT), 1);
  num odd = is_odd(a.n);
  return to_real(divide(choose(odd, negative(c), a.r), choose(odd, a.r, c)), precision_of(x));
}

static num sin_of_huge(const num *x) {
  return sin_by(reduce_huge, *x);
}

static num cos_of_huge(const num *x) {
  return cos_by(reduce_huge, *x);
}

static num tan_of_huge(const num *x) {
  return tan_by(reduce_huge, *x);
}

static num unless_huge(num modest, num x, fallback huge) {
  return fall_back(modest, gt(magnitude(x), LARGEST_MODEST), &huge, &x);
}

/* In f32 these are only three operations deep, for the sake of serial loops. */
static num sin_of_small(num x) {
  if (precision_of(x) == F64) return sin_series(x, SIN);
  const double *c = SIN[F32].values;
  num z = square(x);
  num head = mad(z, minus_product(x, like(x, -c[0])), x);
  return mad(square(z), mad(z, minus_product(x, like(x, -c[2])), mul(x, c[1])), head);
}

static num cos_of_small(num x) {
  if (precision_of(x) == F64) return cos_series(x);
  const double *c = COS_SMALL[F32].values;
  num z = square(x);
  return mad(square(z), mad(z, c[2], c[1]), mad(z, c[0], 1));
}

/* `small` serves up to `limit`, and a branch skips the reduction if that covers every lane. */
static num by_size(num x, num small, double limit, num (*by)(reduction *, num), fallback huge) {
  num is_large = gt(magnitude(x), limit);
  detour d = detour_begin(is_large, COMMON);
  num large = unless_huge(by(reduce_modest, x), x, huge);
  if (lanes_of(x) > 1) large = choose(is_large, large, small);
  detour_end(&d, x.unit);
  return detour_merge(&d, large, small);
}

num maths_sin(num x) {
  return by_size(x, sin_of_small(x), precision_of(x) == F32 ? 0.9 : M_PI_4, sin_by,
                 (fallback){"sin_of_huge", 1, sin_of_huge});
}

num maths_cos(num x) {
  return by_size(x, cos_of_small(x), precision_of(x) == F32 ? 0.7 : M_PI_4, cos_by,
                 (fallback){"cos_of_huge", 1, cos_of_huge});
}

num maths_tan(num x) {
  return unless_huge(tan_by(reduce_modest, x), x, (fallback){"tan_of_huge", 1, tan_of_huge});
}

/* The angle to the nearer axis, added to or taken from that axis's quarter turns. */
num maths_atan2(num y, num x) {
  num across = magnitude(x);
  num up = magnitude(y);
  num is_steep = gt(up, across);
  num ratio = divide(choose(is_steep, across, up), choose(is_steep, up, across));
  num t = choose(eq(up, across), choose(eq(up, 0), like(x, 0), 1), ratio);
  num z = square(t);
  num to_axis = mad(mul(t, z), polynomial(z, ATAN), t);

  num is_left = lt(as_bits(x), 0);
  num quarters = choose(is_steep, 1, choose(is_left, like(x, 2), 0));
  num offset = choose(bit_xor(is_steep, is_left), negative(to_axis), to_axis);
  const double *half_pi = precision_of(x) == F32 ? HALF_PI_F32 : HALF_PI_F64;
  return with_sign_of(mad(quarters, half_pi[0], mad(quarters, half_pi[1], offset)), y);
}
