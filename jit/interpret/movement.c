/* Ops that only move elements. Each turns an index on one side into an index on the other. */
#include "base/numbers.h"
#include "jit/interpret/machine.h"

/* Sets the result's element `to` to the first operand's at `index`. */
static void fetch(machine *m, const ir_op *op, const cursor *to, const int64_t *index) {
  const ir_value *operand = op->operands[0];
  set_element(m, op->results, to->flat, get_element(m, operand, flatten(operand->type, index)));
}

void eval_broadcast_in_dim(machine *m, const ir_op *op) {
  kiln_type operand = op->operands[0]->type;
  int64_t index[KILN_MAX_RANK] = {0};
  FOR_EACH_INDEX(to, shape_of(op->results->type)) {
    for (int d = 0; d < operand.rank; d++)
      index[d] = operand.dims[d] == 1 ? 0 : to.index[op->dims.items[d]];
    fetch(m, op, &to, index);
  }
}

void eval_transpose(machine *m, const ir_op *op) {
  int64_t index[KILN_MAX_RANK] = {0};
  FOR_EACH_INDEX(to, shape_of(op->results->type)) {
    for (int d = 0; d < op->dims.count; d++) index[op->dims.items[d]] = to.index[d];
    fetch(m, op, &to, index);
  }
}

void eval_reverse(machine *m, const ir_op *op) {
  kiln_type type = op->results->type;
  int64_t index[KILN_MAX_RANK] = {0};
  FOR_EACH_INDEX(to, shape_of(type)) {
    for (int d = 0; d < type.rank; d++)
      index[d] = list_contains(op->dims, d) ? type.dims[d] - 1 - to.index[d] : to.index[d];
    fetch(m, op, &to, index);
  }
}

void eval_slice(machine *m, const ir_op *op) {
  const ir_slice *slice = &op->slice;
  int64_t index[KILN_MAX_RANK] = {0};
  FOR_EACH_INDEX(to, shape_of(op->results->type)) {
    for (int d = 0; d < slice->starts.count; d++)
      index[d] = slice->starts.items[d] + to.index[d] * slice->strides.items[d];
    fetch(m, op, &to, index);
  }
}

void eval_iota(machine *m, const ir_op *op) {
  kiln_type type = op->results->type;
  FOR_EACH_INDEX(to, shape_of(type)) {
    cell index = {(scalar)to.index[op->dim], 0};
    set_element(m, op->results, to.flat, cell_convert(KILN_I64, type.dtype, index));
  }
}

void eval_get_dimension_size(machine *m, const ir_op *op) {
  cell size = {(scalar)op->operands[0]->type.dims[op->dim], 0};
  set_element(m, op->results, 0, cell_convert(KILN_I64, op->results->type.dtype, size));
}

/* Puts each element i of `source` at start + i * (gap + 1) in `result`, if that is inside. */
static void place(machine *m, const ir_value *result, const ir_value *source, const int64_t *starts,
                  const int64_t *gaps) {
  int64_t index[KILN_MAX_RANK] = {0};
  FOR_EACH_INDEX(from, shape_of(source->type)) {
    for (int d = 0; d < source->type.rank; d++)
      index[d] = starts[d] + from.index[d] * (gaps ? gaps[d] + 1 : 1);
    int64_t to = flatten(result->type, index);
    if (to >= 0) set_element(m, result, to, get_element(m, source, from.flat));
  }
}

void eval_pad(machine *m, const ir_op *op) {
  for (int64_t i = 0, count = type_elements(op->results->type); i < count; i++)
    set_element(m, op->results, i, get_element(m, op->operands[1], 0));
  place(m, op->results, op->operands[0], op->padding.low.items, op->padding.interior.items);
}

void eval_concatenate(machine *m, const ir_op *op) {
  int64_t starts[KILN_MAX_RANK] = {0};
  for (int i = 0; i < op->num_operands; i++) {
    place(m, op->results, op->operands[i], starts, NULL);
    starts[op->dim] += op->operands[i]->type.dims[op->dim];
  }
}

static int64_t clamp_start(int64_t start, int64_t size, int64_t length) {
  return max64(0, min64(start, length - size));
}

/* The op's last operands say where `part` starts in its first. */
static void read_starts(machine *m, const ir_op *op, kiln_type part, int64_t *starts) {
  ir_value *const *indices = op->operands + op->num_operands - part.rank;
  for (int d = 0; d < part.rank; d++)
    starts[d] =
        clamp_start(get_index(m, indices[d], 0), part.dims[d], op->operands[0]->type.dims[d]);
}

void eval_dynamic_slice(machine *m, const ir_op *op) {
  kiln_type type = op->results->type;
  int64_t starts[KILN_MAX_RANK], index[KILN_MAX_RANK] = {0};
  read_starts(m, op, type, starts);
  FOR_EACH_INDEX(to, shape_of(type)) {
    for (int d = 0; d < type.rank; d++) index[d] = starts[d] + to.index[d];
    fetch(m, op, &to, index);
  }
}

void eval_dynamic_update_slice(machine *m, const ir_op *op) {
  int64_t starts[KILN_MAX_RANK] = {0};
  read_starts(m, op, op->operands[1]->type, starts);
  place(m, op->results, op->operands[1], starts, NULL);
}

int64_t indexed_position(const machine *m, const ir_op *op, const ir_value *indices,
                         const cursor *index) {
  const ir_indexing *x = &op->indexing;
  kiln_type operand = op->operands[0]->type;
  int64_t in_indices[KILN_MAX_RANK + 1] = {0}, in_operand[KILN_MAX_RANK] = {0};
  for (int d = 0, next = 0; d < index->shape.count; d++) {
    if (next == x->index_vector_dim) next++;
    if (!list_contains(x->window_dims, d)) in_indices[next++] = index->index[d];
  }
  for (int i = 0; i < x->index_map.count; i++) {
    int64_t d = x->index_map.items[i];
    in_indices[x->index_vector_dim] = i;
    in_operand[d] = get_index(m, indices, flatten(indices->type, in_indices));
    if (op->code == OP_GATHER)
      in_operand[d] = clamp_start(in_operand[d], x->slice_sizes.items[d], operand.dims[d]);
  }
  for (int i = 0; i < x->operand_batching.count; i++)
    in_operand[x->operand_batching.items[i]] = in_indices[x->indices_batching.items[i]];
  for (int d = 0, next = 0; d < operand.rank; d++)
    if (!list_contains(x->collapsed_dims, d) && !list_contains(x->operand_batching, d))
      in_operand[d] += index->index[x->window_dims.items[next++]];
  return flatten(operand, in_operand);
}

void eval_gather(machine *m, const ir_op *op) {
  FOR_EACH_INDEX(to, shape_of(op->results->type)) {
    int64_t from = indexed_position(m, op, op->operands[1], &to);
    if (from >= 0) set_element(m, op->results, to.flat, get_element(m, op->operands[0], from));
  }
}
