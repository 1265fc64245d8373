/* Dots and convolutions. The operands are laid out as rows of factors, and each element of
 * the result is the inner product of two rows. */
#include "jit/interpret/machine.h"

/* Integers wrap alike at any width, and a bool is whether a count is zero. */
typedef union factor {
  double complex inexact;
  uint64_t integer;
} factor;

static bool is_inexact(kiln_dtype t) {
  return dtype_is_float(dtype_part(t));
}

static factor factor_at(const machine *m, const ir_value *value, int64_t flat, kiln_dtype result) {
  cell x = cell_convert(value->type.dtype, result, get_element(m, value, flat));
  return is_inexact(result) ? (factor){.inexact = cell_to_complex(result, x)}
                            : (factor){.integer = x.real};
}

static double real_sum(kiln_dtype result, const factor *a, const factor *b, int64_t length) {
  bool is_f32 = result == KILN_F32 && length <= LONGEST_ORDERED_FOLD;
  double sum = 0;
  for (int64_t i = 0; i < length; i++) {
    double x = creal(a[i].inexact), y = creal(b[i].inexact);
    sum = is_f32 ? (float)sum + (float)x * (float)y : sum + x * y;
  }
  return sum;
}

static double complex complex_sum(kiln_dtype result, const factor *a, const factor *b,
                                  int64_t length) {
  bool is_c64 = result == KILN_C64 && length <= LONGEST_ORDERED_FOLD;
  double complex sum = 0;
  for (int64_t i = 0; i < length; i++) {
    double complex x = a[i].inexact, y = b[i].inexact;
    sum = is_c64 ? (float complex)sum + (float complex)x * (float complex)y : sum + x * y;
  }
  return sum;
}

static cell inner_product(machine *m, kiln_dtype result, const factor *a, const factor *b,
                          int64_t length) {
  machine_poll(m);
  if (dtype_is_complex(result)) return cell_from_complex(result, complex_sum(result, a, b, length));
  if (dtype_is_float(result)) return cell_from_complex(result, real_sum(result, a, b, length));
  uint64_t sum = 0;
  for (int64_t i = 0; i < length; i++) sum += a[i].integer * b[i].integer;
  return (cell){scalar_from_uint(result, sum), 0};
}

/* The dimensions of a tensor in a new order. */
typedef struct reordering {
  int count;
  int64_t dims[KILN_MAX_RANK], sizes[KILN_MAX_RANK];
} reordering;

/* Returns the product of the sizes that it appended. */
static int64_t append_dims(reordering *order, kiln_type type, int_list dims) {
  for (int i = 0; i < dims.count; i++) {
    order->dims[order->count] = dims.items[i];
    order->sizes[order->count++] = type.dims[dims.items[i]];
  }
  return product_of((int_list){order->sizes + order->count - dims.count, dims.count});
}

static int64_t append_dim(reordering *order, kiln_type type, int64_t dim) {
  return append_dims(order, type, (int_list){&dim, 1});
}

static factor *lay_out(machine *m, const ir_value *value, const reordering *order,
                       kiln_dtype result) {
  factor *factors = machine_allocate(m, (size_t)type_elements(value->type), sizeof *factors);
  int_list sizes = {order->sizes, order->count};
  int64_t index[KILN_MAX_RANK] = {0};
  FOR_EACH_INDEX(to, sizes) {
    for (int d = 0; d < order->count; d++) index[order->dims[d]] = to.index[d];
    factors[to.flat] = factor_at(m, value, flatten(value->type, index), result);
  }
  return factors;
}

typedef struct matrices {
  factor *factors;
  int64_t count, rows, columns;
} matrices;

static matrices as_matrices(machine *m, const ir_value *value, int_list batch, int_list contracting,
                            kiln_dtype result) {
  reordering order = {0};
  matrices out = {.count = append_dims(&order, value->type, batch), .rows = 1};
  for (int d = 0; d < value->type.rank; d++)
    if (!list_contains(batch, d) && !list_contains(contracting, d))
      out.rows *= append_dim(&order, value->type, d);
  out.columns = append_dims(&order, value->type, contracting);
  out.factors = lay_out(m, value, &order, result);
  return out;
}

