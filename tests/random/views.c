#include "tests/random/generator.h"

static value *view(generator *g, const char *op, value *v, shape s, const char *attribute,
                   numbers list) {
  return emit(g, declare(g, v->dtype, s, v->facts), op, VALUES(v),
              format(g, "{%s = %s}", attribute, array_text(g, list)));
}

value *broadcast(generator *g, value *v, shape s, numbers dims) {
  return view(g, "broadcast_in_dim", v, s, "broadcast_dimensions", dims);
}

value *transpose(generator *g, value *v, numbers order) {
  return view(g, "transpose", v, dims_at(v->shape, order), "permutation", order);
}

value *reverse(generator *g, value *v, numbers dims) {
  return view(g, "reverse", v, v->shape, "dimensions", dims);
}

value *reshape(generator *g, value *v, shape s) {
  return emit(g, declare(g, v->dtype, s, v->facts), "reshape", VALUES(v), "");
}

value *iota(generator *g, kiln_dtype dtype, shape s, int dim) {
  return emit(g, declare(g, dtype, s, exactly((double)s.dims[dim])), "iota", (values){0},
              format(g, "{iota_dimension = %d : i64}", dim));
}

/* Takes `s` elements from anywhere, with any stride that fits. */
static value *slice_to(generator *g, value *v, shape s) {
  numbers starts = {0}, limits = {0}, strides = {0};
  for (int d = 0; d < s.rank; d++) {
    int64_t length = v->shape.dims[d], stride = chance(g, 60) ? 1 : between(g, 2, 4);
    if ((s.dims[d] - 1) * stride >= length) stride = 1;
    int64_t span = s.dims[d] ? (s.dims[d] - 1) * stride + 1 : 0;
    int64_t start = between(g, 0, length - span);
    append(&starts, start);
    append(&limits, min64(length, start + span + (span ? below(g, stride) : 0)));
    append(&strides, stride);
  }
  return emit(g, declare(g, v->dtype, s, v->facts), "slice", VALUES(v),
              format(g, "{start_indices = %s, limit_indices = %s, strides = %s}",
                     array_text(g, starts), array_text(g, limits), array_text(g, strides)));
}

static int64_t spread(int64_t length, int64_t interior) {
  return length + max64(length - 1, 0) * interior;
}

/* Edge padding is negative where it must be, and sometimes where it need not. */
static value *pad_to(generator *g, value *v, shape s, numbers interior) {
  numbers low = {0}, high = {0};
  for (int d = 0; d < s.rank; d++) {
    int64_t extra = s.dims[d] - spread(v->shape.dims[d], interior.dims[d]);
    int64_t shift = v->shape.dims[d] > 2 && chance(g, 15) ? between(g, -2, 2) : 0;
    append(&low, between(g, min64(extra, 0), max64(extra, 0)) + shift);
    append(&high, extra - low.dims[d]);
  }
  value *filler =
      chance(g, 50) ? splat(g, v->dtype, (shape){0}, 0) : fresh(g, v->dtype, (shape){0}, SMALL);
  return emit(g, declare(g, v->dtype, s, either(v->facts, filler->facts)), "pad", VALUES(v, filler),
              format(g, "{edge_padding_low = %s, edge_padding_high = %s, interior_padding = %s}",
                     array_text(g, low), array_text(g, high), array_text(g, interior)));
}

/* Slices and pads a vector to as many elements as `s` has. */
static value *refill(generator *g, value *v, shape s) {
  shape have = {1, {elements_of(v->shape)}}, want = {1, {elements_of(s)}};
  v = reshape(g, v, have);
  v = have.dims[0] >= want.dims[0] ? slice_to(g, v, want) : pad_to(g, v, want, repeated(0, 1));
  return reshape(g, v, s);
}

value *reshape_freely(generator *g, value *v, shape s) {
  if (same_shape(v->shape, s)) return v;
  if (elements_of(v->shape) == elements_of(s)) return reshape(g, v, s);
  if (v->shape.rank > s.rank || chance(g, 25)) return refill(g, v, s);
  numbers dims = some_dims(g, v->shape.rank, s.rank);
  if (chance(g, 70)) dims = sorted(dims);
  shape sliced = v->shape, padded = dims_at(s, dims);
  for (int d = 0; d < sliced.rank; d++) {
    if (sliced.dims[d] == 1) padded.dims[d] = 1;
    sliced.dims[d] = min64(sliced.dims[d], padded.dims[d]);
  }
  if (!same_shape(sliced, v->shape)) v = slice_to(g, v, sliced);
  if (!same_shape(padded, sliced)) v = pad_to(g, v, padded, repeated(0, padded.rank));
  return broadcast(g, v, s, dims);
}

