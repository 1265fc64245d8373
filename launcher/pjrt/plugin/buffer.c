/* A buffer is a tensor on a CPU device. */
#include <stdlib.h>
#include <string.h>

#include "base/strides.h"
#include "base/types.h"
#include "launcher/pjrt/plugin/objects.h"

PJRT_Buffer *buffer_create(PJRT_Device *d) {
  PJRT_Buffer *buffer = malloc(sizeof *buffer);
  if (buffer) *buffer = (PJRT_Buffer){.device = d, .users = 1};
  return buffer;
}

void buffer_free(PJRT_Buffer *buffer) {
  if (!buffer) return;
  kiln_tensor_release(buffer->tensor);
  free(buffer);
}

static void stop_using(PJRT_Buffer *buffer) {
  if (refcount_release(&buffer->users)) tensor_drop_storage(buffer->tensor);
}

void buffer_delete(PJRT_Buffer *buffer) {
  if (!atomic_exchange(&buffer->is_deleted, true)) stop_using(buffer);
}

kiln_status buffer_check(const PJRT_Buffer *buffer, kiln_error *err) {
  if (!buffer->is_deleted) return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT, "the buffer was deleted or donated");
}

/* Hands over a buffer that was filled with this outcome, or else frees it. */
static PJRT_Error *deliver(PJRT_Buffer *buffer, kiln_status status, const kiln_error *err,
                           PJRT_Buffer **out) {
  if (status == KILN_OK)
    *out = buffer;
  else
    buffer_free(buffer);
  return own_error(status, err);
}

/* Layouts */

static kiln_status read_strides(kiln_type type, const int64_t *given, size_t count, int64_t *out,
                                kiln_error *err) {
  if (!count)
    strides_row_major(type, out);
  else if (count == (size_t)type.rank)
    memcpy(out, given, count * sizeof *out);
  else
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s cannot have %zu strides", type_name(type).text,
                count);
  return KILN_OK;
}

static kiln_status read_order(kiln_type type, const PJRT_Buffer_MemoryLayout_Tiled *layout,
                              int64_t *strides, kiln_error *err) {
  if (layout->num_tiles) return FAIL(err, KILN_UNSUPPORTED, "kiln has no tiled layouts");
  uint64_t rank = (uint64_t)type.rank, seen = 0;
  int64_t stride = (int64_t)kiln_dtype_size(type.dtype);
  for (size_t i = 0; i < rank && layout->minor_to_major_size == rank; i++) {
    uint64_t d = (uint64_t)layout->minor_to_major[i];
    if (d >= rank || seen >> d & 1) break;
    seen |= UINT64_C(1) << d;
    strides[d] = stride;
    stride *= type.dims[d];
  }
  if (seen == (UINT64_C(1) << rank) - 1) return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT, "the layout does not order the dimensions of %s",
              type_name(type).text);
}

/* Gives the strides of a dense array. NULL is row-major. */
static kiln_status read_layout(kiln_type type, const PJRT_Buffer_MemoryLayout *layout,
                               int64_t *strides, kiln_error *err) {
  strides_row_major(type, strides);
  if (!layout) return KILN_OK;
  if (layout->type == PJRT_Buffer_MemoryLayout_Type_Tiled)
    return read_order(type, &layout->tiled, strides, err);
  return FAIL(err, KILN_UNSUPPORTED, "kiln takes a layout as an order of dimensions only");
}

/* From the host */

static void return_to_lender(kiln_tensor *tensor) {
  event_fire(tensor->handle);
}

static const storage_class lent_for_reading = {return_to_lender, .is_read_only = true};
static const storage_class lent_for_writing = {return_to_lender, .is_read_only = false};

static kiln_status borrow(PJRT_Client_BufferFromHostBuffer_Args *args, kiln_type type,
                          PJRT_Buffer *buffer, kiln_error *err) {
  TRY(tensor_make(args->client->context, buffer->device->device, type, &buffer->tensor, err));
  kiln_tensor *t = buffer->tensor;
  t->handle = args->done_with_host_buffer = event_create();
  if (!t->handle) return FAIL_NO_MEMORY(err);
  t->data = (void *)args->data;
  t->storage = args->host_buffer_semantics == PJRT_HostBufferSemantics_kMutableZeroCopy
                   ? &lent_for_writing
                   : &lent_for_reading;
  return KILN_OK;
}

static kiln_status read_type(const PJRT_Client_BufferFromHostBuffer_Args *args, kiln_type *out,
                             kiln_error *err) {
  int rank = args->num_dims > KILN_MAX_RANK ? KILN_MAX_RANK + 1 : (int)args->num_dims;
  *out = (kiln_type){dtype_of_buffer_type(args->type), rank, args->dims};
  if (!out->dtype)
    return FAIL(err, KILN_UNSUPPORTED, "kiln has no buffers of PJRT's type %d", (int)args->type);
  TRY(type_check(*out, err));
  if (!args->data && type_bytes(*out)) return FAIL(err, KILN_INVALID_ARGUMENT, "data is NULL");
  if (!args->device_layout) return KILN_OK;
  int64_t strides[KILN_MAX_RANK];
  TRY(read_layout(*out, args->device_layout, strides, err));
  if (strides_are_row_major(*out, strides)) return KILN_OK;
  return FAIL(err, KILN_UNSUPPORTED, "kiln's buffers are row-major");
}

