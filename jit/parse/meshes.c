#include "jit/parse/mesh.h"

mesh *mesh_create(parser *p) {
  mesh *m = NEW(p->arena, mesh);
  m->size = 1;
  return m;
}

void parse_mesh_size(parser *p, mesh *m, span name) {
  const char *at = p->cursor;
  int64_t size = parse_integer(p);
  if (size < 1) INVALID(p, at, "the size of an axis must be positive");
  if (m->rank == KILN_MAX_RANK || size > MAX_GROUP_IDS / m->size)
    UNSUPPORTED(p, at, "a mesh has more than %d axes or %d devices", KILN_MAX_RANK, MAX_GROUP_IDS);
  m->names[m->rank] = name;
  m->sizes[m->rank++] = size;
  m->size *= size;
}

void mesh_check_ids(parser *p, const mesh *m, const char *at) {
  if (m->device_ids.count != (size_t)m->size) INVALID(p, at, "a mesh needs an id for each device");
}

static void expect_field(parser *p, const char *name) {
  scan_expect_word(p, name);
  scan_expect(p, '=');
}

/* Defining meshes */

/* name '=' size | '<' 'name' '=' name ',' 'size' '=' size '>' */
static void parse_axis_definition(parser *p, mesh *m) {
  bool has_fields = scan_if(p, '<');
  if (has_fields) expect_field(p, "name");
  span name = scan_string(p);
  if (has_fields) {
    scan_expect(p, ',');
    scan_expect_word(p, "size");
  }
  scan_expect(p, '=');
  parse_mesh_size(p, m, name);
  if (has_fields) scan_expect(p, '>');
}

static void parse_device_ids(parser *p, mesh *m) {
  const char *at = p->cursor;
  if (scan_peek(p) == '[') {
    FOR_EACH_ITEM(p, '[', ']') VEC_PUSH(p->arena, &m->device_ids, parse_integer(p));
    return;
  }
  kiln_type type;
  ir_constant ids = parse_dense(p, &type, NULL);
  if (type.dtype != KILN_I64 || type_elements(type) != m->size) return;
  parse_spend(p, at, m->size);
  for (int64_t i = 0; i < m->size; i++)
    VEC_PUSH(p->arena, &m->device_ids,
             (int64_t)scalar_load(KILN_I64, ids.data, ids.is_splat ? 0 : i));
}

