/* Devices, memories, buffers and events. */
#include "tests/launcher/pjrt/table.h"

TEST(every_slot_is_filled_and_the_unserved_say_so){
#define CHECK_SERVED(function) assert_non_null(api->PJRT_##function);
#define CHECK_UNSERVED(function)                                                                   \
  expect((slot *)api->PJRT_##function, NULL, PJRT_Error_Code_UNIMPLEMENTED, #function, __LINE__);
    PJRT_FUNCTIONS(CHECK_SERVED, CHECK_UNSERVED)}

TEST(options_are_flags) {
  const PJRT_NamedValue unknown = OPTION("thread", .type = PJRT_NamedValue_kInt64),
                        real = OPTION("threads", .type = PJRT_NamedValue_kFloat);
  REFUSED(INVALID_ARGUMENT, "threads", Client_Create, .create_options = &unknown, .num_options = 1);
  REFUSED(INVALID_ARGUMENT, "must be", Client_Create, .create_options = &real, .num_options = 1);
}

TEST(devices_and_memories_lead_to_each_other) {
  assert_int_equal(DO(Client_AddressableDevices, .client = client)->num_addressable_devices, 2);
  for (int id = 0; id < 2; id++) {
    PJRT_Device *d = DO(Client_LookupDevice, .client = client, .id = id)->device;
    assert_ptr_equal(d, devices[id]);
    PJRT_DeviceDescription *about = DO(Device_GetDescription, .device = d)->device_description;
    assert_int_equal(DO(DeviceDescription_Id, .device_description = about)->id, id);
    PJRT_Memory *memory = DO(Device_DefaultMemory, .device = d)->memory;
    assert_ptr_equal(DO(Client_AddressableMemories, .client = client)->addressable_memories[3 * id],
                     memory);
    assert_ptr_equal(DO(Memory_AddressableByDevices, .memory = memory)->devices[0], d);
    assert_string_equal(DO(Memory_Kind, .memory = memory)->kind, "device");
  }
  REFUSED(INVALID_ARGUMENT, "no device 2", Client_LookupDevice, .client = client, .id = 2);
  REFUSED(INVALID_ARGUMENT, "no device -1", Client_LookupDevice, .client = client, .id = -1);
}

TEST(host_arrays_may_have_any_strides) {
  static const struct {
    int start;
    int64_t strides[2];
    const char *expected;
  } cases[] = {{0, {3, 1}, "abcdef"},  {0, {1, 2}, "acebdf"}, {5, {-3, -1}, "fedcba"},
               {3, {-3, 1}, "defabc"}, {0, {0, 2}, "aceace"}, {1, {4, 0}, "bbbfff"}};
  _Alignas(64) static const char host[] = "abcdef";
  PJRT_Memory *memory = DO(Device_DefaultMemory, .device = devices[1])->memory;
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    PJRT_Client_BufferFromHostBuffer_Args *made =
        DO(Client_BufferFromHostBuffer, FROM_HOST(&host[cases[i].start]), .memory = memory,
           .byte_strides = cases[i].strides, .num_byte_strides = 2, SEMANTICS(ImmutableZeroCopy));
    assert_ptr_equal(DO(Buffer_Device, .buffer = made->buffer)->device, devices[1]);
    assert_int_equal(is_ready(made->done_with_host_buffer), i != 0); /* only the first is shared */
    DO(Event_Destroy, .event = made->done_with_host_buffer);
    check_and_destroy(made->buffer, cases[i].expected);
  }
  REFUSED(INVALID_ARGUMENT, "1 strides", Client_BufferFromHostBuffer, FROM_HOST("abcdef"),
          .memory = memory, .byte_strides = dims, .num_byte_strides = 1);
  REFUSED(INVALID_ARGUMENT, "NULL", Client_BufferFromHostBuffer, FROM_HOST(NULL), .memory = memory);
  REFUSED(INVALID_ARGUMENT, "device", Client_BufferFromHostBuffer, FROM_HOST("abcdef"));
  REFUSED(UNIMPLEMENTED, "type 99", Client_BufferFromHostBuffer, .client = client, .memory = memory,
          .type = 99);
}

TEST(the_host_may_read_in_any_order_of_dimensions) {
  PJRT_Buffer *buffer = copy_in(0, "abcdef");
  assert_int_equal(DO(Buffer_ToHostBuffer, .src = buffer)->dst_size, 6);
  char found[6];
  int64_t order[] = {0, 1};
  PJRT_Buffer_MemoryLayout layout = {.tiled = {.minor_to_major = order, .minor_to_major_size = 2}};
  DO(Buffer_ToHostBuffer, .src = buffer, .host_layout = &layout, .dst = found, .dst_size = 6);
  assert_memory_equal(found, "adbecf", 6);
  order[1] = 0;
  REFUSED(INVALID_ARGUMENT, "layout", Buffer_ToHostBuffer, .src = buffer, .host_layout = &layout);
  REFUSED(INVALID_ARGUMENT, "6 bytes", Buffer_ToHostBuffer, .src = buffer, .dst = found,
          .dst_size = 5);
  PJRT_Buffer *copy =
      DO(Buffer_CopyToDevice, .buffer = buffer, .dst_device = devices[1])->dst_buffer;
  DO(Buffer_Destroy, .buffer = buffer);
  check_and_destroy(copy, "abcdef");
}

