#include "jit/passes/element.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "base/hash.h"

typedef struct known_element {
  const node *node;
  const expr *at;
  expr guard, value;
} known_element;

/* A float is read from the constants, so that kernels which differ only in such numbers are one
 * kernel. The few that the emitter can make use of stay in the code. */
static expr splat_element(element_builder *b, const node *n) {
  kiln_dtype t = n->type.dtype;
  double size = dtype_is_float(t) ? fabs(scalar_to_double(t, (scalar)n->value)) : 0;
  if (size == 0 || size == 1 || !isfinite(size)) return expr_constant(b->pool, t, (scalar)n->value);
  return expr_load(b->pool, literal_buffer(b->buffers, t, (scalar)n->value),
                   index_constant(b->pool, 0), NULL);
}

static expr iota_element(expr_pool *p, const node *n, const expr *at) {
  expr index = at[n->value];
  if (index_is_narrow(index)) index = expr_convert(p, index, KILN_I32);
  return expr_convert(p, index, n->type.dtype);
}

static expr negated(expr_pool *p, expr e) {
  return expr_apply(p, &(scalar_op){.code = OP_NEGATE, .operand = e->dtype, .result = e->dtype}, &e,
                    1);
}

/* A product with another user stays rounded. Otherwise x * y - max(x * y) could come out above
 * zero, and a softmax of large numbers would overflow. */
static bool can_contract(const node *n, expr e) {
  return n->kind == NODE_MAP && n->users == 1 && e->kind == EXPR_APPLY && e->op.code == OP_MULTIPLY;
}

static expr map_element(element_builder *b, const node *n, const expr *at, expr guard) {
  expr_pool *p = b->pool;
  expr args[3] = {0};
  for (int i = 0; i < n->num_operands; i++) args[i] = element_of(b, n->operands[i], at, guard);
  bool subtracts = n->op.code == OP_SUBTRACT;
  if (n->num_operands != 2 || !dtype_is_float(n->type.dtype) ||
      !(subtracts || n->op.code == OP_ADD))
    return expr_apply(p, &n->op, args, n->num_operands);
  for (int i = 2; i--;) {
    if (!can_contract(n->operands[i], args[i])) continue;
    expr factor = args[i]->args[0], addend = args[!i];
    if (subtracts) *(i ? &factor : &addend) = negated(p, i ? factor : addend);
    return expr_multiply_add(p, factor, args[i]->args[1], addend);
  }
  return expr_apply(p, &n->op, args, n->num_operands);
}

/* A scatter skips what lies outside its base, so such a clamp would only prevent overflow. */
static bool can_go_unclamped(const node *n, int d, expr shift) {
  const axis_map *axis = &n->axes[d];
  return n->kind == NODE_SCATTER && shift->dtype == KILN_I32 && !axis->scales[0] &&
         axis->shift_min < 0 && axis->shift_max >= n->type.dims[d];
}

void follow_axes(element_builder *b, const node *n, const expr *at, expr guard, expr *out) {
  for (int d = 0; d < n->num_axes; d++) {
    const axis_map *axis = &n->axes[d];
    out[d] = index_constant(b->pool, axis->offset);
    for (int t = 0; t < 2; t++)
      if (axis->scales[t]) out[d] = index_add(b->pool, out[d], axis->scales[t], at[axis->dims[t]]);
    if (!axis->shift) continue;
    expr shift = element_of(b, n->operands[axis->shift], at, guard);
    shift = can_go_unclamped(n, d, shift)
                ? expr_convert(b->pool, shift, KILN_I64)
                : index_clamp(b->pool, shift, axis->shift_min, axis->shift_max);
    out[d] = index_add(b->pool, out[d], 1, shift);
  }
}

static expr *new_index(const element_builder *b, const node *n) {
  return NEW_ARRAY(b->pool->arena, expr, n->type.rank);
}

static expr flat_index(const element_builder *b, const node *n, const expr *at) {
  return index_flatten(b->pool, at, n->type.dims, n->type.rank);
}

static expr view_element(element_builder *b, const node *n, const expr *at, expr guard) {
  const node *source = n->operands[0];
  expr *inner = new_index(b, source);
  if (n->kind == NODE_VIEW)
    follow_axes(b, n, at, guard, inner);
  else
    index_unflatten(b->pool, flat_index(b, n, at), source->type.dims, source->type.rank, inner);
  return element_of(b, source, inner, guard);
}

/* The source's element where `inside` holds, and `outside` elsewhere. */
static expr element_or(element_builder *b, const node *source, const expr *at, expr guard,
                       expr inside, expr outside) {
  if (guard_is_false(inside)) return outside;
  expr value = element_of(b, source, at, guard_both(b->pool, guard, inside));
  return expr_select(b->pool, inside, value, outside);
}

