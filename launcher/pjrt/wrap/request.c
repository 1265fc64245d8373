#include "launcher/pjrt/wrap/request.h"

#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "jit/llvm/targets.h"
#include "launcher/pjrt/wrap/options.h"

/* It enters every key, and changes with the form of the keys or of the entries. */
#define FORMAT "kiln wrap 1"

enum { PROFILER_EXTENSION = 1, MOST_DEVICES = 1 << 20 };

static void mix(digest *key, const void *data, size_t size) {
  *key = digest_of((digest[]){*key, digest_of(data, size)}, 2 * sizeof(digest));
}

/* What cannot be cached */

/* Bytecode and HLO keep their strings as they are. */
static bool mentions(const PJRT_Program *program, const char *text) {
  return memmem(program->code, program->code_size, text, strlen(text));
}

/* These custom calls reach into the process that compiles: to run Python then, or to keep the
 * address of something to run later. */
static bool calls_back(const PJRT_Program *program) {
  static const char *const targets[] = {"python_cpu_callback", "python_gpu_callback",
                                        "CustomSPMDPartitioning", "InspectSharding"};
  for (size_t i = 0; i < COUNT_OF(targets); i++)
    if (mentions(program, targets[i])) return true;
  return false;
}

/* Whether a newer caller has set fields, or added extensions, that the key could not cover. */
static bool says_more(const void *message, size_t known_size) {
  const PJRT_Plugin_Initialize_Args *head = message; /* which has only what all structs have */
  for (size_t at = known_size; at < head->struct_size; at++)
    if (((const char *)message)[at]) return true;
  for (const PJRT_Extension_Base *e = head->extension_start; e; e = e->next)
    if (e->type != PROFILER_EXTENSION) return true;
  return head->struct_size < known_size;
}

/* Devices */

/* There a device's place in the machine does not shape the code. On a TPU it does. */
static bool ignores_topology(const plugin *p) {
  static const char *const platforms[] = {"cpu", "cuda", "rocm"};
  for (size_t i = 0; i < COUNT_OF(platforms); i++)
    if (!strcmp(p->platform, platforms[i])) return true;
  return false;
}

static size_t value_bytes(const PJRT_NamedValue *v) {
  switch (v->type) {
  case PJRT_NamedValue_kString: return v->value_size;
  case PJRT_NamedValue_kInt64List: return v->value_size * sizeof(int64_t);
  case PJRT_NamedValue_kInt64: return sizeof(int64_t);
  case PJRT_NamedValue_kFloat: return sizeof(float);
  case PJRT_NamedValue_kBool: return sizeof(bool);
  }
  return 0;
}

/* They come in no fixed order. */
static kiln_status mix_attributes(const plugin *p, PJRT_DeviceDescription *description, digest *key,
                                  kiln_error *err) {
  PJRT_DeviceDescription_Attributes_Args *list =
      ARGS(DeviceDescription_Attributes, .device_description = description);
  TRY(CALL_PLUGIN(p, DeviceDescription_Attributes, list, err));
  uint64_t sum = 0;
  for (size_t i = 0; i < list->num_attributes; i++) {
    const PJRT_NamedValue *v = &list->attributes[i];
    bool is_apart = v->type == PJRT_NamedValue_kString || v->type == PJRT_NamedValue_kInt64List;
    const void *value = is_apart ? v->string_value : (const void *)&v->int64_value;
    sum += hash_mix(hash_bytes(v->name, v->name_size), hash_bytes(value, value_bytes(v)));
  }
  mix(key, &sum, sizeof sum);
  return KILN_OK;
}

static kiln_status add_device(compile_request *r, int id, kiln_error *err) {
  const plugin *p = &r->plugin;
  PJRT_Client_LookupDevice_Args *found = ARGS(Client_LookupDevice, .client = p->client, .id = id);
  TRY(CALL_PLUGIN(p, Client_LookupDevice, found, err));
  PJRT_Device_IsAddressable_Args *reach = ARGS(Device_IsAddressable, .device = found->device);
  PJRT_Device_GetDescription_Args *about = ARGS(Device_GetDescription, .device = found->device);
  TRY(CALL_PLUGIN(p, Device_IsAddressable, reach, err));
  TRY(CALL_PLUGIN(p, Device_GetDescription, about, err));
  if (reach->is_addressable) VEC_PUSH(&r->arena, &r->local, found->device);

  PJRT_DeviceDescription_Kind_Args *kind =
      ARGS(DeviceDescription_Kind, .device_description = about->device_description);
  PJRT_DeviceDescription_ProcessIndex_Args *owner =
      ARGS(DeviceDescription_ProcessIndex, .device_description = about->device_description);
  TRY(CALL_PLUGIN(p, DeviceDescription_Kind, kind, err));
  TRY(CALL_PLUGIN(p, DeviceDescription_ProcessIndex, owner, err));
  mix(&r->free_key, kind->device_kind, kind->device_kind_size);
  mix(&r->devices, (int[]){id, owner->process_index}, sizeof(int[2]));
  return ignores_topology(p) ? KILN_OK
                             : mix_attributes(p, about->device_description, &r->devices, err);
}

