/* Which dimensions of each op go together, and what becomes of the op if they are cut. */
#include <string.h>

#include "jit/partition/partitioner.h"

static bool is_among(int_list list, int64_t item) {
  for (int i = 0; i < list.count; i++)
    if (list.items[i] == item) return true;
  return false;
}

static kiln_type operand_type(const op_factors *f, int index) {
  return f->op->operands[index]->type;
}

static kiln_type result_type(const op_factors *f) {
  return f->op->results[0].type;
}

/* A new factor along a dimension of the first `count` operands and, unless `result_dim` is
 * negative, one of every result. */
static int16_t add_factor(op_factors *f, factor_kind kind, int count, int64_t operand_dim,
                          int64_t result_dim) {
  int16_t factor = (int16_t)f->count++;
  f->kinds[factor] = kind;
  for (int i = 0; i < count; i++) f->of[i][operand_dim] = factor;
  for (int i = 0; result_dim >= 0 && i < f->op->num_results; i++)
    f->of[f->op->num_operands + i][result_dim] = factor;
  return factor;
}

/* Ops whose dimensions stay in place */

static bool window_mixes(const ir_window *w, int d) {
  return w->sizes.items[d] != 1 || w->strides.items[d] != 1 || w->pad_low.items[d] ||
         w->pad_high.items[d] || (w->base_dilations.count && w->base_dilations.items[d] != 1);
}

static bool mixes(const op_factors *f, int d) {
  const ir_op *op = f->op;
  kiln_type operand = operand_type(f, 0);
  switch (op->code) {
  case OP_ALL_GATHER:
  case OP_REDUCE_SCATTER: return d == op->collective.dim;
  case OP_ALL_TO_ALL: return d == op->collective.dim || d == op->collective.concat_dim;
  case OP_BITCAST_CONVERT: return d >= operand.rank;
  case OP_CHOLESKY:
  case OP_TRIANGULAR_SOLVE: return d >= operand.rank - 2;
  case OP_CONCATENATE:
  case OP_SORT: return d == op->dim;
  case OP_DYNAMIC_SLICE:
  case OP_SLICE: return operand.dims[d] != result_type(f).dims[d];
  case OP_DYNAMIC_UPDATE_SLICE: return operand.dims[d] != operand_type(f, 1).dims[d];
  case OP_FFT: return d >= operand.rank - op->fft.lengths.count;
  case OP_PAD:
    return op->padding.low.items[d] || op->padding.high.items[d] || op->padding.interior.items[d];
  case OP_REDUCE_WINDOW:
  case OP_SELECT_AND_SCATTER: return window_mixes(&op->window, d);
  case OP_REVERSE: return is_among(op->dims, d);
  case OP_TOP_K: return d == operand.rank - 1;
  default: return false;
  }
}

static void align_dimensions(op_factors *f) {
  for (int d = 0; d < result_type(f).rank; d++)
    add_factor(f, mixes(f, d) ? FACTOR_MIXED : FACTOR_FREE, f->op->num_operands, d, d);
}

/* JAX's calls of LAPACK take matrices, after any number of dimensions of a batch. */
static void lapack_factors(op_factors *f) {
  const ir_op *op = f->op;
  if (strncmp(op->custom_call.target, "lapack_", strlen("lapack_")) != 0) return;
  for (int d = 0; d < operand_type(f, 0).rank - 2; d++)
    add_factor(f, FACTOR_FREE, op->num_operands, d, d);
}

/* Views */

static void broadcast_factors(op_factors *f) {
  int_list dims = f->op->dims;
  for (int d = 0; d < dims.count; d++)
    if (operand_type(f, 0).dims[d] == result_type(f).dims[dims.items[d]])
      add_factor(f, FACTOR_FREE, 1, d, dims.items[d]);
}

static void transpose_factors(op_factors *f) {
  for (int d = 0; d < f->op->dims.count; d++)
    add_factor(f, FACTOR_FREE, 1, f->op->dims.items[d], d);
}

/* Two dimensions that follow as many rows cut those rows alike, whatever their own sizes. */
static void reshape_factors(op_factors *f) {
  kiln_type from = operand_type(f, 0), to = result_type(f);
  if (!type_elements(from)) return;
  int64_t rows_from = 1, rows_to = 1;
  for (int d = 0, e = 0; d < from.rank; rows_from *= from.dims[d++]) {
    while (e < to.rank && (rows_to < rows_from || to.dims[e] == 1)) rows_to *= to.dims[e++];
    if (from.dims[d] > 1 && rows_to == rows_from) add_factor(f, FACTOR_FREE, 1, d, e);
  }
}

