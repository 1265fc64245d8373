/* The static twin of each dynamic op. */
#include <inttypes.h>
#include <string.h>

#include "jit/shapes/refiner.h"

static ir_value *operand_of(const refiner *r, const ir_op *op, int index) {
  return ir_mapped(&r->cloner, op->operands[index]);
}

bool known_operand(refiner *r, const ir_op *op, int index, int count, int_list *out) {
  if (!known_integers(r, operand_of(r, op, index), out)) return false;
  if (out->count != count)
    ir_build_fail(r->builder, KILN_INVALID_PROGRAM, "%s: operand %d has %d elements, but needs %d",
                  op_title(op), index, out->count, count);
  return true;
}

bool known_result_type(refiner *r, const ir_op *op, int result, int operand, kiln_type *out) {
  kiln_type declared = op->results[result].type;
  int_list sizes;
  *out = declared;
  if (!known_operand(r, op, operand, declared.rank, &sizes)) return type_is_static(declared);
  for (int d = 0; d < declared.rank; d++)
    if (sizes.items[d] < 0 ||
        (declared.dims[d] != KILN_DYNAMIC && declared.dims[d] != sizes.items[d]))
      ir_build_fail(r->builder, KILN_INVALID_ARGUMENT,
                    "%s: dimension %d of its result, %s, comes to %" PRId64, op_title(op), d,
                    type_name(declared).text, sizes.items[d]);
  out->dims = sizes.items;
  return true;
}

void set_window_padding(refiner *r, ir_window *window, int_list pairs) {
  int count = pairs.count / 2;
  int64_t *low = NEW_ARRAY(r->scratch, int64_t, 2 * count), *high = low + count;
  for (int i = 0; i < count; i++) {
    low[i] = pairs.items[2 * i];
    high[i] = pairs.items[2 * i + 1];
  }
  window->pad_low = (int_list){low, count};
  window->pad_high = (int_list){high, count};
}

/* A draft with the op's attributes and the first of its operands. */
static ir_op twin_of(refiner *r, const ir_op *op, opcode code, int num_operands) {
  ir_op draft = *op;
  draft.code = code;
  draft.num_operands = num_operands;
  draft.operands = ir_mapped_all(&r->cloner, op->operands, num_operands);
  return draft;
}

/* The last operand is the result's shape. */
static bool refine_shaped(refiner *r, const ir_op *op, opcode code) {
  int last = op->num_operands - 1;
  kiln_type type;
  if (!known_result_type(r, op, 0, last, &type)) return false;
  ir_op draft = twin_of(r, op, code, code == op->code ? op->num_operands : last);
  replace_op(r, op, &draft, &type);
  return true;
}

static bool refine_conv(refiner *r, const ir_op *op) {
  ir_op draft = twin_of(r, op, OP_CONVOLUTION, 2);
  int_list pairs;
  if (!known_operand(r, op, 2, 2 * op->convolution.input_spatial.count, &pairs)) return false;
  set_window_padding(r, &draft.convolution.window, pairs);
  replace_op(r, op, &draft, NULL);
  return true;
}

static bool refine_gather(refiner *r, const ir_op *op) {
  ir_op draft = twin_of(r, op, OP_GATHER, 2);
  if (!known_operand(r, op, 2, op->operands[0]->type.rank, &draft.indexing.slice_sizes))
    return false;
  replace_op(r, op, &draft, NULL);
  return true;
}

static bool refine_pad(refiner *r, const ir_op *op) {
  ir_op draft = twin_of(r, op, OP_PAD, 2);
  int rank = op->operands[0]->type.rank;
  if (!known_operand(r, op, 2, rank, &draft.padding.low) ||
      !known_operand(r, op, 3, rank, &draft.padding.high) ||
      !known_operand(r, op, 4, rank, &draft.padding.interior))
    return false;
  replace_op(r, op, &draft, NULL);
  return true;
}

/* Whether two lists were put together from the same scalars in the same way. */
static bool are_same_list(const refiner *r, const ir_value *a, const ir_value *b, int *steps_left) {
  if (a == b) return true;
  const ir_op *x = value_table_find(&r->definitions, a), *y = value_table_find(&r->definitions, b);
  if (!x || !y || x->code != y->code || x->num_operands != y->num_operands || a->type.rank > 1 ||
      !type_equal(a->type, b->type) || --*steps_left < 0)
    return false;
  int_list first, second;
  if (known_integers(r, a, &first) && known_integers(r, b, &second))
    return memcmp(first.items, second.items, first.count * sizeof *first.items) == 0;
  if (x->code != OP_CONVERT && x->code != OP_RESHAPE && x->code != OP_CONCATENATE) return false;
  for (int i = 0; i < x->num_operands; i++)
    if (!are_same_list(r, x->operands[i], y->operands[i], steps_left)) return false;
  return true;
}