/* '<' ('axes' '=')? '[' axis,* ']' (',' 'device_ids' '=' ids)? '>' */
static const mesh *parse_axes(parser *p) {
  mesh *m = mesh_create(p);
  if (scan_peek(p) == '#') scan_name(p, '#');
  scan_expect(p, '<');
  if (scan_peek(p) != '[') expect_field(p, "axes");
  FOR_EACH_ITEM(p, '[', ']') parse_axis_definition(p, m);
  if (scan_if(p, ',')) {
    const char *at = p->cursor;
    expect_field(p, "device_ids");
    parse_device_ids(p, m);
    mesh_check_ids(p, m, at);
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

/* Using them */

/* A module that JAX merged out of several has meshes between its functions. Each starts a line. */
static void parse_later_meshes(parser *p) {
  const char *from = p->cursor;
  for (const char *at = from; (at = memchr(at, '\n', (size_t)(p->end - at))); at = p->cursor) {
    scan_resume(p, at);
    span line = {p->cursor, (size_t)(p->end - p->cursor)};
    if (!span_starts_with(line, "sdy.mesh") && !span_starts_with(line, "\"sdy.mesh\"")) continue;
    scan_key(p, "a mesh");
    parse_mesh(p, *line.text == '"');
    p->cursor = line.text;
  }
  p->cursor = from;
}

const mesh *parse_mesh_reference(parser *p) {
  const char *at = p->cursor;
  if (scan_if_word(p, "mesh") || scan_peek(p) == '#') return parse_axes(p);
  const symbol *entry = parse_symbol(p, &p->meshes, scan_name(p, '@'));
  if (!entry->mesh) parse_later_meshes(p);
  if (!entry->mesh) INVALID(p, at, "there is no mesh @%.*s", SPAN_ARGS(entry->name));
  return entry->mesh;
}

mesh_axis mesh_axis_at(const mesh *m, int index) {
  mesh_axis axis = {m->names[index], 1, m->sizes[index]};
  for (int d = index + 1; d < m->rank; d++) axis.stride *= m->sizes[d];
  return axis;
}

/* '(' before ')' size, where `before` is the size of the axis's more major parts. */
static mesh_axis parse_part_of_axis(parser *p, mesh_axis whole) {
  const char *at = p->cursor;
  scan_expect(p, '(');
  int64_t before = parse_integer(p);
  scan_expect(p, ')');
  int64_t size = parse_integer(p);
  if (before < 1 || size < 1 || whole.size % before || whole.size / before % size)
    INVALID(p, at, "this is not a part of the axis '%.*s'", SPAN_ARGS(whole.name));
  return (mesh_axis){whole.name, whole.stride * (whole.size / before / size), size};
}

mesh_axis parse_mesh_axis(parser *p, const mesh *m) {
  const char *at = p->cursor;
  span name = scan_string(p);
  int index = 0;
  while (index < m->rank && !span_equal(name, m->names[index])) index++;
  if (index == m->rank) INVALID(p, at, "the mesh has no axis '%.*s'", SPAN_ARGS(name));
  mesh_axis axis = mesh_axis_at(m, index);
  return scan_if(p, ':') ? parse_part_of_axis(p, axis) : axis;
}

static bool is_major_to(mesh_axis a, mesh_axis b) {
  return a.stride % (b.stride * b.size) == 0;
}

/* Those of size 1 say nothing, and are left out. */
static axis_list distinct_axes(parser *p, const char *at, axis_list axes) {
  axis_list kept = {0};
  for (size_t i = 0; i < axes.count; i++) {
    mesh_axis axis = axes.items[i];
    if (axis.size == 1) continue;
    for (size_t k = 0; k < kept.count; k++)
      if (!is_major_to(axis, kept.items[k]) && !is_major_to(kept.items[k], axis))
        INVALID(p, at, "an axis is named twice");
    VEC_PUSH(p->arena, &kept, axis);
  }
  return kept;
}

static bool starts_group(axis_list axes, int64_t place) {
  for (size_t i = 0; i < axes.count; i++)
    if (place / axes.items[i].stride % axes.items[i].size) return false;
  return true;
}

/* How far in the mesh a group's member is from its first. */
static int64_t offset_of_member(axis_list axes, int64_t member) {
  int64_t offset = 0;
  for (size_t i = axes.count; i--; member /= axes.items[i].size)
    offset += member % axes.items[i].size * axes.items[i].stride;
  return offset;
}

int_matrix mesh_groups(parser *p, const char *at, const mesh *m, axis_list axes) {
  parse_spend(p, at, m->size);
  axes = distinct_axes(p, at, axes);
  int64_t members = 1, *ids = NEW_ARRAY(p->arena, int64_t, m->size), *next = ids;
  for (size_t i = 0; i < axes.count; i++) members *= axes.items[i].size;
  for (int64_t first = 0; first < m->size; first++) {
    if (!starts_group(axes, first)) continue;
    for (int64_t member = 0; member < members; member++) {
      int64_t place = first + offset_of_member(axes, member);
      *next++ = m->device_ids.count ? m->device_ids.items[place] : place;
    }
  }
  return (int_matrix){ids, (int)(m->size / members), (int)members};
}

/* '#stablehlo.axis_ref<' 'name' '=' name (',' 'sub_axis_info' '=' part)? '>' */
static mesh_axis parse_axis_reference(parser *p, const mesh *m) {
  scan_name(p, '#');
  scan_expect(p, '<');
  expect_field(p, "name");
  mesh_axis axis = parse_mesh_axis(p, m);
  if (scan_if(p, ',')) {
    expect_field(p, "sub_axis_info");
    axis = parse_part_of_axis(p, axis);
  }
  scan_expect(p, '>');
  return axis;
}

int_matrix parse_mesh_groups(parser *p) {
  const char *at = p->cursor;
  scan_name(p, '#');
  scan_expect(p, '<');
  expect_field(p, "mesh");
  const mesh *m = parse_mesh_reference(p);
  scan_expect(p, ',');
  expect_field(p, "axes");
  axis_list axes = {0};
  FOR_EACH_ITEM(p, '[', ']') VEC_PUSH(p->arena, &axes, parse_axis_reference(p, m));
  scan_expect(p, '>');
  return mesh_groups(p, at, m, axes);
}
