/* kiln's own client: the objects behind PJRT's handles, and the functions of its table.
 *
 * It sits on the core alone. On a CPU a call has done its work when it returns; a GPU's tensors
 * order their own. A client outlives its buffers and executables. */
#pragma once

#include "launcher/core/tensor.h"
#include "launcher/pjrt/codes.h"
#include "launcher/pjrt/extension.h"
#include "launcher/pjrt/plugin/newer.h"
#include "launcher/pjrt/sharded/crew.h"

#define DECLARE_SERVED(function) PJRT_Error *own_##function(PJRT_##function##_Args *args);
PJRT_FUNCTIONS(DECLARE_SERVED, PJRT_SKIP)
PJRT_NEWER_FUNCTIONS(DECLARE_SERVED, PJRT_SKIP)
void own_Error_Destroy(PJRT_Error_Destroy_Args *args);
void own_Error_Message(PJRT_Error_Message_Args *args);

/* Defines a function that cannot fail, from an expression that sets its results. */
#define ANSWER(function, ...)                                                                      \
  PJRT_Error *own_##function(PJRT_##function##_Args *args) { /* NOLINT(*-macro-parentheses) */     \
    (void)(__VA_ARGS__);                                                                           \
    return NULL;                                                                                   \
  }
/* Defines one from an expression that yields a status, and describes a failure in `err`. */
#define ATTEMPT(function, ...)                                                                     \
  PJRT_Error *own_##function(PJRT_##function##_Args *args) { /* NOLINT(*-macro-parentheses) */     \
    kiln_error failure, *err = &failure;                                                           \
    return own_error(__VA_ARGS__, err);                                                            \
  }
/* Sets a PJRT_TEXT of the results. */
#define GIVE_TEXT(field, text) (args->field = (text), args->field##_size = strlen(args->field))
/* Whether a caller's struct is new enough to have the field. */
#define HAS_FIELD(args, field) ((args)->struct_size > offsetof(__typeof__(*(args)), field))
/* Begins a PJRT_NamedValue. */
#define NAMED(text) sizeof(PJRT_NamedValue), NULL, (text), sizeof(text) - 1

/* Errors. Neither maker can fail: with no memory for the error, it says that instead. */

/* NULL for KILN_OK. */
PJRT_Error *own_error(kiln_status status, const kiln_error *err);
PJRT_Error *own_error_of_text(PJRT_Error_Code code, const char *message, size_t size);
/* Accepts NULL. */
void own_error_free(PJRT_Error *error);

/* Events */

/* Most events are this one, which is ready and never destroyed. */
extern PJRT_Event ready_event;
/* Each is for one caller to wait on and destroy, and NULL if memory runs out. The first is also for
 * event_fire; the second has failed already. */
PJRT_Event *event_create(void);
PJRT_Event *event_of_failure(const kiln_error *failure);
void event_fire(PJRT_Event *e);
/* Waits for it and destroys it. */
void event_finish(PJRT_Event *e);

/* Clients */

typedef enum memory_kind {
  MEMORY_DEVICE,
  MEMORY_PINNED_HOST,
  MEMORY_UNPINNED_HOST,
  NUM_MEMORY_KINDS
} memory_kind;
extern const char *const memory_kind_names[NUM_MEMORY_KINDS];

struct PJRT_Memory {
  PJRT_Device *device;
  memory_kind kind;
  device *holder; /* of its tensors: a CPU, for the host's memory of a GPU */
  char name[64];
};

struct PJRT_DeviceDescription {
  int id;
  const char *kind;
  char name[32], representation[32];
};

struct PJRT_Device {
  PJRT_Client *client;
  device *device;
  PJRT_DeviceDescription description;
  PJRT_Memory *memories[NUM_MEMORY_KINDS];
};

struct PJRT_Client {
  arena arena;
  kiln_context *context;
  bool is_hosted;   /* then the context is its host's */
  bool is_for_gpus; /* or else for the CPUs */
  bool is_interruptible;
  size_t num_devices;
  PJRT_Device **devices;  /* by id, which is their ordinal in the context */
  PJRT_Memory **memories; /* by id, device by device */
  crew_pool crews;
};

/* Gives a client that has no host a context of its own, as its options say. */
kiln_status client_open_context(PJRT_Client *client, const PJRT_NamedValue *options, size_t count,
                                kiln_error *err);
kiln_status client_device(const PJRT_Client *client, int64_t id, PJRT_Device **out,
                          kiln_error *err);

/* Buffers */

/* The owner of the memory that a buffer is a view of. */
typedef struct lender {
  void (*take_back)(void *address, void *state); /* may be NULL */
  void *address, *state;
} lender;

/* A token is an empty tensor. A result of an interrupted execution is one with no storage. */
struct PJRT_Buffer {
  PJRT_Memory *memory;
  kiln_tensor *tensor;
  lender lender; /* zero unless it is a view */
  bool is_token, was_interrupted;
  atomic_bool is_deleted;
  refcount users; /* of the storage: one until it is deleted, and one for each buffer_use */
  atomic_int external_references;
};

extern const kiln_type token_type;
PJRT_Buffer_Type buffer_element_type(const PJRT_Buffer *buffer);

/* With no tensor yet. NULL if memory runs out. */
PJRT_Buffer *buffer_create(PJRT_Memory *memory);
/* Accepts NULL. */
void buffer_free(PJRT_Buffer *buffer);
/* Keeps the storage in place until buffer_stop_using, even past a deletion by another thread.
 * Refuses a buffer that has none. */
kiln_status buffer_use(PJRT_Buffer *buffer, kiln_error *err);
void buffer_stop_using(PJRT_Buffer *buffer);
