/* How the pjrt path compiles and loads. Its artifact is a header and the plugin's serialised
 * executable. Where the plugin gives none, it is the header alone, and stays in this process. */
#include <stdlib.h>
#include <string.h>

#include "base/float_mode.h"
#include "base/memory.h"
#include "cache/ticker.h"
#include "launcher/core/compile.h"
#include "launcher/pjrt/host/source.h"
#include "launcher/pjrt/placement.h"

#define MAGIC "kilnpjrt"

typedef struct header {
  _Alignas(CACHE_LINE) char magic[sizeof MAGIC]; /* so that the rest can be used in place */
  uint64_t size, kernels, temporary_bytes;
} header;

static const plugin_device *device_of(const plugin_executable *e) {
  return plugin_device_of(e->base.path);
}

static void destroy_loaded(plugin_executable *e) {
  const plugin *p = device_of(e)->plugin;
  if (e->loaded) TELL_PLUGIN(p, LoadedExecutable_Destroy, .executable = e->loaded);
  e->loaded = NULL;
}

static void unload(struct executable *e) {
  destroy_loaded((plugin_executable *)e);
  free(e);
}

/* With nothing loaded yet. */
static kiln_status create(const signature *s, plugin_executable **out, kiln_error *err) {
  plugin_executable *e = malloc(sizeof *e + s->program->num_arguments * sizeof *e->fates);
  if (!e) return FAIL_NO_MEMORY(err);
  *e = (plugin_executable){{.path = s->path}, s->device, .donates = s->num_donated > 0};
  kiln_status status = signature_pair_donations(s, e->fates, err);
  if (status == KILN_OK)
    *out = e;
  else
    free(e);
  return status;
}

/* Hands over an executable that was filled with this outcome, or else frees it. */
static kiln_status deliver(plugin_executable *e, kiln_status status, struct executable **out) {
  if (status == KILN_OK)
    *out = &e->base;
  else
    unload(&e->base);
  return status;
}

/* What the plugin says of a loaded executable */

typedef kiln_status executable_user(const plugin *p, PJRT_Executable *executable, void *state,
                                    kiln_error *err);

static kiln_status with_executable(const plugin_executable *e, executable_user *use, void *state,
                                   kiln_error *err) {
  const plugin *p = device_of(e)->plugin;
  PJRT_LoadedExecutable_GetExecutable_Args *args =
      ARGS(LoadedExecutable_GetExecutable, .loaded_executable = e->loaded);
  TRY(CALL_PLUGIN(p, LoadedExecutable_GetExecutable, args, err));
  kiln_status status = use(p, args->executable, state, err);
  TELL_PLUGIN(p, Executable_Destroy, .executable = args->executable);
  return status;
}

/* A launch gives the plugin room for only so many. */
static kiln_status check_results(const plugin *p, PJRT_Executable *executable, void *state,
                                 kiln_error *err) {
  const kiln_program *program = state;
  PJRT_Executable_NumOutputs_Args *args = ARGS(Executable_NumOutputs, .executable = executable);
  TRY(CALL_PLUGIN(p, Executable_NumOutputs, args, err));
  if (args->num_outputs == program->num_results) return KILN_OK;
  return FAIL(err, KILN_EXTERNAL, "the %s plugin's executable has %zu results, but @%s has %zu",
              p->type, args->num_outputs, program->name, program->num_results);
}

static kiln_status take_loaded(plugin_executable *e, PJRT_LoadedExecutable *loaded,
                               const hosted_executable *host, kiln_error *err) {
  e->loaded = loaded;
  if (host->code) {
    e->base.footprint = host->code->footprint;
    e->base.kernels = host->code->kernels;
    e->base.temporary_bytes = host->code->temporary_bytes;
  }
  return with_executable(e, check_results, (void *)host->program, err);
}

static bool is_on_its_device(const plugin_executable *e) {
  const plugin_device *d = device_of(e);
  PJRT_LoadedExecutable_AddressableDevices_Args *args =
      ARGS(LoadedExecutable_AddressableDevices, .executable = e->loaded);
  return CALL_PLUGIN(d->plugin, LoadedExecutable_AddressableDevices, args, NULL) == KILN_OK &&
         args->num_addressable_devices == 1 && args->addressable_devices[0] == d->handle;
}

/* Compiling */

static kiln_status compile_text(plugin_executable *e, const compile_job *job, const bytes *text,
                                const bytes *options, kiln_error *err) {
  TRY(bytes_check(options, err));
  const plugin *p = device_of(e)->plugin;
  hosted_executable host = {OWN_EXTENSION_BASE(hosted_executable), job->signature->program,
                            .job = job};
  PJRT_Program *program = PADDED(PJRT_Program, .code = text->data, .code_size = text->size,
                                 .format = "mlir", .format_size = strlen("mlir"));
  PJRT_Client_Compile_Args *args = ARGS(
      Client_Compile, .extension_start = plugin_extension(p, &host.base), .client = p->client,
      .program = program, .compile_options = options->data, .compile_options_size = options->size);
  TRY(CALL_PLUGIN(p, Client_Compile, args, err));
  return take_loaded(e, args->executable, &host, err);
}

static kiln_status compile_into(plugin_executable *e, const compile_job *job, kiln_error *err) {
  const plugin_device *d = device_of(e);
  bytes text = {0}, options = {0};
  placement_write(d->id, &options);
  float_mode callers = float_mode_reset(); /* both sides convert and fold constants */
  kiln_status status = source_write(d->plugin, job->signature->program, e->fates, &text, err);
  if (status == KILN_OK) status = compile_text(e, job, &text, &options, err);
  float_mode_restore(callers);
  /* The text is the only measure of an executable that cannot be serialised. */
  if (!d->plugin->is_own) e->base.footprint.bytes = (int64_t)text.size;
  bytes_free(&options);
  bytes_free(&text);
  return status;
}

