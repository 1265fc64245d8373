/* Every element-wise op on every type, compiled, against scalar_apply. */
#include <elf.h>
#include <inttypes.h>
#include <math.h>

#include "jit/llvm/targets.h"
#include "tests/jit/codegen/harness.h"

static const struct {
  opcode code;
  int types;
} ops[] = {
#define X(id, name, operands, types) {OP_##id, types},
    IR_ELEMENTWISE_OPS(X)
#undef X
};

static int class_of(kiln_dtype t) {
  if (t == KILN_BOOL) return ON_BOOL;
  return dtype_is_float(t) ? ON_FLOAT : dtype_is_signed(t) ? ON_SIGNED : ON_UNSIGNED;
}

typedef void visitor(scalar_op op);

static void visit_variants(scalar_op op, visitor *visit) {
  static const int formats[][2] = {{5, 10}, {8, 7}, {1, 0}, {8, 23}, {4, 60}, {20, 22}};
  switch (op.code) {
  case OP_BITCAST_CONVERT:
  case OP_CONVERT:
    for (op.result = KILN_BOOL; op.result <= KILN_F64; op.result++)
      if (op.code == OP_CONVERT || dtype_bits(op.result) == dtype_bits(op.operand)) visit(op);
    break;
  case OP_COMPARE:
    op.result = KILN_BOOL;
    for (op.total_order = 0; op.total_order <= dtype_is_float(op.operand); op.total_order++)
      for (op.direction = CMP_EQ; op.direction <= CMP_GE; op.direction++) visit(op);
    break;
  case OP_REDUCE_PRECISION:
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
      op.exponent_bits = formats[i][0];
      op.mantissa_bits = formats[i][1];
      visit(op);
    }
    break;
  case OP_IS_FINITE:
    op.result = KILN_BOOL;
    visit(op);
    break;
  case OP_COMPLEX: /* these three never reach the emitter */
  case OP_IMAG:
  case OP_REAL: break;
  default: visit(op);
  }
}

static void visit_every_op(visitor *visit) {
  for (size_t i = 0; i < COUNT_OF(ops); i++)
    for (kiln_dtype t = KILN_BOOL; t <= KILN_F64; t++)
      if (ops[i].types & class_of(t))
        visit_variants((scalar_op){.code = ops[i].code, .operand = t, .result = t}, visit);
}

/* Operands. */

enum { NUM_SPECIALS = 64, COUNT = 2 * NUM_SPECIALS * NUM_SPECIALS };

/* Each also comes negated. The first few also serve as constants. */
static const double special_reals[NUM_SPECIALS / 2] = {0,
                                                       1,
                                                       2,
                                                       0.5,
                                                       3,
                                                       INFINITY,
                                                       NAN,
                                                       1.5,
                                                       2.5,
                                                       127.5,
                                                       128,
                                                       255.5,
                                                       65520,
                                                       65536,
                                                       0x1p-14,
                                                       0x1p23 - .5,
                                                       0x1p23 + 1,
                                                       0x1p31,
                                                       0x1p32,
                                                       0x1p31 - 1,
                                                       0x1p52 - .5,
                                                       0x1p52 + 1,
                                                       0x1p63,
                                                       0x1p64,
                                                       0x1p-149,
                                                       0x1p-126,
                                                       0x1.fffffep127,
                                                       0x1.fffffep-2,
                                                       0x1p-1074,
                                                       0x1p-1022,
                                                       0x1.fffffffffffffp1023,
                                                       0x1.fffffffffffffp-2};

/* The last three round to the wrong f32 by way of an f64. */
static const uint64_t special_integers[NUM_SPECIALS / 2] = {0,
                                                            1,
                                                            2,
                                                            7,
                                                            64,
                                                            0x80,
                                                            INT64_MAX,
                                                            3,
                                                            5,
                                                            8,
                                                            9,
                                                            15,
                                                            16,
                                                            17,
                                                            31,
                                                            32,
                                                            33,
                                                            63,
                                                            65,
                                                            0x7f,
                                                            0xff,
                                                            0x7fff,
                                                            0x8000,
                                                            0xffff,
                                                            0x1000001,
                                                            INT32_MAX,
                                                            0x80000000,
                                                            UINT32_MAX,
                                                            0x8000000000000000,
                                                            0x8000008000000001,
                                                            0x4000004000000001,
                                                            0x0020000020000001};

static scalar special_value(kiln_dtype t, size_t i) {
  if (t == KILN_BOOL) return i % 2;
  if (dtype_is_float(t))
    return scalar_from_double(t, i % 2 ? -special_reals[i / 2] : special_reals[i / 2]);
  return scalar_from_int(t, (int64_t)(i % 2 ? -special_integers[i / 2] : special_integers[i / 2]));
}

