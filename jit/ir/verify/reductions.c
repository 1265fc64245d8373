/* Ops that combine many elements into one: over dimensions, over windows, and as products. */
#include "jit/ir/verify/verifier.h"

static void fill_if_absent(verifier *v, int_list *list, int count, int64_t value) {
  if (list->count) return;
  int64_t *items = NEW_ARRAY(&v->module->arena, int64_t, count);
  for (int i = 0; i < count; i++) items[i] = value;
  *list = (int_list){items, count};
}

static void verify_optional(verifier *v, const char *what, int_list *list, int count,
                            int64_t fallback, int64_t least) {
  fill_if_absent(v, list, count, fallback);
  verify_amounts(v, what, *list, count, least);
}

static void verify_window(verifier *v, ir_window *window, int rank) {
  verify_optional(v, "window strides", &window->strides, rank, 1, 1);
  verify_optional(v, "low paddings", &window->pad_low, rank, 0, -MAX_TENSOR_BYTES);
  verify_optional(v, "high paddings", &window->pad_high, rank, 0, -MAX_TENSOR_BYTES);
  verify_optional(v, "base dilations", &window->base_dilations, rank, 1, 1);
  verify_optional(v, "window dilations", &window->window_dilations, rank, 1, 1);
}

static int64_t count_windows(verifier *v, const ir_window *w, int d, int64_t length, int64_t size) {
  if (is_open(length) || is_open(size)) return KILN_DYNAMIC;
  int64_t padded = w->pad_low.items[d] + verify_dilated(v, length, w->base_dilations.items[d]) +
                   w->pad_high.items[d];
  int64_t span = verify_dilated(v, size, w->window_dilations.items[d]);
  return padded == 0 || span > padded ? 0 : (padded - span) / w->strides.items[d] + 1;
}

/* The number of windows along each dimension. */
static inferred_shape verify_sliding(verifier *v, ir_window *window, kiln_type operand) {
  verify_window(v, window, operand.rank);
  verify_amounts(v, "window dimensions", window->sizes, operand.rank, 1);
  kiln_type elements = {KILN_BOOL, operand.rank, window->sizes.items};
  REQUIRE(v, type_check(elements, NULL) == KILN_OK, "the window is too large");
  inferred_shape shape = {0};
  for (int d = 0; d < operand.rank; d++)
    verify_append_dim(v, &shape,
                      count_windows(v, window, d, operand.dims[d], window->sizes.items[d]));
  return shape;
}

/* Returns the shape of the inputs. */
static inferred_shape verify_inputs_and_inits(verifier *v, const ir_op *op) {
  int n = op->num_results;
  REQUIRE(v, n > 0, "needs an input and an initial value");
  verify_count(v, "operands", op->num_operands, 2 * (int64_t)n);
  inferred_shape shape = verify_same_shapes(v, 0, n);
  for (int i = 0; i < n; i++) verify_operand(v, n + i, scalar_type(operand_type(v, i).dtype));
  verify_combiner(v, &op->regions[0], n);
  return shape;
}

/* A product accumulates in any type that is given. */
static void verify_product(verifier *v, const inferred_shape *shape) {
  kiln_dtype given = result_type(v, 0).dtype;
  verify_result(v, 0, shaped(given ? given : operand_type(v, 0).dtype, shape));
}

static void append_other_dims(verifier *v, inferred_shape *shape, kiln_type type, dim_set used) {
  for (int d = 0; d < type.rank; d++)
    if (!has_dim(used, d)) verify_append_dim(v, shape, type.dims[d]);
}

void verify_reduce(verifier *v, const ir_op *op) {
  inferred_shape inputs = verify_inputs_and_inits(v, op), shape = {0};
  append_other_dims(v, &shape, shaped(0, &inputs),
                    verify_dims(v, "dimensions", op->dims, inputs.rank, 0));
  verify_combined_results(v, &op->regions[0], &shape);
}

void verify_reduce_window(verifier *v, ir_op *op) {
  inferred_shape inputs = verify_inputs_and_inits(v, op);
  inferred_shape shape = verify_sliding(v, &op->window, shaped(0, &inputs));
  verify_combined_results(v, &op->regions[0], &shape);
}

void verify_select_and_scatter(verifier *v, ir_op *op) {
  kiln_type operand = operand_type(v, 0);
  fill_if_absent(v, &op->window.sizes, operand.rank, 1);
  inferred_shape source = verify_sliding(v, &op->window, operand), shape = shape_like(operand);
  verify_operand(v, 1, shaped(operand.dtype, &source));
  verify_operand(v, 2, scalar_type(operand.dtype));
  verify_comparator(v, &op->regions[0], 1);
  verify_combiner(v, &op->regions[1], 1);
  verify_combined_results(v, &op->regions[1], &shape);
}

static dim_set verify_dot_side(verifier *v, kiln_type type, int_list batch, int_list contracting) {
  dim_set used = verify_dims(v, "batching dimensions", batch, type.rank, 0);
  return verify_dims(v, "contracting dimensions", contracting, type.rank, used);
}

