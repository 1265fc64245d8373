/* Makes buffers from the caller's memory, reads them back, and copies them between memories. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/strides.h"
#include "base/types.h"
#include "launcher/pjrt/plugin/objects.h"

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

static kiln_status refuse_order(kiln_error *err) {
  return FAIL(err, KILN_UNSUPPORTED, "kiln's buffers are row-major");
}

/* New buffers */

/* The arguments that all makers of buffers have. */
typedef struct buffer_request {
  PJRT_Device *device;
  PJRT_Memory *memory;
  PJRT_Buffer_Type element_type;
  const int64_t *dims;
  size_t num_dims;
  const PJRT_Buffer_MemoryLayout *layout;
} buffer_request;

static kiln_status read_type(const buffer_request *r, kiln_type *out, kiln_error *err) {
  int rank = r->num_dims > KILN_MAX_RANK ? KILN_MAX_RANK + 1 : (int)r->num_dims;
  *out = (kiln_type){dtype_of_buffer_type(r->element_type), rank, r->dims};
  if (!out->dtype)
    return FAIL(err, KILN_UNSUPPORTED, "kiln has no buffers of PJRT's type %d",
                (int)r->element_type);
  TRY(type_check(*out, err));
  if (!r->layout) return KILN_OK;
  int64_t strides[KILN_MAX_RANK];
  TRY(read_layout(*out, r->layout, strides, err));
  return strides_are_row_major(*out, strides) ? KILN_OK : refuse_order(err);
}

/* Gives the buffer its tensor. */
typedef kiln_status buffer_filler(void *args, kiln_type type, PJRT_Buffer *buffer, kiln_error *err);

static kiln_status make_buffer(const buffer_request *r, buffer_filler *fill, void *args,
                               PJRT_Buffer **out, kiln_error *err) {
  if (!r->memory && !r->device) return FAIL(err, KILN_INVALID_ARGUMENT, "a buffer needs a device");
  bool is_token = r->element_type == PJRT_Buffer_Type_TOKEN;
  kiln_type type = token_type;
  if (!is_token) TRY(read_type(r, &type, err));
  PJRT_Buffer *buffer = buffer_create(r->memory ? r->memory : r->device->memories[MEMORY_DEVICE]);
  if (!buffer) return FAIL_NO_MEMORY(err);
  buffer->is_token = is_token;
  kiln_status status = fill(args, type, buffer, err);
  if (status == KILN_OK)
    *out = buffer;
  else
    buffer_free(buffer);
  return status;
}

static kiln_context *context_of(const PJRT_Buffer *buffer) {
  return buffer->memory->device->client->context;
}

static kiln_status upload(void *host, kiln_type type, PJRT_Buffer *buffer, kiln_error *err) {
  return tensor_upload(context_of(buffer), buffer->memory->holder, type, host, &buffer->tensor,
                       err);
}

ATTEMPT(Client_CreateUninitializedBuffer,
        make_buffer(&(buffer_request){args->device, args->memory, args->shape_element_type,
                                      args->shape_dims, args->shape_num_dims, args->shape_layout},
                    upload, NULL, &args->buffer, err))

/* From the host */

typedef PJRT_Client_BufferFromHostBuffer_Args host_array;

static void return_to_lender(kiln_tensor *tensor) {
  event_fire(tensor->handle);
}

static const storage_class lent_for_reading = {.release = return_to_lender, .is_read_only = true};
static const storage_class lent_for_writing = {.release = return_to_lender};

/* Kernels take any alignment. But XLA copies what is not aligned, as most of NumPy's arrays are
 * not, and scripts have come to change those after handing them over. */
static bool may_borrow(const host_array *a, const PJRT_Buffer *buffer) {
  return a->host_buffer_semantics >= PJRT_HostBufferSemantics_kImmutableZeroCopy && a->data &&
         buffer->memory->holder->driver &&
         (a->client->is_hosted || (uintptr_t)a->data % CACHE_LINE == 0);
}

static kiln_status borrow(host_array *a, kiln_type type, PJRT_Buffer *buffer, kiln_error *err) {
  TRY(tensor_make(context_of(buffer), buffer->memory->holder, type, &buffer->tensor, err));
  kiln_tensor *t = buffer->tensor;
  t->handle = a->done_with_host_buffer = event_create();
  if (!t->handle) return FAIL_NO_MEMORY(err);
  t->data = (void *)a->data;
  bool is_mutable = a->host_buffer_semantics == PJRT_HostBufferSemantics_kMutableZeroCopy;
  t->storage = is_mutable ? &lent_for_writing : &lent_for_reading;
  return KILN_OK;
}

static kiln_status gather(const void *host, kiln_type type, const int64_t *strides,
                          PJRT_Buffer *buffer, kiln_error *err) {
  if (buffer->memory->holder->driver) {
    TRY(upload(NULL, type, buffer, err));
    strides_copy(type, buffer->tensor->data, NULL, host, strides);
    return KILN_OK;
  }
  void *dense = malloc(type_bytes(type) + 1);
  if (!dense) return FAIL_NO_MEMORY(err);
  strides_copy(type, dense, NULL, host, strides);
  kiln_status status = upload(dense, type, buffer, err);
  free(dense);
  return status;
}

