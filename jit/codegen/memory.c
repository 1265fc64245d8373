/* Loads and stores, in the cheapest form that their stride across the lanes allows. Only active
 * lanes touch memory, and nothing is assumed about alignment. */
#include <assert.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "jit/codegen/emitter.h"

enum { MAX_SHUFFLED_STRIDE = 4 };

/* Lane i lies at pointer + i * stride, or, if it is irregular, at pointer + offsets[i]. */
typedef struct address {
  kiln_dtype dtype;
  value pointer;
  int64_t stride;
  LLVMValueRef offsets;
} address;

void bind_buffer(emitter *em, const buffer *b, LLVMValueRef pointer) {
  VEC_PUSH(em->exprs->arena, &em->addresses, (buffer_address){b, pointer});
}

LLVMValueRef buffer_pointer(const emitter *em, const buffer *b) {
  size_t i = em->addresses.count;
  do assert(i > 0);
  while (em->addresses.items[--i].buffer != b);
  return em->addresses.items[i].pointer;
}

static LLVMTypeRef stored_type(const emitter *em, kiln_dtype dtype, int lanes) {
  LLVMTypeRef element = value_type(em->unit, dtype == KILN_BOOL ? KILN_U8 : dtype, 1);
  return lanes == 1 ? element : LLVMVectorType(element, (unsigned)lanes);
}

static LLVMValueRef from_stored(emitter *em, kiln_dtype dtype, LLVMValueRef v) {
  if (dtype != KILN_BOOL) return v;
  return LLVMBuildICmp(em->builder, LLVMIntNE, v, LLVMConstNull(LLVMTypeOf(v)), "");
}

LLVMValueRef element_pointer(emitter *em, kiln_dtype dtype, LLVMValueRef base, LLVMValueRef index) {
  if (LLVMIsNull(index) && lane_count(index) == 1) return base;
  return LLVMBuildGEP2(em->builder, stored_type(em, dtype, 1), base, &index, 1, "");
}

static LLVMValueRef lane_pointer(emitter *em, const address *a, int lane) {
  LLVMValueRef offset = a->offsets ? pick_lanes(em, a->offsets, lane, 1, 1, NULL, 1)
                                   : index_value(em, lane * a->stride);
  return element_pointer(em, a->dtype, a->pointer.llvm, offset);
}

static LLVMValueRef load_unaligned(emitter *em, LLVMTypeRef type, LLVMValueRef pointer) {
  LLVMValueRef load = LLVMBuildLoad2(em->builder, type, pointer, "");
  LLVMSetAlignment(load, 1);
  return load;
}

LLVMValueRef load_scalar(emitter *em, kiln_dtype dtype, LLVMValueRef pointer) {
  return from_stored(em, dtype, load_unaligned(em, stored_type(em, dtype, 1), pointer));
}

static void deepen(emitter *em, value *v, int depth) {
  v->level = (int)max64(v->level, depth);
  build_at(em, v->level);
}

/* The terms of a sum, with no constant, that lie in the deepest level that any does. */
static expr innermost_terms(emitter *em, expr sum) {
  if (sum->kind != EXPR_SUM) return sum;
  expr terms = NULL;
  for (int i = 0, deepest = -1; i < sum->num_args; i++) {
    int depth = evaluate(em, sum->args[i]).level;
    if (depth > deepest) terms = index_constant(em->exprs, 0);
    if (depth >= deepest) terms = index_add(em->exprs, terms, sum->scales[i], sum->args[i]);
    deepest = (int)max64(deepest, depth);
  }
  return terms;
}

/* Addresses that differ by a constant share this. It moves on level by level, so that each loop
 * adds only its own terms to a pointer from outside it. */
static value base_pointer(emitter *em, buffer *b, expr uniform, int64_t stride) {
  expr_pool *p = em->exprs;
  if (!stride && uniform->kind == EXPR_CONSTANT)
    return (value){buffer_pointer(em, b), em->stage_level};
  int lane = em->lanes.variable;
  expr key = stride ? index_add(p, uniform, stride, stage_variable(p, em->stage, lane)) : uniform;
  key = expr_intern(
      p, &(struct expr_node){.kind = EXPR_LOAD, .buffer = b, .num_args = 1, .args = &key});
  value pointer;
  if (recall(em, &em->pointers, key, &pointer)) return pointer;
  expr inner = innermost_terms(em, uniform);
  value index = evaluate(em, inner);
  bool lanes_go_last = stride && em->variables[lane].level >= index.level;
  if (lanes_go_last) index = em->variables[lane];
  pointer = lanes_go_last ? base_pointer(em, b, uniform, 0)
                          : base_pointer(em, b, index_add(p, uniform, -1, inner), stride);
  deepen(em, &pointer, index.level);
  if (lanes_go_last && stride != 1)
    index.llvm = LLVMBuildMul(em->builder, index.llvm, index_value(em, stride), "");
  pointer.llvm = element_pointer(em, b->dtype, pointer.llvm, index.llvm);
  remember(em, &em->pointers, key, pointer);
  return pointer;
}

