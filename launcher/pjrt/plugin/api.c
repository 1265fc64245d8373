/* The table, and the errors that its functions return. */
#include <stdlib.h>
#include <string.h>

#include "jit/bytecode/bytecode.h"
#include "launcher/pjrt/pjrt.h"
#include "launcher/pjrt/plugin/objects.h"

/* A message may be as long as a Python traceback. */
struct PJRT_Error {
  PJRT_Error_Code code;
  const char *message;
};

static PJRT_Error no_memory = {PJRT_Error_Code_RESOURCE_EXHAUSTED, "out of memory"};

PJRT_Error *own_error_of_text(PJRT_Error_Code code, const char *message, size_t size) {
  PJRT_Error *error = calloc(1, sizeof *error + size + 1);
  if (!error) return &no_memory;
  *error = (PJRT_Error){code, memcpy(error + 1, message, size)};
  return error;
}

PJRT_Error *own_error(kiln_status status, const kiln_error *err) {
  if (status == KILN_OK) return NULL;
  return own_error_of_text(error_code_of(status), err->message, strlen(err->message));
}

void own_error_free(PJRT_Error *error) {
  if (error != &no_memory) free(error);
}

void own_Error_Destroy(PJRT_Error_Destroy_Args *args) {
  own_error_free(args->error);
}

void own_Error_Message(PJRT_Error_Message_Args *args) {
  GIVE_TEXT(message, args->error->message);
}

ANSWER(Error_GetCode, args->code = args->error->code)
ANSWER(Plugin_Initialize, args)

/* The newest that kiln reads. A newer framework writes its programs for this one. */
static const PJRT_NamedValue stablehlo_version = {
    NAMED("stablehlo_current_version"),
    PJRT_NamedValue_kInt64List,
    {.int64_array_value = (int64_t[]){NEWEST_MAJOR, NEWEST_MINOR, 0}},
    3};

ANSWER(Plugin_Attributes, args->attributes = &stablehlo_version, args->num_attributes = 1)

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
PJRT_NEWER_FUNCTIONS(PJRT_SKIP, DEFINE_UNSERVED)

PJRT_Extension_Base own_mark = {sizeof own_mark, OWN_EXTENSION, &own_layouts.base};

#define FILL_SLOT(function) .PJRT_##function = own_##function,

const PJRT_Api *own_api(void) {
  static const newer_api api = {
      .older = {.struct_size = sizeof api,
                .extension_start = &own_mark,
                .pjrt_api_version = {sizeof(PJRT_Api_Version), NULL, PJRT_API_MAJOR, OWN_API_MINOR},
                .PJRT_Error_Destroy = own_Error_Destroy,
                .PJRT_Error_Message = own_Error_Message,
                PJRT_FUNCTIONS(FILL_SLOT, FILL_SLOT)},
      PJRT_NEWER_FUNCTIONS(FILL_SLOT, FILL_SLOT)};
  return &api.older;
}
