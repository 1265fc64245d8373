/* The op table. The opcodes, parser, printer and verifier all expand it. */
#pragma once

#include <stdbool.h>

/* The element types that an op accepts. */
enum {
  ON_BOOL = 1,
  ON_SIGNED = 2,
  ON_UNSIGNED = 4,
  ON_FLOAT = 8,
  ON_COMPLEX = 16,
  ON_INTEGER = ON_SIGNED | ON_UNSIGNED,
  ON_BITS = ON_BOOL | ON_INTEGER,
  ON_INEXACT = ON_FLOAT | ON_COMPLEX,
  ON_NUMBER = ON_INTEGER | ON_INEXACT,
  ON_ANY = ON_BOOL | ON_NUMBER,
};

enum { VARIADIC = -1 };

/* Each result element depends on the operands' elements at the same index. The exceptions: select's
 * predicate and clamp's bounds may be scalars, and bitcast_convert may change the width. */
#define IR_ELEMENTWISE_OPS(X) /* id, name, operands, element types */                              \
  X(ABS, "stablehlo.abs", 1, ON_SIGNED | ON_INEXACT)                                               \
  X(ADD, "stablehlo.add", 2, ON_ANY)                                                               \
  X(AND, "stablehlo.and", 2, ON_BITS)                                                              \
  X(ATAN2, "stablehlo.atan2", 2, ON_INEXACT)                                                       \
  X(BITCAST_CONVERT, "stablehlo.bitcast_convert", 1, ON_ANY)                                       \
  X(CBRT, "stablehlo.cbrt", 1, ON_INEXACT)                                                         \
  X(CEIL, "stablehlo.ceil", 1, ON_FLOAT)                                                           \
  X(CLAMP, "stablehlo.clamp", 3, ON_ANY)                                                           \
  X(COMPARE, "stablehlo.compare", 2, ON_ANY)                                                       \
  X(COMPLEX, "stablehlo.complex", 2, ON_FLOAT)                                                     \
  X(CONVERT, "stablehlo.convert", 1, ON_ANY)                                                       \
  X(COSINE, "stablehlo.cosine", 1, ON_INEXACT)                                                     \
  X(COUNT_LEADING_ZEROS, "stablehlo.count_leading_zeros", 1, ON_INTEGER)                           \
  X(DIVIDE, "stablehlo.divide", 2, ON_NUMBER)                                                      \
  X(ERF, "chlo.erf", 1, ON_FLOAT)                                                                  \
  X(ERF_INV, "chlo.erf_inv", 1, ON_FLOAT)                                                          \
  X(ERFC, "chlo.erfc", 1, ON_FLOAT)                                                                \
  X(EXPONENTIAL, "stablehlo.exponential", 1, ON_INEXACT)                                           \
  X(EXPONENTIAL_MINUS_ONE, "stablehlo.exponential_minus_one", 1, ON_INEXACT)                       \
  X(FLOOR, "stablehlo.floor", 1, ON_FLOAT)                                                         \
  X(FMA, "stablehlo.fma", 3, ON_FLOAT)                                                             \
  X(IMAG, "stablehlo.imag", 1, ON_INEXACT)                                                         \
  X(IS_FINITE, "stablehlo.is_finite", 1, ON_FLOAT)                                                 \
  X(LOG, "stablehlo.log", 1, ON_INEXACT)                                                           \
  X(LOG_PLUS_ONE, "stablehlo.log_plus_one", 1, ON_INEXACT)                                         \
  X(LOGISTIC, "stablehlo.logistic", 1, ON_INEXACT)                                                 \
  X(MAXIMUM, "stablehlo.maximum", 2, ON_ANY)                                                       \
  X(MINIMUM, "stablehlo.minimum", 2, ON_ANY)                                                       \
  X(MULTIPLY, "stablehlo.multiply", 2, ON_ANY)                                                     \
  X(NEGATE, "stablehlo.negate", 1, ON_NUMBER)                                                      \
  X(NOT, "stablehlo.not", 1, ON_BITS)                                                              \
  X(OR, "stablehlo.or", 2, ON_BITS)                                                                \
  X(POPCNT, "stablehlo.popcnt", 1, ON_INTEGER)                                                     \
  X(POWER, "stablehlo.power", 2, ON_NUMBER)                                                        \
  X(REAL, "stablehlo.real", 1, ON_INEXACT)                                                         \
  X(REDUCE_PRECISION, "stablehlo.reduce_precision", 1, ON_FLOAT)                                   \
  X(REMAINDER, "stablehlo.remainder", 2, ON_NUMBER)                                                \
  X(ROUND_NEAREST_AFZ, "stablehlo.round_nearest_afz", 1, ON_FLOAT)                                 \
  X(ROUND_NEAREST_EVEN, "stablehlo.round_nearest_even", 1, ON_FLOAT)                               \
  X(RSQRT, "stablehlo.rsqrt", 1, ON_INEXACT)                                                       \
  X(SELECT, "stablehlo.select", 3, ON_ANY)                                                         \
  X(SHIFT_LEFT, "stablehlo.shift_left", 2, ON_INTEGER)                                             \
  X(SHIFT_RIGHT_ARITHMETIC, "stablehlo.shift_right_arithmetic", 2, ON_INTEGER)                     \
  X(SHIFT_RIGHT_LOGICAL, "stablehlo.shift_right_logical", 2, ON_INTEGER)                           \
  X(SIGN, "stablehlo.sign", 1, ON_SIGNED | ON_INEXACT)                                             \
  X(SINE, "stablehlo.sine", 1, ON_INEXACT)                                                         \
  X(SQRT, "stablehlo.sqrt", 1, ON_INEXACT)                                                         \
  X(SQUARE, "chlo.square", 1, ON_NUMBER)                                                           \
  X(SUBTRACT, "stablehlo.subtract", 2, ON_NUMBER)                                                  \
  X(TAN, "stablehlo.tan", 1, ON_INEXACT)                                                           \
  X(TANH, "stablehlo.tanh", 1, ON_INEXACT)                                                         \
  X(XOR, "stablehlo.xor", 2, ON_BITS)

