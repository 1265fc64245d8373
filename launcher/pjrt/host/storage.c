#include "launcher/pjrt/host/storage.h"

#include <stdlib.h>

#include "base/types.h"

/* Buffers */

static kiln_status send_as_is(const plugin_device *d, kiln_type type, const void *host,
                              PJRT_HostBufferSemantics semantics, sent_buffer *out,
                              kiln_error *err) {
  PJRT_Client_BufferFromHostBuffer_Args *args =
      ARGS(Client_BufferFromHostBuffer, .client = d->plugin->client, .data = host,
           .type = buffer_type_of(type.dtype), .dims = type.dims, .num_dims = (size_t)type.rank,
           .host_buffer_semantics = semantics, .device = d->handle, .memory = d->memory);
  TRY(CALL_PLUGIN(d->plugin, Client_BufferFromHostBuffer, args, err));
  *out = (sent_buffer){args->buffer, args->done_with_host_buffer};
  return KILN_OK;
}

static bool has_odd_bools(kiln_type type, const uint8_t *host) {
  uint8_t bits = 0;
  for (size_t i = 0, size = type.dtype == KILN_BOOL ? type_bytes(type) : 0; i < size; i++)
    bits |= host[i];
  return bits > 1;
}

/* To kiln any byte but 0 is true; to other compilers only 1 is. */
kiln_status buffer_send(const plugin_device *d, kiln_type type, const void *host,
                        PJRT_HostBufferSemantics semantics, sent_buffer *out, kiln_error *err) {
  if (d->plugin->is_own) return send_as_is(d, type, host, semantics, out, err);
  TRY(plugin_check_type(d->plugin, type, err));
  if (!has_odd_bools(type, host)) return send_as_is(d, type, host, semantics, out, err);
  size_t size = type_bytes(type);
  uint8_t *plain = malloc(size);
  if (!plain) return FAIL_NO_MEMORY(err);
  for (size_t i = 0; i < size; i++) plain[i] = ((const uint8_t *)host)[i] != 0;
  kiln_status status =
      send_as_is(d, type, plain, PJRT_HostBufferSemantics_kImmutableOnlyDuringCall, out, err);
  free(plain);
  return status;
}

/* Of a type narrower than a byte, whose spare bits kiln writes as zero. */
static void clear_spare_bits(kiln_type type, uint8_t *host) {
  int bits = dtype_bits(type.dtype);
  for (size_t i = 0, size = bits < 8 ? type_bytes(type) : 0; i < size; i++)
    host[i] &= (1 << bits) - 1;
}

kiln_status buffer_fetch(const plugin *p, PJRT_Buffer *buffer, kiln_type type, void *host,
                         kiln_error *err) {
  size_t size = type_bytes(type);
  if (!size) return KILN_OK;
  int64_t order[KILN_MAX_RANK];
  for (int i = 0; i < type.rank; i++) order[i] = type.rank - 1 - i;
  PJRT_Buffer_MemoryLayout *row_major =
      PADDED(PJRT_Buffer_MemoryLayout, .type = PJRT_Buffer_MemoryLayout_Type_Tiled,
             .tiled = {sizeof row_major->tiled, .minor_to_major = order,
                       .minor_to_major_size = (size_t)type.rank});
  PJRT_Buffer_ToHostBuffer_Args *args = ARGS(
      Buffer_ToHostBuffer, .src = buffer, .host_layout = row_major, .dst = host, .dst_size = size);
  TRY(CALL_PLUGIN(p, Buffer_ToHostBuffer, args, err));
  TRY(plugin_finish(p, args->event, err));
  clear_spare_bits(type, host);
  return KILN_OK;
}

static kiln_status find_address(const plugin *p, PJRT_Buffer *buffer, void **out, kiln_error *err) {
  PJRT_Buffer_OpaqueDeviceMemoryDataPointer_Args *args =
      ARGS(Buffer_OpaqueDeviceMemoryDataPointer, .buffer = buffer);
  TRY(CALL_PLUGIN(p, Buffer_OpaqueDeviceMemoryDataPointer, args, err));
  *out = args->device_memory_ptr;
  return KILN_OK;
}

/* Plugins pack narrow types, and an empty array has no memory. */
static bool can_share(kiln_type type) {
  return (dtype_bits(type.dtype) >= 8 || type.dtype == KILN_BOOL) && type_bytes(type);
}

static void ignore_return(void *address, void *state) {
  (void)address, (void)state;
}

static kiln_status send_through_host(const plugin_device *d, const kiln_tensor *tensor,
                                     sent_buffer *out, kiln_error *err) {
  kiln_tensor *copy;
  TRY(tensor_transfer(tensor, tensor->context->manager.entries[0].device, &copy, err));
  kiln_status status = buffer_send(d, copy->type, copy->data,
                                   PJRT_HostBufferSemantics_kImmutableOnlyDuringCall, out, err);
  kiln_tensor_release(copy);
  return status;
}

