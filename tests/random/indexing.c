/* Steps whose addresses depend on data. */
#include "tests/random/generator.h"

static shape any_part(generator *g, shape s) {
  for (int d = 0; d < s.rank; d++)
    if (s.dims[d] && chance(g, 60)) s.dims[d] = chance(g, 40) ? 1 : between(g, 1, s.dims[d]);
  return s;
}

static void add_starts(generator *g, values *operands, shape whole, shape part, value *first) {
  kiln_dtype dtype = first ? first->dtype : any_integer_dtype(g);
  for (int d = 0; d < whole.rank; d++) {
    int64_t limit = whole.dims[d] - part.dims[d];
    if (d == 0 && first)
      add_value(operands, first);
    else if (chance(g, 30))
      add_value(operands, splat(g, dtype, (shape){0}, (double)between(g, -1, limit + 1)));
    else
      add_value(operands, obtain_indices(g, dtype, (shape){0}, limit));
  }
}

void step_dynamic_slice(generator *g) {
  value *v = pick(g);
  shape part = any_part(g, v->shape);
  values operands = VALUES(v);
  add_starts(g, &operands, v->shape, part, NULL);
  keep(g, emit(g, declare(g, v->dtype, part, v->facts), "dynamic_slice", operands,
               format(g, "{slice_sizes = %s}", array_text(g, part))));
}

value *update_slice(generator *g, value *v, value *update, value *first) {
  values operands = VALUES(v, update);
  add_starts(g, &operands, v->shape, update->shape, first);
  return emit(g, declare(g, v->dtype, v->shape, either(v->facts, update->facts)),
              "dynamic_update_slice", operands, "");
}

/* The update often comes from the tensor itself, which an update in place must notice. */
void step_dynamic_update(generator *g) {
  value *v = pick(g);
  shape part = any_part(g, v->shape);
  value *update = chance(g, 35) ? reshape_freely(g, v, part) : obtain(g, v->dtype, part, ANYTHING);
  keep(g, update_slice(g, v, update, NULL));
}

/* What a gather and a scatter have in common. */
typedef struct addressing {
  numbers window_dims, collapsed, operand_batching, indices_batching, index_map, sizes;
  int64_t vector_dim, num_vectors, index_limit;
  shape indices, windows; /* `windows` is a gather's result and a scatter's updates */
} addressing;

/* Gives each dimension of the operand a role, and returns the shape of one window. */
static shape choose_window(generator *g, addressing *a, shape operand) {
  shape one = {0};
  numbers order = permutation(g, operand.rank);
  a->sizes = any_part(g, operand);
  for (int d = 0; d < operand.rank; d++) {
    if (operand.rank > 1 && a->operand_batching.rank < 2 && chance(g, 12))
      append(&a->operand_batching, d);
    else if (operand.dims[d] && chance(g, d ? 35 : 65))
      append(&a->collapsed, d);
    else
      append(&one, a->sizes.dims[d]);
    if (contains(a->operand_batching, d) || contains(a->collapsed, d))
      a->sizes.dims[d] = min64(operand.dims[d], 1);
  }
  for (int i = 0; i < operand.rank; i++) {
    int64_t d = order.dims[i], room = operand.dims[d] - a->sizes.dims[d];
    if (contains(a->operand_batching, d) || !chance(g, room ? 75 : 15)) continue;
    a->index_limit = a->index_map.rank && chance(g, 70) ? min64(a->index_limit, room) : room;
    append(&a->index_map, d);
  }
  return one;
}

/* Returns the shape of the indices without their vector dimension. */
static shape choose_indices(generator *g, addressing *a, shape operand, int64_t window_elements) {
  int shared = a->operand_batching.rank;
  shape batch = repeated(1, shared + (int)between(g, chance(g, 85), 2));
  a->indices_batching = some_dims(g, shared, batch.rank);
  for (int i = 0; i < shared; i++)
    batch.dims[a->indices_batching.dims[i]] = operand.dims[a->operand_batching.dims[i]];
  for (int d = 0; d < batch.rank; d++) {
    int64_t room = g->max_elements / 4 / max64(elements_of(batch) * window_elements, 1);
    if (contains(a->indices_batching, d)) continue;
    batch.dims[d] = g->program->is_large ? between(g, 1, room) : any_size(g, min64(room, 64));
  }
  bool is_implicit = a->index_map.rank == 1 && chance(g, 30);
  a->vector_dim = is_implicit || chance(g, 60) ? batch.rank : below(g, batch.rank + 1);
  for (int d = 0; d <= batch.rank; d++) {
    if (d == a->vector_dim && !is_implicit) append(&a->indices, a->index_map.rank);
    if (d < batch.rank) append(&a->indices, batch.dims[d]);
  }
  for (int i = 0; i < shared; i++)
    a->indices_batching.dims[i] += a->indices_batching.dims[i] >= a->vector_dim;
  a->num_vectors = elements_of(batch);
  return batch;
}