/* Exporters write a slice of known size at an unknown place as `limits = starts + sizes`. */
static bool known_slice_sizes(const refiner *r, const ir_op *op, int_list *out) {
  const ir_value *starts = operand_of(r, op, 1);
  const ir_op *limits = value_table_find(&r->definitions, operand_of(r, op, 2));
  for (int i = 0; limits && limits->code == OP_ADD && i < 2; i++)
    if (are_same_list(r, limits->operands[i], starts, &(int){8 * KILN_MAX_RANK}) &&
        known_integers(r, limits->operands[1 - i], out))
      return true;
  *out = (int_list){op->results->type.dims, op->results->type.rank};
  return type_is_static(op->results->type);
}

static ir_value *emit_element(refiner *r, ir_value *list, int index) {
  ir_slice one = {IR_LIST(index), IR_LIST(index + 1), IR_LIST(1)};
  ir_value *item = ir_emit(r->builder, (ir_op){.code = OP_SLICE, IR_OPERANDS(list), .slice = one});
  return ir_emit_as(r->builder, (kiln_type){.dtype = list->type.dtype},
                    (ir_op){.code = OP_RESHAPE, IR_OPERANDS(item)});
}

static bool refine_moving_slice(refiner *r, const ir_op *op, int_list strides) {
  ir_value *operands[1 + KILN_MAX_RANK] = {operand_of(r, op, 0)};
  ir_op draft = {.code = OP_DYNAMIC_SLICE, .operands = operands, .num_operands = 1 + strides.count};
  for (int d = 0; d < strides.count; d++)
    if (strides.items[d] != 1) return false;
  if (!known_slice_sizes(r, op, &draft.dims)) return false;
  for (int d = 0; d < strides.count; d++)
    operands[1 + d] = emit_element(r, operand_of(r, op, 1), d);
  replace_op(r, op, &draft, NULL);
  return true;
}

static bool refine_slice(refiner *r, const ir_op *op) {
  ir_op draft = twin_of(r, op, OP_SLICE, 1);
  int rank = op->operands[0]->type.rank;
  if (!known_operand(r, op, 3, rank, &draft.slice.strides)) return false;
  if (!known_operand(r, op, 1, rank, &draft.slice.starts) ||
      !known_operand(r, op, 2, rank, &draft.slice.limits))
    return refine_moving_slice(r, op, draft.slice.strides);
  replace_op(r, op, &draft, NULL);
  return true;
}

static bool refine_set_size(refiner *r, const ir_op *op) {
  int_list size;
  if (!known_operand(r, op, 1, 1, &size)) return false;
  ir_value *operand = operand_of(r, op, 0);
  int rank = operand->type.rank;
  int64_t starts[KILN_MAX_RANK] = {0}, limits[KILN_MAX_RANK], strides[KILN_MAX_RANK];
  for (int d = 0; d < rank; d++) {
    limits[d] = d == op->dim ? size.items[0] : operand->type.dims[d];
    strides[d] = 1;
  }
  ir_slice prefix = {{starts, rank}, {limits, rank}, {strides, rank}};
  replace_op(r, op, &(ir_op){.code = OP_SLICE, IR_OPERANDS(operand), .slice = prefix}, NULL);
  return true;
}

bool refine_dynamic_op(refiner *r, const ir_op *op) {
  switch (op->code) {
  case OP_DYNAMIC_BROADCAST_IN_DIM: return refine_shaped(r, op, OP_BROADCAST_IN_DIM);
  case OP_DYNAMIC_IOTA: return refine_shaped(r, op, OP_IOTA);
  case OP_DYNAMIC_RESHAPE: return refine_shaped(r, op, OP_RESHAPE);
  case OP_RNG: return refine_shaped(r, op, OP_RNG);
  case OP_DYNAMIC_CONV: return refine_conv(r, op);
  case OP_DYNAMIC_GATHER: return refine_gather(r, op);
  case OP_DYNAMIC_PAD: return refine_pad(r, op);
  case OP_REAL_DYNAMIC_SLICE: return refine_slice(r, op);
  case OP_SET_DIMENSION_SIZE: return refine_set_size(r, op);
  default: return refine_dynamic_call(r, op);
  }
}