/* Folds */

static bool is_zero(const ir_op *maker) {
  if (!maker || maker->code != OP_CONSTANT) return false;
  static const char zeros[16];
  return memcmp(maker->constant.data, zeros, kiln_dtype_size(maker->results->type.dtype)) == 0;
}

/* Every device starts from the initial value, so that must do no harm. */
static bool folds_in_parts(const instance *in, const ir_op *reduce) {
  const ir_region *r = reduce->regions;
  if (r->num_arguments != 2 || r->num_ops != 1) return false;
  const ir_op *op = r->ops[0];
  if (op->num_operands != 2 || r->yields[0] != op->results || op->operands[0] != &r->arguments[0] ||
      op->operands[1] != &r->arguments[1])
    return false;
  if (op->code == OP_ADD) return is_zero(in->makers[reduce->operands[1]->id]);
  return op->code == OP_MAXIMUM || op->code == OP_MINIMUM || op->code == OP_AND ||
         op->code == OP_OR;
}

static void reduce_factors(const instance *in, op_factors *f) {
  bool folds = folds_in_parts(in, f->op);
  if (folds) f->fold = f->op->regions->ops[0]->code;
  for (int d = 0, kept = 0; d < operand_type(f, 0).rank; d++) {
    if (!is_among(f->op->dims, d))
      add_factor(f, FACTOR_FREE, f->op->num_results, d, kept++);
    else if (folds)
      add_factor(f, FACTOR_FOLDED, 1, d, -1);
  }
}

static void dot_factors(op_factors *f) {
  const ir_dot *dot = &f->op->dot;
  int next = 0;
  for (int i = 0; i < dot->lhs_batch.count; i++)
    f->of[1][dot->rhs_batch.items[i]] =
        add_factor(f, FACTOR_FREE, 1, dot->lhs_batch.items[i], next++);
  for (int i = 0; i < dot->lhs_contracting.count; i++)
    f->of[1][dot->rhs_contracting.items[i]] =
        add_factor(f, FACTOR_FOLDED, 1, dot->lhs_contracting.items[i], -1);
  for (int side = 0; side < 2; side++)
    for (int d = 0; d < operand_type(f, side).rank; d++)
      if (f->of[side][d] == NO_FACTOR) f->of[side][d] = add_factor(f, FACTOR_FREE, 0, 0, next++);
}

static void convolution_factors(op_factors *f) {
  const ir_convolution *c = &f->op->convolution;
  for (int i = 0; i < c->input_spatial.count; i++)
    add_factor(f, FACTOR_MIXED, 1, c->input_spatial.items[i], c->output_spatial.items[i]);
  if (c->batch_groups != 1) return;
  add_factor(f, FACTOR_FREE, 1, c->input_batch, c->output_batch);
  if (c->feature_groups != 1) return;
  f->of[1][c->kernel_output] = add_factor(f, FACTOR_FREE, 0, 0, c->output_feature);
  f->of[1][c->kernel_input] = add_factor(f, FACTOR_FOLDED, 1, c->input_feature, -1);
}

/* Indexing. The slices are a gather's result, or a scatter's updates. */

/* For each dimension of the operand and of the indices, that of the slices, or -1. */
typedef struct slice_dims {
  int64_t of_operand[KILN_MAX_RANK], of_indices[KILN_MAX_RANK];
} slice_dims;

static slice_dims find_slice_dims(const ir_indexing *x, int operand_rank, int indices_rank) {
  slice_dims dims;
  for (int d = 0, next = 0; d < operand_rank; d++) {
    bool is_dropped = is_among(x->collapsed_dims, d) || is_among(x->operand_batching, d);
    dims.of_operand[d] = is_dropped ? -1 : x->window_dims.items[next++];
  }
  for (int d = 0, next = 0; d < indices_rank; d++) {
    while (is_among(x->window_dims, next)) next++;
    dims.of_indices[d] = d == x->index_vector_dim ? -1 : next++;
  }
  return dims;
}

static void gather_factors(op_factors *f) {
  const ir_indexing *x = &f->op->indexing;
  kiln_type operand = operand_type(f, 0), indices = operand_type(f, 1);
  slice_dims dims = find_slice_dims(x, operand.rank, indices.rank);
  for (int d = 0; d < indices.rank; d++)
    if (dims.of_indices[d] >= 0) f->of[1][d] = add_factor(f, FACTOR_FREE, 0, 0, dims.of_indices[d]);
  for (int i = 0; i < x->operand_batching.count; i++)
    f->of[0][x->operand_batching.items[i]] = f->of[1][x->indices_batching.items[i]];
  for (int d = 0; d < operand.rank; d++)
    if (dims.of_operand[d] >= 0 && x->slice_sizes.items[d] == operand.dims[d])
      add_factor(f, FACTOR_FREE, 1, d, dims.of_operand[d]);
}

