/* Compiling, serialising and loading.
 *
 * The client calls the compiler itself and never walks the cache's tiers, apart from the compiler's
 * own use of them for kernels. Whole executables are its caller's to cache. So a host that holds a
 * lease cannot wait on itself, and one compile is stored and counted once. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/plan.h"
#include "launcher/pjrt/placement.h"
#include "launcher/pjrt/plugin/objects.h"

/* serialised = header artifact text */
typedef struct header {
  digest key_base; /* which covers kiln's build, and so this format */
  uint64_t artifact_size, text_size;
  int64_t device;
  char padding[PLAN_ALIGNMENT - 40]; /* so that the artifact can be used in place */
} header;
_Static_assert(sizeof(header) == PLAN_ALIGNMENT, "the artifact is aligned as the header is");

static void forget_artifact(PJRT_Executable *e) {
  if (e->owns_artifact) memory_free(e->artifact.data, e->artifact.size);
  e->owns_artifact = false;
}

static void forget_program(PJRT_Executable *e) {
  if (e->program) program_let_go(e->program);
  e->program = NULL;
}

static void executable_release(PJRT_Executable *e) {
  if (!e || !refcount_release(&e->holders)) return;
  if (e->code) direct_path.unload(e->code);
  forget_artifact(e);
  forget_program(e);
  bytes_free(&e->text);
  bytes_free(&e->name);
  free(e);
}

static PJRT_Executable *executable_create(void) {
  PJRT_LoadedExecutable *e = malloc(sizeof *e);
  if (e) e->executable = (PJRT_Executable){.holders = 1};
  return (PJRT_Executable *)e;
}

/* Hands over an executable that was filled with this outcome, or else frees it. */
static PJRT_Error *deliver(PJRT_Executable *e, kiln_status status, const kiln_error *err,
                           hosted_executable *host, PJRT_LoadedExecutable **out) {
  if (status != KILN_OK) {
    executable_release(e);
    return own_error(status, err);
  }
  if (host) {
    forget_program(e);
    host->code = e->code;
  }
  *out = (PJRT_LoadedExecutable *)e;
  return NULL;
}

static kiln_status place(PJRT_Executable *e, const PJRT_Client *client, const char *options,
                         size_t size, int64_t default_device, kiln_error *err) {
  placement p = {1, 1, default_device};
  TRY(placement_read(options, size, &p, err));
  if (p.replicas != 1 || p.partitions != 1)
    return FAIL(err, KILN_UNSUPPORTED,
                "kiln's client runs one replica of one partition, not %" PRId64 " of %" PRId64,
                p.replicas, p.partitions);
  return client_device(client, p.device, &e->device, err);
}

static kiln_status read_program(PJRT_Executable *e, const char *text, size_t size, bool keeps_text,
                                kiln_error *err) {
  TRY(program_parse(e->device->client->context, text, size, &e->program, err));
  if (!e->program->is_static)
    return FAIL(err, KILN_UNSUPPORTED, "@%s has dynamic shapes", e->program->name);
  if (keeps_text) bytes_append(&e->text, text, size);
  return bytes_check(&e->text, err);
}

static kiln_status form(const PJRT_Executable *e, const kiln_program *program,
                        const size_t *donated, size_t count, signature *out, kiln_error *err) {
  kiln_compile_options options = {
      .device = e->device->description.id, .donated = donated, .num_donated = count};
  return signature_form(program, &options, &direct_path, out, err);
}

/* Code for another CPU can be serialised, but not run. */
static kiln_status load(PJRT_Executable *e, const signature *s, kiln_error *err) {
  const kiln_program *program = s->program;
  e->num_results = program->num_results;
  if (!e->name.size) bytes_printf(&e->name, "%s", program->name);
  TRY(bytes_check(&e->name, err));
  executable_loader *link = program->context->runs_target ? direct_path.load : direct_path.open;
  return link(s, &e->artifact, &e->code, err);
}

/* Compiling */

static kiln_status generate(PJRT_Executable *e, compile_job *job, kiln_error *err) {
  forget_artifact(e);
  TRY(direct_path.compile(job, &e->artifact, err));
  e->owns_artifact = true;
  return load(e, job->signature, err);
}

/* An argument is donated if the program gives it an alias. */
static kiln_status compile_donating(PJRT_Executable *e, size_t *donated,
                                    const hosted_executable *host, kiln_error *err) {
  size_t count = 0;
  for (size_t i = 0; i < e->program->num_arguments; i++)
    if (e->program->values[i].alias >= 0) donated[count++] = i;
  signature s;
  TRY(form(e, e->program, donated, count, &s, err));
  compile_job job = {.signature = &s,
                     .visit = host ? host->job->visit : NULL,
                     .on_one_thread = host && host->job->on_one_thread};
  kiln_status status = generate(e, &job, err);
  if (status == KILN_OK || status == KILN_OUT_OF_MEMORY || !job.reused_kernels) return status;
  job.replaces_kernels = true; /* a cached one may be at fault */
  return generate(e, &job, err);
}

