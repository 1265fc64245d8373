/* kiln's own client with a context of its own, as any host sees it through the table alone. */
#include "launcher/pjrt/pjrt.h"
#include "tests/base/threads.h"

static const PJRT_Api *api;
static PJRT_Client *client;
static PJRT_Device *const *devices;

#define ARGS(function, ...)                                                                        \
  (&(PJRT_##function##_Args){.struct_size = sizeof(PJRT_##function##_Args), __VA_ARGS__})

/* Each makes a call. The first yields its struct. */
#define DO(function, ...)                                                                          \
  ((PJRT_##function##_Args *)expect((slot *)api->PJRT_##function, ARGS(function, __VA_ARGS__), 0,  \
                                    "", __LINE__))
#define REFUSED(code, words, function, ...)                                                        \
  expect((slot *)api->PJRT_##function, ARGS(function, __VA_ARGS__), PJRT_Error_Code_##code, words, \
         __LINE__)

typedef PJRT_Error *slot(void *args);

static void *expect(slot *function, void *args, PJRT_Error_Code code, const char *words, int line) {
  PJRT_Error *error = function(args);
  if (!error && !code) return args;
  if (!error) stop("not refused: ", words, __FILE__, line);
  PJRT_Error_Message_Args *said = ARGS(Error_Message, .error = error);
  PJRT_Error_GetCode_Args *kind = ARGS(Error_GetCode, .error = error);
  api->PJRT_Error_Message(said);
  assert_null(api->PJRT_Error_GetCode(kind));
  if (kind->code != code || !memmem(said->message, said->message_size, words, strlen(words)))
    stop("failed: ", said->message, __FILE__, line);
  api->PJRT_Error_Destroy(ARGS(Error_Destroy, .error = error));
  return args;
}

#define OPTION(text, ...) {.name = (text), .name_size = sizeof(text) - 1, __VA_ARGS__}

static int open_client(__attribute__((unused)) void **state) {
  api = own_api();
  const PJRT_NamedValue options[] = {
      OPTION("no_disk_cache", .type = PJRT_NamedValue_kBool, .bool_value = true),
      OPTION("cpu_device_count", .type = PJRT_NamedValue_kInt64, .int64_value = 2),
      OPTION("threads", .type = PJRT_NamedValue_kString, .string_value = "1x", .value_size = 1)};
  DO(Plugin_Initialize, );
  client = DO(Client_Create, .create_options = options, .num_options = COUNT_OF(options))->client;
  devices = DO(Client_Devices, .client = client)->devices;
  return 0;
}

static int close_client(__attribute__((unused)) void **state) {
  DO(Client_Destroy, .client = client);
  return 0;
}

/* Every array here is 2 by 3 bytes. */
#define TYPE "tensor<2x3xi8>"
static const int64_t dims[] = {2, 3};
#define FROM_HOST(host)                                                                            \
  .client = client, .data = (host), .type = PJRT_Buffer_Type_S8, .dims = dims, .num_dims = 2
#define SEMANTICS(name) .host_buffer_semantics = PJRT_HostBufferSemantics_k##name

static PJRT_Buffer *send(int id, const char *host, PJRT_HostBufferSemantics semantics) {
  PJRT_Client_BufferFromHostBuffer_Args *made =
      DO(Client_BufferFromHostBuffer, FROM_HOST(host), .device = devices[id],
         .host_buffer_semantics = semantics);
  DO(Event_Destroy, .event = made->done_with_host_buffer);
  return made->buffer;
}

static PJRT_Buffer *copy_in(int id, const char *host) {
  return send(id, host, PJRT_HostBufferSemantics_kImmutableOnlyDuringCall);
}

static void check_and_destroy(PJRT_Buffer *buffer, const char *expected) {
  char found[6];
  PJRT_Event *done = DO(Buffer_ToHostBuffer, .src = buffer, .dst = found, .dst_size = 6)->event;
  DO(Event_Await, .event = done);
  DO(Event_Destroy, .event = done);
  assert_memory_equal(found, expected, 6);
  DO(Buffer_Destroy, .buffer = buffer);
}

static void *memory_of(PJRT_Buffer *buffer) {
  return DO(Buffer_OpaqueDeviceMemoryDataPointer, .buffer = buffer)->device_memory_ptr;
}

static bool is_ready(PJRT_Event *e) {
  return DO(Event_IsReady, .event = e)->is_ready;
}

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

/* Executables */

static char doubler[] = "func.func @main(%a: " TYPE " {tf.aliasing_output = 0 : i32}) -> " TYPE
                        " {\n  %0 = stablehlo.add %a, %a : " TYPE "\n  return %0 : " TYPE "\n}";

#define PROGRAM(text, kind)                                                                        \
  .client = client, .program = &(PJRT_Program) {                                                   \
    .code = (text), .code_size = strlen(text), .format = (kind), .format_size = strlen(kind)       \
  }
#define WITH_OPTIONS(proto) .compile_options = (proto), .compile_options_size = sizeof(proto) - 1

/* As JAX writes them: ordinal -1, debug options, 1 replica, 1 partition, and packed device ids.
 * Then fields of the fixed widths that a later release might add. */
#define ON_DEVICE_1                                                                                \
  "\x1A\x1E\x08\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x01\x1A\x02\x20\x07\x20\x01\x28\x01"           \
  "\x4A\x09\x08\x01\x10\x01\x1A\x03\x0A\x01\x01"                                                   \
  "\x7D\x00\x00\x00\x00\x79\x00\x00\x00\x00\x00\x00\x00\x00"

#define EXECUTING(loaded, argument, result)                                                        \
  .executable = (loaded), .num_devices = 1, .num_args = 1,                                         \
  .argument_lists = (PJRT_Buffer *const *const[]){&(argument)},                                    \
  .output_lists = (PJRT_Buffer * *const[]) {                                                       \
    &(result)                                                                                      \
  }

TEST(compile_options_say_where_it_runs) {
  PJRT_LoadedExecutable *e =
      DO(Client_Compile, PROGRAM(doubler, "mlir"), WITH_OPTIONS(ON_DEVICE_1))->executable;
  assert_ptr_equal(DO(LoadedExecutable_AddressableDevices, .executable = e)->addressable_devices[0],
                   devices[1]);
  PJRT_Buffer *stray = copy_in(0, "\1\2\3\4\5\6"), *result;
  REFUSED(INVALID_ARGUMENT, "expected a tensor on", LoadedExecutable_Execute,
          EXECUTING(e, stray, result));
  REFUSED(INVALID_ARGUMENT, "CPU:1 alone", LoadedExecutable_Execute, EXECUTING(e, stray, result),
          .execute_device = devices[0]);
  REFUSED(INVALID_ARGUMENT, "not 0", LoadedExecutable_Execute, .executable = e, .num_devices = 1);
  check_and_destroy(stray, "\1\2\3\4\5\6");
  DO(LoadedExecutable_Destroy, .executable = e);
}

TEST(a_compile_refuses_what_it_cannot_read_or_run) {
  REFUSED(UNIMPLEMENTED, "not 'hlo'", Client_Compile, PROGRAM(doubler, "hlo"));
  REFUSED(INVALID_ARGUMENT, ":1:", Client_Compile, PROGRAM((char[]){"nonsense"}, "mlir"));
  REFUSED(INVALID_ARGUMENT, "3 replicas of 1", Client_Compile, PROGRAM(doubler, "mlir"),
          WITH_OPTIONS("\x1A\x04\x20\x03\x28\x01"));
  REFUSED(INVALID_ARGUMENT, "no device 7", Client_Compile, PROGRAM(doubler, "mlir"),
          WITH_OPTIONS("\x1A\x02\x08\x07"));
  for (size_t size = 1; size < 32; size++)
    REFUSED(INVALID_ARGUMENT, "protocol buffer", Client_Compile, PROGRAM(doubler, "mlir"),
            .compile_options = ON_DEVICE_1, .compile_options_size = size);
}

TEST(an_aliased_argument_is_donated_where_that_is_allowed) {
  PJRT_LoadedExecutable *e = DO(Client_Compile, PROGRAM(doubler, "mlir"))->executable;
  PJRT_Buffer *argument = copy_in(0, "\1\2\3\4\5\6"), *result;
  void *memory = memory_of(argument);
  PJRT_ExecuteOptions keep = {.non_donatable_input_indices = (int64_t[]){0},
                              .num_non_donatable_input_indices = 1};
  DO(LoadedExecutable_Execute, EXECUTING(e, argument, result), .options = &keep);
  check_and_destroy(result, "\2\4\6\10\12\14");

  PJRT_Event *end;
  DO(LoadedExecutable_Execute, EXECUTING(e, argument, result), .device_complete_events = &end);
  assert_true(is_ready(end) && DO(Buffer_IsDeleted, .buffer = argument)->is_deleted);
  DO(Event_Destroy, .event = end);
  assert_ptr_equal(memory_of(result), memory);
  check_and_destroy(result, "\2\4\6\10\12\14");
  REFUSED(INVALID_ARGUMENT, "donated", LoadedExecutable_Execute, EXECUTING(e, argument, result));
  DO(Buffer_Destroy, .buffer = argument);

  /* Memory that is immutable, or that someone else is reading, is never written. */
  _Alignas(64) char host[] = "\1\2\3\4\5\6";
  for (int is_mutable = 0; is_mutable < 2; is_mutable++) {
    argument = send(0, host, PJRT_HostBufferSemantics_kImmutableZeroCopy + is_mutable);
    if (is_mutable) DO(Buffer_IncreaseExternalReferenceCount, .buffer = argument);
    DO(LoadedExecutable_Execute, EXECUTING(e, argument, result));
    assert_true(DO(Buffer_IsDeleted, .buffer = argument)->is_deleted);
    assert_string_equal(host, "\1\2\3\4\5\6");
    check_and_destroy(result, "\2\4\6\10\12\14");
    DO(Buffer_Destroy, .buffer = argument);
  }
  DO(LoadedExecutable_Destroy, .executable = e);
}

TEST(a_serialised_executable_stands_alone) {
  PJRT_LoadedExecutable *loaded =
      DO(Client_Compile, PROGRAM(doubler, "mlir"), WITH_OPTIONS(ON_DEVICE_1))->executable;
  PJRT_Executable *e = DO(LoadedExecutable_GetExecutable, .loaded_executable = loaded)->executable;
  DO(LoadedExecutable_Destroy, .executable = loaded);
  assert_string_equal(DO(Executable_Name, .executable = e)->executable_name, "main");
  PJRT_Executable_Serialize_Args *saved = DO(Executable_Serialize, .executable = e);
  DO(Executable_Destroy, .executable = e);
  close_client(NULL);
  open_client(NULL);

#define SAVED(skipped, cut)                                                                        \
  .client = client, .serialized_executable = saved->serialized_bytes + (skipped),                  \
  .serialized_executable_size = saved->serialized_bytes_size - (cut)
  REFUSED(INVALID_ARGUMENT, "not serialised by kiln", Executable_DeserializeAndLoad, SAVED(1, 1));
  REFUSED(INVALID_ARGUMENT, "length", Executable_DeserializeAndLoad, SAVED(0, 1));
  loaded = DO(Executable_DeserializeAndLoad, SAVED(0, 0))->loaded_executable;
  saved->serialized_executable_deleter(saved->serialized_executable);
  PJRT_Buffer *argument = copy_in(1, "\1\2\3\4\5\6"), *result;
  DO(LoadedExecutable_Execute, EXECUTING(loaded, argument, result));
  assert_true(DO(Buffer_IsDeleted, .buffer = argument)->is_deleted);
  check_and_destroy(result, "\2\4\6\10\12\14");
  DO(Buffer_Destroy, .buffer = argument);
  DO(LoadedExecutable_Destroy, .executable = loaded);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_slot_is_filled_and_the_unserved_say_so),
      cmocka_unit_test(options_are_flags),
      cmocka_unit_test(devices_and_memories_lead_to_each_other),
      cmocka_unit_test(host_arrays_may_have_any_strides),
      cmocka_unit_test(the_host_may_read_in_any_order_of_dimensions),
      cmocka_unit_test(borrowed_memory_is_returned_when_its_last_user_ends),
      cmocka_unit_test(compile_options_say_where_it_runs),
      cmocka_unit_test(a_compile_refuses_what_it_cannot_read_or_run),
      cmocka_unit_test(an_aliased_argument_is_donated_where_that_is_allowed),
      cmocka_unit_test(a_serialised_executable_stands_alone),
  };
  return cmocka_run_group_tests(tests, open_client, close_client);
}