static void free_with_updates(op_factors *f, int16_t factor, int64_t update_dim) {
  f->kinds[factor] = FACTOR_FREE;
  for (int i = f->op->num_results + 1; i < f->op->num_operands; i++) f->of[i][update_dim] = factor;
}

static void scatter_factors(op_factors *f) {
  const ir_indexing *x = &f->op->indexing;
  int count = f->op->num_results;
  kiln_type input = operand_type(f, 0), updates = operand_type(f, count + 1);
  slice_dims dims = find_slice_dims(x, input.rank, operand_type(f, count).rank);
  for (int d = 0; d < input.rank; d++) {
    int16_t factor = add_factor(f, FACTOR_MIXED, count, d, d);
    int64_t window = dims.of_operand[d];
    if (window >= 0 && updates.dims[window] == input.dims[d] && !is_among(x->index_map, d))
      free_with_updates(f, factor, window);
  }
  for (int i = 0; i < x->operand_batching.count; i++) {
    int64_t d = x->indices_batching.items[i];
    f->of[count][d] = f->of[0][x->operand_batching.items[i]];
    free_with_updates(f, f->of[count][d], dims.of_indices[d]);
  }
}

void find_factors(partitioner *pt, const instance *in, const ir_op *op, op_factors *f) {
  size_t count = (size_t)op->num_operands + op->num_results;
  *f = (op_factors){.op = op, .of = arena_alloc(pt->scratch, count, sizeof *f->of), .fold = OP_ADD};
  memset(f->of, NO_FACTOR, count * sizeof *f->of);
  switch (op->code) {
    IR_ELEMENTWISE_OPS(OP_CASE_LABEL)
    IR_SPECIAL_FUNCTION_OPS(OP_CASE_LABEL)
  case OP_CHOLESKY:
  case OP_CONCATENATE:
  case OP_DYNAMIC_SLICE:
  case OP_DYNAMIC_UPDATE_SLICE:
  case OP_FFT:
  case OP_MAP:
  case OP_PAD:
  case OP_REDUCE_WINDOW:
  case OP_REVERSE:
  case OP_SELECT_AND_SCATTER:
  case OP_SLICE:
  case OP_SORT:
  case OP_TOP_K:
  case OP_TRIANGULAR_SOLVE: align_dimensions(f); break;
  /* In a partly manual computation, these work along other axes than any cut does. */
  case OP_ALL_GATHER:
  case OP_ALL_REDUCE:
  case OP_ALL_TO_ALL:
  case OP_COLLECTIVE_PERMUTE:
  case OP_REDUCE_SCATTER:
    if (op->num_operands == 1) align_dimensions(f);
    break;
  case OP_CUSTOM_CALL: lapack_factors(f); break;
  case OP_BROADCAST_IN_DIM: broadcast_factors(f); break;
  case OP_CONVOLUTION: convolution_factors(f); break;
  case OP_DOT_GENERAL: dot_factors(f); break;
  case OP_GATHER: gather_factors(f); break;
  case OP_REDUCE: reduce_factors(in, f); break;
  case OP_RESHAPE: reshape_factors(f); break;
  case OP_SCATTER: scatter_factors(f); break;
  case OP_TRANSPOSE: transpose_factors(f); break;
  default: break;
  }
}

/* A size that spanned a dimension spans its piece. */
static void fit_sizes(partitioner *pt, int_list *sizes, kiln_type whole, kiln_type tile) {
  int64_t *fitted = COPY_ARRAY(pt->scratch, int64_t, sizes->items, sizes->count);
  for (int d = 0; d < sizes->count; d++)
    if (fitted[d] == whole.dims[d]) fitted[d] = tile.dims[d];
  sizes->items = fitted;
}

void fit_attributes(partitioner *pt, const ir_op *whole, ir_op *tiled) {
  int_list *sizes = whole->code == OP_SLICE           ? &tiled->slice.limits
                    : whole->code == OP_DYNAMIC_SLICE ? &tiled->dims
                    : whole->code == OP_GATHER        ? &tiled->indexing.slice_sizes
                                                      : NULL;
  if (sizes) fit_sizes(pt, sizes, whole->operands[0]->type, tiled->operands[0]->type);
}
