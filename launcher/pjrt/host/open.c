/* Makes a client of each plugin, and gives its devices their place in the context. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/float_mode.h"
#include "jit/llvm/targets.h"
#include "launcher/pjrt/host/library.h"
#include "launcher/pjrt/host/storage.h"
#include "launcher/pjrt/pjrt.h"

static void close_plugin(context_part *part) {
  plugin *p = (plugin *)part;
  for (size_t i = 0; i < p->num_devices; i++) plugin_finish(p, p->devices[i].latest, NULL);
  if (p->client) TELL_PLUGIN(p, Client_Destroy, .client = p->client);
  free(p->devices);
  free(p);
}

static bool is_for_cpu(const plugin *p) {
  return !strcmp(p->type, "CPU");
}

static bool is_for_gpu(const plugin *p) {
  return !strcmp(p->type, "GPU");
}

/* If so, the plugin is a second path to kiln's own devices. If not, it brings its own. */
static bool drives_devices_of(const plugin *p, const kiln_context *context) {
  return is_for_cpu(p) || (is_for_gpu(p) && context->manager.num_gpus);
}

/* The client */

static kiln_status create_with(plugin *p, kiln_context *context, const PJRT_NamedValue *option,
                               kiln_error *err) {
  hosted_client host = {OWN_EXTENSION_BASE(hosted_client), context,
                        drives_devices_of(p, context) && is_for_gpu(p)};
  PJRT_Client_Create_Args *args =
      ARGS(Client_Create, .extension_start = plugin_extension(p, &host.base),
           .create_options = option, .num_options = option != NULL);
  TRY(CALL_PLUGIN(p, Client_Create, args, err));
  p->client = args->client;
  return KILN_OK;
}

#define OPTION(text, ...)                                                                          \
  PADDED(PJRT_NamedValue, .name = (text), .name_size = strlen(text), .value_size = 1, __VA_ARGS__)

/* The options are those of XLA's plugins. Another may refuse them, and is then given none. */
static kiln_status create_client(plugin *p, kiln_context *context, kiln_error *err) {
  int cpus = context->flags.cpu_device_count;
  const PJRT_NamedValue *cpu =
      OPTION("cpu_device_count", .type = PJRT_NamedValue_kInt64, .int64_value = cpus);
  const PJRT_NamedValue *gpu = OPTION("preallocate", .type = PJRT_NamedValue_kBool);
  const PJRT_NamedValue *option = NULL;
  if (is_for_cpu(p) && cpus > 1) option = cpu;
  if (is_for_gpu(p)) option = gpu;
  if (option && !p->is_own && create_with(p, context, option, NULL) == KILN_OK) return KILN_OK;
  return create_with(p, context, NULL, err);
}

/* Identity: all that a serialised executable may depend on */

static void mix(digest *identity, const void *data, size_t size) {
  *identity = digest_of((digest[]){*identity, digest_of(data, size)}, 2 * sizeof(digest));
}

/* Another compiler heeds neither --target nor kiln's other flags. */
static kiln_status mix_surroundings(const plugin *p, digest *identity, kiln_error *err) {
  target host;
  TRY(target_resolve("host", &host, err));
  if (!is_for_gpu(p)) mix(identity, &host, sizeof host);
  const char *xla_flags = getenv("XLA_FLAGS");
  if (xla_flags) mix(identity, xla_flags, strlen(xla_flags));
  return KILN_OK;
}

static kiln_status mix_client(plugin *p, digest *identity, kiln_error *err) {
  PJRT_Client_PlatformName_Args *name = ARGS(Client_PlatformName, .client = p->client);
  PJRT_Client_PlatformVersion_Args *version = ARGS(Client_PlatformVersion, .client = p->client);
  TRY(CALL_PLUGIN(p, Client_PlatformName, name, err));
  TRY(CALL_PLUGIN(p, Client_PlatformVersion, version, err));
  snprintf(p->platform, sizeof p->platform, "%.*s", (int)name->platform_name_size,
           name->platform_name);
  mix(identity, name->platform_name, name->platform_name_size);
  mix(identity, version->platform_version, version->platform_version_size);
  mix(identity, &p->api->pjrt_api_version.minor_version, sizeof(int));
  return p->is_own ? KILN_OK : mix_surroundings(p, identity, err);
}

