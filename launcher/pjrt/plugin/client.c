/* A client, its devices and their memories. It offers the CPUs of its context, or else the GPUs. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/pjrt/plugin/objects.h"

const char *const memory_kind_names[] = {"device", "pinned_host", "unpinned_host"};

static void add_memory(PJRT_Device *d, memory_kind kind) {
  PJRT_Client *client = d->client;
  int id = d->description.id;
  bool is_apart = client->is_for_gpus && kind != MEMORY_DEVICE;
  PJRT_Memory *memory = NEW(&client->arena, PJRT_Memory);
  *memory =
      (PJRT_Memory){d, kind, .holder = is_apart ? client->context->manager.cpus[0] : d->device};
  snprintf(memory->name, sizeof memory->name, "KilnMemory(device=%d, kind=%s)", id,
           memory_kind_names[kind]);
  client->memories[id * NUM_MEMORY_KINDS + kind] = d->memories[kind] = memory;
}

static void add_device(PJRT_Client *client, int id, device *driven) {
  PJRT_Device *d = client->devices[id] = NEW(&client->arena, PJRT_Device);
  *d = (PJRT_Device){client, driven, .description.id = id};
  PJRT_DeviceDescription *about = &d->description;
  about->kind = client->is_for_gpus ? driven->info.description : "cpu";
  snprintf(about->name, sizeof about->name, "kiln:%s:%d", driven->info.type, id);
  snprintf(about->representation, sizeof about->representation, "KilnDevice(%s:%d)",
           driven->info.type, id);
  for (memory_kind kind = 0; kind < NUM_MEMORY_KINDS; kind++) add_memory(d, kind);
}

static void add_devices(PJRT_Client *client) {
  const device_manager *m = &client->context->manager;
  int first = client->is_for_gpus ? m->first_gpu : 0;
  int count = client->is_for_gpus ? m->num_gpus : m->num_cpus;
  client->num_devices = (size_t)count;
  client->devices = NEW_ARRAY(&client->arena, PJRT_Device *, count);
  client->memories = NEW_ARRAY(&client->arena, PJRT_Memory *, (size_t)count * NUM_MEMORY_KINDS);
  for (int id = 0; id < count; id++) add_device(client, id, m->entries[first + id].device);
}

static kiln_status fill_client(void *state, kiln_error *err) {
  const PJRT_Client_Create_Args *args = state;
  PJRT_Client *client = args->client;
  const hosted_client *host = own_extension_in(args->extension_start);
  if (host) {
    client->context = host->context;
    client->is_hosted = true;
    client->is_for_gpus = host->is_for_gpus;
  } else {
    TRY(client_open_context(client, args->create_options, args->num_options, err));
  }
  add_devices(client);
  return KILN_OK;
}

static void client_free(PJRT_Client *client) {
  if (!client) return;
  crew_pool_close(&client->crews);
  if (!client->is_hosted) kiln_context_release(client->context);
  arena_free(&client->arena);
  free(client);
}

static kiln_status create_client(PJRT_Client_Create_Args *args, kiln_error *err) {
  PJRT_Client *client = args->client = malloc(sizeof *client);
  if (!client) return FAIL_NO_MEMORY(err);
  *client = (PJRT_Client){.crews = CREW_POOL_INITIALIZER};
  kiln_status status = arena_run(&client->arena, fill_client, args, err);
  if (status == KILN_OK) return KILN_OK;
  client_free(client);
  args->client = NULL;
  return status;
}

ATTEMPT(Client_Create, create_client(args, err))
ANSWER(Client_Destroy, client_free(args->client))

kiln_status client_device(const PJRT_Client *client, int64_t id, PJRT_Device **out,
                          kiln_error *err) {
  if ((uint64_t)id >= client->num_devices)
    return FAIL(err, KILN_INVALID_ARGUMENT, "there is no device %" PRId64 "; the last is %zu", id,
                client->num_devices - 1);
  *out = client->devices[id];
  return KILN_OK;
}

ATTEMPT(Client_LookupDevice, client_device(args->client, args->id, &args->device, err))
ATTEMPT(Client_LookupAddressableDevice,
        client_device(args->client, args->local_hardware_id, &args->addressable_device, err))

static kiln_status assign_devices(const PJRT_Client_DefaultDeviceAssignment_Args *args,
                                  kiln_error *err) {
  int64_t count = (int64_t)args->num_replicas * args->num_partitions;
  if (args->num_replicas < 1 || count < 1 || (size_t)count > args->default_assignment_size)
    return FAIL(err, KILN_INVALID_ARGUMENT, "a list of %zu cannot assign %d by %d devices",
                args->default_assignment_size, args->num_replicas, args->num_partitions);
  PJRT_Device *last;
  TRY(client_device(args->client, count - 1, &last, err));
  for (int id = 0; id < count; id++) args->default_assignment[id] = id;
  return KILN_OK;
}

ATTEMPT(Client_DefaultDeviceAssignment, assign_devices(args, err))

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
       args->num_addressable_memories = args->client->num_devices * NUM_MEMORY_KINDS)

ANSWER(Device_GetDescription, args->device_description = &args->device->description)
ANSWER(Device_GetAttributes, args->attributes = NULL, args->num_attributes = 0,
       args->device_attributes = NULL, args->attributes_deleter = free)
ANSWER(Device_IsAddressable, args->is_addressable = true)
ANSWER(Device_LocalHardwareId, args->local_hardware_id = args->device->description.id)
ANSWER(Device_AddressableMemories, args->memories = args->device->memories,
       args->num_memories = NUM_MEMORY_KINDS)
ANSWER(Device_DefaultMemory, args->memory = args->device->memories[MEMORY_DEVICE])

ANSWER(DeviceDescription_Id, args->id = args->device_description->id)
ANSWER(DeviceDescription_ProcessIndex, args->process_index = 0)
ANSWER(DeviceDescription_Attributes, args->attributes = NULL, args->num_attributes = 0)
ANSWER(DeviceDescription_Kind, GIVE_TEXT(device_kind, args->device_description->kind))
ANSWER(DeviceDescription_DebugString, GIVE_TEXT(debug_string, args->device_description->name))
ANSWER(DeviceDescription_ToString, GIVE_TEXT(to_string, args->device_description->representation))

ANSWER(Memory_Id,
       args->id = args->memory->device->description.id * NUM_MEMORY_KINDS + (int)args->memory->kind)
ANSWER(Memory_Kind, GIVE_TEXT(kind, memory_kind_names[args->memory->kind]))
ANSWER(Memory_Kind_Id, args->kind_id = (int)args->memory->kind)
ANSWER(Memory_DebugString, GIVE_TEXT(debug_string, args->memory->name))
ANSWER(Memory_ToString, GIVE_TEXT(to_string, args->memory->name))
ANSWER(Memory_AddressableByDevices, args->devices = &args->memory->device, args->num_devices = 1)
// clang-format on
