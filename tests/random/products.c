/* Dots and convolutions, with their dimensions in any order. */
#include "tests/random/generator.h"

/* How many multiplications one op may ask of the interpreter. */
enum { MAX_PRODUCTS = 60000000 };

/* Makes the operands fit for a sum of `count` products, and declares that sum. */
static value *prepare(generator *g, values *operands, shape s, int64_t count) {
  value **a = &operands->items[0], **b = &operands->items[1];
  kiln_dtype dtype = (*a)->dtype;
  if (!is_accurate(total_facts(dtype, product_facts(dtype, (*a)->facts, (*b)->facts), count))) {
    *a = meet(g, *a, SMALL);
    *b = meet(g, *b, SMALL);
  }
  facts known = total_facts(dtype, product_facts(dtype, (*a)->facts, (*b)->facts), count);
  if (dtype != KILN_BOOL && !dtype_is_complex(dtype) && chance(g, 15)) {
    bool is_narrow = kiln_dtype_size(dtype) < 4;
    dtype = dtype_is_float(dtype) ? KILN_F64 : is_narrow ? KILN_I32 : KILN_I64;
  }
  return declare(g, dtype, s, known);
}

static void keep_with_epilogue(generator *g, value *v) {
  if (chance(g, 15)) keep(g, v);
  if (v->shape.rank && isfinite(v->facts.bound) && chance(g, 40)) {
    numbers along = {1, {chance(g, 70) ? v->shape.rank - 1 : below(g, v->shape.rank)}};
    value *bias = fresh(g, v->dtype, dims_at(v->shape, along), SMALL);
    v = binary(g, "add", v, broadcast(g, bias, v->shape, along));
  }
  if (chance(g, 25)) v = with_number(g, "maximum", v, 0);
  keep(g, chance(g, 25) ? transform(g, v) : v);
}

/* Moves entry i to places[i]. */
static shape arranged(shape s, numbers places) {
  shape result = s;
  for (int i = 0; i < s.rank; i++) result.dims[places.dims[i]] = s.dims[i];
  return result;
}

static numbers part_of(numbers list, int first, int count) {
  numbers part = {0};
  for (int i = first; i < first + count; i++) append(&part, list.dims[i]);
  return part;
}

static void append_all(numbers *list, numbers more) {
  for (int i = 0; i < more.rank; i++) append(list, more.dims[i]);
}

static value *pick_dot_operand(generator *g) {
  if (!g->program->is_large || chance(g, 35)) return pick(g);
  shape s = chance(g, 25) ? (shape){1, {between(g, 2, 5)}} : (shape){0};
  for (int i = 0; i < 2; i++) append(&s, between(g, 30, 400));
  return obtain(g, chance(g, 80) ? any_float_dtype(g) : any_dtype(g), s, TAME);
}

void step_dot(generator *g) {
  value *a = meet(g, pick_dot_operand(g), TAME);
  int rank = a->shape.rank, contracted = (int)min64(rank, chance(g, 75) ? 1 : between(g, 0, 3));
  int batched = rank - contracted > 1 || chance(g, 20) ? (int)below(g, rank - contracted + 1) : 0;
  numbers a_dims = some_dims(g, batched + contracted, rank);
  shape b_sizes = dims_at(a->shape, a_dims);
  int64_t depth = elements_of(part_of(b_sizes, batched, contracted));
  int64_t rows = elements_of(a->shape) / max64(depth, 1);
  int64_t room = min64(g->max_elements / max64(max64(rows, elements_of(b_sizes)), 1), 400);
  for (int64_t n = chance(g, 70) ? 1 : below(g, 3); n > 0 && b_sizes.rank < MAX_RANK; n--) {
    append(&b_sizes,
           g->program->is_large && chance(g, 80) ? between(g, 1, room) : any_size(g, room));
    room /= max64(b_sizes.dims[b_sizes.rank - 1], 1);
  }
  numbers b_dims = permutation(g, b_sizes.rank);
  shape b_shape = arranged(b_sizes, b_dims);
  b_dims.rank = a_dims.rank;
  if (rank + b_shape.rank - 2 * contracted - batched > MAX_RANK) return;
  value *b = obtain(g, a->dtype, b_shape, a->facts.integral ? SMALL : TAME);

  bool swaps = chance(g, 50);
  values operands = swaps ? VALUES(b, a) : VALUES(a, b);
  numbers dims[] = {swaps ? b_dims : a_dims, swaps ? a_dims : b_dims};
  shape s = part_of(b_sizes, 0, batched);
  for (int i = 0; i < 2; i++) append_all(&s, dims_apart(operands.items[i]->shape, dims[i]));
  if (elements_of(s) > g->max_elements || elements_of(s) * depth > MAX_PRODUCTS) return;
  const char *attributes =
      format(g,
             "{dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = %s, "
             "rhs_batching_dimensions = %s, lhs_contracting_dimensions = %s, "
             "rhs_contracting_dimensions = %s>}",
             list_text(g, part_of(dims[0], 0, batched)), list_text(g, part_of(dims[1], 0, batched)),
             list_text(g, part_of(dims[0], batched, contracted)),
             list_text(g, part_of(dims[1], batched, contracted)));
  value *result = prepare(g, &operands, s, depth);
  keep_with_epilogue(g, emit(g, result, "dot_general", operands, attributes));
}

