/* Compiled code agrees with the interpreter on every bit pattern of every narrow type. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/types.h"
#include "kiln/kiln.h"
#include "tests/base/check.h"

enum { COUNT = 1 << 16, MAX_OPS = 40 };

typedef struct element {
  kiln_dtype dtype;
  const char *text;
} element;

static const element floats[] = {
    {KILN_F16, "f16"},
    {KILN_BF16, "bf16"},
    {KILN_F8E3M4, "f8E3M4"},
    {KILN_F8E4M3, "f8E4M3"},
    {KILN_F8E4M3B11FNUZ, "f8E4M3B11FNUZ"},
    {KILN_F8E4M3FN, "f8E4M3FN"},
    {KILN_F8E4M3FNUZ, "f8E4M3FNUZ"},
    {KILN_F8E5M2, "f8E5M2"},
    {KILN_F8E5M2FNUZ, "f8E5M2FNUZ"},
    {KILN_F8E8M0FNU, "f8E8M0FNU"},
    {KILN_F6E2M3FN, "f6E2M3FN"},
    {KILN_F6E3M2FN, "f6E3M2FN"},
    {KILN_F4E2M1FN, "f4E2M1FN"},
};
static const element integers[] = {
    {KILN_I2, "i2"}, {KILN_I4, "i4"}, {KILN_U2, "ui2"}, {KILN_U4, "ui4"}};
static const element sources[] = {
    {KILN_F32, "f32"}, {KILN_F64, "f64"}, {KILN_I32, "i32"}, {KILN_I64, "i64"}, {KILN_U64, "ui64"}};
static const element truth = {KILN_BOOL, "i1"};

/* A function of two operands of one type, with a result for each op. */
typedef struct trial {
  element operand;
  int count;
  struct {
    const char *name, *attributes;
    int arity;
    element result;
  } ops[MAX_OPS];
} trial;

static void add_op(trial *t, const char *name, int arity, const char *attributes, element result) {
  assert_true(t->count < MAX_OPS);
  t->ops[t->count++] = (__typeof__(*t->ops)){name, attributes, arity, result};
}

static void add_ops(trial *t, int arity, const char *const *names) {
  for (; *names; names++) add_op(t, *names, arity, "", t->operand);
}
#define ADD_OPS(t, arity, ...) add_ops(t, arity, (const char *[]){__VA_ARGS__, NULL})

static void write_result_types(const trial *t, bytes *out) {
  for (int i = 0; i < t->count; i++)
    bytes_printf(out, "%stensor<%dx%s>", i ? ", " : "", COUNT, t->ops[i].result.text);
}

static void write_program(const trial *t, bytes *out) {
  char type[64];
  snprintf(type, sizeof type, "tensor<%dx%s>", COUNT, t->operand.text);
  bytes_printf(out, "func.func @main(%%a: %s, %%b: %s) -> (", type, type);
  write_result_types(t, out);
  bytes_printf(out, ") {\n");
  for (int i = 0; i < t->count; i++) {
    bool is_binary = t->ops[i].arity == 2;
    bytes_printf(out, "%%%d = \"stablehlo.%s\"(%s) {%s} : (%s%s%s) -> tensor<%dx%s>\n", i,
                 t->ops[i].name, is_binary ? "%a, %b" : "%a", t->ops[i].attributes, type,
                 is_binary ? ", " : "", is_binary ? type : "", COUNT, t->ops[i].result.text);
  }
  for (int i = 0; i < t->count; i++) bytes_printf(out, "%s%%%d", i ? ", " : "return ", i);
  bytes_printf(out, " : ");
  write_result_types(t, out);
  bytes_printf(out, "\n}\n");
}

static scalar raw_element(kiln_tensor *tensor, int64_t i) {
  void *data;
  assert_ok(kiln_tensor_device_pointer(tensor, &data, &err));
  return scalar_load(dtype_unsigned(kiln_dtype_size(kiln_tensor_type(tensor).dtype)), data, i);
}