static expr pad_element(element_builder *b, const node *n, const expr *at, expr guard) {
  expr_pool *p = b->pool;
  const node *source = n->operands[0];
  expr *inner = new_index(b, source), inside = NULL;
  for (int d = 0; d < n->num_axes; d++) {
    int64_t scale = n->axes[d].scales[0];
    expr place = index_offset(p, at[d], -n->axes[d].offset);
    inner[d] = index_divide(p, place, scale);
    if (n->axes[d].offset > 0 || n->axes[d].offset + source->type.dims[d] * scale < n->type.dims[d])
      inside = guard_both(p, inside, index_below(p, inner[d], source->type.dims[d]));
    inside = guard_both(p, inside, index_below(p, index_modulo(p, place, scale), 1));
  }
  return element_or(b, source, inner, guard, inside, only_element_of(b, n->operands[1]));
}

static expr concat_element(element_builder *b, const node *n, const expr *at, expr guard) {
  expr value = NULL;
  for (int i = 0; i < n->num_operands; i++) {
    const node *piece = n->operands[i];
    expr *inner = COPY_ARRAY(b->pool->arena, expr, at, n->type.rank);
    inner[n->value] = index_offset(b->pool, at[n->value], -n->starts[i]);
    expr inside = index_below(b->pool, inner[n->value], piece->type.dims[n->value]);
    if (guard_is_false(inside)) continue;
    value = value ? element_or(b, piece, inner, guard, inside, value)
                  : element_of(b, piece, inner, guard_both(b->pool, guard, inside));
  }
  return value ? value : expr_constant(b->pool, n->type.dtype, 0);
}

expr combine_elements(element_builder *b, const node *combined, const expr *actuals, int count) {
  rewriter r = {.pool = b->pool};
  for (int i = 0; i < 2 * count; i++)
    rewriter_replace(&r, expr_formal(b->pool, actuals[i]->dtype, i), actuals[i]);
  return rewrite(&r, only_element_of(b, combined));
}

static expr unrolled_element(element_builder *b, const node *n, const expr *at, expr guard) {
  fold f = fold_of(n);
  const node *input = f.inputs[0];
  int rank = n->type.rank;
  expr total = only_element_of(b, f.inits[0]);
  for (int64_t i = 0; i < input->elements / n->elements; i++) {
    expr *inner = new_index(b, input);
    for (int d = 0; d < rank; d++) inner[d] = at[d];
    index_unflatten(b->pool, index_constant(b->pool, i), input->type.dims + rank,
                    input->type.rank - rank, inner + rank);
    total =
        combine_elements(b, f.combined[0], (expr[]){total, element_of(b, input, inner, guard)}, 1);
  }
  return total;
}

expr compute_element(element_builder *b, const node *n, const expr *at, expr guard) {
  switch (n->kind) {
  case NODE_SPLAT: return splat_element(b, n);
  case NODE_IOTA: return iota_element(b->pool, n, at);
  case NODE_FORMAL: return expr_formal(b->pool, n->type.dtype, n->value);
  case NODE_MAP: return map_element(b, n, at, guard);
  case NODE_VIEW:
  case NODE_RESHAPE: return view_element(b, n, at, guard);
  case NODE_PAD: return pad_element(b, n, at, guard);
  case NODE_CONCAT: return concat_element(b, n, at, guard);
  case NODE_REDUCE: return unrolled_element(b, n, at, guard);
  default: assert(n->kind == NODE_COPY); return element_of(b, n->operands[0], at, guard);
  }
}

/* Nothing later may look into a constant: a kernel's hash does not cover its buffers' contents. */
static expr stored_element(element_builder *b, const node *n, expr index, expr guard) {
  kiln_dtype t = n->type.dtype;
  bool is_known = n->kind == NODE_CONSTANT && index->kind == EXPR_CONSTANT && index->value >= 0 &&
                  index->value < n->elements;
  if (is_known && !dtype_is_float(t))
    return expr_constant(b->pool, t, scalar_load(t, n->data, index->value));
  return expr_load(b->pool, n->buffer, index, guard);
}

static bool same_element(const void *entry, const void *key) {
  const known_element *a = entry, *b = key;
  return a->node == b->node && a->guard == b->guard &&
         (a->at == b->at || !memcmp(a->at, b->at, a->node->type.rank * sizeof(expr)));
}

expr element_of(element_builder *b, const node *n, const expr *at, expr guard) {
  if (n->stored) return stored_element(b, n, flat_index(b, n, at), guard);
  uint64_t hash = hash_mix(n->id, guard ? guard->id : 0);
  for (int d = 0; d < n->type.rank; d++) hash = hash_mix(hash, at[d]->id);
  known_element key = {n, at, guard, NULL};
  const known_element *known = table_find(&b->known, hash, same_element, &key);
  if (known) return known->value;
  key.value = compute_element(b, n, at, guard);
  table_add(b->pool->arena, &b->known, hash, COPY_ARRAY(b->pool->arena, known_element, &key, 1));
  return key.value;
}

expr only_element_of(element_builder *b, const node *n) {
  expr *origin = new_index(b, n);
  for (int d = 0; d < n->type.rank; d++) origin[d] = index_constant(b->pool, 0);
  return element_of(b, n, origin, NULL);
}
