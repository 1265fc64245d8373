/* The public ways to make a tensor. */
#include "base/types.h"
#include "devices/cuda/gpu.h"
#include "launcher/core/arguments.h"
#include "launcher/core/tensor.h"
#include "launcher/shapes/shapes.h"

static kiln_status check_request(kiln_context *context, kiln_device_id id, kiln_type type,
                                 kiln_tensor **out, device_entry **entry, kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  REQUIRE(context);
  TRY(type_check(type, err));
  return manager_entry(&context->manager, id, entry, err);
}

kiln_status kiln_tensor_create(kiln_context *context, kiln_device_id device_id, kiln_type type,
                               const void *data, kiln_tensor **out, kiln_error *err) {
  device_entry *entry;
  TRY(check_request(context, device_id, type, out, &entry, err));
  if (entry->shapes) return tensor_lay_out(context, entry->device, type, data, out, err);
  return tensor_upload(context, entry->device, type, data, out, err);
}

static kiln_status wrap_on_gpu(kiln_context *context, device *d, kiln_type type, void *data,
                               kiln_tensor **out, kiln_error *err) {
  static const storage_class wrapped = {.release = tensor_outwait_launches};
  if (!type_bytes(type)) return tensor_upload(context, d, type, NULL, out, err);
  if ((uintptr_t)data % PLAN_GPU_ALIGNMENT)
    return FAIL(err, KILN_INVALID_ARGUMENT, "memory on a GPU must start at a multiple of %d bytes",
                PLAN_GPU_ALIGNMENT);
  TRY(gpu_accept(d->gpu, data, err));
  TRY(tensor_make(context, d, type, out, err));
  (*out)->remote = data;
  (*out)->storage = &wrapped;
  tensor_stamp(*out);
  return KILN_OK;
}

kiln_status kiln_tensor_wrap(kiln_context *context, kiln_device_id device_id, kiln_type type,
                             void *data, kiln_tensor **out, kiln_error *err) {
  device_entry *entry;
  TRY(check_request(context, device_id, type, out, &entry, err));
  if (type_bytes(type)) REQUIRE(data);
  if (entry->device->gpu) return wrap_on_gpu(context, entry->device, type, data, out, err);
  if (!entry->device->driver)
    return FAIL(err, KILN_UNSUPPORTED, "%s cannot take the caller's memory",
                entry->device->info.name);
  TRY(tensor_make(context, entry->device, type, out, err));
  (*out)->data = data ? data : (*out)->dims; /* so that no buffer of a plan is NULL */
  (*out)->storage = &borrowed_storage;
  return KILN_OK;
}

kiln_status kiln_tensor_copy(const kiln_tensor *tensor, kiln_device_id device_id, kiln_tensor **out,
                             kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  REQUIRE(tensor);
  device_entry *entry;
  TRY(manager_entry(&tensor->context->manager, device_id, &entry, err));
  if (entry->shapes) return tensor_lay_out_copy(tensor, entry->device, out, err);
  return tensor_transfer(tensor, entry->device, out, err);
}
