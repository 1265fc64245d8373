#include "tests/random/generator.h"

/* How many elements one op may make the interpreter visit. */
enum { MAX_WORK = 3000000 };

static void add_dim(window *w, int64_t length, int64_t size, int64_t stride, int64_t low,
                    int64_t high) {
  int d = w->sizes.rank;
  append(&w->sizes, size);
  append(&w->strides, stride);
  append(&w->low, low);
  append(&w->high, high);
  if (w->dilations.rank == d) {
    append(&w->base_dilations, 1);
    append(&w->dilations, 1);
  }
  int64_t padded = low + high + (length ? (length - 1) * w->base_dilations.dims[d] + 1 : 0);
  int64_t span = (size - 1) * w->dilations.dims[d] + 1;
  append(&w->counts, span > padded ? 0 : (padded - span) / stride + 1);
}

void slide_along(generator *g, window *w, int64_t length, int64_t size, bool may_dilate) {
  append(&w->base_dilations, may_dilate && chance(g, 12) ? between(g, 2, 3) : 1);
  append(&w->dilations, may_dilate && chance(g, 15) ? between(g, 2, 3) : 1);
  int64_t stride = chance(g, 55) ? 1 : between(g, 2, 3),
          least = length > 2 && chance(g, 15) ? -1 : 0;
  bool is_padded = size > length || chance(g, 55);
  int64_t low = is_padded ? between(g, least, size) : 0;
  add_dim(w, length, size, stride, low, is_padded ? between(g, least, size) : 0);
}

static window any_window(generator *g, shape s, bool may_dilate) {
  window w = {0};
  for (int d = 0; d < s.rank; d++) {
    if (chance(g, s.rank > 2 ? 45 : 80))
      slide_along(g, &w, s.dims[d], between(g, 1, chance(g, 90) ? 3 : 9), may_dilate);
    else
      add_dim(&w, s.dims[d], 1, 1, 0, 0);
  }
  return w;
}

static bool is_affordable(const generator *g, const window *w) {
  int64_t count = elements_of(w->counts);
  return count <= g->max_elements && count * elements_of(w->sizes) <= MAX_WORK;
}

static const char *window_text(generator *g, const window *w) {
  return format(g, "window_dimensions = %s, window_strides = %s, padding = %s",
                array_text(g, w->sizes), array_text(g, w->strides),
                padding_text(g, w->low, w->high));
}

static void reduce_windows(generator *g, const combination *c, const window *w) {
  keep_all(g, write_combination(g, "reduce_window", c, w->counts,
                                format(g, "%s, base_dilations = %s, window_dilations = %s",
                                       window_text(g, w), array_text(g, w->base_dilations),
                                       array_text(g, w->dilations))));
}

void step_window(generator *g) {
  value *v = pick(g);
  window w = any_window(g, v->shape, true);
  if (!is_affordable(g, &w)) return;
  combination c = any_combination(g, v, elements_of(w.sizes), true);
  reduce_windows(g, &c, &w);
}

/* As JAX writes cumsum and its kin, forwards or backwards. */
void step_cumulative(generator *g) {
  value *v = pick_with_rank(g, 1);
  int dim = (int)below(g, v->shape.rank);
  int64_t length = max64(v->shape.dims[dim], 1);
  /* The interpreter is quadratic on some of the backward ones. */
  bool backwards = length * elements_of(v->shape) <= MAX_WORK && chance(g, 35);
  window w = {0};
  for (int d = 0; d < v->shape.rank; d++) {
    int64_t reach = d == dim ? length - 1 : 0;
    add_dim(&w, v->shape.dims[d], reach + 1, 1, backwards ? 0 : reach, backwards ? reach : 0);
  }
  combination c = any_combination(g, v, length, false);
  reduce_windows(g, &c, &w);
}

static const char *pair_region(generator *g, const value *like, const char *direction) {
  value *a = declare(g, like->dtype, (shape){0}, like->facts);
  value *b = declare(g, like->dtype, (shape){0}, like->facts);
  scope body;
  open_scope(g, &body);
  value *result = direction ? compare(g, direction, a, b, false) : binary(g, "add", a, b);
  result = by_detour(g, result);
  return close_region(g, &body, VALUES(a, b), VALUES(result));
}

void step_select_and_scatter(generator *g) {
  static const char *const directions[] = {"GE", "GE", "LE", "GT"};
  value *v = pick(g);
  window w = any_window(g, v->shape, false);
  if (!is_affordable(g, &w)) return;
  v = meet(g, v, EXACT);
  value *source = obtain(g, v->dtype, w.counts, SMALL), *init = splat(g, v->dtype, (shape){0}, 0);
  const char *select = pair_region(g, v, ONE_OF(g, directions));
  const char *scatter = pair_region(g, source, NULL);
  facts known = total_facts(v->dtype, source->facts, elements_of(w.sizes));
  keep(g,
       emit(g, declare(g, v->dtype, v->shape, known), "select_and_scatter", VALUES(v, source, init),
            format(g, "(%s, %s) {%s}", select, scatter, window_text(g, &w))));
}
