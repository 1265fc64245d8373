/* Making executables. A client with no host takes them from the cache's tiers, as any launch does.
 */
#include "launcher/pjrt/plugin/executable.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "launcher/core/lookup.h"

static void executable_release(PJRT_Executable *e) {
  if (!e || !refcount_release(&e->holders)) return;
  for (size_t i = 0; i < e->num_devices; i++) {
    const device_code *part = &e->loaded[i];
    if (!part->code) break;
    if (part->hold.executable)
      cache_release(&part->hold);
    else
      part->code->path->unload((struct executable *)part->code);
  }
  memory_free(e->own_artifact.data, e->own_artifact.size);
  kiln_program_release(e->program);
  pthread_mutex_destroy(&e->lock);
  arena_free(&e->arena);
  free(e);
}

static kiln_status place(PJRT_Executable *e, const executable_source *source, kiln_error *err) {
  placement *p = &e->placement;
  TRY(placement_read(source->options, source->options_size, (int64_t)e->client->num_devices,
                     &e->arena, p, err));
  size_t count = (size_t)(p->replicas * p->partitions);
  e->devices = NEW_ARRAY(&e->arena, PJRT_Device *, count);
  e->loaded = NEW_ARRAY(&e->arena, device_code, count);
  e->num_devices = count;
  for (size_t i = 0; i < count; i++) {
    TRY(client_device(e->client, p->devices[i], &e->devices[i], err));
    for (size_t earlier = 0; earlier < i; earlier++)
      if (e->devices[earlier] == e->devices[i])
        return FAIL(err, KILN_INVALID_ARGUMENT, "the device assignment names %s twice",
                    e->devices[i]->description.name);
  }
  return KILN_OK;
}

/* The interface */

static boundary_side describe_side(arena *a, const kiln_value_info *values, size_t num_values,
                                   int_list tokens) {
  size_t count = num_values + (size_t)tokens.count;
  boundary_side side = {count, NEW_ARRAY(a, int32_t, count),
                        NEW_ARRAY(a, PJRT_Layouts_MemoryLayout *, count)};
  for (int i = 0; i < tokens.count; i++) side.places[tokens.items[i]] = TOKEN_PLACE;
  for (size_t i = 0, next = 0; i < count; i++) {
    bool is_token = side.places[i] == TOKEN_PLACE;
    side.layouts[i] = layout_of_rank(is_token ? 0 : (size_t)values[next].type.rank);
    if (!is_token) side.places[i] = (int32_t)next++;
  }
  return side;
}

static kiln_status read_memory_kind(const char *name, memory_kind *out, kiln_error *err) {
  for (*out = 0; *out < NUM_MEMORY_KINDS; ++*out)
    if (!*name || !strcmp(name, memory_kind_names[*out])) return KILN_OK;
  return FAIL(err, KILN_UNSUPPORTED, "kiln has no memory of the kind '%.80s'", name);
}

static void describe_sides(PJRT_Executable *e, const kiln_program *p, int_list token_arguments,
                           int_list token_results) {
  arena *a = &e->arena;
  const char *name = *p->module_name ? p->module_name : p->name;
  e->name = arena_string(a, name, strlen(name));
  e->parameters = describe_side(a, p->values, p->num_arguments, token_arguments);
  e->outputs = describe_side(a, p->values + p->num_arguments, p->num_results, token_results);
  e->output_kinds = NEW_ARRAY(a, memory_kind, e->outputs.count);
}

void executable_describe_tensors(PJRT_Executable *e, const kiln_program *program) {
  describe_sides(e, program, (int_list){0}, (int_list){0});
}

static kiln_status read_output_kinds(PJRT_Executable *e, const kiln_program *p, kiln_error *err) {
  for (size_t i = 0; i < e->outputs.count; i++) {
    int32_t result = e->outputs.places[i];
    if (result != TOKEN_PLACE)
      TRY(read_memory_kind(program_result_memory(p, (size_t)result), &e->output_kinds[i], err));
  }
  return KILN_OK;
}

kiln_status executable_signature(const PJRT_Executable *e, const kiln_program *program,
                                 size_t position, signature *out, kiln_error *err) {
  const device *d = e->devices[position]->device;
  kiln_compile_options options = {
      .device = d->info.id, .donated = e->donated, .num_donated = e->num_donated};
  return signature_form(program, &options, context_entry_of(program->context, d)->direct, out, err);
}

kiln_status executable_describe(PJRT_Executable *e, const kiln_program *program, kiln_error *err) {
  if (!program->is_static)
    return FAIL(err, KILN_UNSUPPORTED, "@%s has dynamic shapes", program->name);
  describe_sides(e, program, program->token_arguments, program->token_results);
  TRY(read_output_kinds(e, program, err));
  e->donated = NEW_ARRAY(&e->arena, size_t, program->num_arguments);
  for (size_t i = 0; i < program->num_arguments; i++)
    if (program->values[i].alias >= 0 || program->labels[i].is_donor)
      e->donated[e->num_donated++] = i;
  signature s;
  TRY(executable_signature(e, program, 0, &s, err));
  e->key = s.key;
  e->fingerprint = digest_name(s.key);
  return KILN_OK;
}

