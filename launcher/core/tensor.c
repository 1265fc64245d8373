#include "launcher/core/tensor.h"

#include <stdlib.h>

#include "base/types.h"
#include "devices/cuda/gpu.h"
#include "launcher/core/arguments.h"

static void deallocate(kiln_tensor *tensor) {
  device *d = tensor->device;
  if (d->gpu)
    gpu_deallocate(d->gpu, tensor->remote, tensor->size);
  else
    d->driver->deallocate(d, tensor->data, tensor->size);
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

void tensor_stamp(kiln_tensor *tensor) {
  if (tensor->remote) tensor->ticket = gpu_now(tensor->device->gpu);
}

void tensor_outwait_launches(kiln_tensor *tensor) {
  gpu *g = tensor->device->gpu;
  if (g) gpu_wait(g, gpu_now(g), NULL);
}

static kiln_status refuse_size(const kiln_tensor *tensor, kiln_error *err) {
  const kiln_device_info *info = &tensor->device->info;
  return FAIL(err, KILN_OUT_OF_MEMORY, "out of memory: %s needs %zu bytes on %s:%d",
              type_name(tensor->type).text, tensor->size, info->type, info->ordinal);
}

static kiln_status upload_to_gpu(gpu *g, kiln_tensor *tensor, const void *host, kiln_error *err) {
  kiln_status status = gpu_allocate(g, tensor->size, &tensor->remote, err);
  if (status != KILN_OK) return status == KILN_OUT_OF_MEMORY ? refuse_size(tensor, err) : status;
  tensor->storage = &owned_storage;
  if (host) TRY(gpu_upload(g, tensor->remote, host, tensor->size, err));
  tensor_stamp(tensor);
  return KILN_OK;
}

kiln_status upload_by_driver(const device_entry *entry, kiln_tensor *tensor, const void *host,
                             kiln_error *err) {
  device *d = entry->device;
  if (d->gpu) return upload_to_gpu(d->gpu, tensor, host, err);
  tensor->data = d->driver->allocate(d, tensor->size);
  if (!tensor->data) return refuse_size(tensor, err);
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
  from->data = from->remote = from->handle = NULL;
}

void tensor_move_storage(kiln_tensor *to, kiln_tensor *from) {
  to->storage = from->storage;
  to->data = from->data;
  to->remote = from->remote;
  to->ticket = from->ticket;
  to->handle = from->handle;
  from->storage = NULL;
  from->data = from->remote = from->handle = NULL;
}

void tensor_lend_storage(kiln_tensor *to, const kiln_tensor *from) {
  to->storage = &borrowed_storage;
  to->data = from->data;
  to->remote = from->remote;
  to->ticket = from->ticket;
}

static kiln_status assign_on_gpu(kiln_tensor *to, const kiln_tensor *source, kiln_error *err) {
  gpu *g = to->device->gpu, *from = source->device->gpu;
  if (source->data) return gpu_upload(g, to->remote, source->data, to->size, err);
  void *address = source->remote;
  if (source->storage->is_unaligned) TRY(source->storage->locate(source, &address, err));
  if (address && from == g) return gpu_copy(g, to->remote, address, to->size, err);
  if (address) return gpu_copy_across(g, to->remote, from, address, to->size, source->ticket, err);
  kiln_tensor *staged;
  TRY(tensor_transfer(source, source->context->manager.entries[0].device, &staged, err));
  kiln_status status = gpu_upload(g, to->remote, staged->data, to->size, err);
  kiln_tensor_release(staged);
  return status;
}

kiln_status tensor_assign(kiln_tensor *to, const kiln_tensor *source, kiln_error *err) {
  if (to->data) return kiln_tensor_read(source, to->data, to->size, err);
  kiln_status status = assign_on_gpu(to, source, err);
  tensor_stamp(to);
  return status;
}

/* For a device that kiln does not drive, what the host cannot reach passes through a CPU. */
kiln_status tensor_transfer(const kiln_tensor *source, device *d, kiln_tensor **out,
                            kiln_error *err) {
  kiln_context *context = source->context;
  if (!source->remote) TRY(kiln_tensor_wait(source, err));
  if (source->data) return tensor_upload(context, d, source->type, source->data, out, err);
  kiln_tensor *staged;
  device *nearby = device_is_driven(d) ? d : context->manager.entries[0].device;
  TRY(tensor_upload(context, nearby, source->type, NULL, &staged, err));
  kiln_status status = tensor_assign(staged, source, err);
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
  if (tensor->remote) return gpu_wait(tensor->device->gpu, tensor->ticket, err);
  return tensor->storage->wait ? tensor->storage->wait(tensor, err) : KILN_OK;
}

bool tensor_is_ready(const kiln_tensor *tensor) {
  return !tensor->remote || gpu_has_reached(tensor->device->gpu, tensor->ticket);
}

kiln_status kiln_tensor_read(const kiln_tensor *tensor, void *data, size_t size, kiln_error *err) {
  TRY(kiln_tensor_wait(tensor, err));
  if (size != tensor->size)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s has %zu bytes, not %zu",
                type_name(tensor->type).text, tensor->size, size);
  if (!size) return KILN_OK;
  REQUIRE(data);
  if (tensor->remote)
    return gpu_download(tensor->device->gpu, data, tensor->remote, size, tensor->ticket, err);
  if (!tensor->data) return tensor->storage->read(tensor, data, err);
  memmove(data, tensor->data, size);
  return KILN_OK;
}

kiln_status kiln_tensor_device_pointer(const kiln_tensor *tensor, void **out, kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  TRY(kiln_tensor_wait(tensor, err));
  gpu *g = tensor->device->gpu;
  if (g) TRY(gpu_wait(g, gpu_now(g), err)); /* the caller may write where launches still read */
  *out = tensor_address(tensor);
  if (*out) return KILN_OK;
  if (tensor->storage->locate) return tensor->storage->locate(tensor, out, err);
  return FAIL(err, KILN_UNSUPPORTED, "a tensor on %s has no address", tensor->device->info.name);
}