#define IR_STRUCTURAL_OPS(X)                                                                       \
  X(BROADCAST_IN_DIM, "stablehlo.broadcast_in_dim", 1, ON_ANY)                                     \
  X(CALL, "func.call", VARIADIC, ON_ANY)                                                           \
  X(CASE, "stablehlo.case", 1, ON_SIGNED)                                                          \
  X(CHOLESKY, "stablehlo.cholesky", 1, ON_INEXACT)                                                 \
  X(CONCATENATE, "stablehlo.concatenate", VARIADIC, ON_ANY)                                        \
  X(CONSTANT, "stablehlo.constant", 0, ON_ANY)                                                     \
  X(CONVOLUTION, "stablehlo.convolution", 2, ON_ANY)                                               \
  X(DOT_GENERAL, "stablehlo.dot_general", 2, ON_ANY)                                               \
  X(DYNAMIC_SLICE, "stablehlo.dynamic_slice", VARIADIC, ON_ANY)                                    \
  X(DYNAMIC_UPDATE_SLICE, "stablehlo.dynamic_update_slice", VARIADIC, ON_ANY)                      \
  X(FFT, "stablehlo.fft", 1, ON_INEXACT)                                                           \
  X(GATHER, "stablehlo.gather", 2, ON_ANY)                                                         \
  X(GET_DIMENSION_SIZE, "stablehlo.get_dimension_size", 1, ON_ANY)                                 \
  X(IF, "stablehlo.if", 1, ON_BOOL)                                                                \
  X(IOTA, "stablehlo.iota", 0, ON_NUMBER)                                                          \
  X(MAP, "stablehlo.map", VARIADIC, ON_ANY)                                                        \
  X(OPTIMIZATION_BARRIER, "stablehlo.optimization_barrier", VARIADIC, ON_ANY)                      \
  X(PAD, "stablehlo.pad", 2, ON_ANY)                                                               \
  X(REDUCE, "stablehlo.reduce", VARIADIC, ON_ANY)                                                  \
  X(REDUCE_WINDOW, "stablehlo.reduce_window", VARIADIC, ON_ANY)                                    \
  X(RESHAPE, "stablehlo.reshape", 1, ON_ANY)                                                       \
  X(REVERSE, "stablehlo.reverse", 1, ON_ANY)                                                       \
  X(RNG, "stablehlo.rng", 3, ON_BITS | ON_FLOAT)                                                   \
  X(RNG_BIT_GENERATOR, "stablehlo.rng_bit_generator", 1, ON_INTEGER)                               \
  X(SCATTER, "stablehlo.scatter", VARIADIC, ON_ANY)                                                \
  X(SELECT_AND_SCATTER, "stablehlo.select_and_scatter", 3, ON_ANY)                                 \
  X(SLICE, "stablehlo.slice", 1, ON_ANY)                                                           \
  X(SORT, "stablehlo.sort", VARIADIC, ON_ANY)                                                      \
  X(TOP_K, "chlo.top_k", 1, ON_ANY)                                                                \
  X(TRANSPOSE, "stablehlo.transpose", 1, ON_ANY)                                                   \
  X(TRIANGULAR_SOLVE, "stablehlo.triangular_solve", 2, ON_INEXACT)                                 \
  X(WHILE, "stablehlo.while", VARIADIC, ON_ANY)