/* An executable is moved only where request_is_met can check every one of its devices. */
static kiln_status add_devices(void *state, kiln_error *err) {
  compile_request *r = state;
  TRY(placement_read(r->args->compile_options, r->args->compile_options_size, MOST_DEVICES,
                     &r->arena, &r->placement, err));
  size_t count = (size_t)(r->placement.replicas * r->placement.partitions);
  for (size_t i = 0; i < count; i++) TRY(add_device(r, (int)r->placement.devices[i], err));
  r->is_movable = r->local.count == count && (count == 1 || ignores_topology(&r->plugin));
  r->placed_key = r->free_key;
  mix(&r->placed_key, &r->devices, sizeof r->devices);
  return KILN_OK;
}

bool request_is_met(const compile_request *r, PJRT_LoadedExecutable *loaded) {
  PJRT_LoadedExecutable_AddressableDevices_Args *has =
      ARGS(LoadedExecutable_AddressableDevices, .executable = loaded);
  if (CALL_PLUGIN(&r->plugin, LoadedExecutable_AddressableDevices, has, NULL) != KILN_OK ||
      has->num_addressable_devices != r->local.count)
    return false;
  for (size_t i = 0; i < r->local.count; i++)
    if (has->addressable_devices[i] != r->local.items[i]) return false;
  return true;
}

/* The rest of the key */

static kiln_status mix_platform(compile_request *r, kiln_error *err) {
  plugin *p = &r->plugin;
  PJRT_Client_PlatformName_Args *name = ARGS(Client_PlatformName, .client = p->client);
  TRY(CALL_PLUGIN(p, Client_PlatformName, name, err));
  snprintf(p->platform, sizeof p->platform, "%.*s", (int)name->platform_name_size,
           name->platform_name);
  mix(&r->free_key, p->platform, strlen(p->platform));
  PJRT_Client_PlatformVersion_Args *version = ARGS(Client_PlatformVersion, .client = p->client);
  TRY(CALL_PLUGIN(p, Client_PlatformVersion, version, err));
  mix(&r->free_key, version->platform_version, version->platform_version_size);
  /* An accelerator's program may have parts that are computed on the host. */
  bool is_accelerator =
      !strcmp(p->platform, "tpu") || (ignores_topology(p) && strcmp(p->platform, "cpu") != 0);
  if (is_accelerator && !mentions(r->args->program, "_xla_compute_type")) return KILN_OK;
  target host;
  TRY(target_resolve("host", &host, err));
  mix(&r->free_key, &host, sizeof host);
  return KILN_OK;
}

static kiln_status mix_options(compile_request *r, kiln_error *err) {
  const PJRT_Client_Compile_Args *args = r->args;
  option_facts facts;
  if (!options_survey(args->compile_options, args->compile_options_size, &facts) ||
      !facts.assigns_devices)
    return FAIL(err, KILN_UNSUPPORTED, "its options assign no devices");
  mix(&r->free_key, &facts.digest, sizeof facts.digest);
  bytes_append(&r->options, args->compile_options, args->compile_options_size);
  if (facts.shards_autotuning) options_unshard_autotuning(&r->options);
  TRY(bytes_check(&r->options, err));

  bytes variables = {0};
  options_of_environment(&variables);
  mix(&r->free_key, variables.data, variables.size);
  kiln_status status = bytes_check(&variables, err);
  bytes_free(&variables);
  return status;
}

kiln_status request_open(const PJRT_Api *api, digest build, PJRT_Client_Compile_Args *args,
                         compile_request *out, kiln_error *err) {
  *out = (compile_request){.plugin = {.api = api, .type = "wrapped", .client = args->client},
                           .args = args,
                           .free_key = build};
  const PJRT_Program *program = args->program;
  if (says_more(args, sizeof *args) || !program || says_more(program, sizeof *program))
    return FAIL(err, KILN_UNSUPPORTED, "the call has parts that kiln does not know");
  if (calls_back(program)) return FAIL(err, KILN_UNSUPPORTED, "the program calls into Python");
  mix(&out->free_key, FORMAT, sizeof FORMAT);
  mix(&out->free_key, program->format, program->format_size);
  mix(&out->free_key, program->code, program->code_size);
  TRY(mix_options(out, err));
  TRY(mix_platform(out, err));
  return arena_run(&out->arena, add_devices, out, err);
}

void request_close(compile_request *r) {
  bytes_free(&r->options);
  arena_free(&r->arena);
}