kiln_status buffer_view(const plugin_device *d, const kiln_tensor *tensor, sent_buffer *out,
                        kiln_error *err) {
  kiln_type type = tensor->type;
  if (!can_share(type)) return send_through_host(d, tensor, out, err);
  TRY(plugin_check_type(d->plugin, type, err));
  TRY(kiln_tensor_wait(tensor, err)); /* the plugin's streams know nothing of kiln's */
  PJRT_Client_CreateViewOfDeviceBuffer_Args *args =
      ARGS(Client_CreateViewOfDeviceBuffer, .client = d->plugin->client,
           .device_buffer_ptr = tensor->remote, .dims = type.dims, .num_dims = (size_t)type.rank,
           .element_type = buffer_type_of(type.dtype), .device = d->handle,
           .on_delete_callback = ignore_return, .memory = d->memory);
  TRY(CALL_PLUGIN(d->plugin, Client_CreateViewOfDeviceBuffer, args, err));
  *out = (sent_buffer){args->buffer, NULL};
  return KILN_OK;
}

/* Results have the default layout, which on a CPU or a GPU is row-major. */
static bool is_plain_array(const plugin *p, PJRT_Buffer *buffer, const kiln_tensor *like) {
  kiln_type type = like->type;
  PJRT_Buffer_IsOnCpu_Args *place = ARGS(Buffer_IsOnCpu, .buffer = buffer);
  PJRT_Buffer_OnDeviceSizeInBytes_Args *size = ARGS(Buffer_OnDeviceSizeInBytes, .buffer = buffer);
  return can_share(type) && CALL_PLUGIN(p, Buffer_IsOnCpu, place, NULL) == KILN_OK &&
         place->is_on_cpu == !like->device->gpu &&
         CALL_PLUGIN(p, Buffer_OnDeviceSizeInBytes, size, NULL) == KILN_OK &&
         size->on_device_size_in_bytes == type_bytes(type);
}

void *buffer_expose(const plugin *p, PJRT_Buffer *buffer, const kiln_tensor *like) {
  if (!is_plain_array(p, buffer, like) ||
      CALL_PLUGIN(p, Buffer_IncreaseExternalReferenceCount,
                  ARGS(Buffer_IncreaseExternalReferenceCount, .buffer = buffer), NULL) != KILN_OK)
    return NULL;
  void *data = NULL;
  if (find_address(p, buffer, &data, NULL) != KILN_OK || !data) buffer_conceal(p, buffer);
  return data;
}

void buffer_conceal(const plugin *p, PJRT_Buffer *buffer) {
  TELL_PLUGIN(p, Buffer_DecreaseExternalReferenceCount, .buffer = buffer);
}

/* Tensors, whose handle is the buffer */

static const plugin *plugin_of(const kiln_tensor *tensor) {
  return plugin_device_of(context_entry_of(tensor->context, tensor->device)->pjrt)->plugin;
}

static void release_opaque(kiln_tensor *tensor) {
  const plugin *p = plugin_of(tensor);
  TELL_PLUGIN(p, Buffer_Destroy, .buffer = tensor->handle);
}

static void release_exposed(kiln_tensor *tensor) {
  tensor_outwait_launches(tensor);
  buffer_conceal(plugin_of(tensor), tensor->handle);
  release_opaque(tensor);
}

static kiln_status wait_for_buffer(const kiln_tensor *tensor, kiln_error *err) {
  const plugin *p = plugin_of(tensor);
  PJRT_Buffer_ReadyEvent_Args *args = ARGS(Buffer_ReadyEvent, .buffer = tensor->handle);
  TRY(CALL_PLUGIN(p, Buffer_ReadyEvent, args, err));
  return plugin_finish(p, args->event, err);
}

static kiln_status read_buffer(const kiln_tensor *tensor, void *host, kiln_error *err) {
  return buffer_fetch(plugin_of(tensor), tensor->handle, tensor->type, host, err);
}

static kiln_status locate_buffer(const kiln_tensor *tensor, void **out, kiln_error *err) {
  return find_address(plugin_of(tensor), tensor->handle, out, err);
}

static const storage_class exposed_storage = {.release = release_exposed};
static const storage_class opaque_storage = {.release = release_opaque,
                                             .wait = wait_for_buffer,
                                             .read = read_buffer,
                                             .locate = locate_buffer};

void tensor_take_buffer(kiln_tensor *tensor, PJRT_Buffer *buffer, void *data) {
  tensor_drop_storage(tensor);
  tensor->storage = data ? &exposed_storage : &opaque_storage;
  tensor->handle = buffer;
  *(tensor->device->gpu ? &tensor->remote : &tensor->data) = data;
}

PJRT_Buffer *tensor_buffer(const kiln_tensor *tensor) {
  return tensor->storage == &opaque_storage ? tensor->handle : NULL;
}

/* Not every plugin can make a buffer with no contents, so it is given zeros. */
kiln_status upload_by_plugin(const device_entry *entry, kiln_tensor *tensor, const void *host,
                             kiln_error *err) {
  const plugin_device *d = plugin_device_of(entry->pjrt);
  void *zeros = host ? NULL : calloc(tensor->size + 1, 1);
  if (!host && !zeros) return FAIL_NO_MEMORY(err);
  sent_buffer sent = {0};
  kiln_status status = buffer_send(d, tensor->type, host ? host : zeros,
                                   PJRT_HostBufferSemantics_kImmutableOnlyDuringCall, &sent, err);
  if (status == KILN_OK) status = plugin_finish(d->plugin, sent.done, err);
  if (sent.buffer) tensor_take_buffer(tensor, sent.buffer, NULL);
  if (status != KILN_OK) tensor_drop_storage(tensor);
  free(zeros);
  return status;
}
