/* The two ways to write a sharding: Shardy's attribute, and HLO's string. */
#include <inttypes.h>

#include "jit/parse/mesh.h"

/* The cut along these axes, which is to join those of `s`. NULL if it would have one piece. */
static const cut *cut_along(parser *p, const char *at, const mesh *m, axis_list axes,
                            const sharding *s) {
  bool is_whole = true;
  for (size_t i = 0; i < axes.count; i++) is_whole &= axes.items[i].size == 1;
  if (is_whole) return NULL;
  const cut *c = cut_of_groups(p->arena, p->annotations, mesh_groups(p, at, m, axes));
  if (!c)
    INVALID(p, at, "a sharding must name each of the program's %d devices once, but has %" PRId64,
            p->annotations->num_devices, m->size);
  if (!tiling_admits(&s->tiling, c)) INVALID(p, at, "an axis is named twice");
  return c;
}

static void make_maximal(parser *p, const char *at, sharding *s, int64_t device) {
  if (device < 0 || device >= p->annotations->num_devices)
    INVALID(p, at, "a sharding names device %" PRId64 ", but the program has %d", device,
            p->annotations->num_devices);
  s->is_maximal = true;
  s->device = (int)device;
}

static sharding *new_sharding(parser *p) {
  sharding *s = NEW(p->arena, sharding);
  s->fold = OP_ADD;
  return s;
}

/* Shardy */

static bool is_listed(const name_list *names, span name) {
  for (size_t i = 0; i < names->count; i++)
    if (span_equal(names->items[i], name)) return true;
  return false;
}

static axis_list axes_named(parser *p, const mesh *m, const name_list *names) {
  axis_list axes = {0};
  for (int i = 0; i < m->rank; i++)
    if (is_listed(names, m->names[i])) VEC_PUSH(p->arena, &axes, mesh_axis_at(m, i));
  return axes;
}

/* '{' (axis | '?'),* '}' */
static axis_list parse_axis_set(parser *p, const mesh *m, const name_list *only, bool *is_open) {
  axis_list axes = {0};
  FOR_EACH_ITEM(p, '{', '}') {
    *is_open = scan_if(p, '?');
    if (*is_open) continue;
    mesh_axis axis = parse_mesh_axis(p, m);
    if (!only || is_listed(only, axis.name)) VEC_PUSH(p->arena, &axes, axis);
  }
  return axes;
}

/* '[' (axes priority?),* ']' */
static void parse_dimensions(parser *p, const mesh *m, const name_list *only, sharding *s) {
  int d = 0;
  FOR_EACH_ITEM(p, '[', ']') {
    const char *at = p->cursor;
    if (d == KILN_MAX_RANK) UNSUPPORTED(p, at, "a sharding has more than %d dimensions", d);
    bool is_open = false;
    s->tiling.cuts[d] = cut_along(p, at, m, parse_axis_set(p, m, only, &is_open), s);
    s->open_dims |= (uint32_t)is_open << d++;
    if (scan_peek(p) == 'p') scan_word(p, "a priority");
  }
}

/* ('replicated' | 'unreduced') '=' fold? axes */
static void parse_other_axes(parser *p, const mesh *m, const name_list *only, sharding *s) {
  const char *at = p->cursor;
  bool is_unreduced = scan_if_word(p, "unreduced");
  if (!is_unreduced) scan_expect_word(p, "replicated");
  scan_expect(p, '=');
  if (scan_if_word(p, "max"))
    s->fold = OP_MAXIMUM;
  else if (scan_if_word(p, "min"))
    s->fold = OP_MINIMUM;
  else
    scan_if_word(p, "sum");
  axis_list axes = parse_axis_set(p, m, only, &(bool){false});
  if (is_unreduced) s->terms = cut_along(p, at, m, axes, s);
}

/* '#sdy.sharding'? '<' mesh ',' dimensions (',' other-axes)* '>' */
static const sharding *parse_shardy(parser *p, const name_list *only) {
  const char *at = p->cursor;
  sharding *s = new_sharding(p);
  if (scan_peek(p) == '#') scan_name(p, '#');
  scan_expect(p, '<');
  const mesh *m = parse_mesh_reference(p);
  if (only) s->manual = cut_along(p, at, m, axes_named(p, m, only), s);
  if (!m->rank && m->device_ids.count) make_maximal(p, at, s, m->device_ids.items[0]);
  scan_expect(p, ',');
  parse_dimensions(p, m, only, s);
  while (scan_if(p, ',')) parse_other_axes(p, m, only, s);
  scan_expect(p, '>');
  return s;
}

/* HLO. Its tile assignment is read as a mesh with an axis for each dimension. */

static mesh *parse_sizes(parser *p) {
  mesh *m = mesh_create(p);
  FOR_EACH_ITEM(p, '[', ']') parse_mesh_size(p, m, (span){"", 0});
  return m;
}

