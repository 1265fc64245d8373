/* entry = digest of the devices that it was compiled for, then the plugin's serialised executable
 *
 * Ranks whose devices differ first share one entry, and ask the plugin to load it on theirs. Where
 * it will not, each assignment of devices has an entry of its own. */
#include "launcher/pjrt/wrap/cached.h"

#include <stdio.h>
#include <string.h>

#include "launcher/core/opaque.h"
#include "launcher/pjrt/wrap/request.h"

typedef struct attempt {
  const compile_request *request;
  bool has_compiled; /* with or without success */
  PJRT_Error *error;
} attempt;

/* Loading */

static kiln_status load(const compile_request *r, const char *data, size_t size, kiln_error *err) {
  const plugin *p = &r->plugin;
  PJRT_Executable_DeserializeAndLoad_Args *args = ARGS(
      Executable_DeserializeAndLoad, .client = p->client, .serialized_executable = data,
      .serialized_executable_size = size, .overridden_serialized_compile_options = r->options.data,
      .overridden_serialized_compile_options_size = r->options.size);
  TRY(CALL_PLUGIN(p, Executable_DeserializeAndLoad, args, err));
  if (!request_is_met(r, args->loaded_executable)) {
    TELL_PLUGIN(p, LoadedExecutable_Destroy, .executable = args->loaded_executable);
    return FAIL(err, KILN_EXTERNAL, "the wrapped plugin loaded it on other devices");
  }
  r->args->executable = args->loaded_executable;
  return KILN_OK;
}

/* An entry that does not load for other devices is still good for its own, and must stay. */
static kiln_status adopt(void *state, const void *data, size_t size, kiln_error *err) {
  const compile_request *r = ((attempt *)state)->request;
  if (size <= sizeof r->devices) return FAIL(err, KILN_INTERNAL, "the entry is empty");
  kiln_status status =
      load(r, (const char *)data + sizeof r->devices, size - sizeof r->devices, err);
  return memcmp(data, &r->devices, sizeof r->devices) ? KILN_OK : status;
}

/* Compiling */

static kiln_status serialise(const compile_request *r, PJRT_Executable *executable, bytes *out) {
  PJRT_Executable_Serialize_Args *args = ARGS(Executable_Serialize, .executable = executable);
  TRY(CALL_PLUGIN(&r->plugin, Executable_Serialize, args, NULL));
  if (args->serialized_bytes_size) {
    bytes_append(out, &r->devices, sizeof r->devices);
    bytes_append(out, args->serialized_bytes, args->serialized_bytes_size);
  }
  if (args->serialized_executable_deleter)
    args->serialized_executable_deleter(args->serialized_executable);
  return KILN_OK;
}

static void write_entry(const compile_request *r, bytes *out) {
  PJRT_LoadedExecutable_GetExecutable_Args *args =
      ARGS(LoadedExecutable_GetExecutable, .loaded_executable = r->args->executable);
  if (CALL_PLUGIN(&r->plugin, LoadedExecutable_GetExecutable, args, NULL) != KILN_OK) return;
  serialise(r, args->executable, out);
  TELL_PLUGIN(&r->plugin, Executable_Destroy, .executable = args->executable);
  if (out->failed) bytes_free(out);
}

/* The caller's struct may be longer than kiln's, so it is lent rather than copied. */
static PJRT_Error *compile_alone(const compile_request *r) {
  PJRT_Client_Compile_Args given = *r->args;
  r->args->compile_options = r->options.data;
  r->args->compile_options_size = r->options.size;
  PJRT_Error *error = r->plugin.api->PJRT_Client_Compile(r->args);
  r->args->compile_options = given.compile_options;
  r->args->compile_options_size = given.compile_options_size;
  return error;
}

static kiln_status make(void *state, bytes *out, kiln_error *err) {
  attempt *a = state;
  a->error = compile_alone(a->request);
  a->has_compiled = true;
  if (a->error) return FAIL(err, KILN_EXTERNAL, "the wrapped plugin's compile failed");
  write_entry(a->request, out);
  return KILN_OK;
}

static bool is_settled_by(const wrapper *w, digest key, attempt *a) {
  char description[256];
  snprintf(
      description, sizeof description,
      "file\t--pjrt-wrap\nfunction\tmain\nprogram\t%s\npath\tpjrt\narguments\t...\ntarget\t%s\n",
      digest_name(key).text, a->request->plugin.platform);
  opaque_obtain(w->context, key, &(opaque_recipe){adopt, make, description}, a, NULL);
  return a->has_compiled || a->request->args->executable;
}

/* Even the last resort compiles alone, since the other ranks may have had a hit. */
static PJRT_Error *obtain(const wrapper *w, const compile_request *r) {
  attempt a = {.request = r};
  r->args->executable = NULL;
  bool is_settled =
      (r->is_movable && is_settled_by(w, r->free_key, &a)) || is_settled_by(w, r->placed_key, &a);
  return is_settled ? a.error : compile_alone(r);
}

PJRT_Error *cached_compile(const wrapper *w, PJRT_Client_Compile_Args *args) {
  compile_request r;
  bool is_cacheable = request_open(w->api, w->build, args, &r, NULL) == KILN_OK;
  PJRT_Error *error = is_cacheable ? obtain(w, &r) : w->api->PJRT_Client_Compile(args);
  request_close(&r);
  return error;
}
