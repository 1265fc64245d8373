#include "launcher/core/tensor.h"

#include <stdlib.h>

#include "base/types.h"
#include "launcher/core/arguments.h"

static void deallocate(kiln_tensor *tensor) {
  tensor->device->driver->deallocate(tensor->device, tensor->data, tensor->size);
}

const storage_class owned_storage = {.release = deallocate}, borrowed_storage = {0};

kiln_status tensor_make(kiln_context *context, device *d, kiln_type type, kiln_tensor **out,
                        kiln_error *err) {
  kiln_tensor *tensor = malloc(sizeof *tensor + type.rank * sizeof *tensor->dims);
  if (!tensor) return FAIL_NO_MEMORY(err);
  *tensor = (kiln_tensor){.context = context_retain(context),
                          .device = d,
                          .size = type_bytes(type),
                          .holders = 1,
                          .type = {type.dtype, type.rank, tensor->dims}};
  for (int i = 0; i < type.rank; i++) tensor->dims[i] = type.dims[i];
  *out = tensor;
  return KILN_OK;
}

kiln_status upload_by_driver(const device_entry *entry, kiln_tensor *tensor, const void *host,
                             kiln_error *err) {
  device *d = entry->device;
  tensor->data = d->driver->allocate(d, tensor->size);
  if (!tensor->data)
    return FAIL(err, KILN_OUT_OF_MEMORY, "out of memory: %s needs %zu bytes on %s:%d",
                type_name(tensor->type).text, tensor->size, d->info.type, d->info.ordinal);
  tensor->storage = &owned_storage;
  if (host) d->driver->copy(d, tensor->data, host, tensor->size);
  return KILN_OK;
}

kiln_status tensor_upload(kiln_context *context, device *d, kiln_type type, const void *host,
                          kiln_tensor **out, kiln_error *err) {
  kiln_tensor *tensor;
  TRY(tensor_make(context, d, type, &tensor, err));
  const device_entry *entry = context_entry_of(context, d);
  kiln_status status = entry->upload(entry, tensor, host, err);
  if (status == KILN_OK)
    *out = tensor;
  else
    kiln_tensor_release(tensor);
  return status;
}

void tensor_drop_storage(kiln_tensor *from) {
  if (from->storage && from->storage->release) from->storage->release(from);
  from->storage = NULL;
  from->data = from->handle = NULL;
}

void tensor_move_storage(kiln_tensor *to, kiln_tensor *from) {
  to->storage = from->storage;
  to->data = from->data;
  to->handle = from->handle;
  from->storage = NULL;
  from->data = from->handle = NULL;
}

/* An opaque tensor is read into the memory of `d` if the host can reach that, or else of a CPU. */
kiln_status tensor_transfer(const kiln_tensor *source, device *d, kiln_tensor **out,
                            kiln_error *err) {
  kiln_context *context = source->context;
  TRY(kiln_tensor_wait(source, err));
  if (source->data) return tensor_upload(context, d, source->type, source->data, out, err);
  kiln_tensor *staged;
  device *nearby = d->driver ? d : context->manager.entries[0].device;
  TRY(tensor_upload(context, nearby, source->type, NULL, &staged, err));
  kiln_status status = source->storage->read(source, staged->data, err);
  if (status == KILN_OK && nearby == d) {
    *out = staged;
    return KILN_OK;
  }
  if (status == KILN_OK) status = tensor_upload(context, d, source->type, staged->data, out, err);
  kiln_tensor_release(staged);
  return status;
}

/* The only holder, as most are, has no need of an atomic write. */
void kiln_tensor_release(kiln_tensor *tensor) {
  if (!tensor || (tensor->holders > 1 && !refcount_release(&tensor->holders))) return;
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
  if (!tensor->storage)
    return FAIL(err, KILN_INVALID_ARGUMENT, "the tensor was donated, and has no storage");
  return tensor->storage->wait ? tensor->storage->wait(tensor, err) : KILN_OK;
}

kiln_status kiln_tensor_read(const kiln_tensor *tensor, void *data, size_t size, kiln_error *err) {
  TRY(kiln_tensor_wait(tensor, err));
  if (size != tensor->size)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s has %zu bytes, not %zu",
                type_name(tensor->type).text, tensor->size, size);
  if (!size) return KILN_OK;
  REQUIRE(data);
  if (!tensor->data) return tensor->storage->read(tensor, data, err);
  memmove(data, tensor->data, size);
  return KILN_OK;
}

kiln_status kiln_tensor_device_pointer(const kiln_tensor *tensor, void **out, kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  TRY(kiln_tensor_wait(tensor, err));
  *out = tensor->data;
  if (tensor->data) return KILN_OK;
  if (tensor->storage->locate) return tensor->storage->locate(tensor, out, err);
  return FAIL(err, KILN_UNSUPPORTED, "a tensor on %s has no address", tensor->device->info.name);
}