/* Their work is done outside the interpreter and the compiled code: see outside.h. */
#define IR_EXTERN_OPS(X)                                                                           \
  X(ALL_GATHER, "stablehlo.all_gather", VARIADIC, ON_ANY)                                          \
  X(ALL_REDUCE, "stablehlo.all_reduce", VARIADIC, ON_ANY)                                          \
  X(ALL_TO_ALL, "stablehlo.all_to_all", VARIADIC, ON_ANY)                                          \
  X(COLLECTIVE_BROADCAST, "stablehlo.collective_broadcast", VARIADIC, ON_ANY)                      \
  X(COLLECTIVE_PERMUTE, "stablehlo.collective_permute", 1, ON_ANY)                                 \
  X(COLLECTIVE_REDUCE, "stablehlo.collective_reduce", VARIADIC, ON_ANY)                            \
  X(CUSTOM_CALL, "stablehlo.custom_call", VARIADIC, ON_ANY)                                        \
  X(PARTITION_ID, "stablehlo.partition_id", 0, ON_ANY)                                             \
  X(REDUCE_SCATTER, "stablehlo.reduce_scatter", 1, ON_ANY)                                         \
  X(REPLICA_ID, "stablehlo.replica_id", 0, ON_ANY)

/* These take as operands what their static twins have as attributes or as their result's shape.
 * Shape refinement removes them. */
#define IR_DYNAMIC_OPS(X)                                                                          \
  X(DYNAMIC_BROADCAST_IN_DIM, "stablehlo.dynamic_broadcast_in_dim", 2, ON_ANY)                     \
  X(DYNAMIC_CONV, "stablehlo.dynamic_conv", 3, ON_ANY)                                             \
  X(DYNAMIC_GATHER, "stablehlo.dynamic_gather", 3, ON_ANY)                                         \
  X(DYNAMIC_IOTA, "stablehlo.dynamic_iota", 1, ON_ANY)                                             \
  X(DYNAMIC_PAD, "stablehlo.dynamic_pad", 5, ON_ANY)                                               \
  X(DYNAMIC_RESHAPE, "stablehlo.dynamic_reshape", 2, ON_ANY)                                       \
  X(REAL_DYNAMIC_SLICE, "stablehlo.real_dynamic_slice", 4, ON_ANY)                                 \
  X(SET_DIMENSION_SIZE, "stablehlo.set_dimension_size", 2, ON_ANY)

/* Each broadcasts its operands as NumPy does, and then applies op_after_broadcast(code). */
#define IR_BROADCASTING_OPS(X)                                                                     \
  X(BROADCAST_ADD, "chlo.broadcast_add", 2, ON_ANY)                                                \
  X(BROADCAST_AND, "chlo.broadcast_and", 2, ON_BITS)                                               \
  X(BROADCAST_ATAN2, "chlo.broadcast_atan2", 2, ON_INEXACT)                                        \
  X(BROADCAST_COMPARE, "chlo.broadcast_compare", 2, ON_ANY)                                        \
  X(BROADCAST_COMPLEX, "chlo.broadcast_complex", 2, ON_FLOAT)                                      \
  X(BROADCAST_DIVIDE, "chlo.broadcast_divide", 2, ON_NUMBER)                                       \
  X(BROADCAST_MAXIMUM, "chlo.broadcast_maximum", 2, ON_ANY)                                        \
  X(BROADCAST_MINIMUM, "chlo.broadcast_minimum", 2, ON_ANY)                                        \
  X(BROADCAST_MULTIPLY, "chlo.broadcast_multiply", 2, ON_ANY)                                      \
  X(BROADCAST_NEXT_AFTER, "chlo.broadcast_next_after", 2, ON_FLOAT)                                \
  X(BROADCAST_OR, "chlo.broadcast_or", 2, ON_BITS)                                                 \
  X(BROADCAST_POLYGAMMA, "chlo.broadcast_polygamma", 2, ON_FLOAT)                                  \
  X(BROADCAST_POWER, "chlo.broadcast_power", 2, ON_NUMBER)                                         \
  X(BROADCAST_REMAINDER, "chlo.broadcast_remainder", 2, ON_NUMBER)                                 \
  X(BROADCAST_SELECT, "chlo.broadcast_select", 3, ON_ANY)                                          \
  X(BROADCAST_SHIFT_LEFT, "chlo.broadcast_shift_left", 2, ON_INTEGER)                              \
  X(BROADCAST_SHIFT_RIGHT_ARITHMETIC, "chlo.broadcast_shift_right_arithmetic", 2, ON_INTEGER)      \
  X(BROADCAST_SHIFT_RIGHT_LOGICAL, "chlo.broadcast_shift_right_logical", 2, ON_INTEGER)            \
  X(BROADCAST_SUBTRACT, "chlo.broadcast_subtract", 2, ON_NUMBER)                                   \
  X(BROADCAST_XOR, "chlo.broadcast_xor", 2, ON_BITS)                                               \
  X(BROADCAST_ZETA, "chlo.broadcast_zeta", 2, ON_FLOAT)

