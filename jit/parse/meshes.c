/* Meshes of devices. They serve sharding annotations, which are dropped, and collectives that name
 * their groups by axis. */
#include "jit/parse/parser.h"

typedef struct mesh_axis {
  span name;
  int64_t size;
} mesh_axis;

typedef struct mesh {
  int rank;
  mesh_axis axes[KILN_MAX_RANK];
  int64_t size;
  VEC(int64_t) device_ids; /* none if they count up from 0 */
} mesh;

static void add_axis(parser *p, mesh *m, span name) {
  const char *at = p->cursor;
  int64_t size = parse_integer(p);
  if (size < 1) INVALID(p, at, "the size of an axis must be positive");
  if (m->rank == KILN_MAX_RANK || size > MAX_GROUP_IDS / m->size)
    UNSUPPORTED(p, at, "a mesh has more than %d axes or %d devices", KILN_MAX_RANK, MAX_GROUP_IDS);
  m->axes[m->rank++] = (mesh_axis){name, size};
  m->size *= size;
}

/* '<' '[' (name '=' size),* ']' (',' 'device_ids' '=' '[' id,* ']')? '>' */
static const mesh *parse_axes(parser *p) {
  mesh *m = NEW(p->arena, mesh);
  m->size = 1;
  if (scan_peek(p) == '#') scan_name(p, '#');
  scan_expect(p, '<');
  FOR_EACH_ITEM(p, '[', ']') {
    span name = scan_string(p);
    scan_expect(p, '=');
    add_axis(p, m, name);
  }
  if (scan_if(p, ',')) {
    const char *at = p->cursor;
    scan_expect_word(p, "device_ids");
    scan_expect(p, '=');
    FOR_EACH_ITEM(p, '[', ']') VEC_PUSH(p->arena, &m->device_ids, parse_integer(p));
    if (m->device_ids.count != (size_t)m->size)
      INVALID(p, at, "a mesh needs an id for each device");
  }
  scan_expect(p, '>');
  return m;
}

static bool parse_mesh_entry(parser *p, span key, void *state) {
  symbol *draft = state;
  if (span_is(key, "sym_name"))
    draft->name = scan_string(p);
  else if (span_is(key, "mesh"))
    draft->mesh = parse_axes(p);
  else
    return false;
  return true;
}

void parse_mesh(parser *p, bool is_generic) {
  symbol draft = {.name = {"", 0}};
  if (is_generic) {
    parse_empty_parentheses(p);
    parse_dictionary(p, parse_mesh_entry, &draft);
  } else {
    draft.name = scan_name(p, '@');
    scan_expect(p, '=');
    draft.mesh = parse_axes(p);
  }
  parse_dictionary(p, parse_mesh_entry, &draft);
  if (is_generic) parse_empty_signature(p);
  parse_symbol(p, &p->meshes, draft.name)->mesh = draft.mesh;
}

static void expect_field(parser *p, const char *name) {
  scan_expect_word(p, name);
  scan_expect(p, '=');
}

static const mesh *parse_mesh_reference(parser *p) {
  const char *at = p->cursor;
  if (scan_peek(p) != '@') UNSUPPORTED(p, at, "only a mesh that sdy.mesh names is supported here");
  const symbol *entry = parse_symbol(p, &p->meshes, scan_name(p, '@'));
  if (!entry->mesh) INVALID(p, at, "no mesh @%.*s comes before this", SPAN_ARGS(entry->name));
  return entry->mesh;
}

/* '#stablehlo.axis_ref<' 'name' '=' string '>' */
static int parse_axis_reference(parser *p, const mesh *m) {
  scan_name(p, '#');
  scan_expect(p, '<');
  expect_field(p, "name");
  const char *at = p->cursor;
  span name = scan_string(p);
  if (!scan_if(p, '>')) UNSUPPORTED(p, at, "groups along part of an axis are not supported");
  for (int d = 0; d < m->rank; d++)
    if (span_equal(name, m->axes[d].name)) return d;
  INVALID(p, at, "the mesh has no axis '%.*s'", SPAN_ARGS(name));
}

/* The mesh's ids, with its axes in the order given. */
static int64_t *transposed_ids(parser *p, const mesh *m, const int *order) {
  int64_t strides[KILN_MAX_RANK], *ids = NEW_ARRAY(p->arena, int64_t, m->size);
  for (int64_t d = m->rank - 1, stride = 1; d >= 0; stride *= m->axes[d--].size)
    strides[d] = stride;
  for (int64_t i = 0; i < m->size; i++) {
    int64_t place = 0, rest = i;
    for (int k = m->rank - 1; k >= 0; k--) {
      place += rest % m->axes[order[k]].size * strides[order[k]];
      rest /= m->axes[order[k]].size;
    }
    ids[i] = m->device_ids.count ? m->device_ids.items[place] : place;
  }
  return ids;
}

/* A group's members differ along the axes that are named, and agree along the others. */
int_matrix parse_mesh_groups(parser *p) {
  const char *at = p->cursor;
  scan_name(p, '#');
  scan_expect(p, '<');
  expect_field(p, "mesh");
  const mesh *m = parse_mesh_reference(p);
  scan_expect(p, ',');
  expect_field(p, "axes");
  int named[KILN_MAX_RANK], order[KILN_MAX_RANK], num_named = 0, rank = 0;
  bool is_named[KILN_MAX_RANK] = {false};
  int64_t members = 1;
  FOR_EACH_ITEM(p, '[', ']') {
    int axis = parse_axis_reference(p, m);
    if (is_named[axis]) INVALID(p, at, "an axis is named twice");
    is_named[named[num_named++] = axis] = true;
    members *= m->axes[axis].size;
  }
  scan_expect(p, '>');
  for (int d = 0; d < m->rank; d++)
    if (!is_named[d]) order[rank++] = d;
  for (int i = 0; i < num_named; i++) order[rank++] = named[i];
  parse_spend(p, at, m->size);
  return (int_matrix){transposed_ids(p, m, order), (int)(m->size / members), (int)members};
}
