/* The custom calls that read and assign variables. The cutter orders them, and the launcher serves
 * them. */
#pragma once

#include <string.h>

#include "jit/ir/ir.h"

#define READ_TARGET "kiln.read_variable"
#define ASSIGN_TARGET "kiln.assign_variable"

static inline bool op_assigns_variable(const ir_op *op) {
  return op->code == OP_CUSTOM_CALL && !strcmp(op->custom_call.target, ASSIGN_TARGET);
}

static inline bool op_touches_variable(const ir_op *op) {
  return op_assigns_variable(op) ||
         (op->code == OP_CUSTOM_CALL && !strcmp(op->custom_call.target, READ_TARGET));
}

/* "" if the call names none. */
static inline const char *variable_call_name(const ir_op *op) {
  const ir_named_attribute *a = ir_find_attribute(op, "shared_name");
  return a && a->string ? a->string : "";
}

static inline const char *variable_call_container(const ir_op *op, const char *otherwise) {
  const ir_named_attribute *a = ir_find_attribute(op, "container");
  return a && a->string ? a->string : otherwise;
}
