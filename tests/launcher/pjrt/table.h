/* kiln's own client with a context of its own, as any host sees it through the table alone. */
#pragma once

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

static inline void *expect(slot *function, void *args, PJRT_Error_Code code, const char *words,
                           int line) {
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

static inline int open_client(__attribute__((unused)) void **state) {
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

static inline int close_client(__attribute__((unused)) void **state) {
  DO(Client_Destroy, .client = client);
  return 0;
}

/* Every array here is 2 by 3 bytes. */
#define TYPE "tensor<2x3xi8>"
static const int64_t dims[] = {2, 3};
#define FROM_HOST(host)                                                                            \
  .client = client, .data = (host), .type = PJRT_Buffer_Type_S8, .dims = dims, .num_dims = 2
#define SEMANTICS(name) .host_buffer_semantics = PJRT_HostBufferSemantics_k##name

static inline PJRT_Buffer *send(int id, const char *host, PJRT_HostBufferSemantics semantics) {
  PJRT_Client_BufferFromHostBuffer_Args *made =
      DO(Client_BufferFromHostBuffer, FROM_HOST(host), .device = devices[id],
         .host_buffer_semantics = semantics);
  DO(Event_Destroy, .event = made->done_with_host_buffer);
  return made->buffer;
}

static inline PJRT_Buffer *copy_in(int id, const char *host) {
  return send(id, host, PJRT_HostBufferSemantics_kImmutableOnlyDuringCall);
}

static inline void check_and_destroy(PJRT_Buffer *buffer, const char *expected) {
  char found[6];
  PJRT_Event *done = DO(Buffer_ToHostBuffer, .src = buffer, .dst = found, .dst_size = 6)->event;
  DO(Event_Await, .event = done);
  DO(Event_Destroy, .event = done);
  assert_memory_equal(found, expected, 6);
  DO(Buffer_Destroy, .buffer = buffer);
}

static inline void *memory_of(PJRT_Buffer *buffer) {
  return DO(Buffer_OpaqueDeviceMemoryDataPointer, .buffer = buffer)->device_memory_ptr;
}

static inline bool is_ready(PJRT_Event *e) {
  return DO(Event_IsReady, .event = e)->is_ready;
}
