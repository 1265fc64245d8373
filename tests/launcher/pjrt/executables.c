/* Compiling, executing and serialising. */
#include "launcher/pjrt/codes.h"
#include "tests/base/allocations.h"
#include "tests/launcher/pjrt/table.h"

#define PROGRAM(text, kind)                                                                        \
  .client = client, .program = &(PJRT_Program) {                                                   \
    .code = (text), .code_size = strlen(text), .format = (kind), .format_size = strlen(kind)       \
  }
#define WITH_OPTIONS(proto) .compile_options = (proto), .compile_options_size = sizeof(proto) - 1

#define EXECUTING(loaded, argument, result)                                                        \
  .executable = (loaded), .num_devices = 1, .num_args = 1,                                         \
  .argument_lists = (PJRT_Buffer *const *const[]){&(argument)},                                    \
  .output_lists = (PJRT_Buffer * *const[]) {                                                       \
    &(result)                                                                                      \
  }

static char doubler[] = "func.func @main(%a: " TYPE " {tf.aliasing_output = 0 : i32}) -> " TYPE
                        " {\n  %0 = stablehlo.add %a, %a : " TYPE "\n  return %0 : " TYPE "\n}";

/* As JAX writes them: ordinal -1, debug options, 1 replica, 1 partition, and packed device ids.
 * Then fields of the fixed widths that a later release might add. */
#define ON_DEVICE_1                                                                                \
  "\x1A\x1E\x08\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x01\x1A\x02\x20\x07\x20\x01\x28\x01"           \
  "\x4A\x09\x08\x01\x10\x01\x1A\x03\x0A\x01\x01"                                                   \
  "\x7D\x00\x00\x00\x00\x79\x00\x00\x00\x00\x00\x00\x00\x00"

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
  char *last = (char *)saved->serialized_bytes + saved->serialized_bytes_size - 1;
  *last ^= 1;
  REFUSED(INVALID_ARGUMENT, "damaged", Executable_DeserializeAndLoad, SAVED(0, 0));
  *last ^= 1;
  loaded = DO(Executable_DeserializeAndLoad, SAVED(0, 0))->loaded_executable;
  saved->serialized_executable_deleter(saved->serialized_executable);
  PJRT_Buffer *argument = copy_in(1, "\1\2\3\4\5\6"), *result;
  DO(LoadedExecutable_Execute, EXECUTING(loaded, argument, result));
  assert_true(DO(Buffer_IsDeleted, .buffer = argument)->is_deleted);
  check_and_destroy(result, "\2\4\6\10\12\14");
  DO(Buffer_Destroy, .buffer = argument);
  DO(LoadedExecutable_Destroy, .executable = loaded);
}

TEST(what_was_serialised_for_other_flags_is_compiled_again) {
  const PJRT_NamedValue options[] = {
      OPTION("no_cache", .type = PJRT_NamedValue_kBool, .bool_value = true),
      OPTION("flush_subnormals", .type = PJRT_NamedValue_kBool)};
  PJRT_Client *usual = client;
  client = DO(Client_Create, .create_options = options, .num_options = 2)->client;
  PJRT_LoadedExecutable *loaded = DO(Client_Compile, PROGRAM(doubler, "mlir"))->executable;
  PJRT_Executable *e = DO(LoadedExecutable_GetExecutable, .loaded_executable = loaded)->executable;
  PJRT_Executable_Serialize_Args *saved = DO(Executable_Serialize, .executable = e);
  DO(Executable_Destroy, .executable = e);
  DO(LoadedExecutable_Destroy, .executable = loaded);
  DO(Client_Destroy, .client = client);
  client = usual;
  loaded = DO(Executable_DeserializeAndLoad, SAVED(0, 0))->loaded_executable;
  saved->serialized_executable_deleter(saved->serialized_executable);
  PJRT_Buffer *argument = copy_in(0, "\1\2\3\4\5\6"), *result;
  DO(LoadedExecutable_Execute, EXECUTING(loaded, argument, result));
  check_and_destroy(result, "\2\4\6\10\12\14");
  DO(Buffer_Destroy, .buffer = argument);
  DO(LoadedExecutable_Destroy, .executable = loaded);
}

/* Two replicas, on devices `first` and `second`. */
#define REPLICAS(first, second)                                                                    \
  "\x1A\x10\x20\x02\x28\x01\x4A\x0A\x08\x02\x10\x01\x1A\x04\x0A\x02" first second

