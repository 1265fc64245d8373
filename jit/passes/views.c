/* Nodes that only move elements. Chains of them collapse into one index map where they can. */
#include "jit/passes/graph.h"

enum { MAX_SPLICED_PIECES = 256 };

/* Adds scale * i[dim] to the map. False if it has no room for another term. */
static bool add_term(axis_map *map, int64_t dim, int64_t scale) {
  for (int t = 0; t < 2 && scale; t++) {
    if (map->scales[t] && map->dims[t] != dim) continue;
    map->dims[t] = dim;
    map->scales[t] += scale;
    return true;
  }
  return !scale;
}

/* An index along a dimension of one is zero. Dropping such terms gives equal maps one form. */
static axis_map without_unit_terms(axis_map map, kiln_type type) {
  axis_map plain = map;
  plain.dims[0] = plain.dims[1] = plain.scales[0] = plain.scales[1] = 0;
  for (int t = 0; t < 2; t++)
    if (map.scales[t] && type.dims[map.dims[t]] > 1) add_term(&plain, map.dims[t], map.scales[t]);
  return plain;
}

/* Writes the maps that lead through `outer` and then through the view `inner`. */
static bool compose(const axis_map *outer, const node *inner, axis_map *out) {
  for (int d = 0; d < inner->num_axes; d++) {
    const axis_map *map = &inner->axes[d];
    out[d] = (axis_map){.offset = map->offset};
    for (int t = 0; t < 2 && map->scales[t]; t++) {
      const axis_map *through = &outer[map->dims[t]];
      out[d].offset += map->scales[t] * through->offset;
      for (int u = 0; u < 2; u++)
        if (!add_term(&out[d], through->dims[u], map->scales[t] * through->scales[u])) return false;
    }
  }
  return true;
}

static void axis_span(const axis_map *map, kiln_type type, int64_t *first, int64_t *last) {
  *first = *last = map->offset;
  for (int t = 0; t < 2; t++)
    if (map->scales[t])
      *(map->scales[t] < 0 ? first : last) += map->scales[t] * (type.dims[map->dims[t]] - 1);
}

static node *view_within_piece(graph *g, const node *concat, kiln_type type, axis_map *axes) {
  int64_t first, last;
  axis_span(&axes[concat->value], type, &first, &last);
  int piece = 0;
  for (int past = concat->num_operands; piece + 1 < past;) {
    int middle = (piece + past) / 2;
    *(concat->starts[middle] <= first ? &piece : &past) = middle;
  }
  if (first < 0 || last >= concat->starts[piece + 1]) return NULL;
  axes[concat->value].offset -= concat->starts[piece];
  return graph_view(g, concat->operands[piece], type, axes);
}

static node *one_element(graph *g, const node *constant, kiln_type type, const axis_map *axes) {
  int64_t index = 0;
  for (int d = 0; d < constant->type.rank; d++) {
    if (axes[d].scales[0]) return NULL;
    index = index * constant->type.dims[d] + axes[d].offset;
  }
  return graph_splat(g, type, scalar_load(type.dtype, constant->data, index));
}

static node *simplify_view(graph *g, const node *source, kiln_type type, axis_map *axes) {
  axis_map composed[MAX_DIMS];
  if (source->kind == NODE_CONSTANT) return one_element(g, source, type, axes);
  if (source->kind == NODE_CONCAT) return view_within_piece(g, source, type, axes);
  if (source->kind == NODE_VIEW && source->num_operands == 1 && compose(axes, source, composed))
    return graph_view(g, source->operands[0], type, composed);
  return NULL;
}

bool keeps_order(const node *n) {
  if (n->kind != NODE_VIEW) return n->kind == NODE_RESHAPE;
  const node *source = n->operands[0];
  if (n->num_operands > 1 || n->elements != source->elements) return false;
  int64_t previous = -1;
  for (int d = 0; d < n->num_axes; d++) {
    const axis_map *map = &n->axes[d];
    if (source->type.dims[d] == 1) continue;
    if (map->scales[0] != 1 || map->scales[1] || map->dims[0] <= previous ||
        n->type.dims[map->dims[0]] != source->type.dims[d])
      return false;
    previous = map->dims[0];
  }
  return true;
}

node *graph_shifted_view(graph *g, node *source, kiln_type type, const axis_map *axes,
                         node *const *shifts, int num_shifts) {
  type.dtype = source->type.dtype;
  node *zeros = graph_splat(g, type, 0);
  if (!zeros->elements) return zeros;
  if (source->kind == NODE_SPLAT) return graph_splat(g, type, (scalar)source->value);
  axis_map plain[MAX_DIMS];
  for (int d = 0; d < source->type.rank; d++) plain[d] = without_unit_terms(axes[d], type);
  node *simpler = num_shifts ? NULL : simplify_view(g, source, type, plain);
  if (simpler) return simpler;
  node *operands[1 + MAX_DIMS] = {source};
  for (int i = 0; i < num_shifts; i++) operands[1 + i] = shifts[i];
  node view = {.kind = NODE_VIEW,
               .type = type,
               .elements = zeros->elements,
               .num_operands = 1 + num_shifts,
               .operands = operands,
               .num_axes = source->type.rank,
               .axes = plain};
  if (type_same_shape(type, source->type) && keeps_order(&view)) return source;
  return graph_intern(g, &view);
}