/* Devices */

static kiln_status describe_device(plugin_device *d, digest identity, kiln_error *err) {
  const plugin *p = d->plugin;
  PJRT_Device_GetDescription_Args *get = ARGS(Device_GetDescription, .device = d->handle);
  TRY(CALL_PLUGIN(p, Device_GetDescription, get, err));
  PJRT_DeviceDescription *description = get->device_description;
  PJRT_DeviceDescription_Id_Args *id =
      ARGS(DeviceDescription_Id, .device_description = description);
  PJRT_DeviceDescription_Kind_Args *kind =
      ARGS(DeviceDescription_Kind, .device_description = description);
  PJRT_Device_DefaultMemory_Args *memory = ARGS(Device_DefaultMemory, .device = d->handle);
  TRY(CALL_PLUGIN(p, DeviceDescription_Id, id, err));
  TRY(CALL_PLUGIN(p, DeviceDescription_Kind, kind, err));
  if (CALL_PLUGIN(p, Device_DefaultMemory, memory, NULL) == KILN_OK) d->memory = memory->memory;
  d->id = id->id;
  snprintf(d->description, sizeof d->description, "%.*s, through PJRT", (int)kind->device_kind_size,
           kind->device_kind);
  if (!p->is_own) mix(&identity, kind->device_kind, kind->device_kind_size);
  d->path.identity = identity;
  return KILN_OK;
}

static kiln_status add_device(kiln_context *context, plugin_device *d, size_t ordinal,
                              kiln_error *err) {
  char name[NAME_WORD_BYTES + 32];
  snprintf(name, sizeof name, "/device:%s:%zu", d->plugin->type, ordinal);
  d->device.info = (kiln_device_info){
      .description = d->description, .target = d->plugin->platform, .threads = 1};
  device_entry entry = {.device = &d->device, .upload = upload_by_plugin, .pjrt = &d->path};
  kiln_device_id id;
  return manager_add(&context->manager, name, &entry, &id, err);
}

/* Both know a GPU by CUDA's ordinal. */
static kiln_status join_gpu(kiln_context *context, plugin_device *d, kiln_error *err) {
  PJRT_Device_LocalHardwareId_Args *args = ARGS(Device_LocalHardwareId, .device = d->handle);
  TRY(CALL_PLUGIN(d->plugin, Device_LocalHardwareId, args, err));
  const device_manager *m = &context->manager;
  int ordinal = args->local_hardware_id;
  if (ordinal < 0 || ordinal >= m->num_gpus)
    return FAIL(err, KILN_EXTERNAL, "it has a GPU numbered %d, but the driver has only %d", ordinal,
                m->num_gpus);
  m->entries[m->first_gpu + ordinal].pjrt = &d->path;
  return KILN_OK;
}

/* CPUs are kiln's own devices, whose memory any of the client's can reach. So if it has too few,
 * they serve in turn. */
static kiln_status open_devices(plugin *p, kiln_context *context, digest identity,
                                kiln_error *err) {
  PJRT_Client_AddressableDevices_Args *list = ARGS(Client_AddressableDevices, .client = p->client);
  TRY(CALL_PLUGIN(p, Client_AddressableDevices, list, err));
  size_t offered = list->num_addressable_devices;
  if (!offered) return FAIL(err, KILN_NOT_FOUND, "its client has no devices");
  size_t count = is_for_cpu(p) ? (size_t)context->flags.cpu_device_count : offered;
  p->devices = calloc(count, sizeof *p->devices);
  if (!p->devices) return FAIL_NO_MEMORY(err);
  p->num_devices = count;
  for (size_t i = 0; i < count; i++) {
    plugin_device *d = &p->devices[i];
    *d = (plugin_device){plugin_path, p, .handle = list->addressable_devices[i % offered]};
    TRY(describe_device(d, identity, err));
    if (is_for_cpu(p))
      context->manager.entries[i].pjrt = &d->path;
    else if (drives_devices_of(p, context))
      TRY(join_gpu(context, d, err));
    else
      TRY(add_device(context, d, i, err));
  }
  return KILN_OK;
}

