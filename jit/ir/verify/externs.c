/* Custom calls and collectives. Whether an id is below the number of replicas is for whoever runs
 * them to say. */
#include <stdlib.h>

#include "jit/ir/verify/verifier.h"

void verify_custom_call(verifier *v, ir_op *op) {
  ir_custom_call *call = &op->custom_call;
  REQUIRE(v, call->target, "needs the attribute call_target_name");
  if (!call->config.data) call->config.data = "";
  for (int i = 0; i < op->num_results; i++) verify_result(v, i, given_type(v, i));
}

static int compare_ids(const void *a, const void *b) {
  int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
  return (x > y) - (x < y);
}

/* `count` ids that lie `step` apart. Those of -1, if `least` allows them, fill short groups. */
static void verify_ids(verifier *v, const int64_t *ids, int64_t count, int step, int64_t least) {
  int64_t *sorted = NEW_ARRAY(&v->module->arena, int64_t, count);
  for (int64_t i = 0; i < count; i++) sorted[i] = ids[i * step];
  qsort(sorted, count, sizeof *sorted, compare_ids);
  for (int64_t i = 0; i < count; i++) {
    REQUIRE(v, sorted[i] >= least && sorted[i] <= INT32_MAX, "id %" PRId64 " is out of range",
            sorted[i]);
    REQUIRE(v, !i || sorted[i] < 0 || sorted[i] != sorted[i - 1], "id %" PRId64 " is used twice",
            sorted[i]);
  }
}

static void verify_groups(verifier *v, const ir_op *op) {
  const ir_collective *c = &op->collective;
  int_matrix groups = c->groups;
  REQUIRE(v, !c->use_global_device_ids || c->channel > 0,
          "use_global_device_ids needs a positive channel");
  if (op->code != OP_COLLECTIVE_PERMUTE) {
    bool may_be_short =
        op->code != OP_ALL_GATHER && op->code != OP_REDUCE_SCATTER && op->code != OP_ALL_TO_ALL;
    verify_ids(v, groups.items, (int64_t)groups.rows * groups.columns, 1, may_be_short ? -1 : 0);
  } else if (groups.rows) {
    verify_count(v, "columns of source_target_pairs", groups.columns, 2);
    for (int side = 0; side < 2; side++) verify_ids(v, groups.items + side, groups.rows, 2, 0);
  }
}

static int64_t multiplied(verifier *v, int64_t size, int64_t factor) {
  if (is_open(size)) return size;
  REQUIRE(v, size <= MAX_TENSOR_BYTES / factor, "the result would be too large");
  return size * factor;
}

static int64_t divided(verifier *v, int64_t size, int64_t parts) {
  if (is_open(size)) return size;
  REQUIRE(v, size % parts == 0, "size %" PRId64 " does not split into %" PRId64 " parts", size,
          parts);
  return size / parts;
}

/* How many processes all_gather or reduce_scatter joins. Groups of replicas may span all their
 * partitions, and no groups mean everyone, so a given result is believed. */
static int64_t count_members(verifier *v, const ir_op *op, int index) {
  const ir_collective *c = &op->collective;
  kiln_type operand = operand_type(v, index), given = result_type(v, index);
  bool spans_partitions = c->channel > 0 && !c->use_global_device_ids;
  if (c->groups.rows && c->groups.columns && !spans_partitions) return c->groups.columns;
  bool is_grid_known = v->module->num_replicas * v->module->num_partitions > 1;
  bool is_believed = v->given != GIVEN_HINTS || !is_grid_known;
  if (is_believed && given.dtype && given.rank == operand.rank) {
    int64_t before = operand.dims[c->dim], after = given.dims[c->dim];
    if (before > 0 && after > 0)
      return max64(op->code == OP_ALL_GATHER ? after / before : before / after, 1);
  }
  int64_t members =
      c->groups.rows && c->groups.columns ? c->groups.columns : v->module->num_replicas;
  return c->channel > 0 ? members * v->module->num_partitions : members;
}

static inferred_shape exchanged_shape(verifier *v, const ir_op *op, int index) {
  const ir_collective *c = &op->collective;
  inferred_shape shape = shape_like(operand_type(v, index));
  if (op->code == OP_ALL_TO_ALL) {
    verify_dim(v, "split_dimension", c->dim, shape.rank);
    verify_dim(v, "concat_dimension", c->concat_dim, shape.rank);
    REQUIRE(v, c->split_count > 0, "split_count must be positive");
    if (c->groups.rows) verify_count(v, "members of a group", c->groups.columns, c->split_count);
    shape.dims[c->dim] = divided(v, shape.dims[c->dim], c->split_count);
    shape.dims[c->concat_dim] = multiplied(v, shape.dims[c->concat_dim], c->split_count);
  } else if (op->code == OP_ALL_GATHER || op->code == OP_REDUCE_SCATTER) {
    verify_dim(v, "dimension", c->dim, shape.rank);
    int64_t *size = &shape.dims[c->dim], members = count_members(v, op, index);
    *size = op->code == OP_ALL_GATHER ? multiplied(v, *size, members) : divided(v, *size, members);
  }
  return shape;
}

void verify_collective(verifier *v, const ir_op *op) {
  int64_t n = op->num_results;
  REQUIRE(v, n > 0, "needs at least one operand");
  verify_groups(v, op);
  if (n < op->num_operands) verify_operand(v, (int)n, (kiln_type){KILN_I32, 1, &n});
  if (op->num_regions) verify_combiner(v, &op->regions[0], 1);
  for (int i = 0; i < n; i++) {
    kiln_dtype dtype =
        op->num_regions ? op->regions[0].yields[0]->type.dtype : operand_type(v, i).dtype;
    verify_promotion(v, i, dtype);
    inferred_shape shape = exchanged_shape(v, op, i);
    verify_result(v, i, shaped(dtype, &shape));
  }
}
