/* Ops that combine elements through a region, one at a time and in row-major order. */
#include "jit/interpret/machine.h"

/* An accumulator for each of an op's results. */
typedef struct fold {
  machine *m;
  const ir_op *op;
  const ir_region *body;
  /* If the body is just a commutative op on its two arguments, that op. */
  bool is_simple;
  scalar_op simple;
  cell *state; /* the accumulators, then the elements to combine with them */
} fold;

static bool is_simple_body(const ir_region *body) {
  if (body->num_ops != 1 || body->num_yields != 1) return false;
  const ir_op *op = body->ops[0];
  bool commutes = op->code == OP_ADD || op->code == OP_MULTIPLY || op->code == OP_MAXIMUM ||
                  op->code == OP_MINIMUM || op->code == OP_AND || op->code == OP_OR ||
                  op->code == OP_XOR;
  if (!commutes || body->yields[0] != op->results) return false;
  bool swapped = op->operands[0] != &body->arguments[0];
  return op->operands[swapped] == &body->arguments[0] &&
         op->operands[!swapped] == &body->arguments[1];
}

static fold fold_create(machine *m, const ir_op *op, int64_t length) {
  fold f = {m, op, .body = &op->regions[op->num_regions - 1]};
  f.state = machine_allocate(m, (size_t)f.body->num_arguments + 1, sizeof *f.state);
  f.is_simple = is_simple_body(f.body);
  if (f.is_simple) f.simple = f.body->ops[0]->scalar;
  bool rounds = f.simple.code == OP_ADD || f.simple.code == OP_MULTIPLY;
  if (rounds && length > LONGEST_ORDERED_FOLD && dtype_is_float(dtype_part(f.simple.result)))
    f.simple.operand = f.simple.result = dtype_is_complex(f.simple.result) ? KILN_C128 : KILN_F64;
  return f;
}

static kiln_dtype accumulator_type(const fold *f, int i) {
  return f->is_simple ? f->simple.result : f->op->results[i].type.dtype;
}

/* An element of `value`, as accumulator `i` would hold it. */
static cell promoted(const fold *f, int i, const ir_value *value, int64_t flat) {
  return cell_convert(value->type.dtype, accumulator_type(f, i), get_element(f->m, value, flat));
}

static void fold_start(fold *f, ir_value *const *values, int64_t flat) {
  for (int i = 0; i < f->op->num_results; i++) f->state[i] = promoted(f, i, values[i], flat);
}

static void fold_step(fold *f, ir_value *const *values, int64_t flat) {
  int n = f->op->num_results;
  machine_poll(f->m);
  for (int i = 0; i < n; i++) f->state[n + i] = promoted(f, i, values[i], flat);
  if (f->is_simple)
    f->state[0] = cell_apply(&f->simple, f->state);
  else
    machine_apply(f->m, f->body, f->state, f->state);
}

static void fold_store(const fold *f, int64_t flat) {
  for (int i = 0; i < f->op->num_results; i++) {
    const ir_value *result = &f->op->results[i];
    set_element(f->m, result, flat,
                cell_convert(accumulator_type(f, i), result->type.dtype, f->state[i]));
  }
}

/* Combines the results' elements at `to` with those of `values` at `from`. */
static void fold_into_results(fold *f, int64_t to, ir_value *const *values, int64_t from) {
  for (int i = 0; i < f->op->num_results; i++) f->state[i] = promoted(f, i, &f->op->results[i], to);
  fold_step(f, values, from);
  fold_store(f, to);
}

static void fill_results(fold *f, ir_value *const *values) {
  for (int64_t i = 0, count = type_elements(f->op->results->type); i < count; i++) {
    fold_start(f, values, i);
    fold_store(f, i);
  }
}

void eval_reduce(machine *m, const ir_op *op) {
  kiln_type input = op->operands[0]->type;
  int64_t sizes[KILN_MAX_RANK], index[KILN_MAX_RANK] = {0};
  bool is_reduced[KILN_MAX_RANK];
  for (int d = 0; d < input.rank; d++) {
    is_reduced[d] = list_contains(op->dims, d);
    sizes[d] = is_reduced[d] ? input.dims[d] : 1;
  }
  int_list reduced = {sizes, input.rank};
  fold f = fold_create(m, op, product_of(reduced));
  FOR_EACH_INDEX(to, shape_of(op->results->type)) {
    fold_start(&f, op->operands + op->num_results, 0);
    FOR_EACH_INDEX(step, reduced) {
      for (int d = 0, kept = 0; d < input.rank; d++)
        index[d] = is_reduced[d] ? step.index[d] : to.index[kept++];
      fold_step(&f, op->operands, flatten(input, index));
    }
    fold_store(&f, to.flat);
  }
  machine_release(f.state);
}

/* The position in operand 0 that a window sees at `offset`, or -1 for padding. */
static int64_t window_element(const ir_op *op, const cursor *window, const cursor *offset) {
  kiln_type input = op->operands[0]->type;
  int64_t index[KILN_MAX_RANK];
  for (int d = 0; d < input.rank; d++)
    index[d] = window_source(&op->window, d, window->index[d], offset->index[d]);
  return flatten(input, index);
}

