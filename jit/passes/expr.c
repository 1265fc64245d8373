#include "jit/passes/expr.h"

#include <assert.h>
#include <string.h>

#include "base/hash.h"
#include "base/numbers.h"

static bool same_expr(const void *entry, const void *key) {
  expr a = entry, b = key;
  if (a->kind != b->kind || a->dtype != b->dtype || a->value != b->value ||
      a->num_args != b->num_args || a->buffer != b->buffer || a->min != b->min ||
      a->max != b->max || memcmp(&a->op, &b->op, sizeof a->op) != 0)
    return false;
  for (int i = 0; i < a->num_args; i++)
    if (a->args[i] != b->args[i] || (a->scales && a->scales[i] != b->scales[i])) return false;
  return true;
}

expr expr_intern(expr_pool *p, const struct expr_node *description) {
  struct expr_node key = *description;
  key.form = hash_mix(hash_mix(key.kind, key.op.code), hash_mix(key.dtype, (uint64_t)key.value));
  key.form = hash_mix(key.form, (uint64_t)key.max);
  key.reads_memory = key.kind == EXPR_LOAD;
  uint64_t hash = key.buffer ? key.buffer->id : 0;
  for (int i = 0; i < key.num_args; i++) {
    key.form = hash_mix(key.form, key.args[i]->form + (key.scales ? (uint64_t)key.scales[i] : 0));
    key.variables |= key.args[i]->variables;
    key.reads_memory |= key.args[i]->reads_memory;
    hash = hash_mix(hash, key.args[i]->id);
  }
  hash = hash_mix(hash, key.form);
  expr known = table_find(&p->interned, hash, same_expr, &key);
  if (!known && p->parent) known = table_find(&p->parent->interned, hash, same_expr, &key);
  if (known) return known;
  key.id = p->count++ + (p->parent ? p->parent->count : 0);
  key.args = COPY_ARRAY(p->arena, expr, key.args, key.num_args);
  if (key.scales) key.scales = COPY_ARRAY(p->arena, int64_t, key.scales, key.num_args);
  struct expr_node *e = COPY_ARRAY(p->arena, struct expr_node, &key, 1);
  table_add(p->arena, &p->interned, hash, e);
  return e;
}

static struct expr_node unbounded(expr_kind kind, kiln_dtype dtype) {
  int64_t max = INT64_MAX >> (dtype_is_signed(dtype) ? 64 - dtype_bits(dtype) : 0);
  return (struct expr_node){.kind = kind, .dtype = dtype, .min = -max - 1, .max = max};
}

expr expr_constant(expr_pool *p, kiln_dtype dtype, scalar value) {
  struct expr_node e = unbounded(EXPR_CONSTANT, dtype);
  e.value = (int64_t)value;
  if (dtype_is_signed(dtype)) e.min = e.max = scalar_to_int(dtype, value);
  return expr_intern(p, &e);
}

expr expr_formal(expr_pool *p, kiln_dtype dtype, int64_t position) {
  struct expr_node e = unbounded(EXPR_FORMAL, dtype);
  e.value = position;
  return expr_intern(p, &e);
}

bool guard_is_false(expr guard) {
  return guard && guard->kind == EXPR_CONSTANT && !guard->value;
}

static bool guard_is_true(expr guard) {
  return !guard || (guard->kind == EXPR_CONSTANT && guard->value);
}

expr guard_both(expr_pool *p, expr a, expr b) {
  if (guard_is_true(a)) return guard_is_true(b) ? NULL : b;
  if (guard_is_true(b) || guard_is_false(a) || a == b) return a;
  return guard_is_false(b) ? b : expr_binary(p, OP_AND, a, b);
}

expr expr_load(expr_pool *p, buffer *b, expr index, expr guard) {
  if (guard_is_false(guard)) return expr_constant(p, b->dtype, 0);
  bool in_bounds = index->min >= 0 && index->max < b->elements;
  struct expr_node e = unbounded(EXPR_LOAD, b->dtype);
  e.buffer = b;
  e.args = (expr[]){index, guard};
  e.num_args = in_bounds || guard_is_true(guard) ? 1 : 2;
  return expr_intern(p, &e);
}

