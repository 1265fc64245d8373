/* kiln's own client: the objects behind PJRT's handles, and the functions of its table.
 *
 * It sits on the core alone, and is synchronous: a call has done its work when it returns. A client
 * outlives its buffers and executables. */
#pragma once

#include "launcher/core/tensor.h"
#include "launcher/pjrt/codes.h"
#include "launcher/pjrt/extension.h"

#define DECLARE_SERVED(function) PJRT_Error *own_##function(PJRT_##function##_Args *args);
PJRT_FUNCTIONS(DECLARE_SERVED, PJRT_SKIP)
void own_Error_Destroy(PJRT_Error_Destroy_Args *args);
void own_Error_Message(PJRT_Error_Message_Args *args);

/* Defines a function that cannot fail, from an expression that sets its results. */
#define ANSWER(function, ...)                                                                      \
  PJRT_Error *own_##function(PJRT_##function##_Args *args) { /* NOLINT(*-macro-parentheses) */     \
    (void)(__VA_ARGS__);                                                                           \
    return NULL;                                                                                   \
  }
/* Sets a PJRT_TEXT of the results. */
#define GIVE_TEXT(field, text) (args->field = (text), args->field##_size = strlen(args->field))

/* NULL for KILN_OK. It cannot fail: with no memory for the error, it says that instead. */
PJRT_Error *own_error(kiln_status status, const kiln_error *err);

/* No event of this client fails, and most are this one, which is ready and never destroyed. */
extern PJRT_Event ready_event;
/* An event for one caller to wait on and destroy, and for event_fire. NULL if memory runs out. */
PJRT_Event *event_create(void);
void event_fire(PJRT_Event *e);

/* Each device has one memory. */
struct PJRT_Memory {
  PJRT_Device *device;
};

struct PJRT_DeviceDescription {
  int id;
  const char *name;
};

struct PJRT_Device {
  PJRT_Client *client;
  device *device;
  PJRT_DeviceDescription description;
  PJRT_Memory *memory;
};

struct PJRT_Client {
  kiln_context *context;
  bool owns_context;
  size_t num_devices;
  PJRT_Device **devices; /* by id, which is also their id in the context */
  PJRT_Memory **memories;
};

kiln_status client_device(const PJRT_Client *client, int64_t id, PJRT_Device **out,
                          kiln_error *err);

struct PJRT_Buffer {
  PJRT_Device *device;
  kiln_tensor *tensor;
  atomic_bool is_deleted;
  refcount users; /* of the storage: one until it is deleted, and each external reference */
};

/* With no tensor yet. NULL if memory runs out. */
PJRT_Buffer *buffer_create(PJRT_Device *d);
/* Accepts NULL. */
void buffer_free(PJRT_Buffer *buffer);
void buffer_delete(PJRT_Buffer *buffer);
/* Refuses one that was deleted. */
kiln_status buffer_check(const PJRT_Buffer *buffer, kiln_error *err);

struct PJRT_Executable {
  refcount holders;
  PJRT_Device *device;
  bytes name;
  size_t num_results;
  kiln_program *program; /* kept, as is its text; neither if the host brings its own */
  bytes text;
  artifact artifact;
  bool owns_artifact;
  struct executable *code; /* of the direct path */
};

/* Every executable is loaded, so the two handles stand for one object. */
struct PJRT_LoadedExecutable {
  PJRT_Executable executable;
};