/* The dimension along which each window reaches from one end to its own position, or -1. */
static int cumulative_dim(const ir_op *op) {
  const ir_window *w = &op->window;
  int found = -1;
  for (int d = 0; d < w->sizes.count; d++) {
    int64_t size = w->sizes.items[d], low = w->pad_low.items[d], high = w->pad_high.items[d];
    bool is_dense = w->strides.items[d] == 1 && w->base_dilations.items[d] == 1 &&
                    w->window_dilations.items[d] == 1;
    if (!is_dense || (low && high) || low + high != size - 1) return -1;
    if (size == 1) continue;
    if (found >= 0 || size < op->operands[0]->type.dims[d]) return -1;
    found = d;
  }
  return found;
}

/* Whether combining the initial values with themselves changes nothing, nor therefore does the
 * amount of padding. */
static bool ignores_padding(fold *f, ir_value *const *inits) {
  fold_start(f, inits, 0);
  fold_step(f, inits, 0);
  for (int i = 0; i < f->op->num_results; i++) {
    cell init = promoted(f, i, inits[i], 0);
    if (f->state[i].real != init.real || f->state[i].imag != init.imag) return false;
  }
  return true;
}

/* JAX writes cumsum as windows as long as the operand, which would take quadratic time. Each of
 * them is its neighbour and one more element. Returns false if the op is not of that kind. */
static bool accumulate_along_lines(fold *f, const ir_op *op) {
  ir_value *const *inits = op->operands + op->num_results;
  int dim = cumulative_dim(op);
  if (dim < 0) return false;
  bool backwards = op->window.pad_high.items[dim] > 0;
  kiln_type type = op->results->type;
  /* Going backwards rounds in the opposite order, which shows in a short fold of narrow floats. */
  bool may_reverse = f->is_simple && !(dtype_is_narrow_float(type.dtype) &&
                                       op->window.sizes.items[dim] <= LONGEST_ORDERED_FOLD);
  if ((backwards && !may_reverse) || !ignores_padding(f, inits)) return false;
  int64_t length = type.dims[dim], lines = type_elements(type) / length;
  int64_t stride = product_of((int_list){type.dims + dim + 1, type.rank - dim - 1});
  for (int64_t line = 0; line < lines; line++) {
    fold_start(f, inits, 0);
    for (int64_t i = 0; i < length; i++) {
      int64_t along = backwards ? length - 1 - i : i;
      int64_t flat = (line / stride * length + along) * stride + line % stride;
      fold_step(f, op->operands, flat);
      fold_store(f, flat);
    }
  }
  return true;
}

static void fold_each_window(fold *f, const ir_op *op) {
  ir_value *const *inits = op->operands + op->num_results;
  FOR_EACH_INDEX(window, shape_of(op->results->type)) {
    fold_start(f, inits, 0);
    FOR_EACH_INDEX(offset, op->window.sizes) {
      int64_t from = window_element(op, &window, &offset);
      fold_step(f, from < 0 ? inits : op->operands, from);
    }
    fold_store(f, window.flat);
  }
}

void eval_reduce_window(machine *m, const ir_op *op) {
  fold f = fold_create(m, op, product_of(op->window.sizes));
  if (!accumulate_along_lines(&f, op)) fold_each_window(&f, op);
  machine_release(f.state);
}

void eval_scatter(machine *m, const ir_op *op) {
  const ir_value *indices = op->operands[op->num_results];
  ir_value *const *updates = op->operands + op->num_results + 1;
  fold f = fold_create(m, op, 1);
  fill_results(&f, op->operands);
  FOR_EACH_INDEX(from, shape_of(updates[0]->type)) {
    int64_t to = indexed_position(m, op, indices, &from);
    if (to >= 0) fold_into_results(&f, to, updates, from.flat);
  }
  machine_release(f.state);
}

/* -1 if the window holds only padding. */
static int64_t select_in_window(machine *m, const ir_op *op, const cursor *window) {
  int64_t selected = -1;
  FOR_EACH_INDEX(offset, op->window.sizes) {
    int64_t candidate = window_element(op, window, &offset);
    machine_poll(m);
    if (candidate < 0) continue;
    cell stays = {false, 0};
    if (selected >= 0) {
      cell pair[] = {get_element(m, op->operands[0], selected),
                     get_element(m, op->operands[0], candidate)};
      machine_apply(m, &op->regions[0], pair, &stays);
    }
    if (!stays.real) selected = candidate;
  }
  return selected;
}

void eval_select_and_scatter(machine *m, const ir_op *op) {
  fold f = fold_create(m, op, 1);
  fill_results(&f, &op->operands[2]);
  FOR_EACH_INDEX(window, shape_of(op->operands[1]->type)) {
    int64_t to = select_in_window(m, op, &window);
    if (to >= 0) fold_into_results(&f, to, &op->operands[1], window.flat);
  }
  machine_release(f.state);
}