/* libm's pow makes an exception of signalling NaNs, which StableHLO does not have. */
static scalar quiet(kiln_dtype t, scalar value) {
  return is_nan(t, value) ? value | scalar_from_double(t, NAN) : value;
}

static scalar random_value(kiln_dtype t) {
  uint64_t choice = random_bits();
  if (choice % 8 == 0) return special_value(t, random_bits() % NUM_SPECIALS);
  if (choice % 8 < 3 || t == KILN_BOOL) return quiet(t, random_bits() >> (64 - dtype_bits(t)));
  if (!dtype_is_float(t)) return scalar_from_int(t, (int64_t)random_bits() >> (choice >> 58));
  return scalar_from_double(t, ldexp(random_fraction() - 0.5, (int)(random_bits() % 70) - 3));
}

/* First every pair of special values, then random ones. */
static scalar operand_value(const op_case *c, int operand, size_t i) {
  kiln_dtype t = operand_dtype(&c->op, operand);
  if (c->is_constant[operand]) return c->constant;
  if (i >= COUNT / 2 || operand == 2) return random_value(t);
  return special_value(t, operand ? i / NUM_SPECIALS : i % NUM_SPECIALS);
}

/* Checks. */

static bool is_approximate(const scalar_op *op) {
  static const opcode codes[] = {
      OP_ATAN2,        OP_CBRT,     OP_COSINE,      OP_ERF,
      OP_ERF_INV,      OP_ERFC,     OP_EXPONENTIAL, OP_LOG,
      OP_LOG_PLUS_ONE, OP_LOGISTIC, OP_POWER,       OP_RSQRT,
      OP_SINE,         OP_TAN,      OP_TANH,        OP_EXPONENTIAL_MINUS_ONE};
  for (size_t i = 0; i < COUNT_OF(codes); i++)
    if (op->code == codes[i]) return dtype_is_float(op->operand);
  return false;
}

/* accuracy.c has the tight bounds. Here the other side is rounded too, and has libm's errors. */
static bool agrees(const scalar_op *op, scalar got, scalar expected) {
  kiln_dtype t = op->result;
  if (got == expected) return true;
  if (is_nan(t, got) || is_nan(t, expected)) {
    bool keeps_bits = op->code == OP_ABS || op->code == OP_NEGATE || op->code == OP_SELECT ||
                      op->code == OP_BITCAST_CONVERT;
    return !keeps_bits && is_nan(t, got) && is_nan(t, expected);
  }
  return is_approximate(op) && (got > expected ? got - expected : expected - got) <= 4;
}

static void check(const op_case *c) {
  static scalar operands[MAX_OPERANDS][COUNT], results[COUNT];
  for (int k = 0; k < op_arity(c->op.code); k++)
    for (size_t i = 0; i < COUNT; i++) operands[k][i] = operand_value(c, k, i);
  case_run(c, (scalar *[]){operands[0], operands[1], operands[2]}, results, COUNT);
  for (size_t i = 0; i < COUNT; i++) {
    scalar x[] = {operands[0][i], operands[1][i], operands[2][i]};
    scalar expected = scalar_apply(&c->op, x);
    if (!agrees(&c->op, results[i], expected))
      fail_msg("%s: %#" PRIx64 ", %#" PRIx64 ", %#" PRIx64 " gave %#" PRIx64 ", not %#" PRIx64,
               case_name(c), x[0], x[1], x[2], results[i], expected);
  }
}

static target targets[MAX_TARGETS];
static int num_targets;

static int random_lanes(void) {
  return 1 << random_bits() % 7;
}

/* By default each target gets one width, and one of them scalars. */
static void check_on_every_target(scalar_op op) {
  const target *with_scalars = &targets[random_bits() % num_targets];
  for (const target *t = targets; t < targets + num_targets; t++) {
    int chosen = t == with_scalars ? 1 : 2 << random_bits() % 6;
    for (int lanes = 1; lanes <= MAX_LANES; lanes *= 2)
      if (lanes == chosen || is_full_test())
        check(&(op_case){.op = op, .target = t, .lanes = lanes});
  }
}

static void ops_agree_with_the_interpreter(void **state) {
  (void)state;
  visit_every_op(check_on_every_target);
}

static bool looks_for_constants(opcode code) {
  return code == OP_DIVIDE || code == OP_REMAINDER || code == OP_POWER || code == OP_MAXIMUM ||
         code == OP_MINIMUM || code == OP_SHIFT_LEFT || code == OP_SHIFT_RIGHT_ARITHMETIC ||
         code == OP_SHIFT_RIGHT_LOGICAL;
}

