/* A table of the PJRT C API and one client of it, as the host sees them. */
#pragma once

#include "devices/name.h"
#include "launcher/core/tensor.h"
#include "launcher/pjrt/codes.h"
#include "launcher/pjrt/extension.h"

typedef struct plugin plugin;

/* One of kiln's devices, and the client's device that works for it. */
typedef struct plugin_device {
  launch_path path;
  const plugin *plugin;
  PJRT_Device *handle;
  PJRT_Memory *memory; /* NULL if the plugin names none */
  int id;              /* the client's for it */
  /* Only for a device that kiln does not drive: */
  device device;
  char description[128];
  PJRT_Event *_Atomic latest; /* the end of its last launch, or NULL */
} plugin_device;

struct plugin {
  context_part part;
  const PJRT_Api *api;
  bool is_own; /* it takes the structs of extension.h */
  char type[NAME_WORD_BYTES];
  char platform[64];
  PJRT_Client *client;
  size_t num_devices;
  plugin_device *devices;
};

/* A plugin refuses a struct that is shorter than its own, and newer ones have appended fields. So
 * each is followed by zeros, which its size includes. It lives to the end of the enclosing block.
 */
enum { ROOM_TO_GROW = 128 };
#define PADDED(T, ...)                                                                             \
  (&(struct {                                                                                      \
      T known;                                                                                     \
      char room[ROOM_TO_GROW];                                                                     \
    }){.known = {.struct_size = sizeof(T) + ROOM_TO_GROW, __VA_ARGS__}}                            \
        .known)
#define ARGS(function, ...) PADDED(PJRT_##function##_Args, __VA_ARGS__)

/* Calls a function of the table, and yields a status. An older plugin's table is shorter. */
#define CALL_PLUGIN(p, function, args, err)                                                        \
  ((p)->api->struct_size > offsetof(PJRT_Api, PJRT_##function) && (p)->api->PJRT_##function        \
       ? plugin_outcome(p, (p)->api->PJRT_##function(args), #function, err)                        \
       : plugin_lacks(p, #function, err))
/* For one whose failure nobody could act on, with its arguments. */
#define TELL_PLUGIN(p, function, ...)                                                              \
  (void)CALL_PLUGIN(p, function, ARGS(function, __VA_ARGS__), NULL)

kiln_status plugin_lacks(const plugin *p, const char *function, kiln_error *err);
/* Describes and destroys the error. */
kiln_status plugin_failure(const plugin *p, PJRT_Error *error, const char *function,
                           kiln_error *err);

static inline kiln_status plugin_outcome(const plugin *p, PJRT_Error *error, const char *function,
                                         kiln_error *err) {
  return error ? plugin_failure(p, error, function, err) : KILN_OK;
}

/* Waits for the event and destroys it. Accepts NULL. */
kiln_status plugin_finish(const plugin *p, PJRT_Event *e, kiln_error *err);

/* The start of a chain of extensions: `own` for kiln's client, and nothing for another. */
static inline PJRT_Extension_Base *plugin_extension(const plugin *p, PJRT_Extension_Base *own) {
  return p->is_own ? own : NULL;
}

/* Refuses a type that cannot pass through its table. */
kiln_status plugin_check_type(const plugin *p, kiln_type type, kiln_error *err);

static inline plugin_device *plugin_device_of(const launch_path *path) {
  return (plugin_device *)path;
}

/* An executable of the pjrt path. */
typedef struct plugin_executable {
  struct executable base;
  device *device;
  PJRT_LoadedExecutable *loaded; /* NULL if it is only described */
  bool donates;
  int32_t fates[]; /* as signature_pair_donations gives them */
} plugin_executable;

/* All of a plugin_device's path but its identity. */
extern const launch_path plugin_path;

kiln_status plugin_launch(const struct executable *e, const kiln_program *program,
                          const invocation *call, kiln_error *err);