static bool choose_addressing(generator *g, addressing *a, shape operand) {
  *a = (addressing){0};
  shape one = choose_window(g, a, operand);
  shape batch = choose_indices(g, a, operand, elements_of(one));
  int rank = one.rank + batch.rank;
  if (rank > MAX_RANK || (!a->index_map.rank && chance(g, 90))) return false;
  a->window_dims = chance(g, 60) ? other_dims(permutation(g, batch.rank), rank)
                                 : sorted(some_dims(g, one.rank, rank));
  for (int d = 0, i = 0, j = 0; d < rank; d++)
    append(&a->windows, contains(a->window_dims, d) ? one.dims[i++] : batch.dims[j++]);
  return max64(elements_of(a->windows), elements_of(a->indices)) <= g->max_elements;
}

static const char *addressing_text(generator *g, const addressing *a, const char *const names[5]) {
  const numbers lists[] = {a->window_dims, a->collapsed, a->operand_batching, a->indices_batching,
                           a->index_map};
  const char *text = "";
  for (size_t i = 0; i < COUNT_OF(lists); i++)
    text = format(g, "%s%s = %s, ", text, names[i], list_text(g, lists[i]));
  return format(g, "%sindex_vector_dim = %" PRId64, text, a->vector_dim);
}

void step_gather(generator *g) {
  static const char *const names[] = {"offset_dims", "collapsed_slice_dims",
                                      "operand_batching_dims", "start_indices_batching_dims",
                                      "start_index_map"};
  value *v = pick_with_rank(g, 1);
  addressing a;
  if (!choose_addressing(g, &a, v->shape)) return;
  value *indices = obtain_indices(g, any_integer_dtype(g), a.indices, a.index_limit);
  keep(g, emit(g, declare(g, v->dtype, a.windows, v->facts), "gather", VALUES(v, indices),
               format(g, "{dimension_numbers = #stablehlo.gather<%s>, slice_sizes = %s}",
                      addressing_text(g, &a, names), array_text(g, a.sizes))));
}

/* The last update in row-major order wins. */
static combination overwriting(generator *g, value *v) {
  value *old = declare(g, v->dtype, (shape){0}, v->facts);
  value *update = declare(g, v->dtype, (shape){0}, v->facts);
  scope body;
  open_scope(g, &body);
  return (combination){VALUES(v), .dtypes = {v->dtype}, .facts = {v->facts},
                       .region = close_region(g, &body, VALUES(old, update), VALUES(update))};
}

void step_scatter(generator *g) {
  static const char *const names[] = {"update_window_dims", "inserted_window_dims",
                                      "input_batching_dims", "scatter_indices_batching_dims",
                                      "scatter_dims_to_operand_dims"};
  value *v = pick_with_rank(g, 1);
  addressing a;
  if (!choose_addressing(g, &a, v->shape)) return;
  value *update = obtain(g, v->dtype, a.windows, ANYTHING);
  combination c =
      chance(g, 30) ? overwriting(g, update) : any_combination(g, update, a.num_vectors + 1, false);
  values operands = {0}, results = {0};
  for (int i = 0; i < c.inputs.count; i++) {

    value *target = coerce(g, v, c.inputs.items[i]->dtype, v->shape, SMALL);
    facts known = either(c.facts[i], target->facts);
    if (c.sums[i])
      known = total_facts(c.dtypes[i], either(c.inputs.items[i]->facts, target->facts),
                          a.num_vectors + 1);
    add_value(&operands, target);
    add_value(&results, declare(g, c.dtypes[i], v->shape, known));
  }
  add_value(&operands, obtain_indices(g, any_integer_dtype(g), a.indices, a.index_limit));
  for (int i = 0; i < c.inputs.count; i++) {
    add_value(&operands, c.inputs.items[i]);
    keep(g, results.items[i]);
  }
  write_op(g, results, "scatter", operands,
           format(g, "(%s) {scatter_dimension_numbers = #stablehlo.scatter<%s>}", c.region,
                  addressing_text(g, &a, names)));
}
