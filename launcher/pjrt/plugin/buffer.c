/* A buffer is a tensor, and a count of those who use its storage. */
#include <stdlib.h>

#include "launcher/pjrt/plugin/objects.h"

const kiln_type token_type = {KILN_BOOL, 1, (const int64_t[]){0}};

PJRT_Buffer_Type buffer_element_type(const PJRT_Buffer *buffer) {
  return buffer->is_token ? PJRT_Buffer_Type_TOKEN : buffer_type_of(buffer->tensor->type.dtype);
}

PJRT_Buffer *buffer_create(PJRT_Memory *memory) {
  PJRT_Buffer *buffer = malloc(sizeof *buffer);
  if (buffer) *buffer = (PJRT_Buffer){.memory = memory, .users = 1};
  return buffer;
}

/* A device may still be reading a view. */
static void drop_storage(PJRT_Buffer *buffer) {
  lender owner = buffer->lender;
  if (owner.take_back) kiln_tensor_wait(buffer->tensor, NULL);
  tensor_drop_storage(buffer->tensor);
  if (owner.take_back) owner.take_back(owner.address, owner.state);
}

void buffer_free(PJRT_Buffer *buffer) {
  if (!buffer) return;
  if (buffer->tensor && buffer->users) drop_storage(buffer);
  kiln_tensor_release(buffer->tensor);
  free(buffer);
}

void buffer_stop_using(PJRT_Buffer *buffer) {
  if (refcount_release(&buffer->users)) drop_storage(buffer);
}

static void delete_buffer(PJRT_Buffer *buffer) {
  if (!atomic_exchange(&buffer->is_deleted, true)) buffer_stop_using(buffer);
}

static kiln_status refuse_deleted(kiln_error *err) {
  return FAIL(err, KILN_INVALID_ARGUMENT, "the buffer was deleted or donated");
}

/* A donor sets is_deleted and then counts the users, so one of the two sees the other. */
kiln_status buffer_use(PJRT_Buffer *buffer, kiln_error *err) {
  if (buffer->was_interrupted)
    return FAIL(err, KILN_CANCELLED, "the execution that was to fill the buffer was interrupted");
  size_t users = buffer->users;
  while (users && !atomic_compare_exchange_weak(&buffer->users, &users, users + 1)) {
  }
  if (users && !buffer->is_deleted) return KILN_OK;
  if (users) buffer_stop_using(buffer);
  return refuse_deleted(err);
}

static kiln_status drop_external_reference(PJRT_Buffer *buffer, kiln_error *err) {
  if (!buffer->external_references)
    return FAIL(err, KILN_INVALID_ARGUMENT, "the buffer has no external reference");
  buffer->external_references--;
  buffer_stop_using(buffer);
  return KILN_OK;
}

static kiln_status add_external_reference(PJRT_Buffer *buffer, kiln_error *err) {
  TRY(buffer_use(buffer, err));
  buffer->external_references++;
  return KILN_OK;
}

/* An external reference keeps it valid past a deletion. */
static kiln_status find_address(const PJRT_Buffer *buffer, void **out, kiln_error *err) {
  if (!buffer->users) return refuse_deleted(err);
  return kiln_tensor_device_pointer(buffer->tensor, out, err);
}

static kiln_status find_unsafe_pointer(PJRT_Buffer_UnsafePointer_Args *args, kiln_error *err) {
  void *address;
  TRY(find_address(args->buffer, &address, err));
  args->buffer_pointer = (uintptr_t)address;
  return KILN_OK;
}

static kiln_status wait_for(PJRT_Buffer *buffer, kiln_error *err) {
  TRY(buffer_use(buffer, err));
  kiln_status status = kiln_tensor_wait(buffer->tensor, err);
  buffer_stop_using(buffer);
  return status;
}

/* Nobody else would fire the event of a GPU's buffer, so the wait is here. A failure belongs in the
 * event: jaxlib aborts on one of this function. */
static kiln_status make_ready_event(PJRT_Buffer_ReadyEvent_Args *args, kiln_error *err) {
  args->event = wait_for(args->buffer, err) == KILN_OK ? &ready_event : event_of_failure(err);
  return args->event ? KILN_OK : FAIL_NO_MEMORY(err);
}

static size_t rank_of(const PJRT_Buffer *buffer) {
  return buffer->is_token ? 0 : (size_t)buffer->tensor->type.rank;
}

// clang-format off
ATTEMPT(Buffer_IncreaseExternalReferenceCount, add_external_reference(args->buffer, err))
ATTEMPT(Buffer_DecreaseExternalReferenceCount, drop_external_reference(args->buffer, err))
ATTEMPT(Buffer_OpaqueDeviceMemoryDataPointer,
        find_address(args->buffer, &args->device_memory_ptr, err))
ATTEMPT(Buffer_UnsafePointer, find_unsafe_pointer(args, err))
ATTEMPT(Buffer_ReadyEvent, make_ready_event(args, err))

ANSWER(Buffer_Destroy, buffer_free(args->buffer))
ANSWER(Buffer_Delete, delete_buffer(args->buffer))
ANSWER(Buffer_IsDeleted, args->is_deleted = args->buffer->is_deleted)
ANSWER(Buffer_ElementType, args->type = buffer_element_type(args->buffer))
ANSWER(Buffer_Dimensions, args->dims = args->buffer->tensor->type.dims,
       args->num_dims = rank_of(args->buffer))
ANSWER(Buffer_UnpaddedDimensions, args->unpadded_dims = args->buffer->tensor->type.dims,
       args->num_dims = rank_of(args->buffer))
ANSWER(Buffer_DynamicDimensionIndices, args->dynamic_dim_indices = NULL, args->num_dynamic_dims = 0)
ANSWER(Buffer_OnDeviceSizeInBytes, args->on_device_size_in_bytes = args->buffer->tensor->size)
ANSWER(Buffer_Device, args->device = args->buffer->memory->device)
ANSWER(Buffer_Memory, args->memory = args->buffer->memory)
ANSWER(Buffer_IsOnCpu, args->is_on_cpu = args->buffer->memory->holder->driver != NULL)
// clang-format on
