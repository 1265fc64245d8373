/* The table, and the errors that its functions return. */
#include <stdlib.h>
#include <string.h>

#include "launcher/pjrt/pjrt.h"
#include "launcher/pjrt/plugin/objects.h"

struct PJRT_Error {
  kiln_error failure;
};

static PJRT_Error no_memory = {{KILN_OUT_OF_MEMORY, "out of memory"}};

PJRT_Error *own_error(kiln_status status, const kiln_error *err) {
  if (status == KILN_OK) return NULL;
  PJRT_Error *error = malloc(sizeof *error);
  if (!error) return &no_memory;
  error_set(&error->failure, status, "%s", err->message);
  return error;
}

void own_Error_Destroy(PJRT_Error_Destroy_Args *args) {
  if (args->error != &no_memory) free(args->error);
}

void own_Error_Message(PJRT_Error_Message_Args *args) {
  GIVE_TEXT(message, args->error->failure.message);
}

ANSWER(Error_GetCode, args->code = error_code_of(args->error->failure.status))
ANSWER(Plugin_Initialize, args)
ANSWER(Plugin_Attributes, args->attributes = NULL, args->num_attributes = 0)

static PJRT_Error *unimplemented(const char *function) {
  kiln_error err;
  return own_error(FAIL(&err, KILN_UNSUPPORTED, "kiln does not implement PJRT_%s", function), &err);
}

#define DEFINE_UNSERVED(function)                                                                  \
  static PJRT_Error *own_##function(PJRT_##function##_Args *args) {                                \
    (void)args;                                                                                    \
    return unimplemented(#function);                                                               \
  }
PJRT_FUNCTIONS(PJRT_SKIP, DEFINE_UNSERVED)

PJRT_Extension_Base own_mark = OWN_EXTENSION_BASE(PJRT_Extension_Base);

#define FILL_SLOT(function) .PJRT_##function = own_##function,

const PJRT_Api *own_api(void) {
  static const PJRT_Api api = {
      .struct_size = sizeof api,
      .extension_start = &own_mark,
      .pjrt_api_version = {sizeof(PJRT_Api_Version), NULL, PJRT_API_MAJOR, PJRT_API_MINOR},
      .PJRT_Error_Destroy = own_Error_Destroy,
      .PJRT_Error_Message = own_Error_Message,
      PJRT_FUNCTIONS(FILL_SLOT, FILL_SLOT)};
  return &api;
}