/* Or what a format makes of one, if it has none. Either may have any sign. */
static bool is_nan(kiln_dtype t, scalar bits) {
  if (!dtype_is_float(t)) return false;
  const float_format *f = float_format_of(t);
  return isnan(scalar_to_double(t, bits)) || (bits & ~float_sign_bit(f)) == f->nan;
}

static void compare(const trial *t, int op, kiln_tensor *const *in, kiln_tensor *actual,
                    kiln_tensor *expected) {
  kiln_dtype result = t->ops[op].result.dtype;
  for (int64_t i = 0; i < COUNT; i++) {
    scalar x = raw_element(actual, i), y = raw_element(expected, i);
    if (x == y || (is_nan(result, x) && is_nan(result, y))) continue;
    fail_msg("%s %s of %s 0x%lx, 0x%lx to %s: 0x%lx compiled, 0x%lx interpreted", t->ops[op].name,
             t->ops[op].attributes, t->operand.text, raw_element(in[0], i), raw_element(in[1], i),
             t->ops[op].result.text, x, y);
  }
}

static void run_trial(kiln_context *context, const trial *t, const void *a, const void *b) {
  bytes text = {0};
  write_program(t, &text);
  kiln_program *program;
  assert_ok(kiln_program_create(context, text.data, text.size, NULL, &program, &err));
  kiln_type type = {t->operand.dtype, 1, &(int64_t){COUNT}};
  kiln_tensor *in[2], *actual[MAX_OPS] = {0}, *expected[MAX_OPS] = {0};
  assert_ok(kiln_tensor_create(context, 0, type, a, &in[0], &err));
  assert_ok(kiln_tensor_create(context, 0, type, b, &in[1], &err));
  size_t count = (size_t)t->count;
  assert_ok(kiln_run(program, NULL,
                     &(kiln_call){sizeof(kiln_call), in, 2, actual, .num_outputs = count}, &err));
  assert_ok(kiln_interpret(
      program, &(kiln_call){sizeof(kiln_call), in, 2, expected, .num_outputs = count}, &err));
  for (int i = 0; i < t->count; i++) {
    compare(t, i, in, actual[i], expected[i]);
    kiln_tensor_release(actual[i]);
    kiln_tensor_release(expected[i]);
  }
  kiln_tensor_release(in[0]);
  kiln_tensor_release(in[1]);
  kiln_program_release(program);
  bytes_free(&text);
}

/* Every pair of bytes, spare bits included; or every 16 bits, each with some other. */
static void run_on_every_pattern(kiln_context *context, const trial *t) {
  static uint16_t a[COUNT], b[COUNT];
  size_t size = kiln_dtype_size(t->operand.dtype);
  for (int64_t i = 0; i < COUNT; i++) {
    scalar_store(dtype_unsigned(size), a, i, (scalar)i);
    scalar_store(dtype_unsigned(size), b, i, (scalar)(size == 1 ? i >> 8 : i * 40503));
  }
  run_trial(context, t, a, b);
}

static void add_common_ops(trial *t) {
  ADD_OPS(t, 2, "add", "subtract", "multiply", "divide", "remainder", "maximum", "minimum");
  ADD_OPS(t, 1, "negate");
  add_op(t, "compare", 2, "comparison_direction = #stablehlo<comparison_direction LE>", truth);
  add_op(t, "convert", 1, "", truth);
  add_op(t, "convert", 1, "", sources[0]);
  add_op(t, "convert", 1, "", sources[2]);
  add_op(t, "convert", 1, "", integers[1]);
  add_op(t, "convert", 1, "", integers[2]);
}