/* '<=' sizes ('T' '(' permutation ')')?, which is an iota of those sizes, transposed. */
static int_list parse_iota_ids(parser *p) {
  const char *at = p->cursor;
  scan_expect(p, '=');
  const mesh *iota = parse_sizes(p);
  axis_list order = {0};
  if (scan_if(p, 'T')) {
    FOR_EACH_ITEM(p, '(', ')') {
      int64_t index = parse_integer(p);
      if (index < 0 || index >= iota->rank) INVALID(p, at, "expected a permutation");
      VEC_PUSH(p->arena, &order, mesh_axis_at(iota, (int)index));
    }
  }
  return (int_list){mesh_groups(p, at, iota, order).items, (int)iota->size};
}

/* '=' sizes (iota | id,+) */
static const mesh *parse_tile_assignment(parser *p) {
  const char *at = p->cursor;
  scan_expect(p, '=');
  mesh *m = parse_sizes(p);
  if (scan_if(p, '<')) {
    int_list ids = parse_iota_ids(p);
    for (int i = 0; i < ids.count; i++) VEC_PUSH(p->arena, &m->device_ids, ids.items[i]);
  } else {
    do VEC_PUSH(p->arena, &m->device_ids, parse_integer(p));
    while (scan_if(p, ','));
  }
  mesh_check_ids(p, m, at);
  return m;
}

static const cut *cut_of_axis(parser *p, const char *at, const mesh *m, int index,
                              const sharding *s) {
  mesh_axis axis = mesh_axis_at(m, index);
  return cut_along(p, at, m, (axis_list){&axis, 1, 1}, s);
}

/* assignment ('last_tile_dim_replicate' | 'last_tile_dims' '=' '{' kind,* '}')? */
static void parse_tiles(parser *p, sharding *s) {
  const char *at = p->cursor;
  const mesh *m = parse_tile_assignment(p);
  int extra = scan_if_word(p, "last_tile_dim_replicate"), unreduced = -1;
  if (scan_if_word(p, "last_tile_dims")) {
    scan_expect(p, '=');
    FOR_EACH_ITEM(p, '{', '}') {
      if (span_is(scan_word(p, "a kind of dimension"), "unreduced")) unreduced = extra;
      extra++;
    }
  }
  int rank = m->rank - extra;
  if (rank < 0) INVALID(p, at, "the sharding has too few dimensions");
  for (int d = 0; d < rank; d++) s->tiling.cuts[d] = cut_of_axis(p, at, m, d, s);
  if (unreduced >= 0) s->terms = cut_of_axis(p, at, m, rank + unreduced, s);
}

/* Of a tuple's shardings, this is the first. What follows the part that matters is not read. */
static const sharding *parse_hlo(parser *p) {
  const char *at = p->cursor;
  sharding *s = new_sharding(p);
  scan_expect(p, '"');
  scan_expect(p, '{');
  while (scan_peek(p) == '{') scan_expect(p, '{');
  if (scan_if_word(p, "devices")) {
    parse_tiles(p, s);
  } else if (scan_if_word(p, "maximal")) {
    scan_expect_word(p, "device");
    scan_expect(p, '=');
    make_maximal(p, at, s, parse_integer(p));
  } else if (scan_if_word(p, "unreduced")) {
    int count = p->annotations->num_devices;
    s->terms = cut_of_axis(p, at, &(mesh){.rank = 1, .sizes = {count}, .size = count}, 0, s);
  } else if (scan_if_word(p, "unknown")) {
    s->open_dims = UINT32_MAX;
  } else if (!scan_if_word(p, "replicated") && !scan_if_word(p, "manual") && scan_peek(p) != '}') {
    parse_expected(p, "a sharding");
  }
  return s;
}

sharding_list parse_shardings_at(parser *p, const char *at, const name_list *only) {
  const char *cursor = p->cursor;
  p->cursor = at;
  sharding_list list = {0};
  if (span_starts_with((span){at, (size_t)(p->end - at)}, "#sdy.sharding_per_value")) {
    scan_name(p, '#');
    scan_expect(p, '<');
  }
  if (scan_peek(p) == '[')
    FOR_EACH_ITEM(p, '[', ']') VEC_PUSH(p->arena, &list, parse_shardy(p, only));
  else
    VEC_PUSH(p->arena, &list, scan_peek(p) == '"' ? parse_hlo(p) : parse_shardy(p, only));
  p->cursor = cursor;
  return list;
}

const sharding *parse_sharding_at(parser *p, const char *at) {
  if (!at || !parse_is_sharded(p)) return NULL;
  sharding_list list = parse_shardings_at(p, at, NULL);
  return list.count ? list.items[0] : NULL;
}
