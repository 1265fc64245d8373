/* Whether one op keeps padding apart from the true elements. */
#pragma once

#include "jit/ir/ir.h"

/* The same op, refined for the true sizes and for the padded ones. A dimension has *grown* if they
 * differ in it, and a value *agrees* if the padded one begins with the exact one in each. */
typedef struct op_pair {
  const ir_op *exact, *padded;
} op_pair;

/* Whether an operand or a result has grown. */
bool pair_has_padding(op_pair p);

/* NULL if the results agree whenever the operands and the regions' yields do. Otherwise why not, to
 * follow the op's name. Not for constants, calls, control flow and externs. */
const char *padding_hazard(op_pair p);