static kiln_status pack(const void *serialised, size_t size, artifact *out, kiln_error *err) {
  header *h = memory_allocate(sizeof *h + size);
  if (!h) return FAIL_NO_MEMORY(err);
  memset(h, 0, sizeof *h);
  memcpy(h->magic, MAGIC, sizeof MAGIC);
  h->size = size;
  memcpy(h + 1, serialised, size);
  *out = (artifact){h, sizeof *h + size};
  return KILN_OK;
}

static kiln_status serialise(const plugin *p, PJRT_Executable *executable, void *out,
                             kiln_error *err) {
  PJRT_Executable_Serialize_Args *args = ARGS(Executable_Serialize, .executable = executable);
  TRY(CALL_PLUGIN(p, Executable_Serialize, args, err));
  const char *data = args->serialized_bytes_size ? args->serialized_bytes : "";
  kiln_status status = pack(data, args->serialized_bytes_size, out, err);
  if (args->serialized_executable_deleter)
    args->serialized_executable_deleter(args->serialized_executable);
  return status;
}

static kiln_status compile_and_pack(plugin_executable *e, compile_job *job, artifact *out,
                                    kiln_error *err) {
  TRY(compile_into(e, job, err));
  if (with_executable(e, serialise, out, NULL) != KILN_OK) TRY(pack("", 0, out, err));
  header *h = out->data;
  h->kernels = e->base.kernels;
  h->temporary_bytes = e->base.temporary_bytes;
  job->is_unkeepable = !h->size;
  e->base.footprint.bytes += (int64_t)h->size; /* the plugin has its own copy of about as much */
  return KILN_OK;
}

static kiln_status compile(compile_job *job, artifact *out, kiln_error *err) {
  plugin_executable *e;
  TRY(create(job->signature, &e, err));
  bool shows_progress = device_of(e)->plugin->is_own;
  ticker pulse = {0};
  if (!shows_progress && job->visit) stored_renew_by_timer(job->visit, &pulse);
  kiln_status status = compile_and_pack(e, job, out, err);
  ticker_stop(&pulse);
  return deliver(e, status, &job->loaded);
}

/* Loading */

static kiln_status deserialise(plugin_executable *e, const signature *s, const header *h,
                               const bytes *options, kiln_error *err) {
  TRY(bytes_check(options, err));
  const plugin *p = device_of(e)->plugin;
  hosted_executable host = {OWN_EXTENSION_BASE(hosted_executable), .program = s->program};
  PJRT_Executable_DeserializeAndLoad_Args *args = ARGS(
      Executable_DeserializeAndLoad, .extension_start = plugin_extension(p, &host.base),
      .client = p->client, .serialized_executable = (const char *)(h + 1),
      .serialized_executable_size = h->size, .overridden_serialized_compile_options = options->data,
      .overridden_serialized_compile_options_size = options->size);
  TRY(CALL_PLUGIN(p, Executable_DeserializeAndLoad, args, err));
  e->base.footprint.bytes = (int64_t)h->size;
  return take_loaded(e, args->loaded_executable, &host, err);
}

/* Identical devices share an artifact. But it may hold nothing, or an older plugin may load it on
 * the device that it was compiled for; then this one needs a compile of its own. A refusal makes a
 * miss of what came from disk, but is no reason to fail what another device has in memory. */
static kiln_status load_into(plugin_executable *e, const signature *s, const header *h,
                             kiln_error *err) {
  const kiln_context *context = s->program->context;
  if (h->size) {
    bytes options = {0};
    placement_write(device_of(e)->id, &options);
    float_mode callers = float_mode_reset();
    kiln_status status = deserialise(e, s, h, &options, err);
    float_mode_restore(callers);
    bytes_free(&options);
    if (status == KILN_OK ? is_on_its_device(e) : !cache_knows(context->cache, s->key))
      return status;
    destroy_loaded(e);
  }
  if (context->flags.require_cached)
    return FAIL(err, KILN_NOT_FOUND, "the plugin cannot load @%s on %s without a compile",
                s->program->name, s->device->info.name);
  return compile_into(e, &(compile_job){.signature = s}, err);
}

static kiln_status open_described(const signature *s, const artifact *source,
                                  struct executable **out, kiln_error *err) {
  const header *h = source->data;
  if (source->size < sizeof *h || memcmp(h->magic, MAGIC, sizeof MAGIC) != 0 ||
      h->size > source->size - sizeof *h)
    return FAIL(err, KILN_INTERNAL, "the artifact is not one of the pjrt path");
  plugin_executable *e;
  TRY(create(s, &e, err));
  e->base.kernels = h->kernels;
  e->base.temporary_bytes = h->temporary_bytes;
  *out = &e->base;
  return KILN_OK;
}

static kiln_status load(const signature *s, const artifact *source, struct executable **out,
                        kiln_error *err) {
  struct executable *opened;
  TRY(open_described(s, source, &opened, err));
  plugin_executable *e = (plugin_executable *)opened;
  return deliver(e, load_into(e, s, source->data, err), out);
}

const launch_path plugin_path = {.kind = KILN_PATH_PJRT,
                                 .compile = compile,
                                 .load = load,
                                 .open = open_described,
                                 .unload = unload,
                                 .launch = plugin_launch};