TEST(replicas_run_on_the_devices_of_the_assignment) {
  char summer[] = "func.func @main(%a: " TYPE ") -> " TYPE " {\n"
                  "  %0 = \"stablehlo.all_reduce\"(%a) ({\n"
                  "  ^bb0(%x: tensor<i8>, %y: tensor<i8>):\n"
                  "    %z = stablehlo.add %x, %y : tensor<i8>\n"
                  "    stablehlo.return %z : tensor<i8>\n"
                  "  }) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (" TYPE ") -> " TYPE
                  "\n  return %0 : " TYPE "\n}";
  REFUSED(INVALID_ARGUMENT, "twice", Client_Compile, PROGRAM(summer, "mlir"),
          WITH_OPTIONS(REPLICAS("\1", "\1")));
  PJRT_LoadedExecutable *e =
      DO(Client_Compile, PROGRAM(summer, "mlir"), WITH_OPTIONS(REPLICAS("\1", "\0")))->executable;
  PJRT_Buffer *arguments[] = {copy_in(1, "\1\2\3\4\5\6"), copy_in(0, "\1\1\1\1\1\1")}, *results[2];
#define ON_BOTH                                                                                    \
  .executable = e, .num_devices = 2, .num_args = 1,                                                \
  .argument_lists = (PJRT_Buffer *const *const[]){arguments, arguments + 1},                       \
  .output_lists = (PJRT_Buffer * *const[]){results, results + 1}
  DO(LoadedExecutable_Execute, ON_BOTH);
  assert_ptr_equal(DO(Buffer_Device, .buffer = results[0])->device, devices[1]);
  for (int i = 0; i < 2; i++) check_and_destroy(results[i], "\2\3\4\5\6\7");
  DO(Buffer_Delete, .buffer = arguments[1]);
  REFUSED(INVALID_ARGUMENT, "deleted", LoadedExecutable_Execute, ON_BOTH);
  for (int i = 0; i < 2; i++) DO(Buffer_Destroy, .buffer = arguments[i]);
  DO(LoadedExecutable_Destroy, .executable = e);
}

static void *delete_buffer(void *buffer) {
  return api->PJRT_Buffer_Delete(ARGS(Buffer_Delete, .buffer = buffer));
}

TEST(another_thread_may_delete_an_argument_at_any_time) {
  PJRT_LoadedExecutable *e = DO(Client_Compile, PROGRAM(doubler, "mlir"))->executable;
  for (int round = 0; round < 300; round++) {
    PJRT_Buffer *argument = copy_in(0, "\1\2\3\4\5\6"), *result;
    pthread_t deleter;
    assert_int_equal(pthread_create(&deleter, NULL, delete_buffer, argument), 0);
    if (round % 2) sched_yield();
    PJRT_Error *error = api->PJRT_LoadedExecutable_Execute(
        ARGS(LoadedExecutable_Execute, EXECUTING(e, argument, result)));
    pthread_join(deleter, NULL);
    if (!error) check_and_destroy(result, "\2\4\6\10\12\14");
    api->PJRT_Error_Destroy(ARGS(Error_Destroy, .error = error));
    assert_true(DO(Buffer_IsDeleted, .buffer = argument)->is_deleted);
    DO(Buffer_Destroy, .buffer = argument);
  }
  DO(LoadedExecutable_Destroy, .executable = e);
}

/* Callbacks */

static char caller[] =
    "func.func @main(%a: " TYPE " {tf.aliasing_output = 0 : i32}) -> " TYPE " {\n"
    "  %0 = stablehlo.custom_call @kiln.callback(%a) {backend_config = \"4\"} : (" TYPE ") -> " TYPE
    "\n  return %0 : " TYPE "\n}";

/* What was sent, and how much of it to send back. */
static char echo[64];
static size_t echo_size;

static PJRT_Error *hear(PJRT_Chunk *chunk, PJRT_CallbackError *make_error, size_t size,
                        bool is_last, void *complaint) {
  assert_true(is_last && size == 32 && chunk->size == size);
  memcpy(echo, chunk->data, size);
  chunk->deleter(chunk->data, chunk->deleter_arg);
  return complaint ? (*make_error)(PJRT_Error_Code_NOT_FOUND, complaint, strlen(complaint)) : NULL;
}

static void leave_chunk(__attribute__((unused)) void *data, __attribute__((unused)) void *state) {}

/* In two chunks, the first of which ends inside the array. */
static void answer(PJRT_CopyToDeviceStream *stream, __attribute__((unused)) void *state) {
  PJRT_Chunk first = {echo, 4, leave_chunk, NULL},
             rest = {echo + 4, echo_size - 4, leave_chunk, NULL},
             whole = {echo, 32, leave_chunk, NULL};
  DO(CopyToDeviceStream_AddChunk, .stream = stream, .chunk = &first);
  REFUSED(INVALID_ARGUMENT, "only 32", CopyToDeviceStream_AddChunk, .stream = stream,
          .chunk = &whole);
  DO(CopyToDeviceStream_AddChunk, .stream = stream, .chunk = &rest);
  DO(CopyToDeviceStream_Destroy, .stream = stream);
}

