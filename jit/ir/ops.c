#include "jit/ir/ops.h"

static const struct {
  const char *name;
  int arity, element_types;
} ops[] = {
#define X(id, name, operands, types) [OP_##id] = {name, operands, types},
    IR_OPS(X)
#undef X
};

const char *op_name(opcode code) {
  return ops[code].name;
}

int op_arity(opcode code) {
  return ops[code].arity;
}

int op_element_types(opcode code) {
  return ops[code].element_types;
}