static void check_floats(kiln_context *context, element type) {
  trial t = {.operand = type};
  add_common_ops(&t);
  ADD_OPS(&t, 1, "abs", "sqrt", "sign", "floor", "round_nearest_afz");
  add_op(&t, "is_finite", 1, "", truth);
  add_op(&t, "compare", 2,
         "comparison_direction = #stablehlo<comparison_direction LT>, "
         "compare_type = #stablehlo<comparison_type TOTALORDER>",
         truth);
  add_op(&t, "reduce_precision", 1, "exponent_bits = 3 : i32, mantissa_bits = 1 : i32", type);
  add_op(&t, "reduce_precision", 1, "exponent_bits = 8 : i32, mantissa_bits = 0 : i32", type);
  run_on_every_pattern(context, &t);
}

TEST(float_arithmetic_is_rounded_once) {
  for (size_t i = 0; i < COUNT_OF(floats); i++) check_floats(*state, floats[i]);
}

TEST(integer_arithmetic_wraps) {
  for (size_t i = 0; i < COUNT_OF(integers); i++) {
    trial t = {.operand = integers[i]};
    add_common_ops(&t);
    ADD_OPS(&t, 1, "not", "popcnt", "count_leading_zeros");
    if (dtype_is_signed(t.operand.dtype)) ADD_OPS(&t, 1, "abs", "sign");
    ADD_OPS(&t, 2, "and", "or", "xor", "power", "shift_left", "shift_right_logical",
            "shift_right_arithmetic");
    run_on_every_pattern(*state, &t);
  }
}

/* Numbers of 12 bits at any scale, which lie on and between those of every narrow format, and the
 * neighbours of each, which show any rounding that is done twice. */
static scalar near_a_tie(kiln_dtype t, uint64_t random) {
  scalar digits = random % 4096 >> (random >> 12) % 12, nudge = (random >> 20) % 3 - 1;
  bool is_negative = random >> 24 & 1;
  int spread = (int)(random >> 32 & 0xffff);
  if (!dtype_is_float(t))
    return ((is_negative ? -digits : digits) << spread % dtype_bits(t)) + nudge;
  int exponent = random >> 25 & 1 ? spread % 300 - 160 : spread % 50 - 36;
  return scalar_from_double(t, ldexp(is_negative ? -(double)digits : (double)digits, exponent)) +
         nudge;
}

static void check_conversions(kiln_context *context, element from, size_t num_floats) {
  static uint64_t numbers[COUNT];
  trial t = {.operand = from};
  for (size_t i = 0; i < num_floats; i++) add_op(&t, "convert", 1, "", floats[i]);
  for (size_t i = 0; i < COUNT_OF(integers); i++) add_op(&t, "convert", 1, "", integers[i]);
  for (uint64_t i = 0, random = 1; i < COUNT; i++) {
    random = random * 6364136223846793005U + 1442695040888963407U;
    scalar_store(from.dtype, numbers, (int64_t)i, near_a_tie(from.dtype, random >> 16));
  }
  run_trial(context, &t, numbers, numbers);
}

TEST(conversions_round_once) {
  for (size_t i = 0; i < COUNT_OF(sources); i++)
    check_conversions(*state, sources[i], COUNT_OF(floats));
}

static kiln_context *open_context(const char *target) {
  const char *flags[] = {"--no-cache", target};
  kiln_context *context;
  kiln_context_options options = {sizeof options, flags, .num_flags = COUNT_OF(flags)};
  assert_ok(kiln_context_create(&options, &context, &err));
  return context;
}

TEST(f16_needs_no_instructions_of_its_own) {
#ifdef __x86_64__
  kiln_context *context = open_context("--target=x86-64");
  check_floats(context, floats[0]);
  check_conversions(context, sources[0], 1);
  kiln_context_release(context);
#else
  skip();
#endif
}

static int set_up(void **state) {
  *state = open_context("--target=host");
  return 0;
}

static int tear_down(void **state) {
  kiln_context_release(*state);
  return 0;
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(float_arithmetic_is_rounded_once),
      cmocka_unit_test(integer_arithmetic_wraps),
      cmocka_unit_test(conversions_round_once),
      cmocka_unit_test(f16_needs_no_instructions_of_its_own),
  };
  return cmocka_run_group_tests(tests, set_up, tear_down);
}
