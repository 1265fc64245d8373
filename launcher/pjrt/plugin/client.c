/* A client, and its devices and memories: one of each for each CPU device of its context. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/pjrt/plugin/objects.h"

/* A context of its own. Each option is one of kiln's flags. */

static kiln_status write_flag(const PJRT_NamedValue *option, bytes *out, kiln_error *err) {
  bytes_printf(out, "--%.*s=", (int)option->name_size, option->name);
  switch (option->type) {
  case PJRT_NamedValue_kString:
    bytes_printf(out, "%.*s", (int)option->value_size, option->string_value);
    break;
  case PJRT_NamedValue_kInt64: bytes_printf(out, "%" PRId64, option->int64_value); break;
  case PJRT_NamedValue_kBool: bytes_printf(out, option->bool_value ? "true" : "false"); break;
  default:
    return FAIL(err, KILN_INVALID_ARGUMENT, "option '%.*s' must be a string, an integer or a bool",
                (int)option->name_size, option->name);
  }
  bytes_append(out, "", 1);
  return bytes_check(out, err);
}

static kiln_status open_context(PJRT_Client *client, const PJRT_Client_Create_Args *args,
                                bytes *text, const char **settings, kiln_error *err) {
  size_t count = args->num_options;
  for (size_t i = 0; i < count; i++) TRY(write_flag(&args->create_options[i], text, err));
  for (size_t i = 0, at = 0; i < count; at += strlen(settings[i++]) + 1)
    settings[i] = text->data + at;
  kiln_context_options options = {sizeof options, .flags = settings, .num_flags = count};
  TRY(context_begin(&options, &client->context, err));
  client->owns_context = true;
  return context_finish(client->context, err);
}

static kiln_status find_context(PJRT_Client *client, const PJRT_Client_Create_Args *args,
                                kiln_error *err) {
  const hosted_client *host = own_extension_in(args->extension_start);
  if (host) {
    client->context = host->context;
    return KILN_OK;
  }
  const char **settings = calloc(args->num_options + 1, sizeof *settings);
  if (!settings) return FAIL_NO_MEMORY(err);
  bytes text = {0};
  kiln_status status = open_context(client, args, &text, settings, err);
  bytes_free(&text);
  free(settings);
  return status;
}

/* The client */

static kiln_status add_devices(PJRT_Client *client, kiln_error *err) {
  size_t count = (size_t)client->context->flags.cpu_device_count;
  client->devices = calloc(count, sizeof *client->devices);
  client->memories = calloc(count, sizeof *client->memories);
  if (!client->devices || !client->memories) return FAIL_NO_MEMORY(err);
  client->num_devices = count;
  for (size_t id = 0; id < count; id++) {
    PJRT_Device *d = client->devices[id] = malloc(sizeof *d);
    PJRT_Memory *memory = client->memories[id] = malloc(sizeof *memory);
    if (!d || !memory) return FAIL_NO_MEMORY(err);
    device *cpu = client->context->manager.entries[id].device;
    *d = (PJRT_Device){client, cpu, {(int)id, cpu->info.name}, memory};
    memory->device = d;
  }
  return KILN_OK;
}

static void client_free(PJRT_Client *client) {
  if (!client) return;
  for (size_t id = 0; id < client->num_devices; id++) {
    free(client->devices[id]);
    free(client->memories[id]);
  }
  free(client->devices);
  free(client->memories);
  if (client->owns_context) kiln_context_release(client->context);
  free(client);
}

PJRT_Error *own_Client_Create(PJRT_Client_Create_Args *args) {
  kiln_error err;
  PJRT_Client *client = calloc(1, sizeof *client);
  kiln_status status = client ? find_context(client, args, &err) : FAIL_NO_MEMORY(&err);
  if (status == KILN_OK) status = add_devices(client, &err);
  if (status == KILN_OK)
    args->client = client;
  else
    client_free(client);
  return own_error(status, &err);
}

ANSWER(Client_Destroy, client_free(args->client))

kiln_status client_device(const PJRT_Client *client, int64_t id, PJRT_Device **out,
                          kiln_error *err) {
  if ((uint64_t)id >= client->num_devices)
    return FAIL(err, KILN_INVALID_ARGUMENT, "there is no device %" PRId64 "; the last is %zu", id,
                client->num_devices - 1);
  *out = client->devices[id];
  return KILN_OK;
}

PJRT_Error *own_Client_LookupDevice(PJRT_Client_LookupDevice_Args *args) {
  kiln_error err;
  return own_error(client_device(args->client, args->id, &args->device, &err), &err);
}

PJRT_Error *own_Client_LookupAddressableDevice(PJRT_Client_LookupAddressableDevice_Args *args) {
  kiln_error err;
  return own_error(
      client_device(args->client, args->local_hardware_id, &args->addressable_device, &err), &err);
}

/* What they all say of themselves */

// clang-format off
ANSWER(Client_PlatformName, GIVE_TEXT(platform_name, "kiln"))
ANSWER(Client_PlatformVersion, GIVE_TEXT(platform_version, kiln_version()))
ANSWER(Client_ProcessIndex, args->process_index = 0)
ANSWER(Client_Devices,
       args->devices = args->client->devices, args->num_devices = args->client->num_devices)
ANSWER(Client_AddressableDevices, args->addressable_devices = args->client->devices,
       args->num_addressable_devices = args->client->num_devices)
ANSWER(Client_AddressableMemories, args->addressable_memories = args->client->memories,
       args->num_addressable_memories = args->client->num_devices)

ANSWER(Device_GetDescription, args->device_description = &args->device->description)
ANSWER(Device_IsAddressable, args->is_addressable = true)
ANSWER(Device_LocalHardwareId, args->local_hardware_id = args->device->description.id)
ANSWER(Device_AddressableMemories, args->memories = &args->device->memory, args->num_memories = 1)
ANSWER(Device_DefaultMemory, args->memory = args->device->memory)

ANSWER(DeviceDescription_Id, args->id = args->device_description->id)
ANSWER(DeviceDescription_ProcessIndex, args->process_index = 0)
ANSWER(DeviceDescription_Attributes, args->attributes = NULL, args->num_attributes = 0)
ANSWER(DeviceDescription_Kind, GIVE_TEXT(device_kind, "cpu"))
ANSWER(DeviceDescription_DebugString, GIVE_TEXT(debug_string, args->device_description->name))
ANSWER(DeviceDescription_ToString, GIVE_TEXT(to_string, args->device_description->name))

ANSWER(Memory_Id, args->id = args->memory->device->description.id)
ANSWER(Memory_Kind, GIVE_TEXT(kind, "device"))
ANSWER(Memory_Kind_Id, args->kind_id = 0)
ANSWER(Memory_DebugString, GIVE_TEXT(debug_string, args->memory->device->description.name))
ANSWER(Memory_ToString, GIVE_TEXT(to_string, args->memory->device->description.name))
ANSWER(Memory_AddressableByDevices, args->devices = &args->memory->device, args->num_devices = 1)
// clang-format on