/* Appends the batch dimensions, and then the free ones of each side. */
static void append_product_dims(verifier *v, const ir_dot *dot, inferred_shape *shape) {
  kiln_type lhs = operand_type(v, 0), rhs = operand_type(v, 1);
  dim_set lhs_used = verify_dot_side(v, lhs, dot->lhs_batch, dot->lhs_contracting);
  dim_set rhs_used = verify_dot_side(v, rhs, dot->rhs_batch, dot->rhs_contracting);
  rhs_used = verify_dims(v, "group dimensions", dot->rhs_group, rhs.rank, rhs_used);
  verify_paired_dims(v, "batching", lhs, dot->lhs_batch, rhs, dot->rhs_batch);
  verify_paired_dims(v, "contracting", lhs, dot->lhs_contracting, rhs, dot->rhs_contracting);
  for (int i = 0; i < dot->lhs_batch.count; i++)
    verify_append_dim(
        v, shape, known_size(lhs.dims[dot->lhs_batch.items[i]], rhs.dims[dot->rhs_batch.items[i]]));
  append_other_dims(v, shape, lhs, lhs_used);
  append_other_dims(v, shape, rhs, rhs_used);
}

void verify_dot_general(verifier *v, const ir_op *op) {
  inferred_shape shape = {0};
  append_product_dims(v, &op->dot, &shape);
  verify_product(v, &shape);
}

/* Groups along a free dimension each meet their own part of the right side. Groups along a
 * contracted one each give their own part of the result. */
void verify_ragged_dot(verifier *v, const ir_op *op) {
  const ir_dot *dot = &op->dot;
  kiln_type lhs = operand_type(v, 0), sizes = operand_type(v, 2);
  verify_index_operand(v, 2);
  REQUIRE(v, sizes.rank > 0, "the group sizes must not be a scalar");
  verify_count(v, "ragged dimensions", dot->lhs_ragged.count, 1);
  dim_set ragged = verify_dims(v, "ragged dimensions", dot->lhs_ragged, lhs.rank, 0);
  bool is_free = !(ragged & verify_dot_side(v, lhs, dot->lhs_batch, dot->lhs_contracting));
  verify_count(v, "group dimensions", dot->rhs_group.count, is_free);
  inferred_shape shape = {0};
  if (ragged & verify_dims(v, "contracting dimensions", dot->lhs_contracting, lhs.rank, 0))
    verify_append_dim(v, &shape, sizes.dims[sizes.rank - 1]);
  append_product_dims(v, dot, &shape);
  if (is_free)
    verify_paired_dims(v, "group", operand_type(v, 1), dot->rhs_group, sizes,
                       (int_list){&(int64_t){sizes.rank - 1}, 1});
  verify_product(v, &shape);
}

static void verify_layout(verifier *v, const char *what, int64_t first, int64_t second,
                          int_list spatial, int rank) {
  verify_count(v, what, spatial.count + 2, rank);
  dim_set used = verify_dims(v, what, (int_list){(int64_t[]){first, second}, 2}, rank, 0);
  verify_dims(v, what, spatial, rank, used);
}

/* Returns the size of a group. */
static int64_t verify_divides(verifier *v, const char *what, int64_t size, int64_t groups) {
  if (is_open(size)) return size;
  REQUIRE(v, size % groups == 0, "%" PRId64 " %s do not split into %" PRId64 " groups", size, what,
          groups);
  return size / groups;
}

static void verify_groups(verifier *v, const ir_convolution *c, kiln_type lhs, kiln_type rhs) {
  REQUIRE(v, c->feature_groups > 0 && c->batch_groups > 0, "group counts must be positive");
  REQUIRE(v, c->feature_groups == 1 || c->batch_groups == 1,
          "cannot group both features and batches");
  int64_t features =
      verify_divides(v, "input features", lhs.dims[c->input_feature], c->feature_groups);
  verify_divides(v, "output features", rhs.dims[c->kernel_output],
                 c->feature_groups * c->batch_groups);
  if (!sizes_agree(rhs.dims[c->kernel_input], features))
    verify_count(v, "the kernel's input features", rhs.dims[c->kernel_input], features);
}

/* StableHLO does not count a dynamic_conv's strides, and exporters have written too many. */
static void drop_surplus(int_list *list, int count) {
  if (list->count > count) list->count = count;
}

void verify_convolution(verifier *v, ir_op *op) {
  ir_convolution *c = &op->convolution;
  kiln_type lhs = operand_type(v, 0), rhs = operand_type(v, 1);
  int rank = lhs.rank;
  REQUIRE(v, rhs.rank == rank, "the input has rank %d and the kernel rank %d", rank, rhs.rank);
  verify_layout(v, "input dimensions", c->input_batch, c->input_feature, c->input_spatial, rank);
  verify_layout(v, "kernel dimensions", c->kernel_input, c->kernel_output, c->kernel_spatial, rank);
  verify_layout(v, "output dimensions", c->output_batch, c->output_feature, c->output_spatial,
                rank);
  if (op->code == OP_DYNAMIC_CONV) drop_surplus(&c->window.strides, rank - 2);
  verify_window(v, &c->window, rank - 2);
  verify_optional(v, "reversal flags", &c->reversal, rank - 2, 0, 0);
  verify_groups(v, c, lhs, rhs);
  inferred_shape shape = open_shape(rank);
  shape.dims[c->output_batch] =
      verify_divides(v, "batches", lhs.dims[c->input_batch], c->batch_groups);
  shape.dims[c->output_feature] = rhs.dims[c->kernel_output];
  if (op->code == OP_DYNAMIC_CONV) {
    verify_index_operand(v, 2);
    verify_operand(v, 2, (kiln_type){operand_type(v, 2).dtype, 2, (int64_t[]){rank - 2, 2}});
  }
  for (int d = 0; op->code == OP_CONVOLUTION && d < rank - 2; d++)
    shape.dims[c->output_spatial.items[d]] =
        count_windows(v, &c->window, d, lhs.dims[c->input_spatial.items[d]],
                      rhs.dims[c->kernel_spatial.items[d]]);
  verify_product(v, &shape);
}