static value *any_transpose(generator *g, value *v) {
  return transpose(g, v, permutation(g, v->shape.rank));
}

static value *any_reverse(generator *g, value *v) {
  return reverse(g, v,
                 some_dims(g, (int)between(g, v->shape.rank > 0, v->shape.rank), v->shape.rank));
}

static value *any_slice(generator *g, value *v) {
  shape s = v->shape;
  for (int d = 0; d < s.rank; d++)
    if (chance(g, 50)) s.dims[d] = between(g, chance(g, 5) ? 0 : ceil_div(s.dims[d], 4), s.dims[d]);
  return slice_to(g, v, s);
}

static value *any_pad(generator *g, value *v) {
  shape s = v->shape;
  numbers interior = repeated(0, s.rank);
  for (int d = 0; d < s.rank; d++) {
    if (chance(g, 40)) continue;
    if (chance(g, 25)) interior.dims[d] = between(g, 1, 2);
    s.dims[d] = max64(spread(s.dims[d], interior.dims[d]) + between(g, -1, 5), 0);
  }
  return s.rank && elements_of(s) <= g->max_elements ? pad_to(g, v, s, interior) : v;
}

static value *any_broadcast(generator *g, value *v) {
  shape s = {.rank = (int)min64(v->shape.rank + between(g, 0, 2), MAX_RANK)};
  numbers dims = some_dims(g, v->shape.rank, s.rank);
  if (chance(g, 75)) dims = sorted(dims);
  s = repeated(1, s.rank);
  for (int d = 0; d < dims.rank; d++) s.dims[dims.dims[d]] = v->shape.dims[d];
  for (int d = 0; d < s.rank; d++)
    if (s.dims[d] == 1) s.dims[d] = any_size(g, g->max_elements / 2 / max64(elements_of(s), 256));
  return broadcast(g, v, s, dims);
}

/* Deals the prime factors out to new dimensions: in order, which splits and merges, or not. */
static value *any_reshape(generator *g, value *v) {
  shape s = repeated(1, (int)between(g, 1, chance(g, 70) ? 3 : MAX_RANK));
  bool in_order = chance(g, 70);
  int64_t to = 0;
  for (int d = 0; d < v->shape.rank; d++) {
    int64_t rest = v->shape.dims[d];
    if (!rest) s.dims[to] = 0;
    for (int64_t factor = 2; rest > 1; factor++) {
      for (; rest % factor == 0; rest /= factor) {
        to = in_order ? min64(to + chance(g, 35), s.rank - 1) : below(g, s.rank);
        s.dims[to] *= factor;
      }
    }
  }
  return reshape(g, v, elements_of(s) == 1 && chance(g, 50) ? (shape){0} : s);
}

void step_views(generator *g) {
  static value *(*const views[])(generator *, value *) = {
      any_transpose, any_transpose, any_reverse, any_slice,  any_slice,
      any_pad,       any_broadcast, any_reshape, any_reshape};
  value *v = pick(g);
  do v = ONE_OF(g, views)(g, v);
  while (chance(g, 50));
  keep(g, v);
}

void step_concatenate(generator *g) {
  value *v = pick_with_rank(g, 1);
  int dim = (int)below(g, v->shape.rank);
  shape whole = v->shape;
  facts known = v->facts;
  values parts = VALUES(v);
  for (int64_t extra = chance(g, 85) ? between(g, 0, 2) : between(g, 3, 9); extra > 0; extra--) {
    shape s = v->shape;
    if (chance(g, 70)) s.dims[dim] = any_size(g, s.dims[dim] + 3);
    if (elements_of(whole) + elements_of(s) > g->max_elements) break;
    value *part = obtain(g, v->dtype, s, ANYTHING);
    int64_t place = below(g, parts.count + 1);
    add_value(&parts, part);
    parts.items[parts.count - 1] = parts.items[place];
    parts.items[place] = part;
    whole.dims[dim] += s.dims[dim];
    known = either(known, part->facts);
  }
  keep(g, emit(g, declare(g, v->dtype, whole, known), "concatenate", parts,
               format(g, "{dimension = %d : i64}", dim)));
}
