#include "jit/shapes/padding_rules.h"

#include <string.h>

static const char MIXES[] = "mixes elements along a bucketed dimension";
static const char MOVES[] =
    "puts elements in places that depend on the size of a bucketed dimension";
static const char DRAWS[] = "draws numbers that depend on the size of a bucketed dimension";

/* A set of dimensions, one bit each. */
typedef uint64_t dim_set;

static dim_set dim_bit(int64_t d) {
  return UINT64_C(1) << d;
}

static dim_set set_of(int_list dims) {
  dim_set set = 0;
  for (int i = 0; i < dims.count; i++) set |= dim_bit(dims.items[i]);
  return set;
}

static dim_set differences(int_list a, int_list b) {
  dim_set set = 0;
  for (int d = 0; d < a.count; d++)
    if (a.items[d] != b.items[d]) set |= dim_bit(d);
  return set;
}

static int_list shape_of(const ir_value *value) {
  return (int_list){value->type.dims, value->type.rank};
}

static dim_set grown_operand(op_pair p, int i) {
  return differences(shape_of(p.exact->operands[i]), shape_of(p.padded->operands[i]));
}

static dim_set grown_result(op_pair p, int i) {
  return differences(shape_of(&p.exact->results[i]), shape_of(&p.padded->results[i]));
}

bool pair_has_padding(op_pair p) {
  for (int i = 0; i < p.exact->num_operands; i++)
    if (grown_operand(p, i)) return true;
  for (int i = 0; i < p.exact->num_results; i++)
    if (grown_result(p, i)) return true;
  return false;
}

static dim_set last_dims(const ir_value *value, int count) {
  return dim_bit(value->type.rank) - dim_bit(value->type.rank - count);
}

/* Movement */

/* A size of 1 is repeated, which it no longer is once it has grown. */
static bool repeats_grown_operand(op_pair p, int i) {
  const ir_value *operand = p.exact->operands[i];
  for (int d = 0; d < operand->type.rank; d++) {
    if (!(grown_operand(p, i) & dim_bit(d)) || operand->type.dims[d] != 1) continue;
    if (p.exact->code != OP_BROADCAST_IN_DIM ||
        p.exact->results->type.dims[p.exact->dims.items[d]] != 1)
      return true;
  }
  return false;
}

static bool repeats_grown(op_pair p) {
  for (int i = 0; i < p.exact->num_operands; i++)
    if (repeats_grown_operand(p, i)) return true;
  return false;
}

/* A grown dimension and the whole ones inside it are a run in memory that begins with its true
 * elements. Two shapes with the same runs have their true elements in the same places. */
typedef struct runs {
  int64_t sizes[KILN_MAX_RANK + 1][2];
} runs;

static runs runs_of(kiln_type exact, kiln_type padded) {
  runs r = {{{1, 1}}};
  for (int d = 0, last = 0; d < exact.rank; d++) {
    if (exact.dims[d] != padded.dims[d]) {
      last++;
      r.sizes[last][0] = r.sizes[last][1] = 1;
    }
    r.sizes[last][0] *= exact.dims[d];
    r.sizes[last][1] *= padded.dims[d];
  }
  return r;
}

static bool reshape_moves(op_pair p) {
  runs from = runs_of(p.exact->operands[0]->type, p.padded->operands[0]->type);
  runs to = runs_of(p.exact->results->type, p.padded->results->type);
  return memcmp(&from, &to, sizeof from) != 0;
}

static bool concatenate_moves(op_pair p) {
  for (int i = 0; i + 1 < p.exact->num_operands; i++)
    if (grown_operand(p, i) & dim_bit(p.exact->dim)) return true;
  return false;
}

static bool slice_moves(op_pair p) {
  const ir_slice *a = &p.exact->slice, *b = &p.padded->slice;
  return differences(a->starts, b->starts) || differences(a->strides, b->strides);
}

static bool pad_moves(op_pair p) {
  const ir_padding *a = &p.exact->padding, *b = &p.padded->padding;
  for (int d = 0; d < a->high.count; d++)
    if (grown_operand(p, 0) & dim_bit(d) && a->high.items[d] > 0) return true;
  return differences(a->low, b->low) || differences(a->interior, b->interior);
}

/* A start is clamped by the sizes, so it is the same only if the part is the whole. */
static bool clamps_differ(op_pair p, const ir_value *exact_part, const ir_value *padded_part) {
  dim_set grown = grown_operand(p, 0) | differences(shape_of(exact_part), shape_of(padded_part));
  dim_set partial = differences(shape_of(p.exact->operands[0]), shape_of(exact_part)) |
                    differences(shape_of(p.padded->operands[0]), shape_of(padded_part));
  return grown & partial;
}

/* Indexing */

static bool indexes_grown(op_pair p, int indices) {
  const ir_indexing *x = &p.exact->indexing;
  return grown_operand(p, 0) & set_of(x->index_map) ||
         grown_operand(p, indices) & dim_bit(x->index_vector_dim);
}

static bool gather_mixes(op_pair p) {
  const ir_indexing *x = &p.exact->indexing;
  return indexes_grown(p, 1) ||
         differences(x->slice_sizes, p.padded->indexing.slice_sizes) & set_of(x->index_map);
}