/* The code */

/* The walk down the tiers looks first for an artifact that came with the program. */
static kiln_status bring_artifact(kiln_program *program, digest key, artifact given,
                                  kiln_error *err) {
  stored_artifact *own = &program->body.artifact;
  if (program_has_artifact(program, key) || cache_knows(program->context->cache, key))
    return KILN_OK;
  void *copy = memory_allocate(given.size);
  if (!copy) return FAIL_NO_MEMORY(err);
  stored_artifact_free(own);
  *own = (stored_artifact){key, {memcpy(copy, given.data, given.size), given.size}, given.size};
  return KILN_OK;
}

static kiln_status acquire(PJRT_Executable *e, size_t position, kiln_error *err) {
  device_code *part = &e->loaded[position];
  signature s;
  TRY(executable_signature(e, e->program, position, &s, err));
  TRY(lookup_acquire(&(lookup){.signature = &s}, &part->hold, err));
  part->code = part->hold.executable;
  return KILN_OK;
}

/* Code that was serialised by another build, or for another target, is compiled again. */
static kiln_status fill_from_tiers(PJRT_Executable *e, const executable_source *source,
                                   kiln_error *err) {
  TRY(program_open(e->client->context, source->text, source->text_size,
                   (int)e->placement.partitions, &e->program, err));
  TRY(executable_describe(e, e->program, err));
  e->source = arena_copy(&e->arena, source->text, source->text_size, 1);
  e->source_size = source->text_size;
  if (source->artifact.size && digest_equal(source->key, e->key))
    TRY(bring_artifact(e->program, e->key, source->artifact, err));
  for (size_t i = 0; i < e->num_devices; i++) TRY(acquire(e, i, err));
  e->artifact = e->loaded[0].hold.artifact;
  return KILN_OK;
}

typedef struct making {
  PJRT_Executable *executable;
  const executable_source *source;
} making;

static kiln_status fill(void *state, kiln_error *err) {
  const making *m = state;
  PJRT_Executable *e = m->executable;
  if (e->client->is_hosted != (m->source->host != NULL))
    return FAIL(err, KILN_INVALID_ARGUMENT, "the client serves only the host that made it");
  TRY(place(e, m->source, err));
  return (m->source->host ? executable_fill_for_host : fill_from_tiers)(e, m->source, err);
}

kiln_status executable_make(PJRT_Client *client, const executable_source *source,
                            PJRT_LoadedExecutable **out, kiln_error *err) {
  PJRT_LoadedExecutable *loaded = malloc(sizeof *loaded);
  if (!loaded) return FAIL_NO_MEMORY(err);
  PJRT_Executable *e = &loaded->executable;
  *e = (PJRT_Executable){.holders = 1, .lock = PTHREAD_MUTEX_INITIALIZER, .client = client};
  kiln_status status = arena_run(&e->arena, fill, &(making){e, source}, err);
  if (status == KILN_OK)
    *out = loaded;
  else
    executable_release(e);
  return status;
}

kiln_status executable_extend(PJRT_Executable *e, kiln_status (*body)(void *, kiln_error *),
                              void *state, kiln_error *err) {
  pthread_mutex_lock(&e->lock);
  kiln_status status = arena_run(&e->arena, body, state, err);
  pthread_mutex_unlock(&e->lock);
  return status;
}

static kiln_status compile(PJRT_Client_Compile_Args *args, kiln_error *err) {
  const PJRT_Program *p = args->program;
  if (p->format_size != strlen("mlir") || memcmp(p->format, "mlir", strlen("mlir")) != 0)
    return FAIL(err, KILN_UNSUPPORTED, "kiln compiles the format 'mlir', not '%.*s'",
                (int)p->format_size, p->format);
  executable_source source = {args->compile_options, p->code, args->compile_options_size,
                              p->code_size, .host = own_extension_in(args->extension_start)};
  return executable_make(args->client, &source, &args->executable, err);
}

// clang-format off
ATTEMPT(Client_Compile, compile(args, err))

ANSWER(Executable_Destroy, executable_release(args->executable))
ANSWER(LoadedExecutable_Destroy, executable_release((PJRT_Executable *)args->executable))
ANSWER(LoadedExecutable_GetExecutable, args->executable = &args->loaded_executable->executable,
       refcount_retain(&args->executable->holders))
/* The code stays until the last handle goes, since another thread may be running it. */
ANSWER(LoadedExecutable_Delete, args->executable->executable.is_deleted = true)
ANSWER(LoadedExecutable_IsDeleted, args->is_deleted = args->executable->executable.is_deleted)
// clang-format on