/* LLVM folds constants as well, and turns whatever it finds undefined into poison. */
static void check_with_constants(scalar_op op) {
  bool is_key = looks_for_constants(op.code);
  bool is_sampled = !is_full_test() && !(is_key && dtype_bits(op.operand) == 32);
  for (size_t i = 0; i < 14; i++)
    for (int k = 0; k < (int)min64(op_arity(op.code), 2); k++) {
      if (is_sampled && random_bits() % (is_key ? 8 : 32)) continue;
      op_case c = {.op = op,
                   .target = &targets[random_bits() % num_targets],
                   .lanes = random_lanes(),
                   .constant = special_value(operand_dtype(&op, k), i)};
      c.is_constant[k] = true;
      check(&c);
    }
}

static void constant_operands_change_nothing(void **state) {
  (void)state;
  visit_every_op(check_with_constants);
}

static void assert_nothing_undefined(const op_case *c) {
  bytes object = case_compile(c);
  const Elf64_Ehdr *header = (const void *)object.data;
  const Elf64_Shdr *sections = (const void *)(object.data + header->e_shoff);
  assert_int_equal(header->e_machine, target_is_x86(c->target) ? EM_X86_64 : EM_AARCH64);
  size_t num_symbols = 0;
  for (const Elf64_Shdr *s = sections; s < sections + header->e_shnum; s++) {
    if (s->sh_type != SHT_SYMTAB) continue;
    const Elf64_Sym *symbols = (const void *)(object.data + s->sh_offset);
    num_symbols = s->sh_size / sizeof *symbols;
    for (size_t i = 1; i < num_symbols; i++)
      if (symbols[i].st_shndx == SHN_UNDEF)
        fail_msg("%s needs %s", case_name(c),
                 object.data + sections[s->sh_link].sh_offset + symbols[i].st_name);
  }
  assert_true(num_symbols > 1);
  bytes_free(&object);
}

static void compile_for_other_processors(scalar_op op) {
  static const char *const names[] = {"x86-64-v4", "aarch64"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    target t;
    assert_int_equal(target_resolve(names[i], &t, NULL), KILN_OK);
    int chosen = random_lanes();
    for (int lanes = 1; lanes <= MAX_LANES; lanes *= 2)
      if (lanes == chosen || is_full_test())
        assert_nothing_undefined(&(op_case){.op = op, .target = &t, .lanes = lanes});
  }
}

static void no_op_calls_a_library_on_other_processors(void **state) {
  (void)state;
  visit_every_op(compile_for_other_processors);
}

static double value_at(const target *t, opcode code, kiln_dtype dtype, double x) {
  scalar operands[MAX_LANES] = {scalar_from_double(dtype, x)}, results[MAX_LANES];
  op_case c = {.op = {.code = code, .operand = dtype, .result = dtype}, .target = t, .lanes = 4};
  case_run(&c, (scalar *[]){operands, NULL, NULL}, results, MAX_LANES);
  return scalar_to_double(dtype, results[0]);
}

static void landmarks_are_exact(void **state) {
  (void)state;
  static const struct {
    opcode code;
    double x, y;
  } landmarks[] = {{OP_CBRT, -27, -3},
                   {OP_COSINE, 0, 1},
                   {OP_ERF, INFINITY, 1},
                   {OP_ERF_INV, -1, -INFINITY},
                   {OP_ERFC, 0, 1},
                   {OP_ERFC, INFINITY, 0},
                   {OP_ERFC, -INFINITY, 2},
                   {OP_EXPONENTIAL, 0, 1},
                   {OP_EXPONENTIAL, -INFINITY, 0},
                   {OP_EXPONENTIAL, INFINITY, INFINITY},
                   {OP_EXPONENTIAL_MINUS_ONE, -INFINITY, -1},
                   {OP_LOG, 1, 0},
                   {OP_LOGISTIC, 0, 0.5},
                   {OP_LOGISTIC, INFINITY, 1},
                   {OP_LOGISTIC, -INFINITY, 0},
                   {OP_SINE, M_PI_2, 1},
                   {OP_TANH, -INFINITY, -1}};
  for (size_t i = 0; i < COUNT_OF(landmarks); i++)
    for (kiln_dtype dtype = KILN_F32; dtype <= KILN_F64; dtype++)
      for (const target *t = targets; t < targets + num_targets; t++) {
        double y = value_at(t, landmarks[i].code, dtype, landmarks[i].x);
        if (y != landmarks[i].y)
          fail_msg("%s(%g) is %a on %s", op_name(landmarks[i].code), landmarks[i].x, y, t->name);
      }
}

static int find_targets(void **state) {
  (void)state;
  num_targets = runnable_targets(targets);
  return 0;
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(ops_agree_with_the_interpreter),
      cmocka_unit_test(constant_operands_change_nothing),
      cmocka_unit_test(no_op_calls_a_library_on_other_processors),
      cmocka_unit_test(landmarks_are_exact),
  };
  return cmocka_run_group_tests(tests, find_targets, NULL);
}