/* The outcome of a comparison of signed integers if their bounds settle it, else -1. */
static int settled_comparison(comparison direction, expr a, expr b) {
  switch (direction) {
  case CMP_LT: return a->max < b->min ? 1 : a->min >= b->max ? 0 : -1;
  case CMP_LE: return a->max <= b->min ? 1 : a->min > b->max ? 0 : -1;
  case CMP_GT: return settled_comparison(CMP_LT, b, a);
  case CMP_GE: return settled_comparison(CMP_LE, b, a);
  case CMP_EQ:
  case CMP_NE: break;
  }
  return a->max < b->min || a->min > b->max ? direction == CMP_NE : -1;
}

static bool undoes_widening(const scalar_op *op, expr e) {
  return op->operand == KILN_I64 && op->result == KILN_I32 && e->kind == EXPR_APPLY &&
         e->op.code == OP_CONVERT && e->op.operand == KILN_I32;
}

static expr fold_constants(expr_pool *p, const struct expr_node *e) {
  scalar values[3];
  for (int i = 0; i < e->num_args; i++) {
    if (e->args[i]->kind != EXPR_CONSTANT) return NULL;
    values[i] = (scalar)e->args[i]->value;
  }
  return expr_constant(p, e->dtype, scalar_apply(&e->op, values));
}

static expr simplify(expr_pool *p, const struct expr_node *e) {
  const scalar_op *op = &e->op;
  expr a = e->args[0], b = e->args[e->num_args - 1];
  assert(a && b);
  if (op->code == OP_SELECT && a->kind == EXPR_CONSTANT) return e->args[a->value ? 1 : 2];
  if (op->code == OP_CONVERT && op->operand == op->result) return a;
  if (op->code == OP_CONVERT && undoes_widening(op, a)) return a->args[0];
  if (op->code == OP_AND && op->result == KILN_BOOL) {
    if (a->kind == EXPR_CONSTANT) return a->value ? b : a;
    if (b->kind == EXPR_CONSTANT) return b->value ? a : b;
  }
  if (op->code == OP_COMPARE && dtype_is_signed(op->operand)) {
    int outcome = settled_comparison(op->direction, a, b);
    if (outcome >= 0) return expr_constant(p, KILN_BOOL, (scalar)outcome);
  }
  return fold_constants(p, e);
}

static void narrow_bounds(struct expr_node *e) {
  if (!dtype_is_signed(e->dtype) || !dtype_is_signed(e->op.operand)) return;
  expr a = e->args[0], b = e->args[e->num_args - 1];
  if (e->op.code == OP_MAXIMUM) {
    e->min = max64(a->min, b->min);
    e->max = max64(a->max, b->max);
  } else if (e->op.code == OP_MINIMUM) {
    e->min = min64(a->min, b->min);
    e->max = min64(a->max, b->max);
  } else if (e->op.code == OP_CLAMP) {
    e->min = min64(max64(a->min, e->args[1]->min), b->min);
    e->max = min64(max64(a->max, e->args[1]->max), b->max);
  } else if (e->op.code == OP_CONVERT && a->min >= e->min && a->max <= e->max) {
    e->min = a->min;
    e->max = a->max;
  }
}

expr expr_apply(expr_pool *p, const scalar_op *op, const expr *args, int count) {
  assert(count > 0 && count <= 3);
  struct expr_node e = unbounded(EXPR_APPLY, op->result);
  e.op = *op;
  e.args = args;
  e.num_args = count;
  expr simpler = simplify(p, &e);
  if (simpler) return simpler;
  narrow_bounds(&e);
  return expr_intern(p, &e);
}

expr expr_binary(expr_pool *p, opcode code, expr a, expr b) {
  scalar_op op = {.code = code, .operand = a->dtype, .result = a->dtype};
  return expr_apply(p, &op, (expr[]){a, b}, 2);
}

expr expr_convert(expr_pool *p, expr e, kiln_dtype dtype) {
  scalar_op op = {.code = OP_CONVERT, .operand = e->dtype, .result = dtype};
  return expr_apply(p, &op, &e, 1);
}

expr expr_select(expr_pool *p, expr guard, expr on_true, expr on_false) {
  if (!guard) return on_true;
  scalar_op op = {.code = OP_SELECT, .operand = on_true->dtype, .result = on_true->dtype};
  return expr_apply(p, &op, (expr[]){guard, on_true, on_false}, 3);
}

expr expr_multiply_add(expr_pool *p, expr a, expr b, expr c) {
  struct expr_node e = unbounded(EXPR_MULTIPLY_ADD, a->dtype);
  e.args = (expr[]){a, b, c};
  e.num_args = 3;
  return expr_intern(p, &e);
}
