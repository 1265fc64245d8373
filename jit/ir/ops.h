/* The op table. The opcodes, parser, printer and verifier all expand it. */
#pragma once

/* The element types that an op accepts. */
enum {
  ON_BOOL = 1,
  ON_SIGNED = 2,
  ON_UNSIGNED = 4,
  ON_FLOAT = 8,
  ON_INTEGER = ON_SIGNED | ON_UNSIGNED,
  ON_BITS = ON_BOOL | ON_INTEGER,
  ON_NUMBER = ON_INTEGER | ON_FLOAT,
  ON_ANY = ON_BOOL | ON_NUMBER,
};

enum { VARIADIC = -1 };

/* Each result element depends on the operands' elements at the same index. The exceptions: select's
 * predicate and clamp's bounds may be scalars, and bitcast_convert may change the width. */
#define IR_ELEMENTWISE_OPS(X) /* id, name, operands, element types */                              \
  X(ABS, "stablehlo.abs", 1, ON_SIGNED | ON_FLOAT)                                                 \
  X(ADD, "stablehlo.add", 2, ON_ANY)                                                               \
  X(AND, "stablehlo.and", 2, ON_BITS)                                                              \
  X(ATAN2, "stablehlo.atan2", 2, ON_FLOAT)                                                         \
  X(BITCAST_CONVERT, "stablehlo.bitcast_convert", 1, ON_ANY)                                       \
  X(CBRT, "stablehlo.cbrt", 1, ON_FLOAT)                                                           \
  X(CEIL, "stablehlo.ceil", 1, ON_FLOAT)                                                           \
  X(CLAMP, "stablehlo.clamp", 3, ON_ANY)                                                           \
  X(COMPARE, "stablehlo.compare", 2, ON_ANY)                                                       \
  X(CONVERT, "stablehlo.convert", 1, ON_ANY)                                                       \
  X(COSINE, "stablehlo.cosine", 1, ON_FLOAT)                                                       \
  X(COUNT_LEADING_ZEROS, "stablehlo.count_leading_zeros", 1, ON_INTEGER)                           \
  X(DIVIDE, "stablehlo.divide", 2, ON_NUMBER)                                                      \
  X(ERF, "chlo.erf", 1, ON_FLOAT)                                                                  \
  X(ERF_INV, "chlo.erf_inv", 1, ON_FLOAT)                                                          \
  X(ERFC, "chlo.erfc", 1, ON_FLOAT)                                                                \
  X(EXPONENTIAL, "stablehlo.exponential", 1, ON_FLOAT)                                             \
  X(EXPONENTIAL_MINUS_ONE, "stablehlo.exponential_minus_one", 1, ON_FLOAT)                         \
  X(FLOOR, "stablehlo.floor", 1, ON_FLOAT)                                                         \
  X(FMA, "stablehlo.fma", 3, ON_FLOAT)                                                             \
  X(IS_FINITE, "stablehlo.is_finite", 1, ON_FLOAT)                                                 \
  X(LOG, "stablehlo.log", 1, ON_FLOAT)                                                             \
  X(LOG_PLUS_ONE, "stablehlo.log_plus_one", 1, ON_FLOAT)                                           \
  X(LOGISTIC, "stablehlo.logistic", 1, ON_FLOAT)                                                   \
  X(MAXIMUM, "stablehlo.maximum", 2, ON_ANY)                                                       \
  X(MINIMUM, "stablehlo.minimum", 2, ON_ANY)                                                       \
  X(MULTIPLY, "stablehlo.multiply", 2, ON_ANY)                                                     \
  X(NEGATE, "stablehlo.negate", 1, ON_NUMBER)                                                      \
  X(NOT, "stablehlo.not", 1, ON_BITS)                                                              \
  X(OR, "stablehlo.or", 2, ON_BITS)                                                                \
  X(POPCNT, "stablehlo.popcnt", 1, ON_INTEGER)                                                     \
  X(POWER, "stablehlo.power", 2, ON_NUMBER)                                                        \
  X(REDUCE_PRECISION, "stablehlo.reduce_precision", 1, ON_FLOAT)                                   \
  X(REMAINDER, "stablehlo.remainder", 2, ON_NUMBER)                                                \
  X(ROUND_NEAREST_AFZ, "stablehlo.round_nearest_afz", 1, ON_FLOAT)                                 \
  X(ROUND_NEAREST_EVEN, "stablehlo.round_nearest_even", 1, ON_FLOAT)                               \
  X(RSQRT, "stablehlo.rsqrt", 1, ON_FLOAT)                                                         \
  X(SELECT, "stablehlo.select", 3, ON_ANY)                                                         \
  X(SHIFT_LEFT, "stablehlo.shift_left", 2, ON_INTEGER)                                             \
  X(SHIFT_RIGHT_ARITHMETIC, "stablehlo.shift_right_arithmetic", 2, ON_INTEGER)                     \
  X(SHIFT_RIGHT_LOGICAL, "stablehlo.shift_right_logical", 2, ON_INTEGER)                           \
  X(SIGN, "stablehlo.sign", 1, ON_SIGNED | ON_FLOAT)                                               \
  X(SINE, "stablehlo.sine", 1, ON_FLOAT)                                                           \
  X(SQRT, "stablehlo.sqrt", 1, ON_FLOAT)                                                           \
  X(SQUARE, "chlo.square", 1, ON_NUMBER)                                                           \
  X(SUBTRACT, "stablehlo.subtract", 2, ON_NUMBER)                                                  \
  X(TAN, "stablehlo.tan", 1, ON_FLOAT)                                                             \
  X(TANH, "stablehlo.tanh", 1, ON_FLOAT)                                                           \
  X(XOR, "stablehlo.xor", 2, ON_BITS)

