#include "jit/passes/cost.h"

int op_cost(const scalar_op *op) {
  bool is_float = dtype_is_float(op->operand);
  switch (op->code) {
  case OP_MAXIMUM:
  case OP_MINIMUM: return is_float ? 2 : 1;
  case OP_CLAMP:
  case OP_SIGN: return 3;
  case OP_COUNT_LEADING_ZEROS:
  case OP_DIVIDE:
  case OP_POPCNT:
  case OP_REDUCE_PRECISION:
  case OP_ROUND_NEAREST_AFZ:
  case OP_SQRT: return 8;
  case OP_EXPONENTIAL:
  case OP_RSQRT:
  case OP_TANH: return 18;
  case OP_ERF:
  case OP_EXPONENTIAL_MINUS_ONE:
  case OP_LOG:
  case OP_LOG_PLUS_ONE:
  case OP_LOGISTIC: return 28;
  case OP_REMAINDER: return is_float ? 40 : 8;
  case OP_COSINE:
  case OP_SINE: return 40;
  case OP_ATAN2:
  case OP_CBRT:
  case OP_ERF_INV:
  case OP_ERFC:
  case OP_POWER:
  case OP_TAN: return 60;
  default: return 1;
  }
}
