#include "launcher/shapes/functions.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/types.h"
#include "launcher/core/arguments.h"
#include "launcher/shapes/laid_out.h"
#include "launcher/shapes/shapes.h"

/* Those that kiln ships */

enum { LINE_BYTES = 64 };

static void pad_if_preferred(kiln_type type, kiln_layout_preference preference,
                             kiln_layout *layout) {
  if (preference != KILN_PREFER_PADDED || !type.rank) return;
  int64_t *innermost = &layout->dims[layout->order[type.rank - 1]];
  *innermost = round_up(*innermost, LINE_BYTES / (int64_t)kiln_dtype_size(type.dtype));
}

static kiln_status represent_by_rows(void *state, kiln_type type, kiln_layout_preference preference,
                                     kiln_layout *layout, kiln_error *err) {
  (void)state, (void)err;
  pad_if_preferred(type, preference, layout);
  return KILN_OK;
}

static kiln_status represent_by_columns(void *state, kiln_type type,
                                        kiln_layout_preference preference, kiln_layout *layout,
                                        kiln_error *err) {
  (void)state, (void)err;
  for (int d = 0; preference != KILN_PREFER_LINEAR && d < type.rank; d++)
    layout->order[d] = type.rank - 1 - d;
  pad_if_preferred(type, preference, layout);
  return KILN_OK;
}

static kiln_layout_preference prefer_padded(void *state, kiln_type type, kiln_value_role role) {
  (void)state, (void)type, (void)role;
  return KILN_PREFER_PADDED;
}

kiln_shape_functions kiln_shapes_identity(void) {
  return (kiln_shape_functions){.represent = represent_by_rows};
}

kiln_shape_functions kiln_shapes_column_major(void) {
  return (kiln_shape_functions){.represent = represent_by_columns};
}

kiln_shape_functions kiln_shapes_padded(void) {
  return (kiln_shape_functions){.prefer = prefer_padded, .represent = represent_by_rows};
}

/* Lists */

static void close_list(context_part *part) {
  free(part);
}

kiln_status kiln_device_set_shape_functions(kiln_context *context, kiln_device_id device_id,
                                            const kiln_shape_functions *list, size_t count,
                                            kiln_error *err) {
  REQUIRE(context);
  device_entry *entry;
  TRY(manager_entry(&context->manager, device_id, &entry, err));
  if (entry->custom)
    return FAIL(err, KILN_UNSUPPORTED, "%s is a custom device, which lays out its own tensors",
                entry->device->info.name);
  if (!count) return FAIL(err, KILN_INVALID_ARGUMENT, "the list lacks entry 0, the default");
  REQUIRE(list);
  for (size_t i = 0; i < count; i++) REQUIRE(list[i].represent);
  struct shape_functions *copy = malloc(sizeof *copy + count * sizeof *list);
  if (!copy) return FAIL_NO_MEMORY(err);
  copy->part = (context_part){.close = close_list};
  copy->count = count;
  memcpy(copy->items, list, count * sizeof *list);
  context_add_part(context, &copy->part);
  entry->shapes = copy;
  return KILN_OK;
}

kiln_status shape_functions_at(const device_entry *entry, size_t index,
                               const kiln_shape_functions **out, kiln_error *err) {
  const struct shape_functions *list = entry->shapes;
  size_t count = list ? list->count : 1;
  if (index >= count)
    return FAIL(err, KILN_INVALID_ARGUMENT, "there is no shape function %zu: %s has %zu", index,
                entry->device->info.name, count);
  static const kiln_shape_functions identity = {.represent = represent_by_rows};
  *out = list ? &list->items[index] : &identity;
  return KILN_OK;
}

/* Asking */

static kiln_status check_layout(kiln_type type, const kiln_layout *layout, kiln_error *err) {
  bool is_placed[KILN_MAX_RANK] = {false};
  for (int d = 0; d < type.rank; d++) {
    int32_t placed = layout->order[d];
    if (placed < 0 || placed >= type.rank || is_placed[placed])
      return FAIL(err, KILN_INVALID_ARGUMENT, "the order does not list each dimension once");
    is_placed[placed] = true;
    if (layout->dims[d] < type.dims[d])
      return FAIL(err, KILN_INVALID_ARGUMENT, "dimension %d has room for only %" PRId64, d,
                  layout->dims[d]);
  }
  return type_check((kiln_type){type.dtype, type.rank, layout->dims}, err);
}

static kiln_status ask(const kiln_shape_functions *f, kiln_type type, kiln_value_role role,
                       kiln_layout *out, kiln_error *err) {
  kiln_layout_preference preference =
      f->prefer ? f->prefer(f->state, type, role) : KILN_PREFER_NOTHING;
  if ((unsigned)preference > KILN_PREFER_LINEAR)
    return FAIL(err, KILN_INVALID_ARGUMENT, "there is no preference %d", (int)preference);
  *out = layout_plain(type);
  kiln_error failure = {.message = "it failed, and did not say why"};
  if (f->represent(f->state, type, preference, out, &failure) != KILN_OK)
    return FAIL(err, KILN_EXTERNAL, "%.*s", (int)sizeof failure.message - 1, failure.message);
  return check_layout(type, out, err);
}

kiln_status determine_layout(const kiln_shape_functions *functions, kiln_type type,
                             kiln_value_role role, kiln_layout *out, kiln_error *err) {
  kiln_status status = ask(functions, type, role, out, err);
  if (status != KILN_OK) error_prefix(err, "the shape function, for %s", type_name(type).text);
  return status;
}

/* Tensors */

static kiln_status default_layout(const kiln_context *context, const device *d, kiln_type type,
                                  kiln_layout *out, kiln_error *err) {
  const kiln_shape_functions *functions;
  TRY(shape_functions_at(context_entry_of(context, d), 0, &functions, err));
  return determine_layout(functions, type, KILN_ROLE_ARGUMENT, out, err);
}

kiln_status tensor_lay_out(kiln_context *context, device *d, kiln_type type, const void *host,
                           kiln_tensor **out, kiln_error *err) {
  kiln_layout layout;
  TRY(default_layout(context, d, type, &layout, err));
  kiln_tensor *physical;
  TRY(physical_create(context, d, type, &layout, host, &physical, err));
  return tensor_over_physical(physical, type, &layout, out, err);
}

kiln_status tensor_lay_out_copy(const kiln_tensor *source, device *d, kiln_tensor **out,
                                kiln_error *err) {
  kiln_layout layout;
  TRY(default_layout(source->context, d, source->type, &layout, err));
  kiln_tensor *physical;
  TRY(physical_copy(source, d, &layout, &physical, err));
  return tensor_over_physical(physical, source->type, &layout, out, err);
}