#define IR_STRUCTURAL_OPS(X)                                                                       \
  X(BROADCAST_IN_DIM, "stablehlo.broadcast_in_dim", 1, ON_ANY)                                     \
  X(CALL, "func.call", VARIADIC, ON_ANY)                                                           \
  X(CASE, "stablehlo.case", 1, ON_SIGNED)                                                          \
  X(CONCATENATE, "stablehlo.concatenate", VARIADIC, ON_ANY)                                        \
  X(CONSTANT, "stablehlo.constant", 0, ON_ANY)                                                     \
  X(CONVOLUTION, "stablehlo.convolution", 2, ON_ANY)                                               \
  X(DOT_GENERAL, "stablehlo.dot_general", 2, ON_ANY)                                               \
  X(DYNAMIC_SLICE, "stablehlo.dynamic_slice", VARIADIC, ON_ANY)                                    \
  X(DYNAMIC_UPDATE_SLICE, "stablehlo.dynamic_update_slice", VARIADIC, ON_ANY)                      \
  X(GATHER, "stablehlo.gather", 2, ON_ANY)                                                         \
  X(IF, "stablehlo.if", 1, ON_BOOL)                                                                \
  X(IOTA, "stablehlo.iota", 0, ON_NUMBER)                                                          \
  X(OPTIMIZATION_BARRIER, "stablehlo.optimization_barrier", VARIADIC, ON_ANY)                      \
  X(PAD, "stablehlo.pad", 2, ON_ANY)                                                               \
  X(REDUCE, "stablehlo.reduce", VARIADIC, ON_ANY)                                                  \
  X(REDUCE_WINDOW, "stablehlo.reduce_window", VARIADIC, ON_ANY)                                    \
  X(RESHAPE, "stablehlo.reshape", 1, ON_ANY)                                                       \
  X(REVERSE, "stablehlo.reverse", 1, ON_ANY)                                                       \
  X(SCATTER, "stablehlo.scatter", VARIADIC, ON_ANY)                                                \
  X(SELECT_AND_SCATTER, "stablehlo.select_and_scatter", 3, ON_ANY)                                 \
  X(SLICE, "stablehlo.slice", 1, ON_ANY)                                                           \
  X(SORT, "stablehlo.sort", VARIADIC, ON_ANY)                                                      \
  X(TOP_K, "chlo.top_k", 1, ON_ANY)                                                                \
  X(TRANSPOSE, "stablehlo.transpose", 1, ON_ANY)                                                   \
  X(WHILE, "stablehlo.while", VARIADIC, ON_ANY)

#define IR_OPS(X) IR_ELEMENTWISE_OPS(X) IR_STRUCTURAL_OPS(X)

typedef enum opcode {
#define X(id, name, operands, types) OP_##id,
  IR_OPS(X)
#undef X
} opcode;

/* For switches that treat a whole class alike: `IR_ELEMENTWISE_OPS(OP_CASE_LABEL) return ...;` */
#define OP_CASE_LABEL(id, name, operands, types) case OP_##id:

const char *op_name(opcode code);
/* A count, or VARIADIC. */
int op_arity(opcode code);
/* A set of ON_ flags. */
int op_element_types(opcode code);