static expr narrowed(expr_pool *p, expr index) {
  return index_is_narrow(index) ? expr_convert(p, index, KILN_I32) : index;
}

/* Leaves the builder at the address's level. With `as_offsets`, it is irregular in any case. */
static address find_address(emitter *em, buffer *b, expr index, bool as_offsets) {
  expr_pool *p = em->exprs;
  address a = {.dtype = b->dtype};
  if (index->min == index->max) index = index_constant(p, index->min);
  bool is_sum = index->kind == EXPR_SUM;
  int64_t offset = constant_term(index);
  expr uniform = index_constant(p, 0), varying = uniform;
  for (int i = 0; i < (is_sum ? index->num_args : index->kind != EXPR_CONSTANT); i++) {
    expr atom = is_sum ? index->args[i] : index;
    int64_t scale = is_sum ? index->scales[i] : 1;
    bool varies = em->lanes.count > 1 && depends_on(atom, em->lanes.variable);
    if (varies && atom->kind == EXPR_VARIABLE) {
      a.stride = scale;
    } else if (varies) {
      /* A quotient can depend on the lanes' variable and yet be the same in all of them. */
      varies = lane_count(evaluate(em, narrowed(p, atom)).llvm) > 1;
      as_offsets |= varies;
    }
    *(varies ? &varying : &uniform) = index_add(p, varies ? varying : uniform, scale, atom);
  }
  int depth = 0;
  if (as_offsets) {
    a.stride = 0;
    a.offsets = evaluate_in_lanes(em, narrowed(p, varying), em->lanes.count);
    depth = evaluate(em, narrowed(p, varying)).level;
  }
  a.pointer = base_pointer(em, b, uniform, a.stride);
  deepen(em, &a.pointer, depth);
  a.pointer.llvm = element_pointer(em, b->dtype, a.pointer.llvm, index_value(em, offset));
  return a;
}

/* The lanes that are active and pass the guard, if there is one. */
static LLVMValueRef lane_mask(emitter *em, LLVMValueRef guard) {
  int lanes = em->lanes.count;
  guard = guard ? spread(em, guard, lanes) : value_constant(em->unit, KILN_BOOL, lanes, true);
  return pick_lanes(em, guard, 0, 1, em->lanes.active, NULL, lanes);
}

static LLVMValueRef load_masked(emitter *em, const address *a, LLVMValueRef guard) {
  LLVMTypeRef type = stored_type(em, a->dtype, em->lanes.count);
  LLVMValueRef from = a->pointer.llvm;
  if (a->offsets) from = element_pointer(em, a->dtype, from, a->offsets);
  LLVMValueRef arguments[] = {from, value_constant(em->unit, KILN_I32, 1, 1), lane_mask(em, guard),
                              LLVMConstNull(type)};
  return unit_call_intrinsic(em->unit, a->offsets ? "llvm.masked.gather" : "llvm.masked.load",
                             (LLVMTypeRef[]){type, LLVMTypeOf(from)}, 2, arguments, 4);
}

static LLVMValueRef load_each_lane(emitter *em, const address *a) {
  LLVMValueRef v = LLVMConstNull(stored_type(em, a->dtype, em->lanes.count));
  for (int lane = 0; lane < em->lanes.active; lane++) {
    LLVMValueRef element =
        load_unaligned(em, stored_type(em, a->dtype, 1), lane_pointer(em, a, lane));
    v = LLVMBuildInsertElement(em->builder, v, element, index_value(em, lane), "");
  }
  return v;
}

static LLVMValueRef zeros_in_memory(emitter *em, LLVMTypeRef type) {
  LLVMValueRef zeros = LLVMAddGlobal(em->unit->module, type, "zeros");
  LLVMSetInitializer(zeros, LLVMConstNull(type));
  LLVMSetGlobalConstant(zeros, true);
  LLVMSetLinkage(zeros, LLVMPrivateLinkage);
  return zeros;
}

/* Loads everything from the lowest lane to the highest, and keeps the lanes. */
static LLVMValueRef load_span(emitter *em, const address *a, LLVMValueRef scalar_guard) {
  int stride = (int)a->stride, active = em->lanes.active, last = (active - 1) * abs(stride);
  LLVMTypeRef type = stored_type(em, a->dtype, last + 1);
  LLVMValueRef from = lane_pointer(em, a, stride < 0 ? active - 1 : 0);
  if (scalar_guard)
    from = LLVMBuildSelect(em->builder, scalar_guard, from, zeros_in_memory(em, type), "");
  LLVMValueRef span = load_unaligned(em, type, from);
  if (!stride) return span;
  return pick_lanes(em, span, stride < 0 ? last : 0, stride, active, NULL, em->lanes.count);
}

static bool is_span(const address *a) {
  return !a->offsets && llabs(a->stride) <= MAX_SHUFFLED_STRIDE;
}

/* Before AVX-512, gathers are missing or slow, and LLVM would branch on each lane's guard. */
static bool gathers_quickly(const target *t) {
  return t->vector_bytes == 64;
}

