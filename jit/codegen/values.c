/* Evaluates expressions, each at the outermost level that it can. */
#include <assert.h>

#include "base/numbers.h"
#include "jit/codegen/emitter.h"

typedef struct memo {
  value value;
  uint32_t serial;
  LLVMValueRef in_lanes; /* a scalar's last splat */
} memo;

static memo *valid_memo(const emitter *em, const expr_map *map, expr key) {
  memo *m = expr_map_find(map, key);
  bool valid = m && m->value.level >= em->stage_level && m->value.level <= top_level(em) &&
               em->levels.items[m->value.level].serial == m->serial;
  return valid ? m : NULL;
}

bool recall(const emitter *em, const expr_map *map, expr key, value *out) {
  const memo *m = valid_memo(em, map, key);
  if (m) *out = m->value;
  return m != NULL;
}

void remember(emitter *em, expr_map *map, expr key, value v) {
  memo *m = expr_map_find(map, key);
  if (!m) expr_map_add(em->exprs->arena, map, key, m = NEW(em->exprs->arena, memo));
  *m = (memo){.value = v, .serial = em->levels.items[v.level].serial};
}

int lane_count(LLVMValueRef v) {
  LLVMTypeRef type = LLVMTypeOf(v);
  return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? (int)LLVMGetVectorSize(type) : 1;
}

static LLVMValueRef lane_number(const emitter *em, int lane) {
  return value_constant(em->unit, KILN_I32, 1, (scalar)lane);
}

static LLVMValueRef as_vector(emitter *em, LLVMValueRef v) {
  if (LLVMGetTypeKind(LLVMTypeOf(v)) == LLVMVectorTypeKind) return v;
  LLVMValueRef none = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(v), 1));
  return LLVMBuildInsertElement(em->builder, none, v, lane_number(em, 0), "");
}

LLVMValueRef shuffle(emitter *em, LLVMValueRef a, LLVMValueRef b, const int *picks, int lanes) {
  LLVMValueRef *mask = NEW_ARRAY(em->exprs->arena, LLVMValueRef, lanes);
  for (int i = 0; i < lanes; i++) mask[i] = lane_number(em, picks[i]);
  a = as_vector(em, a);
  b = b ? as_vector(em, b) : LLVMConstNull(LLVMTypeOf(a));
  return LLVMBuildShuffleVector(em->builder, a, b, LLVMConstVector(mask, (unsigned)lanes), "");
}

LLVMValueRef pick_lanes(emitter *em, LLVMValueRef a, int first, int stride, int taken,
                        LLVMValueRef rest, int lanes) {
  int width = lane_count(a);
  if (lanes == width && taken == lanes && !first && (stride == 1 || lanes == 1)) return a;
  if (lanes == 1) return LLVMBuildExtractElement(em->builder, a, lane_number(em, first), "");
  int *picks = NEW_ARRAY(em->exprs->arena, int, lanes);
  for (int i = 0; i < lanes; i++) picks[i] = i < taken ? first + i * stride : width + i % width;
  return shuffle(em, a, rest, picks, lanes);
}

LLVMValueRef spread(emitter *em, LLVMValueRef v, int lanes) {
  return lane_count(v) == lanes ? v : pick_lanes(em, v, 0, 0, lanes, NULL, lanes);
}

/* Leaves the builder at some level or other. */
static LLVMValueRef spread_at_own_level(emitter *em, expr e, int lanes) {
  memo *m = valid_memo(em, &em->values, e);
  if (lane_count(m->value.llvm) == lanes) return m->value.llvm;
  if (e->kind == EXPR_CONSTANT) return value_constant(em->unit, e->dtype, lanes, (scalar)e->value);
  if (!m->in_lanes || lane_count(m->in_lanes) != lanes) {
    build_at(em, m->value.level);
    m->in_lanes = spread(em, m->value.llvm, lanes);
  }
  return m->in_lanes;
}

/* Evaluates `args` to equal numbers of lanes, and points the builder at the deepest one's level. */
static int evaluate_together(emitter *em, const expr *args, int count, LLVMValueRef *out) {
  int depth = em->stage_level, lanes = 1;
  for (int i = 0; i < count; i++) {
    value v = evaluate(em, args[i]);
    depth = (int)max64(depth, v.level);
    lanes = (int)max64(lanes, lane_count(v.llvm));
  }
  for (int i = 0; i < count; i++) out[i] = spread_at_own_level(em, args[i], lanes);
  build_at(em, depth);
  return depth;
}

/* The index functions compute in `dtype`. Where an index is wanted as an i32, its arithmetic is
 * done in i32 too, which fits twice the lanes in a register. */

static LLVMValueRef integer_like(const emitter *em, LLVMValueRef like, kiln_dtype dtype,
                                 int64_t n) {
  return value_constant(em->unit, dtype, lane_count(like), scalar_from_int(dtype, n));
}