static void count_call(PJRT_Error *error, void *calls) {
  *(atomic_int *)calls += !error;
}

static void *await(void *e) {
  return api->PJRT_Event_Await(ARGS(Event_Await, .event = e));
}

TEST(borrowed_memory_is_returned_when_its_last_user_ends) {
  _Alignas(64) const char host[] = "abcdef";
  PJRT_Client_BufferFromHostBuffer_Args *made =
      DO(Client_BufferFromHostBuffer, FROM_HOST(host), .device = devices[0],
         SEMANTICS(ImmutableZeroCopy));
  PJRT_Buffer *buffer = made->buffer;
  PJRT_Event *returned = made->done_with_host_buffer;
  atomic_int calls = 0;
  DO(Event_OnReady, .event = returned, .callback = count_call, .user_arg = &calls);
  pthread_t waiter;
  assert_int_equal(pthread_create(&waiter, NULL, await, returned), 0);
  REFUSED(INVALID_ARGUMENT, "no external", Buffer_DecreaseExternalReferenceCount, .buffer = buffer);
  DO(Buffer_IncreaseExternalReferenceCount, .buffer = buffer);
  DO(Buffer_Delete, .buffer = buffer);
  assert_true(DO(Buffer_IsDeleted, .buffer = buffer)->is_deleted && !is_ready(returned) && !calls);
  assert_ptr_equal(memory_of(buffer), host);
  REFUSED(INVALID_ARGUMENT, "deleted", Buffer_ToHostBuffer, .src = buffer);
  DO(Buffer_DecreaseExternalReferenceCount, .buffer = buffer);
  pthread_join(waiter, NULL);
  assert_int_equal(calls, 1);
  DO(Event_OnReady, .event = returned, .callback = count_call, .user_arg = &calls);
  assert_int_equal(calls, 2);
  REFUSED(INVALID_ARGUMENT, "deleted", Buffer_OpaqueDeviceMemoryDataPointer, .buffer = buffer);
  DO(Event_Destroy, .event = returned);
  DO(Buffer_Destroy, .buffer = buffer);
}

TEST(an_unaligned_array_is_copied) {
  _Alignas(64) const char host[] = "-abcdef";
  PJRT_Buffer *buffer = send(0, host + 1, PJRT_HostBufferSemantics_kImmutableZeroCopy);
  assert_ptr_not_equal(memory_of(buffer), host + 1);
  check_and_destroy(buffer, "abcdef");
}

static void count_return(void *address, void *returns) {
  *(int *)returns += address != NULL;
}

TEST(a_view_is_returned_to_its_owner_once) {
  char host[] = "abcdef";
  int returns = 0;
#define VIEW                                                                                       \
  .client = client, .device_buffer_ptr = host, .dims = dims, .num_dims = 2,                        \
  .element_type = PJRT_Buffer_Type_S8, .device = devices[1], .on_delete_callback = count_return,   \
  .on_delete_callback_arg = &returns
  PJRT_Buffer *view = DO(Client_CreateViewOfDeviceBuffer, VIEW)->buffer;
  assert_int_equal(DO(Buffer_UnsafePointer, .buffer = view)->buffer_pointer, (uintptr_t)host);
  DO(Buffer_Delete, .buffer = view);
  assert_int_equal(returns, 1);
  PJRT_Event *never = DO(Buffer_ReadyEvent, .buffer = view)->event;
  REFUSED(INVALID_ARGUMENT, "deleted", Event_Await, .event = never);
  DO(Event_Destroy, .event = never);
  DO(Buffer_Destroy, .buffer = view);
  PJRT_Buffer_MemoryLayout by_columns = {
      .tiled = {.minor_to_major = (int64_t[]){0, 1}, .minor_to_major_size = 2}};
  check_and_destroy(DO(Client_CreateViewOfDeviceBuffer, VIEW, .layout = &by_columns)->buffer,
                    "acebdf");
  assert_int_equal(returns, 2);
}

TEST(a_default_assignment_counts_from_the_first_device) {
  int ids[3] = {7, 7, 7};
#define ASSIGNING(partitions, room)                                                                \
  .client = client, .num_replicas = 1, .num_partitions = (partitions),                             \
  .default_assignment_size = (room), .default_assignment = ids
  DO(Client_DefaultDeviceAssignment, ASSIGNING(2, 3));
  assert_memory_equal(ids, ((int[]){0, 1, 7}), sizeof ids);
  REFUSED(INVALID_ARGUMENT, "no device 2", Client_DefaultDeviceAssignment, ASSIGNING(3, 3));
  REFUSED(INVALID_ARGUMENT, "a list of 1", Client_DefaultDeviceAssignment, ASSIGNING(2, 1));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_slot_is_filled_and_the_unserved_say_so),
      cmocka_unit_test(options_are_flags),
      cmocka_unit_test(devices_and_memories_lead_to_each_other),
      cmocka_unit_test(host_arrays_may_have_any_strides),
      cmocka_unit_test(the_host_may_read_in_any_order_of_dimensions),
      cmocka_unit_test(borrowed_memory_is_returned_when_its_last_user_ends),
      cmocka_unit_test(an_unaligned_array_is_copied),
      cmocka_unit_test(a_view_is_returned_to_its_owner_once),
      cmocka_unit_test(a_default_assignment_counts_from_the_first_device),
  };
  return cmocka_run_group_tests(tests, open_client, close_client);
}