node *graph_view(graph *g, node *source, kiln_type type, const axis_map *axes) {
  return graph_shifted_view(g, source, type, axes, NULL, 0);
}

node *graph_broadcast(graph *g, node *source, kiln_type type) {
  return graph_view(g, source, type, (axis_map[MAX_DIMS]){0});
}

node *graph_transpose(graph *g, node *source, const int64_t *order) {
  shape result = {.rank = source->type.rank};
  axis_map axes[MAX_DIMS];
  for (int d = 0; d < result.rank; d++) {
    result.dims[d] = source->type.dims[order[d]];
    axes[order[d]] = axis_from(d);
  }
  return graph_view(g, source, shape_type(&result, source->type.dtype), axes);
}

node *graph_slice(graph *g, node *source, int64_t dim, int64_t start, int64_t count,
                  int64_t stride) {
  shape result = shape_of(source->type);
  axis_map axes[MAX_DIMS];
  for (int d = 0; d < result.rank; d++) axes[d] = axis_from(d);
  result.dims[dim] = count;
  axes[dim] = (axis_map){.dims = {dim}, .scales = {stride}, .offset = start};
  return graph_view(g, source, shape_type(&result, source->type.dtype), axes);
}

/* Succeeds if the shapes differ only in dimensions of one. */
static bool match_dims(kiln_type source, kiln_type result, axis_map *axes) {
  int next = 0;
  for (int d = 0; d < source.rank; d++) {
    axes[d] = (axis_map){0};
    if (source.dims[d] == 1) continue;
    while (next < result.rank && result.dims[next] == 1) next++;
    if (next == result.rank || result.dims[next] != source.dims[d]) return false;
    axes[d] = axis_from(next++);
  }
  return true;
}

node *graph_reshape(graph *g, node *source, kiln_type type) {
  type.dtype = source->type.dtype;
  while (keeps_order(source)) source = source->operands[0];
  if (source->kind == NODE_SPLAT) return graph_splat(g, type, (scalar)source->value);
  axis_map axes[MAX_DIMS];
  if (match_dims(source->type, type, axes)) return graph_view(g, source, type, axes);
  return graph_intern(
      g, &(node){.kind = NODE_RESHAPE, .type = type, .num_operands = 1, .operands = &source});
}

node *graph_pad(graph *g, node *source, node *fill, kiln_type type, const axis_map *axes) {
  if (!source->elements) return graph_broadcast(g, fill, type);
  bool only_crops = true;
  axis_map cropped[MAX_DIMS];
  for (int d = 0; d < type.rank; d++) {
    only_crops &= axes[d].scales[0] == 1 && axes[d].offset <= 0 &&
                  type.dims[d] - axes[d].offset <= source->type.dims[d];
    cropped[d] = (axis_map){.dims = {d}, .scales = {1}, .offset = -axes[d].offset};
  }
  if (only_crops) return graph_view(g, source, type, cropped);
  return graph_intern(g, &(node){.kind = NODE_PAD,
                                 .type = with_dtype(type, source->type.dtype),
                                 .num_operands = 2,
                                 .operands = (node *[]){source, fill},
                                 .num_axes = type.rank,
                                 .axes = axes});
}

static bool is_concat_along(const node *n, int64_t dim) {
  return n->kind == NODE_CONCAT && n->value == dim;
}

node *graph_concat(graph *g, node *const *pieces, int count, kiln_type type, int64_t dim) {
  /* JAX builds a wide concatenation as a tree. One that grows by appending is left as a chain,
   * since each of its links may be in use. */
  bool is_tree = count > 1 && is_concat_along(pieces[0], dim) && is_concat_along(pieces[1], dim) &&
                 pieces[0] != pieces[1];
  VEC(node *) kept = {0};
  for (int i = 0; i < count; i++) {
    bool spliced =
        is_tree && is_concat_along(pieces[i], dim) && pieces[i]->num_operands <= MAX_SPLICED_PIECES;
    for (int j = 0; spliced && j < pieces[i]->num_operands; j++)
      VEC_PUSH(g->arena, &kept, pieces[i]->operands[j]);
    if (!spliced && pieces[i]->elements) VEC_PUSH(g->arena, &kept, pieces[i]);
  }
  if (kept.count == 1) return kept.items[0];
  int64_t *starts = NEW_ARRAY(g->arena, int64_t, kept.count + 1);
  for (size_t i = 0; i < kept.count; i++) starts[i + 1] = starts[i] + kept.items[i]->type.dims[dim];
  return graph_intern(g, &(node){.kind = NODE_CONCAT,
                                 .starts = starts,
                                 .type = type,
                                 .value = dim,
                                 .num_operands = (int)kept.count,
                                 .operands = kept.items});
}