static PJRT_SendCallbackInfo sender = {4, NULL, hear};
static PJRT_RecvCallbackInfo receiver = {5, NULL, answer};
static PJRT_ExecuteOptions channels = {.send_callbacks = (PJRT_SendCallbackInfo *[]){&sender},
                                       .recv_callbacks = (PJRT_RecvCallbackInfo *[]){&receiver},
                                       .num_send_ops = 1,
                                       .num_recv_ops = 1};

TEST(callbacks_use_the_channels_of_the_execution) {
  PJRT_LoadedExecutable *e = DO(Client_Compile, PROGRAM(caller, "mlir"))->executable;
  PJRT_Buffer *arguments[4], *result;
  for (int i = 0; i < 4; i++) arguments[i] = copy_in(0, "abcdef");
  REFUSED(FAILED_PRECONDITION, "no callback for channel 4", LoadedExecutable_Execute,
          EXECUTING(e, arguments[0], result));
  sender.user_arg = "mislaid";
  REFUSED(NOT_FOUND, "mislaid", LoadedExecutable_Execute, EXECUTING(e, arguments[1], result),
          .options = &channels);
  sender.user_arg = NULL;
  echo_size = 31;
  REFUSED(UNKNOWN, "31 bytes, not 32", LoadedExecutable_Execute, EXECUTING(e, arguments[2], result),
          .options = &channels);
  echo_size = 32;
  DO(LoadedExecutable_Execute, EXECUTING(e, arguments[3], result), .options = &channels);
  check_and_destroy(result, "abcdef");
  for (int i = 0; i < 4; i++) DO(Buffer_Destroy, .buffer = arguments[i]);
  DO(LoadedExecutable_Destroy, .executable = e);
}

/* Running out of memory */

static kiln_status status_of(PJRT_Error *error, kiln_error *err) {
  if (!error) return KILN_OK;
  PJRT_Error_Message_Args *said = ARGS(Error_Message, .error = error);
  api->PJRT_Error_Message(said);
  kiln_status status = status_of_error_code(DO(Error_GetCode, .error = error)->code);
  error_set(err, status, "%s", said->message);
  api->PJRT_Error_Destroy(ARGS(Error_Destroy, .error = error));
  return status;
}

static kiln_status run_doubler(PJRT_LoadedExecutable *e, kiln_error *err) {
  _Alignas(64) static const char host[] = "\1\2\3\4\5\6";
  PJRT_Client_BufferFromHostBuffer_Args *made =
      ARGS(Client_BufferFromHostBuffer, FROM_HOST(host), .device = devices[0],
           SEMANTICS(ImmutableZeroCopy));
  TRY(status_of(api->PJRT_Client_BufferFromHostBuffer(made), err));
  DO(Event_Destroy, .event = made->done_with_host_buffer);
  PJRT_Buffer *result;
  kiln_status status = status_of(api->PJRT_LoadedExecutable_Execute(ARGS(
                                     LoadedExecutable_Execute, EXECUTING(e, made->buffer, result))),
                                 err);
  if (status == KILN_OK) check_and_destroy(result, "\2\4\6\10\12\14");
  DO(Buffer_Destroy, .buffer = made->buffer);
  return status;
}

static kiln_status compile_and_run(kiln_error *err) {
  PJRT_Client_Compile_Args *args = ARGS(Client_Compile, PROGRAM(doubler, "mlir"));
  TRY(status_of(api->PJRT_Client_Compile(args), err));
  kiln_status status = run_doubler(args->executable, err);
  DO(LoadedExecutable_Destroy, .executable = args->executable);
  return status;
}

TEST(any_allocation_may_fail) {
  kiln_error err;
  assert_int_equal(compile_and_run(&err), KILN_OK); /* what the cache keeps is no leak */
  fail_each_allocation(compile_and_run);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(compile_options_say_where_it_runs),
      cmocka_unit_test(a_compile_refuses_what_it_cannot_read_or_run),
      cmocka_unit_test(an_aliased_argument_is_donated_where_that_is_allowed),
      cmocka_unit_test(a_serialised_executable_stands_alone),
      cmocka_unit_test(what_was_serialised_for_other_flags_is_compiled_again),
      cmocka_unit_test(replicas_run_on_the_devices_of_the_assignment),
      cmocka_unit_test(another_thread_may_delete_an_argument_at_any_time),
      cmocka_unit_test(callbacks_use_the_channels_of_the_execution),
      cmocka_unit_test(any_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, open_client, close_client);
}