/* The places of a convolution's two lettered dimensions, then of its spatial ones. */
typedef enum layout_style { CHANNELS_LAST, CHANNELS_FIRST, ANY_ORDER } layout_style;

static numbers any_layout(generator *g, layout_style style, int rank, bool is_kernel) {
  if (style == ANY_ORDER) return permutation(g, rank);
  numbers places = {2, {is_kernel, !is_kernel}};
  if (style == CHANNELS_LAST) places = (numbers){2, {is_kernel ? rank - 2 : 0, rank - 1}};
  append_all(&places, other_dims(places, rank));
  return places;
}

static const char *layout_text(generator *g, numbers places, const char *letters) {
  char roles[MAX_RANK] = {0};
  for (int i = 0; i < places.rank; i++)
    roles[places.dims[i]] = (char)(i < 2 ? letters[i] : '0' + i - 2);
  const char *text = "";
  for (int i = 0; i < places.rank; i++) text = format(g, "%s%s%c", text, i ? ", " : "", roles[i]);
  return format(g, "[%s]", text);
}

static const char *sliding_text(generator *g, const window *w) {
  const char *flags = "";
  for (int d = 0; d < w->sizes.rank; d++)
    flags = format(g, "%s%s%s", flags, d ? ", " : ": ", chance(g, 12) ? "true" : "false");
  return format(g,
                "window_strides = %s, padding = %s, lhs_dilation = %s, rhs_dilation = %s, "
                "window_reversal = array<i1%s>",
                array_text(g, w->strides), padding_text(g, w->low, w->high),
                array_text(g, w->base_dilations), array_text(g, w->dilations), flags);
}

void step_convolution(generator *g) {
  static const int spatial_ranks[] = {0, 1, 1, 2, 2, 2, 2, 3};
  static const int64_t longest[2][4] = {{0, 40, 10, 5}, {0, 800, 40, 12}};
  bool is_large = g->program->is_large;
  int spatial = ONE_OF(g, spatial_ranks);
  int64_t feature_groups = chance(g, 30) ? between(g, 2, is_large ? 16 : 5) : 1;
  int64_t batch_groups = feature_groups == 1 && chance(g, 15) ? between(g, 2, 3) : 1;
  int64_t groups = feature_groups * batch_groups, widest = (is_large ? 96 : 18) / groups;
  int64_t batch = any_size(g, is_large ? 8 : 3), inputs = any_size(g, widest);
  int64_t outputs = groups * any_size(g, widest);
  shape input = {2, {batch * batch_groups, inputs * feature_groups}};
  shape kernel = {2, {inputs, outputs}}, output = {2, {batch, outputs}};
  window w = {0};
  for (int d = 0; d < spatial; d++) {
    int64_t most = longest[is_large][spatial], length = between(g, is_large ? most / 2 : 1, most);
    slide_along(g, &w, length, between(g, 1, chance(g, 85) ? 3 : 5), true);
    append(&input, length);
  }
  append_all(&kernel, w.sizes);
  append_all(&output, w.counts);
  int64_t depth = inputs * elements_of(w.sizes);
  if (max64(elements_of(input), elements_of(output)) > g->max_elements ||
      elements_of(output) * depth > min64(MAX_PRODUCTS, 4000000 * max64(outputs / groups, 1)))
    return;

  layout_style style = (layout_style)below(g, 3);
  numbers places[3];
  for (int i = 0; i < 3; i++) places[i] = any_layout(g, style, spatial + 2, i == 1);
  kiln_dtype dtype = chance(g, 60) ? any_float_dtype(g) : any_dtype(g);
  values operands = VALUES(obtain(g, dtype, arranged(input, places[0]), TAME));
  add_value(&operands, obtain(g, dtype, arranged(kernel, places[1]), TAME));
  const char *attributes =
      format(g,
             "{dimension_numbers = #stablehlo.conv<%sx%s->%s>, %s, feature_group_count = %" PRId64
             " : i64, batch_group_count = %" PRId64 " : i64}",
             layout_text(g, places[0], "bf"), layout_text(g, places[1], "io"),
             layout_text(g, places[2], "bf"), sliding_text(g, &w), feature_groups, batch_groups);
  value *result = prepare(g, &operands, arranged(output, places[2]), depth);
  keep_with_epilogue(g, emit(g, result, "convolution", operands, attributes));
}
