#include "jit/ir/ops.h"

#include <string.h>

#include "base/numbers.h"

static const struct {
  const char *name;
  int arity, element_types;
} ops[] = {
#define X(id, name, operands, types) [OP_##id] = {name, operands, types},
    IR_OPS(X)
#undef X
};

op_class op_class_of(opcode code) {
  switch (code) {
    IR_ELEMENTWISE_OPS(OP_CASE_LABEL) return CLASS_ELEMENTWISE;
    IR_STRUCTURAL_OPS(OP_CASE_LABEL) return CLASS_STRUCTURAL;
    IR_EXTERN_OPS(OP_CASE_LABEL) return CLASS_EXTERN;
    IR_DYNAMIC_OPS(OP_CASE_LABEL) return CLASS_DYNAMIC;
    IR_DECOMPOSED_OPS(OP_CASE_LABEL) break;
  }
  return CLASS_DECOMPOSED;
}

bool op_find(const char *name, opcode *out) {
  bool has_dialect = strchr(name, '.');
  for (size_t i = 0; i < COUNT_OF(ops); i++) {
    if (strcmp(has_dialect ? ops[i].name : strchr(ops[i].name, '.') + 1, name) != 0) continue;
    *out = (opcode)i;
    return true;
  }
  return false;
}

opcode op_after_broadcast(opcode code) {
  switch (code) {
    IR_BROADCASTING_OPS(OP_CASE_LABEL)
    op_find(ops[code].name + strlen("chlo.broadcast_"), &code);
    return code;
  default: return code;
  }
}

const char *op_name(opcode code) {
  return ops[code].name;
}

int op_arity(opcode code) {
  return ops[code].arity;
}

int op_element_types(opcode code) {
  return ops[code].element_types;
}
