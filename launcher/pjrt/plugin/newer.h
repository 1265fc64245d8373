/* What the client serves beyond abi.h: the rest of version 0.93 of the API, and two extensions.
 * Without these, jaxlib would turn each program into HLO several times to learn its layouts and its
 * shardings, which takes longer than most compiles. */
#pragma once

#include "launcher/pjrt/abi.h"

enum { OWN_API_MINOR = 93 };
enum { PJRT_Extension_Type_Layouts = 4, PJRT_Extension_Type_Shardings = 19 };

typedef struct PJRT_Layouts_MemoryLayout PJRT_Layouts_MemoryLayout;

// clang-format off
PJRT_ARGS(Device_GetAttributes, PJRT_Device *device;
  /* out */ const PJRT_NamedValue *attributes; size_t num_attributes; void *device_attributes;
  void (*attributes_deleter)(void *););

/* The functions that follow PJRT_FUNCTIONS in the table. */
#define PJRT_NEWER_FUNCTIONS(X, _)                                                                 \
  _(Client_CreateErrorBuffer) _(AsyncHostToDeviceTransferManager_TransferLiteral)                  \
  _(Buffer_CopyRawToHostFuture) _(Device_PoisonExecution) _(Device_CreateAsyncTrackingEvent)       \
  _(AsyncTrackingEvent_Destroy) _(Executable_GetCompileOptions)                                    \
  _(Buffer_DonateWithControlDependency) _(Event_Create) _(Event_Set) X(Device_GetAttributes)

PJRT_NEWER_FUNCTIONS(PJRT_SKIP, PJRT_OPAQUE_ARGS)

typedef struct newer_api {
  PJRT_Api older;
  PJRT_NEWER_FUNCTIONS(PJRT_SLOT, PJRT_SLOT)
} newer_api;

PJRT_ARGS(Layouts_Destroy, PJRT_Layouts_MemoryLayout *layout;);
PJRT_ARGS(Layouts_Serialize, PJRT_Layouts_MemoryLayout *layout;
  /* out */ PJRT_TEXT(serialized_bytes); void *serialized_layout;
  void (*serialized_layout_deleter)(void *););
/* The owner is a client or a topology. */
PJRT_ARGS(Layouts_Default, void *owner; PJRT_Buffer_Type type; const int64_t *dims; size_t num_dims;
  /* out */ PJRT_Layouts_MemoryLayout *layout;);
PJRT_ARGS(Layouts_OfBuffer, PJRT_Buffer *buffer; /* out */ PJRT_Layouts_MemoryLayout *layout;);
/* Of its parameters or its outputs. The list is the executable's. */
PJRT_ARGS(Layouts_OfExecutable, PJRT_Executable *executable;
  /* out */ size_t count; PJRT_Layouts_MemoryLayout **layouts;);
/* Likewise. Each is a serialised OpSharding. */
PJRT_ARGS(Shardings_OfExecutable, PJRT_Executable *executable;
  /* out */ size_t count; const char *const *shardings; const size_t *sharding_sizes;);
// clang-format on

typedef struct PJRT_Layouts_Extension {
  PJRT_Extension_Base base;
  PJRT_Error *(*destroy)(PJRT_Layouts_Destroy_Args *);
  PJRT_Error *(*serialize)(PJRT_Layouts_Serialize_Args *);
  PJRT_Error *(*default_of_client)(PJRT_Layouts_Default_Args *);
  PJRT_Error *(*of_buffer)(PJRT_Layouts_OfBuffer_Args *);
  PJRT_Error *(*default_of_topology)(PJRT_Layouts_Default_Args *);
  PJRT_Error *(*of_outputs)(PJRT_Layouts_OfExecutable_Args *);
  PJRT_Error *(*of_parameters)(PJRT_Layouts_OfExecutable_Args *);
} PJRT_Layouts_Extension;

typedef struct PJRT_Shardings_Extension {
  PJRT_Extension_Base base;
  PJRT_Error *(*of_parameters)(PJRT_Shardings_OfExecutable_Args *);
  PJRT_Error *(*of_outputs)(PJRT_Shardings_OfExecutable_Args *);
} PJRT_Shardings_Extension;

extern PJRT_Layouts_Extension own_layouts;
extern PJRT_Shardings_Extension own_shardings;

/* A layout owns nothing. */
PJRT_Layouts_MemoryLayout *layout_of_rank(size_t rank);