/* Element-wise, but with no meaning of their own in scalar_op.h. */
#define IR_SPECIAL_FUNCTION_OPS(X)                                                                 \
  X(ACOS, "chlo.acos", 1, ON_INEXACT)                                                              \
  X(ACOSH, "chlo.acosh", 1, ON_INEXACT)                                                            \
  X(ASIN, "chlo.asin", 1, ON_INEXACT)                                                              \
  X(ASINH, "chlo.asinh", 1, ON_INEXACT)                                                            \
  X(ASIN_ACOS_KERNEL, "chlo._asin_acos_kernel", 1, ON_COMPLEX)                                     \
  X(ATAN, "chlo.atan", 1, ON_INEXACT)                                                              \
  X(ATANH, "chlo.atanh", 1, ON_INEXACT)                                                            \
  X(BESSEL_I1E, "chlo.bessel_i1e", 1, ON_FLOAT)                                                    \
  X(CONJ, "chlo.conj", 1, ON_INEXACT)                                                              \
  X(COSH, "chlo.cosh", 1, ON_INEXACT)                                                              \
  X(DIGAMMA, "chlo.digamma", 1, ON_FLOAT)                                                          \
  X(EXP2, "stablehlo.exp2", 1, ON_INEXACT)                                                         \
  X(IS_INF, "chlo.is_inf", 1, ON_FLOAT)                                                            \
  X(IS_NEG_INF, "chlo.is_neg_inf", 1, ON_FLOAT)                                                    \
  X(IS_POS_INF, "chlo.is_pos_inf", 1, ON_FLOAT)                                                    \
  X(LGAMMA, "chlo.lgamma", 1, ON_FLOAT)                                                            \
  X(LOG2, "stablehlo.log2", 1, ON_INEXACT)                                                         \
  X(MULHI, "chlo.mulhi", 2, ON_INTEGER)                                                            \
  X(NEXT_AFTER, "chlo.next_after", 2, ON_FLOAT)                                                    \
  X(POLYGAMMA, "chlo.polygamma", 2, ON_FLOAT)                                                      \
  X(SINH, "chlo.sinh", 1, ON_INEXACT)                                                              \
  X(ZETA, "chlo.zeta", 2, ON_FLOAT)

/* jit/decompose rewrites these with the ops above. */
#define IR_DECOMPOSED_OPS(X)                                                                       \
  X(BATCH_NORM_GRAD, "stablehlo.batch_norm_grad", 5, ON_FLOAT)                                     \
  X(BATCH_NORM_INFERENCE, "stablehlo.batch_norm_inference", 5, ON_FLOAT)                           \
  X(BATCH_NORM_TRAINING, "stablehlo.batch_norm_training", 3, ON_FLOAT)                             \
  X(CONSTANT_LIKE, "chlo.constant_like", 1, ON_ANY)                                                \
  X(RAGGED_DOT, "chlo.ragged_dot", 3, ON_ANY)                                                      \
  X(SCAN, "chlo.scan", VARIADIC, ON_ANY)                                                           \
  IR_BROADCASTING_OPS(X) IR_SPECIAL_FUNCTION_OPS(X)

/* Neither the interpreter nor the compiler ever meets these. */
#define IR_TRANSIENT_OPS(X) IR_DYNAMIC_OPS(X) IR_DECOMPOSED_OPS(X)

#define IR_OPS(X) IR_ELEMENTWISE_OPS(X) IR_STRUCTURAL_OPS(X) IR_EXTERN_OPS(X) IR_TRANSIENT_OPS(X)

typedef enum opcode {
#define X(id, name, operands, types) OP_##id,
  IR_OPS(X)
#undef X
} opcode;

/* For switches that treat a whole class alike: `IR_ELEMENTWISE_OPS(OP_CASE_LABEL) return ...;` */
#define OP_CASE_LABEL(id, name, operands, types) case OP_##id:

typedef enum op_class {
  CLASS_ELEMENTWISE,
  CLASS_STRUCTURAL,
  CLASS_EXTERN,
  CLASS_DYNAMIC,
  CLASS_DECOMPOSED,
} op_class;

op_class op_class_of(opcode code);
/* Takes the name with its dialect or without, as in "stablehlo.add" or "add". */
bool op_find(const char *name, opcode *out);
/* OP_ADD for OP_BROADCAST_ADD, and so on. Any other op is returned as it is. */
opcode op_after_broadcast(opcode code);
const char *op_name(opcode code);
/* A count, or VARIADIC. */
int op_arity(opcode code);
/* A set of ON_ flags. */
int op_element_types(opcode code);
