/* Ops that move elements to places that depend on data. */
#include "jit/ir/verify/verifier.h"

static void verify_slice_sizes(verifier *v, int_list sizes, kiln_type operand) {
  verify_count(v, "slice sizes", sizes.count, operand.rank);
  for (int d = 0; d < operand.rank; d++)
    REQUIRE(v, is_open(operand.dims[d]) || sizes.items[d] <= operand.dims[d],
            "a slice of size %" PRId64 " does not fit in dimension %d of %s", sizes.items[d], d,
            type_name(operand).text);
}

/* The operands from `first` on are a scalar for each dimension of operand 0, all of one type. */
static void verify_start_indices(verifier *v, const ir_op *op, int first) {
  REQUIRE(v, op->num_operands >= first, "has too few operands");
  verify_count(v, "start indices", op->num_operands - first, operand_type(v, 0).rank);
  for (int i = first; i < op->num_operands; i++) {
    verify_index_operand(v, i);
    verify_operand(v, i, scalar_type(operand_type(v, first).dtype));
  }
}

void verify_dynamic_slice(verifier *v, const ir_op *op) {
  verify_start_indices(v, op, 1);
  kiln_type operand = operand_type(v, 0);
  verify_amounts(v, "slice sizes", op->dims, operand.rank, 0);
  verify_slice_sizes(v, op->dims, operand);
  verify_result(v, 0, (kiln_type){operand.dtype, operand.rank, op->dims.items});
}

void verify_dynamic_update_slice(verifier *v, const ir_op *op) {
  verify_start_indices(v, op, 2);
  kiln_type operand = operand_type(v, 0), update = operand_type(v, 1);
  verify_operand(v, 1, retyped(operand.dtype, update));
  verify_slice_sizes(v, (int_list){update.dims, update.rank}, operand);
  verify_result(v, 0, operand);
}

static dim_set verify_ascending_dims(verifier *v, const char *what, int_list dims, int rank,
                                     dim_set taken) {
  for (int i = 1; i < dims.count; i++)
    REQUIRE(v, dims.items[i - 1] <= dims.items[i], "%s are not in ascending order", what);
  return verify_dims(v, what, dims, rank, taken);
}

/* Returns the dimensions of `operand` that a window leaves out. */
static dim_set verify_addressing(verifier *v, kiln_type operand, kiln_type indices) {
  const ir_indexing *x = &v->op->indexing;
  verify_dim(v, "index_vector_dim", x->index_vector_dim, indices.rank + 1);
  int64_t indexed = x->index_vector_dim < indices.rank ? indices.dims[x->index_vector_dim] : 1;
  if (!is_open(indexed)) verify_count(v, "indexed dimensions", x->index_map.count, indexed);
  dim_set batching =
      verify_ascending_dims(v, "operand batching dimensions", x->operand_batching, operand.rank, 0);
  verify_dims(v, "indexed dimensions", x->index_map, operand.rank, batching);
  verify_dims(v, "index batching dimensions", x->indices_batching, indices.rank,
              UINT64_C(1) << x->index_vector_dim);
  verify_paired_dims(v, "batching", operand, x->operand_batching, indices, x->indices_batching);
  dim_set dropped =
      verify_ascending_dims(v, "collapsed dimensions", x->collapsed_dims, operand.rank, batching);
  verify_count(v, "window dimensions", x->window_dims.count,
               operand.rank - __builtin_popcountll(dropped));
  return dropped;
}

/* The shape of one window of `sizes` for each index vector. */
static inferred_shape windows_shape(verifier *v, kiln_type indices, const int64_t *sizes,
                                    dim_set dropped) {
  const ir_indexing *x = &v->op->indexing;
  int rank = x->window_dims.count + indices.rank - (x->index_vector_dim < indices.rank);
  REQUIRE(v, rank <= KILN_MAX_RANK, "the windows would have %d dimensions", rank);
  dim_set window = verify_ascending_dims(v, "window dimensions", x->window_dims, rank, 0);
  inferred_shape shape = {0};
  for (int d = 0, in_operand = 0, in_indices = 0; d < rank; d++) {
    while (has_dim(dropped, in_operand)) in_operand++;
    if (in_indices == x->index_vector_dim) in_indices++;
    verify_append_dim(v, &shape,
                      has_dim(window, d) ? sizes[in_operand++] : indices.dims[in_indices++]);
  }
  return shape;
}