static kiln_status compile(PJRT_Executable *e, const PJRT_Client_Compile_Args *args,
                           const hosted_executable *host, kiln_error *err) {
  const PJRT_Program *source = args->program;
  if (source->format_size != strlen("mlir") || memcmp(source->format, "mlir", strlen("mlir")) != 0)
    return FAIL(err, KILN_UNSUPPORTED, "kiln compiles the format 'mlir', not '%.*s'",
                (int)source->format_size, source->format);
  TRY(place(e, args->client, args->compile_options, args->compile_options_size, 0, err));
  TRY(read_program(e, source->code, source->code_size, !host, err));
  size_t *donated = calloc(e->program->num_arguments + 1, sizeof *donated);
  if (!donated) return FAIL_NO_MEMORY(err);
  kiln_status status = compile_donating(e, donated, host, err);
  free(donated);
  return status;
}

PJRT_Error *own_Client_Compile(PJRT_Client_Compile_Args *args) {
  kiln_error err;
  hosted_executable *host = own_extension_in(args->extension_start);
  PJRT_Executable *e = executable_create();
  kiln_status status = e ? compile(e, args, host, &err) : FAIL_NO_MEMORY(&err);
  return deliver(e, status, &err, host, &args->executable);
}

/* Serialising */

static void free_serialised(PJRT_SerializedExecutable *serialised) {
  free(serialised);
}

PJRT_Error *own_Executable_Serialize(PJRT_Executable_Serialize_Args *args) {
  kiln_error err;
  const PJRT_Executable *e = args->executable;
  header h = {e->device->client->context->key_base, e->artifact.size, e->text.size,
              .device = e->device->description.id};
  size_t size = sizeof h + h.artifact_size + h.text_size;
  char *data = malloc(size);
  if (!data) return own_error(FAIL_NO_MEMORY(&err), &err);
  memcpy(data, &h, sizeof h);
  memcpy(data + sizeof h, e->artifact.data, h.artifact_size);
  if (h.text_size) memcpy(data + sizeof h + h.artifact_size, e->text.data, h.text_size);
  args->serialized_bytes = data;
  args->serialized_bytes_size = size;
  args->serialized_executable = (PJRT_SerializedExecutable *)data;
  args->serialized_executable_deleter = free_serialised;
  return NULL;
}

static kiln_status read_header(const PJRT_Executable_DeserializeAndLoad_Args *args, header *h,
                               kiln_error *err) {
  *h = (header){0};
  size_t size = args->serialized_executable_size;
  if (size >= sizeof *h) memcpy(h, args->serialized_executable, sizeof *h);
  if (!digest_equal(h->key_base, args->client->context->key_base))
    return FAIL(err, KILN_INVALID_ARGUMENT,
                "the executable was not serialised by this build of kiln for this target");
  size -= sizeof *h;
  if (h->artifact_size > size || h->text_size != size - h->artifact_size)
    return FAIL(err, KILN_INVALID_ARGUMENT, "the serialised executable has the wrong length");
  return KILN_OK;
}

static kiln_status take_artifact(PJRT_Executable *e, artifact given, bool may_borrow,
                                 kiln_error *err) {
  e->artifact = given;
  if (may_borrow && (uintptr_t)given.data % PLAN_ALIGNMENT == 0) return KILN_OK;
  e->artifact.data = memory_allocate(given.size);
  if (!e->artifact.data) return FAIL_NO_MEMORY(err);
  e->owns_artifact = true;
  memcpy(e->artifact.data, given.data, given.size);
  return KILN_OK;
}

static kiln_status deserialise(PJRT_Executable *e,
                               const PJRT_Executable_DeserializeAndLoad_Args *args,
                               const hosted_executable *host, kiln_error *err) {
  header h;
  TRY(read_header(args, &h, err));
  bool has_options = args->struct_size >= sizeof *args; /* older callers have none */
  TRY(place(e, args->client, has_options ? args->overridden_serialized_compile_options : NULL,
            has_options ? args->overridden_serialized_compile_options_size : 0, h.device, err));
  char *body = (char *)args->serialized_executable + sizeof h;
  TRY(take_artifact(e, (artifact){body, h.artifact_size}, host, err));
  if (!host) TRY(read_program(e, body + h.artifact_size, h.text_size, true, err));
  signature s; /* its donations are in the artifact */
  TRY(form(e, host ? host->program : e->program, NULL, 0, &s, err));
  return load(e, &s, err);
}

PJRT_Error *own_Executable_DeserializeAndLoad(PJRT_Executable_DeserializeAndLoad_Args *args) {
  kiln_error err;
  hosted_executable *host = own_extension_in(args->extension_start);
  PJRT_Executable *e = executable_create();
  kiln_status status = e ? deserialise(e, args, host, &err) : FAIL_NO_MEMORY(&err);
  return deliver(e, status, &err, host, &args->loaded_executable);
}

// clang-format off
ANSWER(LoadedExecutable_Destroy, executable_release((PJRT_Executable *)args->executable))
ANSWER(LoadedExecutable_GetExecutable, args->executable = &args->loaded_executable->executable,
       refcount_retain(&args->executable->holders))
ANSWER(LoadedExecutable_AddressableDevices, args->num_addressable_devices = 1,
       args->addressable_devices = &args->executable->executable.device)

ANSWER(Executable_Destroy, executable_release(args->executable))
ANSWER(Executable_Name, GIVE_TEXT(executable_name, args->executable->name.data))
ANSWER(Executable_NumReplicas, args->num_replicas = 1)
ANSWER(Executable_NumPartitions, args->num_partitions = 1)
ANSWER(Executable_NumOutputs, args->num_outputs = args->executable->num_results)
// clang-format on