static value first_lane(emitter *em, int64_t variable, kiln_dtype dtype) {
  value v = em->variables[variable];
  build_at(em, v.level);
  v.llvm = LLVMBuildIntCast2(em->builder, v.llvm, value_type(em->unit, dtype, 1), true, "");
  return v;
}

static value emit_variable(emitter *em, expr e, kiln_dtype dtype) {
  value v = first_lane(em, e->value, dtype);
  int lanes = em->lanes.count;
  if (e->value != em->lanes.variable || lanes == 1) return v;
  LLVMValueRef *steps = NEW_ARRAY(em->exprs->arena, LLVMValueRef, lanes);
  for (int i = 0; i < lanes; i++) steps[i] = value_constant(em->unit, dtype, 1, (scalar)i);
  v.llvm = LLVMBuildAdd(em->builder, spread(em, v.llvm, lanes),
                        LLVMConstVector(steps, (unsigned)lanes), "");
  return v;
}

static value emit_division(emitter *em, expr e, kiln_dtype dtype) {
  expr dividend = e->args[0];
  bool same_in_all_lanes = e->kind == EXPR_QUOTIENT && dividend->kind == EXPR_VARIABLE &&
                           dividend->value == em->lanes.variable && e->value % em->lanes.step == 0;
  value v = same_in_all_lanes ? first_lane(em, dividend->value, dtype)
                              : evaluate(em, expr_convert(em->exprs, dividend, dtype));
  build_at(em, v.level);
  v.llvm = LLVMBuildBinOp(em->builder, e->kind == EXPR_QUOTIENT ? LLVMUDiv : LLVMURem, v.llvm,
                          integer_like(em, v.llvm, dtype, e->value), "");
  return v;
}

/* Peels off the innermost term, so that the sum of the others is hoisted and shared. */
static value emit_sum(emitter *em, expr e, kiln_dtype dtype) {
  int inner = 0, deepest = -1;
  for (int i = 0; i < e->num_args; i++) {
    int depth = evaluate(em, expr_convert(em->exprs, e->args[i], dtype)).level;
    if (depth >= deepest) inner = i;
    deepest = (int)max64(deepest, depth);
  }
  expr others = index_add(em->exprs, e, -e->scales[inner], e->args[inner]);
  expr parts[] = {expr_convert(em->exprs, others, dtype),
                  expr_convert(em->exprs, e->args[inner], dtype)};
  LLVMValueRef v[2];
  int depth = evaluate_together(em, parts, 2, v);
  if (e->scales[inner] != 1)
    v[1] = LLVMBuildMul(em->builder, v[1], integer_like(em, v[1], dtype, e->scales[inner]), "");
  return (value){LLVMIsNull(v[0]) ? v[1] : LLVMBuildAdd(em->builder, v[1], v[0], ""), depth};
}

static value emit_index(emitter *em, expr e, kiln_dtype dtype) {
  if (e->kind == EXPR_VARIABLE) return emit_variable(em, e, dtype);
  return e->kind == EXPR_SUM ? emit_sum(em, e, dtype) : emit_division(em, e, dtype);
}

static bool narrows_an_index(expr e) {
  if (e->op.code != OP_CONVERT || e->dtype != KILN_I32) return false;
  expr index = e->args[0];
  if (is_division(index)) return index_is_narrow(index->args[0]);
  return index->kind == EXPR_VARIABLE || index->kind == EXPR_SUM;
}

static value emit_operation(emitter *em, expr e) {
  if (e->kind == EXPR_APPLY && narrows_an_index(e)) return emit_index(em, e->args[0], KILN_I32);
  LLVMValueRef args[3] = {0};
  int depth = evaluate_together(em, e->args, e->num_args, args);
  if (e->kind == EXPR_APPLY) return (value){emit_elementwise(em->unit, &e->op, args), depth};
  return (value){emit_multiply_add(em->unit, args[0], args[1], args[2]), depth};
}

static value emit(emitter *em, expr e) {
  switch (e->kind) {
  case EXPR_CONSTANT:
    return (value){value_constant(em->unit, e->dtype, 1, (scalar)e->value), em->stage_level};
  case EXPR_FORMAL: return (value){em->formals[e->value], top_level(em)};
  case EXPR_VARIABLE:
  case EXPR_SUM:
  case EXPR_QUOTIENT:
  case EXPR_REMAINDER: return emit_index(em, e, KILN_I64);
  case EXPR_LOAD: return em->load(em, e);
  case EXPR_APPLY:
  case EXPR_MULTIPLY_ADD: break;
  }
  return emit_operation(em, e);
}

value evaluate(emitter *em, expr e) {
  value v;
  if (recall(em, &em->values, e, &v)) return v;
  v = emit(em, e);
  remember(em, &em->values, e, v);
  build_at(em, top_level(em));
  return v;
}

LLVMValueRef evaluate_in_lanes(emitter *em, expr e, int lanes) {
  evaluate(em, e);
  LLVMValueRef v = spread_at_own_level(em, e, lanes);
  build_at(em, top_level(em));
  return v;
}