static kiln_status fill_from_host(PJRT_Client_BufferFromHostBuffer_Args *args, PJRT_Buffer *buffer,
                                  kiln_error *err) {
  kiln_type type;
  TRY(read_type(args, &type, err));
  int64_t strides[KILN_MAX_RANK];
  TRY(read_strides(type, args->byte_strides, args->num_byte_strides, strides, err));
  bool is_dense = !args->num_byte_strides || strides_are_row_major(type, strides);
  if (is_dense && args->data &&
      args->host_buffer_semantics >= PJRT_HostBufferSemantics_kImmutableZeroCopy)
    return borrow(args, type, buffer, err);
  TRY(tensor_upload(args->client->context, buffer->device->device, type,
                    is_dense ? args->data : NULL, &buffer->tensor, err));
  if (!is_dense) strides_copy(type, buffer->tensor->data, NULL, args->data, strides);
  args->done_with_host_buffer = &ready_event;
  return KILN_OK;
}

PJRT_Error *own_Client_BufferFromHostBuffer(PJRT_Client_BufferFromHostBuffer_Args *args) {
  kiln_error err;
  PJRT_Device *d = args->memory ? args->memory->device : args->device;
  if (!d) return own_error(FAIL(&err, KILN_INVALID_ARGUMENT, "a buffer needs a device"), &err);
  PJRT_Buffer *buffer = buffer_create(d);
  kiln_status status = buffer ? fill_from_host(args, buffer, &err) : FAIL_NO_MEMORY(&err);
  return deliver(buffer, status, &err, &args->buffer);
}

/* To the host, and between devices */

static kiln_status copy_to_host(PJRT_Buffer_ToHostBuffer_Args *args, kiln_error *err) {
  TRY(buffer_check(args->src, err));
  const kiln_tensor *t = args->src->tensor;
  int64_t strides[KILN_MAX_RANK];
  TRY(read_layout(t->type, args->host_layout, strides, err));
  if (!args->dst) {
    args->dst_size = t->size;
    args->event = NULL;
    return KILN_OK;
  }
  if (args->dst_size < t->size)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s needs %zu bytes, not %zu", type_name(t->type).text,
                t->size, args->dst_size);
  if (strides_are_row_major(t->type, strides))
    TRY(kiln_tensor_read(t, args->dst, t->size, err));
  else
    strides_copy(t->type, args->dst, strides, t->data, NULL);
  args->event = &ready_event;
  return KILN_OK;
}

PJRT_Error *own_Buffer_ToHostBuffer(PJRT_Buffer_ToHostBuffer_Args *args) {
  kiln_error err;
  return own_error(copy_to_host(args, &err), &err);
}

static PJRT_Error *copy_to_device(const PJRT_Buffer *source, PJRT_Device *d, PJRT_Buffer **out) {
  kiln_error err;
  PJRT_Buffer *copy = buffer_create(d);
  kiln_status status = copy ? buffer_check(source, &err) : FAIL_NO_MEMORY(&err);
  if (status == KILN_OK)
    status = tensor_upload(d->client->context, d->device, source->tensor->type,
                           source->tensor->data, &copy->tensor, &err);
  return deliver(copy, status, &err, out);
}

PJRT_Error *own_Buffer_CopyToDevice(PJRT_Buffer_CopyToDevice_Args *args) {
  return copy_to_device(args->buffer, args->dst_device, &args->dst_buffer);
}

PJRT_Error *own_Buffer_CopyToMemory(PJRT_Buffer_CopyToMemory_Args *args) {
  return copy_to_device(args->buffer, args->dst_memory->device, &args->dst_buffer);
}

/* External references keep the storage in place, even past a deletion. */

PJRT_Error *
own_Buffer_IncreaseExternalReferenceCount(PJRT_Buffer_IncreaseExternalReferenceCount_Args *args) {
  kiln_error err;
  kiln_status status = buffer_check(args->buffer, &err);
  if (status == KILN_OK) refcount_retain(&args->buffer->users);
  return own_error(status, &err);
}

PJRT_Error *
own_Buffer_DecreaseExternalReferenceCount(PJRT_Buffer_DecreaseExternalReferenceCount_Args *args) {
  kiln_error err;
  if (args->buffer->users == !args->buffer->is_deleted)
    return own_error(FAIL(&err, KILN_INVALID_ARGUMENT, "the buffer has no external reference"),
                     &err);
  stop_using(args->buffer);
  return NULL;
}

PJRT_Error *
own_Buffer_OpaqueDeviceMemoryDataPointer(PJRT_Buffer_OpaqueDeviceMemoryDataPointer_Args *args) {
  kiln_error err;
  if (!args->buffer->users) return own_error(buffer_check(args->buffer, &err), &err);
  args->device_memory_ptr = args->buffer->tensor->data;
  return NULL;
}

// clang-format off
ANSWER(Buffer_Destroy, buffer_free(args->buffer))
ANSWER(Buffer_Delete, buffer_delete(args->buffer))
ANSWER(Buffer_IsDeleted, args->is_deleted = args->buffer->is_deleted)
ANSWER(Buffer_ElementType, args->type = buffer_type_of(args->buffer->tensor->type.dtype))
ANSWER(Buffer_Dimensions, args->dims = args->buffer->tensor->type.dims,
       args->num_dims = (size_t)args->buffer->tensor->type.rank)
ANSWER(Buffer_OnDeviceSizeInBytes, args->on_device_size_in_bytes = args->buffer->tensor->size)
ANSWER(Buffer_Device, args->device = args->buffer->device)
ANSWER(Buffer_Memory, args->memory = args->buffer->device->memory)
ANSWER(Buffer_IsOnCpu, args->is_on_cpu = true)
ANSWER(Buffer_ReadyEvent, args->event = &ready_event)
// clang-format on