static const factor *row_of(const matrices *x, int64_t matrix, int64_t row) {
  return x->factors + (matrix * x->rows + row) * x->columns;
}

void eval_dot_general(machine *m, const ir_op *op) {
  const ir_dot *dot = &op->dot;
  kiln_dtype dtype = op->results->type.dtype;
  matrices lhs = as_matrices(m, op->operands[0], dot->lhs_batch, dot->lhs_contracting, dtype);
  matrices rhs = as_matrices(m, op->operands[1], dot->rhs_batch, dot->rhs_contracting, dtype);
  int64_t to = 0;
  for (int64_t b = 0; b < lhs.count; b++)
    for (int64_t i = 0; i < lhs.rows; i++)
      for (int64_t j = 0; j < rhs.rows; j++)
        set_element(m, op->results, to++,
                    inner_product(m, dtype, row_of(&lhs, b, i), row_of(&rhs, b, j), lhs.columns));
  machine_release(lhs.factors);
  machine_release(rhs.factors);
}

/* Fills `patch` with what the window at `at`, which is (group, batch, spatial...), sees of the
 * input. `taps` is the shape of one filter: (input feature, spatial...). */
static void read_patch(const machine *m, const ir_op *op, const cursor *at, int_list taps,
                       factor *patch) {
  const ir_convolution *c = &op->convolution;
  const ir_value *input = op->operands[0];
  int64_t group = at->index[0], index[KILN_MAX_RANK] = {0};
  index[c->input_batch] = at->index[1] + (c->batch_groups > 1 ? group * at->shape.items[1] : 0);
  FOR_EACH_INDEX(tap, taps) {
    index[c->input_feature] = tap.index[0] + (c->feature_groups > 1 ? group * taps.items[0] : 0);
    for (int d = 0; d < c->input_spatial.count; d++) {
      int64_t offset = tap.index[d + 1];
      if (c->reversal.items[d]) offset = taps.items[d + 1] - 1 - offset;
      index[c->input_spatial.items[d]] = window_source(&c->window, d, at->index[d + 2], offset);
    }
    int64_t from = flatten(input->type, index);
    patch[tap.flat] = from < 0 ? (factor){0} : factor_at(m, input, from, op->results->type.dtype);
  }
}

void eval_convolution(machine *m, const ir_op *op) {
  const ir_convolution *c = &op->convolution;
  kiln_type kernel = op->operands[1]->type, result = op->results->type;
  int64_t groups = c->feature_groups * c->batch_groups;

  reordering order = {0};
  matrices filters = {.count = groups,
                      .rows = append_dim(&order, kernel, c->kernel_output) / groups};
  filters.columns = append_dim(&order, kernel, c->kernel_input);
  filters.columns *= append_dims(&order, kernel, c->kernel_spatial);
  filters.factors = lay_out(m, op->operands[1], &order, result.dtype);

  reordering windows = {.count = 1, .sizes = {groups}};
  append_dim(&windows, result, c->output_batch);
  append_dims(&windows, result, c->output_spatial);
  int_list window_counts = {windows.sizes, windows.count};
  factor *patch = machine_allocate(m, (size_t)filters.columns, sizeof *patch);
  int64_t index[KILN_MAX_RANK] = {0};
  FOR_EACH_INDEX(at, window_counts) {
    read_patch(m, op, &at, (int_list){order.sizes + 1, order.count - 1}, patch);
    for (int d = 1; d < windows.count; d++) index[windows.dims[d]] = at.index[d];
    for (int64_t group = at.index[0], i = 0; i < filters.rows; i++) {
      index[c->output_feature] = group * filters.rows + i;
      set_element(
          m, op->results, flatten(result, index),
          inner_product(m, result.dtype, patch, row_of(&filters, group, i), filters.columns));
    }
  }
  machine_release(patch);
  machine_release(filters.factors);
}