static kiln_status fill_from_host(void *args, kiln_type type, PJRT_Buffer *buffer,
                                  kiln_error *err) {
  host_array *a = args;
  if (!a->data && type_bytes(type)) return FAIL(err, KILN_INVALID_ARGUMENT, "data is NULL");
  int64_t strides[KILN_MAX_RANK];
  TRY(read_strides(type, a->byte_strides, a->num_byte_strides, strides, err));
  a->done_with_host_buffer = &ready_event;
  if (a->num_byte_strides && !strides_are_row_major(type, strides))
    return gather(a->data, type, strides, buffer, err);
  if (may_borrow(a, buffer)) return borrow(a, type, buffer, err);
  return upload((void *)a->data, type, buffer, err);
}

ATTEMPT(Client_BufferFromHostBuffer,
        make_buffer(&(buffer_request){args->device, args->memory, args->type, args->dims,
                                      args->num_dims, args->device_layout},
                    fill_from_host, args, &args->buffer, err))

/* Views of memory that is already on the device */

typedef PJRT_Client_CreateViewOfDeviceBuffer_Args viewed_array;

/* One in another order is a copy, which only the host can make. */
static kiln_status fill_with_view(void *args, kiln_type type, PJRT_Buffer *buffer,
                                  kiln_error *err) {
  const viewed_array *a = args;
  const device *holder = buffer->memory->holder;
  int64_t strides[KILN_MAX_RANK];
  TRY(read_layout(type, a->layout, strides, err));
  if (strides_are_row_major(type, strides))
    TRY(kiln_tensor_wrap(context_of(buffer), holder->info.id, type, a->device_buffer_ptr,
                         &buffer->tensor, err));
  else
    TRY(holder->driver ? gather(a->device_buffer_ptr, type, strides, buffer, err)
                       : refuse_order(err));
  buffer->lender = (lender){a->on_delete_callback, a->device_buffer_ptr, a->on_delete_callback_arg};
  return KILN_OK;
}

ATTEMPT(Client_CreateViewOfDeviceBuffer,
        make_buffer(&(buffer_request){args->device, HAS_FIELD(args, memory) ? args->memory : NULL,
                                      args->element_type, args->dims, args->num_dims, NULL},
                    fill_with_view, args, &args->buffer, err))

/* To the host, and between memories */

static kiln_status scatter(const kiln_tensor *t, void *to, const int64_t *strides,
                           kiln_error *err) {
  kiln_tensor *staged = NULL;
  if (!t->data) TRY(tensor_transfer(t, t->context->manager.cpus[0], &staged, err));
  strides_copy(t->type, to, strides, (staged ? staged : t)->data, NULL);
  kiln_tensor_release(staged);
  return KILN_OK;
}

static kiln_status read_tensor(PJRT_Buffer_ToHostBuffer_Args *args, kiln_error *err) {
  const kiln_tensor *t = args->src->tensor;
  int64_t strides[KILN_MAX_RANK];
  TRY(read_layout(t->type, args->src->is_token ? NULL : args->host_layout, strides, err));
  args->event = NULL;
  if (!args->dst) {
    args->dst_size = t->size;
    if (!t->size) args->event = &ready_event; /* an empty array may have no address */
    return KILN_OK;
  }
  if (args->dst_size < t->size)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s needs %zu bytes, not %zu", type_name(t->type).text,
                t->size, args->dst_size);
  args->event = &ready_event;
  if (strides_are_row_major(t->type, strides)) return kiln_tensor_read(t, args->dst, t->size, err);
  return scatter(t, args->dst, strides, err);
}

static kiln_status copy_to_host(PJRT_Buffer_ToHostBuffer_Args *args, kiln_error *err) {
  TRY(buffer_use(args->src, err));
  kiln_status status = read_tensor(args, err);
  buffer_stop_using(args->src);
  return status;
}

static kiln_status fill_with_copy(void *source, kiln_type type, PJRT_Buffer *buffer,
                                  kiln_error *err) {
  (void)type;
  return tensor_transfer(source, buffer->memory->holder, &buffer->tensor, err);
}

static kiln_status copy_to_memory(PJRT_Buffer *source, PJRT_Memory *memory, PJRT_Buffer **out,
                                  kiln_error *err) {
  kiln_type type = source->tensor->type;
  buffer_request request = {
      .memory = memory, buffer_element_type(source), type.dims, .num_dims = (size_t)type.rank};
  TRY(buffer_use(source, err));
  kiln_status status = make_buffer(&request, fill_with_copy, source->tensor, out, err);
  buffer_stop_using(source);
  return status;
}

ATTEMPT(Buffer_ToHostBuffer, copy_to_host(args, err))
ATTEMPT(Buffer_CopyToMemory, copy_to_memory(args->buffer, args->dst_memory, &args->dst_buffer, err))
ATTEMPT(Buffer_CopyToDevice, copy_to_memory(args->buffer, args->dst_device->memories[MEMORY_DEVICE],
                                            &args->dst_buffer, err))