/* Every update that is padding must land in the operand's padding. */
static bool scatter_mixes(op_pair p) {
  const ir_indexing *x = &p.exact->indexing;
  int indices = p.exact->num_results, updates = indices + 1;
  if (indexes_grown(p, indices) || grown_operand(p, indices) & ~set_of(x->indices_batching))
    return true;
  kiln_type operand = p.exact->operands[0]->type, update = p.exact->operands[updates]->type;
  dim_set unwindowed = set_of(x->collapsed_dims) | set_of(x->operand_batching);
  for (int d = 0, window = 0; d < operand.rank; d++) {
    if (unwindowed & dim_bit(d)) continue;
    int64_t u = x->window_dims.items[window++];
    if (grown_operand(p, updates) & dim_bit(u) && update.dims[u] != operand.dims[d]) return true;
  }
  return false;
}

/* Windows and products */

static bool windows_differ(const ir_window *a, const ir_window *b) {
  return differences(a->sizes, b->sizes) | differences(a->strides, b->strides) |
         differences(a->pad_low, b->pad_low) | differences(a->pad_high, b->pad_high) |
         differences(a->base_dilations, b->base_dilations) |
         differences(a->window_dilations, b->window_dilations);
}

static bool window_mixes(op_pair p) {
  const ir_window *w = &p.exact->window;
  for (int d = 0; d < w->sizes.count; d++)
    if (grown_operand(p, 0) & dim_bit(d) &&
        (w->sizes.items[d] != 1 || w->pad_low.items[d] || w->pad_high.items[d]))
      return true;
  return windows_differ(w, &p.padded->window);
}

static bool convolution_mixes(op_pair p) {
  const ir_convolution *c = &p.exact->convolution;
  dim_set apart = c->batch_groups == 1 ? dim_bit(c->input_batch) : 0;
  return grown_operand(p, 0) & ~apart || grown_operand(p, 1) ||
         windows_differ(&c->window, &p.padded->convolution.window);
}

/* Of those that are decomposed, only ApproxTopK is known to keep to one dimension. */
static bool custom_call_mixes(op_pair p) {
  int64_t dim = -1;
  if (strcmp(p.exact->custom_call.target, "ApproxTopK") == 0)
    ir_integer_attribute(p.exact, "reduction_dim", &dim);
  if (dim < 0 || dim >= KILN_MAX_RANK || !p.exact->num_operands) return pair_has_padding(p);
  return grown_operand(p, 0) & dim_bit(dim);
}

static bool mixes(op_pair p) {
  const ir_op *op = p.exact;
  switch (op->code) {
  case OP_BATCH_NORM_INFERENCE:
  case OP_CONSTANT_LIKE:
  case OP_IOTA:
  case OP_MAP:
  case OP_OPTIMIZATION_BARRIER:
  case OP_TRANSPOSE:
    IR_ELEMENTWISE_OPS(OP_CASE_LABEL)
    IR_SPECIAL_FUNCTION_OPS(OP_CASE_LABEL) return false;
  case OP_BROADCAST_IN_DIM: IR_BROADCASTING_OPS(OP_CASE_LABEL) return repeats_grown(p);
  case OP_REDUCE:
  case OP_REVERSE: return grown_operand(p, 0) & set_of(op->dims);
  case OP_SORT: return grown_operand(p, 0) & dim_bit(op->dim);
  case OP_TOP_K: return grown_operand(p, 0) & last_dims(op->operands[0], 1);
  case OP_FFT: return grown_operand(p, 0) & last_dims(op->operands[0], op->fft.lengths.count);
  case OP_CHOLESKY:
  case OP_TRIANGULAR_SOLVE: return grown_operand(p, 0) & last_dims(op->operands[0], 2);
  case OP_DOT_GENERAL: return grown_operand(p, 0) & set_of(op->dot.lhs_contracting);
  case OP_CONVOLUTION: return convolution_mixes(p);
  case OP_REDUCE_WINDOW:
  case OP_SELECT_AND_SCATTER: return window_mixes(p);
  case OP_GATHER: return gather_mixes(p);
  case OP_SCATTER: return scatter_mixes(p);
  case OP_DYNAMIC_SLICE: return clamps_differ(p, op->results, p.padded->results);
  case OP_DYNAMIC_UPDATE_SLICE: return clamps_differ(p, op->operands[1], p.padded->operands[1]);
  case OP_CUSTOM_CALL: return custom_call_mixes(p);
  default: return pair_has_padding(p);
  }
}

static bool shrinks(op_pair p) {
  for (int i = 0; i < p.exact->num_results; i++)
    for (int d = 0; d < p.exact->results[i].type.rank; d++)
      if (p.padded->results[i].type.dims[d] < p.exact->results[i].type.dims[d]) return true;
  return false;
}

const char *padding_hazard(op_pair p) {
  if (shrinks(p)) return "has a result that shrinks as a bucketed dimension grows";
  switch (p.exact->code) {
  case OP_RESHAPE: return reshape_moves(p) ? MOVES : NULL;
  case OP_CONCATENATE: return concatenate_moves(p) ? MOVES : NULL;
  case OP_SLICE: return slice_moves(p) ? MOVES : NULL;
  case OP_PAD: return pad_moves(p) ? MOVES : NULL;
  case OP_RNG:
  case OP_RNG_BIT_GENERATOR: return pair_has_padding(p) ? DRAWS : NULL;
  default: return mixes(p) ? MIXES : NULL;
  }
}
