#include "launcher/core/tensor.h"

#include <stdlib.h>

#include "base/types.h"
#include "launcher/core/arguments.h"

kiln_status tensor_make(kiln_context *context, device *d, kiln_type type, storage_kind storage,
                        kiln_tensor **out, kiln_error *err) {
  kiln_tensor *tensor = malloc(sizeof *tensor + type.rank * sizeof *tensor->dims);
  if (!tensor) return FAIL_NO_MEMORY(err);
  size_t size = type_bytes(type);
  void *data = storage == STORAGE_OWNED ? d->driver->allocate(d, size) : NULL;
  if (storage == STORAGE_OWNED && !data) {
    free(tensor);
    return FAIL(err, KILN_OUT_OF_MEMORY, "out of memory: %s needs %zu bytes on %s:%d",
                type_name(type).text, size, d->info.type, d->info.ordinal);
  }
  *tensor = (kiln_tensor){context_retain(context), d, data, size, storage, type};
  tensor->type.dims = tensor->dims;
  for (int i = 0; i < type.rank; i++) tensor->dims[i] = type.dims[i];
  *out = tensor;
  return KILN_OK;
}

void tensor_drop_storage(kiln_tensor *from) {
  device *d = from->device;
  if (from->storage == STORAGE_OWNED) d->driver->deallocate(d, from->data, from->size);
  from->storage = STORAGE_NONE;
}

void tensor_move_storage(kiln_tensor *to, kiln_tensor *from) {
  to->data = from->data;
  to->storage = from->storage;
  from->storage = STORAGE_NONE;
}

static kiln_status check_request(kiln_context *context, kiln_device_id id, kiln_type type,
                                 kiln_tensor **out, device **d, kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  REQUIRE(context);
  TRY(type_check(type, err));
  return context_device(context, id, d, err);
}

kiln_status kiln_tensor_create(kiln_context *context, kiln_device_id device_id, kiln_type type,
                               const void *data, kiln_tensor **out, kiln_error *err) {
  device *d;
  TRY(check_request(context, device_id, type, out, &d, err));
  TRY(tensor_make(context, d, type, STORAGE_OWNED, out, err));
  if (data) d->driver->copy(d, (*out)->data, data, (*out)->size);
  return KILN_OK;
}

kiln_status kiln_tensor_wrap(kiln_context *context, kiln_device_id device_id, kiln_type type,
                             void *data, kiln_tensor **out, kiln_error *err) {
  device *d;
  TRY(check_request(context, device_id, type, out, &d, err));
  if (type_bytes(type)) REQUIRE(data);
  TRY(tensor_make(context, d, type, STORAGE_NONE, out, err));
  (*out)->data = data ? data : (*out)->dims; /* so that no buffer of a plan is NULL */
  (*out)->storage = STORAGE_BORROWED;
  return KILN_OK;
}

void kiln_tensor_release(kiln_tensor *tensor) {
  if (!tensor) return;
  tensor_drop_storage(tensor);
  kiln_context_release(tensor->context);
  free(tensor);
}

kiln_type kiln_tensor_type(const kiln_tensor *tensor) {
  return tensor ? tensor->type : (kiln_type){0};
}

kiln_device_id kiln_tensor_device(const kiln_tensor *tensor) {
  return tensor ? tensor->device->info.id : -1;
}

size_t kiln_tensor_size(const kiln_tensor *tensor) {
  return tensor ? tensor->size : 0;
}

kiln_status kiln_tensor_wait(const kiln_tensor *tensor, kiln_error *err) {
  REQUIRE(tensor);
  if (tensor->storage == STORAGE_NONE)
    return FAIL(err, KILN_INVALID_ARGUMENT, "the tensor was donated, and has no storage");
  return KILN_OK;
}

kiln_status kiln_tensor_read(const kiln_tensor *tensor, void *data, size_t size, kiln_error *err) {
  TRY(kiln_tensor_wait(tensor, err));
  if (size != tensor->size)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s has %zu bytes, not %zu",
                type_name(tensor->type).text, tensor->size, size);
  if (size) REQUIRE(data);
  if (data != tensor->data) tensor->device->driver->copy(tensor->device, data, tensor->data, size);
  return KILN_OK;
}