void verify_gather(verifier *v, const ir_op *op) {
  const ir_indexing *x = &op->indexing;
  kiln_type operand = operand_type(v, 0), indices = operand_type(v, 1);
  verify_index_operand(v, 1);
  dim_set dropped = verify_addressing(v, operand, indices);
  if (op->code == OP_DYNAMIC_GATHER) {
    verify_index_vector(v, 2, operand.rank);
    inferred_shape sizes = open_shape(operand.rank);
    inferred_shape shape = windows_shape(v, indices, sizes.dims, dropped);
    verify_result(v, 0, shaped(operand.dtype, &shape));
    return;
  }
  verify_amounts(v, "slice sizes", x->slice_sizes, operand.rank, 0);
  verify_slice_sizes(v, x->slice_sizes, operand);
  for (int d = 0; d < operand.rank; d++)
    REQUIRE(v, !has_dim(dropped, d) || x->slice_sizes.items[d] <= 1,
            "dimension %d is collapsed or batched, so its slice size must be at most 1", d);
  inferred_shape shape = windows_shape(v, indices, x->slice_sizes.items, dropped);
  verify_result(v, 0, shaped(operand.dtype, &shape));
  /* The specification lets this through, and then reads outside the operand. */
  if (!type_is_static(result_type(v, 0))) return;
  for (int i = 0; i < x->collapsed_dims.count; i++)
    REQUIRE(v, x->slice_sizes.items[x->collapsed_dims.items[i]] || !type_bytes(result_type(v, 0)),
            "empty slices cannot fill a result that has elements");
}

static void verify_updates(verifier *v, const ir_op *op, int n) {
  const ir_indexing *x = &op->indexing;
  kiln_type operand = operand_type(v, 0), indices = operand_type(v, n);
  kiln_type updates = operand_type(v, n + 1);
  dim_set dropped = verify_addressing(v, operand, indices);
  verify_dims(v, "window dimensions", x->window_dims, updates.rank, 0);
  int64_t sizes[KILN_MAX_RANK] = {0};
  for (int d = 0, next = 0; d < operand.rank; d++)
    if (!has_dim(dropped, d)) sizes[d] = updates.dims[x->window_dims.items[next++]];
  verify_slice_sizes(v, (int_list){sizes, operand.rank}, operand);
  inferred_shape shape = windows_shape(v, indices, sizes, dropped);
  for (int i = 0; i < n; i++)
    verify_operand(v, n + 1 + i, shaped(operand_type(v, i).dtype, &shape));
}

void verify_scatter(verifier *v, const ir_op *op) {
  int n = op->num_results;
  REQUIRE(v, n > 0, "needs an input, indices and updates");
  verify_count(v, "operands", op->num_operands, 2 * (int64_t)n + 1);
  inferred_shape shape = verify_same_shapes(v, 0, n);
  verify_index_operand(v, n);
  verify_updates(v, op, n);
  verify_combiner(v, &op->regions[0], n);
  verify_combined_results(v, &op->regions[0], &shape);
}

void verify_sort(verifier *v, ir_op *op) {
  REQUIRE(v, op->num_operands > 0, "needs at least one operand");
  inferred_shape shape = verify_same_shapes(v, 0, op->num_operands);
  int rank = shape.rank;
  if (op->dim < 0 && op->dim >= -rank) op->dim += rank;
  verify_dim(v, "dimension", op->dim, rank);
  verify_comparator(v, &op->regions[0], op->num_operands);
  for (int i = 0; i < op->num_results; i++)
    verify_result(v, i, shaped(operand_type(v, i).dtype, &shape));
}

void verify_top_k(verifier *v, const ir_op *op) {
  kiln_type operand = operand_type(v, 0);
  REQUIRE(v, operand.rank > 0, "the operand must not be a scalar");
  int64_t length = operand.dims[operand.rank - 1];
  REQUIRE(v, op->k >= 0 && (is_open(length) || op->k <= length),
          "k = %" PRId64 " is not between 0 and %" PRId64, op->k, length);
  REQUIRE(v, length <= INT32_MAX, "the last dimension is too long for i32 indices");
  inferred_shape shape = {0};
  for (int d = 0; d < operand.rank - 1; d++) verify_append_dim(v, &shape, operand.dims[d]);
  verify_append_dim(v, &shape, op->k);
  verify_result(v, 0, shaped(operand.dtype, &shape));
  verify_result(v, 1, shaped(KILN_I32, &shape));
}
