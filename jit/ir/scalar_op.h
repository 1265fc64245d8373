/* An element-wise op with everything that its meaning on one element depends on. The interpreter
 * evaluates these, the compiler folds them and the emitters turn them into instructions. */
#pragma once

#include "base/types.h"
#include "jit/ir/ops.h"

typedef enum comparison { CMP_EQ, CMP_NE, CMP_LT, CMP_LE, CMP_GT, CMP_GE } comparison;

/* Has no padding and unused fields are zero, so its bytes can be compared and hashed. */
typedef struct scalar_op {
  opcode code;
  kiln_dtype operand; /* of the last operand; only select's first differs */
  kiln_dtype result;
  comparison direction;                 /* compare */
  int32_t total_order;                  /* compare, on floats */
  int32_t exponent_bits, mantissa_bits; /* reduce_precision */
} scalar_op;

/* Where StableHLO leaves the result open, kiln gives what XLA does:
 *  - x / 0 has all bits set and x % 0 is x; INT_MIN / -1 is INT_MIN and INT_MIN % -1 is 0.
 *  - A shift by the width or more, counted as unsigned, gives 0, or the sign if it is arithmetic.
 *  - A float converts to an integer by truncation and saturates; NaN gives 0.
 *  - An integer to a negative power is 0, except for the bases 1 and -1.
 *  - reduce_precision to no mantissa bits turns NaN into infinity.
 * No type here is complex, and a bitcast_convert keeps the width. */
scalar scalar_apply(const scalar_op *op, const scalar *operands);

/* What stablehlo.convert does. */
scalar scalar_convert(kiln_dtype from, kiln_dtype to, scalar value);
