/* Tensors with a part on each component of a parallel device. */
#include <stdlib.h>

#include "base/types.h"
#include "kiln/custom.h"
#include "launcher/core/arguments.h"
#include "launcher/core/tensor.h"
#include "launcher/parallel/parallel.h"

static int count_parts(const kiln_tensor *packed) {
  return ((const packing *)packed->handle)->count;
}

static void release_parts(kiln_tensor *packed) {
  for (int i = 0; i < count_parts(packed); i++) kiln_tensor_release(packed_parts(packed)[i]);
  free(packed->handle);
}

static kiln_status wait_for_parts(const kiln_tensor *packed, kiln_error *err) {
  for (int i = 0; i < count_parts(packed); i++) TRY(kiln_tensor_wait(packed_parts(packed)[i], err));
  return KILN_OK;
}

/* `scratch` has room for two parts. */
static kiln_status compare_parts(const kiln_tensor *packed, char *scratch, bool *out,
                                 kiln_error *err) {
  size_t size = packed->size;
  *out = true;
  for (int i = 0; *out && i < count_parts(packed); i++) {
    TRY(kiln_tensor_read(packed_parts(packed)[i], scratch + (i ? size : 0), size, err));
    *out = !i || memcmp(scratch, scratch + size, size) == 0;
  }
  return KILN_OK;
}

kiln_status packed_is_uniform(const kiln_tensor *packed, bool *out, kiln_error *err) {
  char *scratch = malloc(2 * packed->size + 1);
  if (!scratch) return FAIL_NO_MEMORY(err);
  kiln_status status = compare_parts(packed, scratch, out, err);
  free(scratch);
  return status;
}

static kiln_status read_parts(const kiln_tensor *packed, void *host, kiln_error *err) {
  bool is_uniform;
  TRY(packed_is_uniform(packed, &is_uniform, err));
  if (is_uniform) return kiln_tensor_read(packed_parts(packed)[0], host, packed->size, err);
  return FAIL(err, KILN_FAILED_PRECONDITION, "the parts of the packed tensor differ: unpack it");
}

static kiln_status give_packing(kiln_tensor *tensor, const parallel_device *p, kiln_error *err) {
  static const storage_class packed_storage = {
      .release = release_parts, .wait = wait_for_parts, .read = read_parts};
  packing *empty = calloc(1, sizeof *empty + p->size * sizeof *empty->parts);
  if (!empty) return FAIL_NO_MEMORY(err);
  empty->count = p->size;
  tensor->handle = empty;
  tensor->storage = &packed_storage;
  return KILN_OK;
}

kiln_status packed_make(kiln_context *context, parallel_device *p, kiln_type type,
                        kiln_tensor **out, kiln_error *err) {
  TRY(tensor_make(context, &p->base.device, type, out, err));
  kiln_status status = give_packing(*out, p, err);
  if (status != KILN_OK) {
    kiln_tensor_release(*out);
    *out = NULL;
  }
  return status;
}

kiln_status packed_upload(const device_entry *entry, kiln_tensor *tensor, const void *host,
                          kiln_error *err) {
  const parallel_device *p = (const parallel_device *)entry->custom;
  TRY(give_packing(tensor, p, err));
  kiln_status status = KILN_OK;
  for (int i = 0; i < p->size && status == KILN_OK; i++)
    status = kiln_tensor_create(tensor->context, p->components[i].device->info.id, tensor->type,
                                host, &packed_parts(tensor)[i], err);
  if (status != KILN_OK) tensor_drop_storage(tensor);
  return status;
}

kiln_status tensor_duplicate(const kiln_tensor *tensor, kiln_device_id id, kiln_tensor **out,
                             kiln_error *err) {
  TRY(kiln_tensor_wait(tensor, err));
  parallel_device *p = parallel_device_of(tensor->context, id);
  if (!p || tensor->device != &p->base.device) return kiln_tensor_copy(tensor, id, out, err);
  kiln_tensor *copy;
  TRY(packed_make(tensor->context, p, tensor->type, &copy, err));
  kiln_status status = KILN_OK;
  for (int i = 0; i < p->size && status == KILN_OK; i++)
    status = tensor_duplicate(packed_parts(tensor)[i], p->components[i].device->info.id,
                              &packed_parts(copy)[i], err);
  if (status == KILN_OK)
    *out = copy;
  else
    kiln_tensor_release(copy);
  return status;
}

static kiln_status check_part(const parallel_device *p, kiln_tensor *const *parts, int index,
                              kiln_error *err) {
  const kiln_tensor *part = parts[index];
  const device *expected = p->components[index].device;
  if (!part || !part->storage)
    return FAIL(err, KILN_INVALID_ARGUMENT, "part %d is NULL, or was donated", index);
  if (part->device != expected)
    return FAIL(err, KILN_INVALID_ARGUMENT, "part %d: expected a tensor on %s, got one on %s",
                index, expected->info.name, part->device->info.name);
  if (!type_equal(part->type, parts[0]->type))
    return FAIL(err, KILN_INVALID_ARGUMENT, "part %d is %s, but part 0 is %s", index,
                type_name(part->type).text, type_name(parts[0]->type).text);
  for (int i = 0; i < index; i++)
    if (parts[i] == part)
      return FAIL(err, KILN_INVALID_ARGUMENT, "parts %d and %d are the same tensor", i, index);
  return KILN_OK;
}

kiln_status kiln_tensor_pack(kiln_device_id device_id, kiln_tensor *const *parts, size_t count,
                             kiln_tensor **out, kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  if (!count) return FAIL(err, KILN_INVALID_ARGUMENT, "there are no parts to pack");
  REQUIRE(parts);
  REQUIRE(parts[0]);
  parallel_device *p;
  TRY(parallel_device_find(parts[0]->context, device_id, count, &p, err));
  for (int i = 0; i < p->size; i++) TRY(check_part(p, parts, i, err));
  TRY(packed_make(parts[0]->context, p, parts[0]->type, out, err));
  for (int i = 0; i < p->size; i++) packed_parts(*out)[i] = tensor_retain(parts[i]);
  return KILN_OK;
}

kiln_status kiln_tensor_unpack(const kiln_tensor *packed, kiln_tensor **parts, size_t count,
                               kiln_error *err) {
  REQUIRE(parts);
  for (size_t i = 0; i < count; i++) parts[i] = NULL;
  TRY(kiln_tensor_wait(packed, err));
  parallel_device *p;
  TRY(parallel_device_find(packed->context, packed->device->info.id, count, &p, err));
  for (int i = 0; i < p->size; i++) parts[i] = tensor_retain(packed_parts(packed)[i]);
  return KILN_OK;
}
