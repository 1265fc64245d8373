/* Shardy's attributes, and those with which VHLO names groups of devices by the axes of a mesh. */
#include "base/numbers.h"
#include "jit/bytecode/decoder.h"

enum {
  SDY_MANUAL_AXES,
  SDY_MESH_AXIS,
  SDY_MESH,
  SDY_SUB_AXIS,
  SDY_AXIS,
  SDY_DIMENSION,
  SDY_SHARDING,
  SDY_SHARDINGS,
  SDY_UNREDUCED_SHARDING = 15,
  SDY_UNREDUCED_SHARDINGS,
  SDY_FOLDED_SHARDING,
  VHLO_SUB_AXIS = 21,
  VHLO_AXIS,
  VHLO_GROUPS,
  VHLO_MESH_AXIS,
  VHLO_MESH,
};

bool is_sharding_code(dialect owner, uint64_t code) {
  if (owner == DIALECT_VHLO) return code >= VHLO_SUB_AXIS && code <= VHLO_MESH;
  return code <= SDY_SHARDINGS || (code >= SDY_UNREDUCED_SHARDING && code <= SDY_FOLDED_SHARDING);
}

static void emit_next(decoder *d, stream *s, const char *before) {
  emit_text(d, before);
  emit_attribute(d, TAKE(d, s, attributes));
}

/* Returns whether it had any items. */
static bool emit_items(decoder *d, stream *s, const char *before) {
  emit_text(d, before);
  size_t count = take_count(d, s);
  for (size_t i = 0; i < count; i++) emit_next(d, s, i ? ", " : "");
  return count;
}

static void emit_mesh(decoder *d, stream s) {
  emit_items(d, &s, "#sdy.mesh<[");
  size_t count = take_count(d, &s);
  for (size_t i = 0; i < count; i++) {
    emit_text(d, i ? ", " : "], device_ids=[");
    emit_integer(d, take_signed(d, &s));
  }
  emit_text(d, "]>");
}

static void emit_axis(decoder *d, stream s) {
  emit_string(d, *TAKE(d, &s, strings));
  const encoded *part = take_optional(d, &s);
  if (!part) return;
  emit_text(d, ":");
  emit_attribute(d, part);
}

/* Its priority is left out. */
static void emit_dimension(decoder *d, stream s) {
  bool has_axes = emit_items(d, &s, "{");
  emit_text(d, take_byte(d, &s) ? "}" : has_axes ? ", ?}" : "?}");
}

/* So are the axes along which it must be replicated. */
static void emit_sharding(decoder *d, stream s, uint64_t code) {
  static const char *const folds[] = {", unreduced={", ", unreduced=max{", ", unreduced=min{"};
  emit_next(d, &s, "#sdy.sharding<");
  emit_items(d, &s, ", [");
  emit_text(d, "]");
  skip_list(d, &s);
  if (code != SDY_SHARDING) {
    stream axes = s;
    skip_list(d, &s);
    uint64_t fold = code == SDY_FOLDED_SHARDING ? (uint64_t)take_signed(d, &s) : 0;
    emit_items(d, &axes, folds[checked_index(d, fold, COUNT_OF(folds))]);
    emit_text(d, "}");
  }
  emit_text(d, ">");
}

/* A mesh that has a name is given by a string. */
static void emit_groups(decoder *d, stream s) {
  const encoded *mesh = TAKE(d, &s, attributes);
  emit_text(d, "#stablehlo.replica_group_mesh_axes<mesh = ");
  if (form_of(d, mesh, &(stream){0}) == FORM_STRING) emit_text(d, "@");
  emit_attribute(d, mesh);
  emit_next(d, &s, ", axes = ");
  emit_text(d, ">");
}

static void emit_vhlo_mesh(decoder *d, stream s) {
  emit_next(d, &s, "#sdy.mesh<");
  const encoded *ids = take_optional(d, &s);
  if (ids) {
    emit_text(d, ", device_ids=");
    emit_attribute(d, ids);
  }
  emit_text(d, ">");
}

static void emit_size(decoder *d, stream *s, const char *before) {
  emit_text(d, before);
  emit_integer(d, take_signed(d, s));
}

void emit_sharding_part(decoder *d, stream s) {
  uint64_t code = take_varint(d, &s);
  switch (code) {
  case SDY_MANUAL_AXES:
    emit_items(d, &s, "{");
    emit_text(d, "}");
    break;
  case SDY_MESH_AXIS:
    emit_string(d, *TAKE(d, &s, strings));
    emit_size(d, &s, "=");
    break;
  case VHLO_MESH_AXIS:
    emit_next(d, &s, "");
    emit_size(d, &s, "=");
    break;
  case SDY_SUB_AXIS:
  case VHLO_SUB_AXIS:
    emit_size(d, &s, "(");
    emit_size(d, &s, ")");
    break;
  case SDY_SHARDINGS:
  case SDY_UNREDUCED_SHARDINGS:
    emit_items(d, &s, "#sdy.sharding_per_value<[");
    emit_text(d, "]>");
    break;
  case VHLO_AXIS:
    emit_next(d, &s, "#stablehlo.axis_ref<name = ");
    if (take_varint(d, &s)) emit_next(d, &s, ", sub_axis_info = ");
    emit_text(d, ">");
    break;
  case SDY_MESH: emit_mesh(d, s); break;
  case SDY_AXIS: emit_axis(d, s); break;
  case SDY_DIMENSION: emit_dimension(d, s); break;
  case VHLO_GROUPS: emit_groups(d, s); break;
  case VHLO_MESH: emit_vhlo_mesh(d, s); break;
  default: emit_sharding(d, s, code);
  }
}