/* `file` is NULL for kiln's own client. */
static kiln_status open_plugin(kiln_context *context, const char *type, const char *file,
                               kiln_error *err) {
  plugin *p = malloc(sizeof *p);
  if (!p) return FAIL_NO_MEMORY(err);
  *p = (plugin){.part.close = close_plugin, .api = own_api()};
  snprintf(p->type, sizeof p->type, "%s", type);
  context_add_part(context, &p->part);
  digest identity = {0};
  if (file) TRY(library_load(p, file, &identity, err));
  p->is_own = own_extension_in(p->api->extension_start) == &own_mark;
  TRY(create_client(p, context, err));
  TRY(mix_client(p, &identity, err));
  return open_devices(p, context, identity, err);
}

/* The flag */

static bool has_plugin(const kiln_context *context, const char *type) {
  const device_manager *m = &context->manager;
  for (int id = 0; id < m->count; id++)
    if (m->entries[id].pjrt && !strcmp(m->entries[id].device->info.type, type)) return true;
  return false;
}

static kiln_status open_item(kiln_context *context, char *item, kiln_error *err) {
  size_t length = 0;
  for (; isalnum((unsigned char)item[length]) || item[length] == '_'; length++)
    if (item[length] >= 'a' && item[length] <= 'z') item[length] += 'A' - 'a';
  if (!isalpha((unsigned char)*item) || length >= NAME_WORD_BYTES || item[length] != '=' ||
      !item[length + 1])
    return FAIL(err, KILN_INVALID_ARGUMENT, "expected TYPE=FILE, such as CPU=plugin.so");
  item[length] = '\0';
  if (has_plugin(context, item))
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s already has a plugin", item);
  if (!strcmp(item, "GPU")) manager_find_gpus(&context->manager);
  return open_plugin(context, item, item + length + 1, err);
}

/* A GPU for which this fails has only its direct path. */
static void serve_gpus(context_part *part, kiln_context *context) {
  (void)part;
  kiln_error failure;
  if (!has_plugin(context, "GPU") && open_plugin(context, "GPU", NULL, &failure) != KILN_OK)
    REPORT(context->events, KILN_EVENT_WARNING, .message = failure.message);
}

kiln_status pjrt_open(kiln_context *context, kiln_error *err) {
  const char *list = context->flags.pjrt_plugins;
  for (size_t length; *list; list += length + (list[length] == ',')) {
    length = strcspn(list, ",");
    char item[FLAG_TEXT_BYTES];
    snprintf(item, sizeof item, "%.*s", (int)length, list);
    float_mode callers = float_mode_reset(); /* which the plugin's threads inherit */
    kiln_status status = length ? open_item(context, item, err) : KILN_OK;
    float_mode_restore(callers);
    if (status == KILN_OK) continue;
    error_prefix(err, "--pjrt-plugin %.*s", length < 400 ? (int)length : 400, list);
    return status;
  }
  if (!has_plugin(context, "CPU")) TRY(open_plugin(context, "CPU", NULL, err));
  plugin *cpus = (plugin *)plugin_device_of(context->manager.entries[0].pjrt)->plugin;
  cpus->part.meet_gpus = serve_gpus;
  if (context->manager.num_gpus) serve_gpus(&cpus->part, context);
  return KILN_OK;
}
