#include "jit/codegen/cpu/pieces.h"

#include <stdlib.h>

enum { MAX_SIZE = 400 }; /* of all the pieces, in the units of op_cost */

static bool guards_loads_by(const stage *s, int variable) {
  for (size_t i = 0; i < s->loads.count; i++) {
    expr guard = load_guard(s->loads.items[i]);
    if (guard && depends_on(guard, variable)) return true;
  }
  return false;
}

/* Where the outcome of a test changes, as a variable grows. */
typedef struct turn {
  int64_t point; /* the first value with the new outcome; 0 if nothing is known */
  bool passes_after;
} turn;

/* Understands the tests that index_below makes. */
static turn find_turn(expr test, int variable) {
  if (test->kind != EXPR_APPLY || test->op.code != OP_COMPARE ||
      test->variables != variable_bit(variable) || test->reads_memory ||
      !dtype_is_signed(test->op.operand))
    return (turn){0};
  expr index = test->args[0], bound = test->args[1];
  if (index->kind == EXPR_APPLY && index->op.code == OP_CONVERT && index->dtype == KILN_I32 &&
      index->op.operand == KILN_I64 && index_is_narrow(index->args[0]))
    index = index->args[0];
  bool is_less = test->op.direction == CMP_LT;
  int64_t stride;
  if (bound->kind != EXPR_CONSTANT || !index_is_narrow(bound) ||
      !(is_less || test->op.direction == CMP_GT) || !index_stride(index, variable, &stride) ||
      llabs(stride) != 1)
    return (turn){0};
  int64_t first_above = bound->min + !is_less - constant_term(index);
  return (turn){stride > 0 ? first_above : 1 - first_above, (stride > 0) != is_less};
}

static void narrow_range(expr guard, int variable, int64_t *first, int64_t *end) {
  if (!guard || !depends_on(guard, variable)) return;
  bool is_both = guard->kind == EXPR_APPLY && guard->op.code == OP_AND;
  for (int i = 0; is_both && i < 2; i++) narrow_range(guard->args[i], variable, first, end);
  turn t = find_turn(guard, variable);
  if (t.point > *first && t.point < *end) *(t.passes_after ? first : end) = t.point;
}

expr where_guard_passes(expr_pool *p, const stage *s, expr index, expr guard) {
  rewriter r = {.pool = p};
  for (int v = 0; guard && v < s->rank; v++) {
    int64_t first = 0, end = s->extents[v];
    narrow_range(guard, v, &first, &end);
    rewriter_replace(&r, stage_variable(p, s, v),
                     index_offset(p, index_variable(p, v, end - first), first));
  }
  return guard ? rewrite(&r, index) : index;
}

static int64_t next_turning_point(const stage *s, int variable, int64_t after) {
  int64_t next = s->extents[variable];
  for (size_t i = 0; i < s->exprs.count; i++) {
    int64_t point = find_turn(s->exprs.items[i], variable).point;
    if (point > after && point < next) next = point;
  }
  return next;
}

static const stage *piece_of(expr_pool *p, const stage *s, int variable, int64_t first,
                             int64_t end) {
  stage piece = *s;
  piece.extents[variable] = end - first;
  rewriter r = {.pool = p};
  rewriter_replace(&r, stage_variable(p, s, variable),
                   index_offset(p, stage_variable(p, &piece, variable), first));
  return stage_rewrite(&r, &piece);
}

int cut_at_guards(expr_pool *p, const stage *s, int variable, const stage **pieces) {
  if (s->guard || !guards_loads_by(s, variable)) return 0;
  int count = 0;
  size_t size = 0;
  for (int64_t first = 0, end; first < s->extents[variable]; first = end) {
    if (count == MAX_PIECES) return 0;
    end = next_turning_point(s, variable, first);
    pieces[count] = piece_of(p, s, variable, first, end);
    size += pieces[count++]->size;
  }
  return count > 1 && size <= MAX_SIZE ? count : 0;
}