/* The same load, but of element 0 where its guard fails. That is there to be read: a buffer with a
 * guarded load is never passed from a later origin, or kept only in part. */
static expr without_guard(expr_pool *p, expr load) {
  expr index = narrowed(p, load->args[0]);
  index = expr_select(p, load_guard(load), index, expr_constant(p, index->dtype, 0));
  return expr_load(p, load->buffer, expr_convert(p, index, KILN_I64), NULL);
}

value emit_load(emitter *em, expr load) {
  value guard = load_guard(load) ? evaluate(em, load_guard(load)) : (value){0};
  bool guards_lanes = guard.llvm && lane_count(guard.llvm) > 1;
  address a = find_address(em, load->buffer, load->args[0], false);
  bool masked = guards_lanes || a.offsets || (guard.llvm && !is_span(&a));
  if (masked && a.stride != 1) {
    masked = gathers_quickly(em->unit->target);
    if (guard.llvm && !masked) return evaluate(em, without_guard(em->exprs, load));
    a = find_address(em, load->buffer, load->args[0], true);
  }
  value v = a.pointer;
  /* What the stage itself writes is read afresh at each point. */
  deepen(em, &v, stage_writes(em->stage, load->buffer) ? top_level(em) : guard.level);
  v.llvm = masked        ? load_masked(em, &a, guard.llvm)
           : is_span(&a) ? load_span(em, &a, guard.llvm)
                         : load_each_lane(em, &a);
  v.llvm = from_stored(em, a.dtype, v.llvm);
  return v;
}

bool can_transpose(expr load, int lane_variable, int along) {
  int64_t across_lanes, across_copies;
  return !load_guard(load) && kiln_dtype_size(load->dtype) >= 4 &&
         index_stride(load->args[0], lane_variable, &across_lanes) &&
         index_stride(load->args[0], along, &across_copies) && across_copies == 1 &&
         llabs(across_lanes) > MAX_SHUFFLED_STRIDE;
}

/* Repeats `pattern`, in which 4 to 7 stand for b's lanes, for each four lanes. */
static LLVMValueRef shuffle_fours(emitter *em, LLVMValueRef a, LLVMValueRef b, const int *pattern) {
  int lanes = lane_count(a);
  int *picks = NEW_ARRAY(em->exprs->arena, int, lanes);
  for (int i = 0; i < lanes; i++)
    picks[i] = i / 4 * 4 + pattern[i % 4] % 4 + (pattern[i % 4] >= 4 ? lanes : 0);
  return shuffle(em, a, b, picks, lanes);
}

/* Four elements from each of the lanes first, first + 4, ..., one after another. */
static LLVMValueRef load_fours(emitter *em, const address *a, int first, int lanes) {
  if (lanes == 4)
    return load_unaligned(em, stored_type(em, a->dtype, 4), lane_pointer(em, a, first));
  LLVMValueRef low = load_fours(em, a, first, lanes / 2);
  return pick_lanes(em, low, 0, 1, lanes / 2, load_fours(em, a, first + lanes / 2, lanes / 2),
                    lanes);
}

void evaluate_transposed(emitter *em, const expr *loads) {
  static const int low[] = {0, 4, 1, 5}, high[] = {2, 6, 3, 7};
  int lanes = em->lanes.count;
  value known;
  if (lanes < 4 || em->lanes.active < lanes || stage_writes(em->stage, loads[0]->buffer) ||
      recall(em, &em->values, loads[0], &known))
    return;
  address a = find_address(em, loads[0]->buffer, loads[0]->args[0], false);
  LLVMValueRef rows[4], pairs[4];
  for (int i = 0; i < 4; i++) rows[i] = load_fours(em, &a, i, lanes);
  for (int i = 0; i < 4; i++)
    pairs[i] = shuffle_fours(em, rows[i % 2], rows[i % 2 + 2], i < 2 ? low : high);
  for (int i = 0; i < 4; i++) {
    LLVMValueRef column = shuffle_fours(em, pairs[i & 2], pairs[(i & 2) + 1], i % 2 ? high : low);
    remember(em, &em->values, loads[i], (value){column, a.pointer.level});
  }
  build_at(em, top_level(em));
}

static void store_unaligned(emitter *em, LLVMValueRef v, LLVMValueRef pointer) {
  LLVMSetAlignment(LLVMBuildStore(em->builder, v, pointer), 1);
}

void emit_store(emitter *em, buffer *b, expr index, LLVMValueRef v) {
  address a = find_address(em, b, index, false);
  build_at(em, top_level(em));
  if (b->dtype == KILN_BOOL)
    v = LLVMBuildZExt(em->builder, v, stored_type(em, b->dtype, lane_count(v)), "");
  int active = em->lanes.active;
  if (a.stride == 1) {
    store_unaligned(em, pick_lanes(em, v, 0, 1, active, NULL, active), a.pointer.llvm);
    return;
  }
  for (int lane = 0; lane < active; lane++)
    store_unaligned(em, pick_lanes(em, v, lane, 1, 1, NULL, 1), lane_pointer(em, &a, lane));
}
