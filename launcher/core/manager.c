#include "launcher/core/manager.h"

#include <stdio.h>
#include <stdlib.h>

#include "devices/cpu/cpu.h"
#include "launcher/core/arguments.h"
#include "launcher/core/tensor.h"

static kiln_status read_base_name(const char *text, device_name *out, kiln_error *err) {
  static const device_name local = {.job = "localhost", .replica = 0, .task = 0, .id = NAME_UNSET};
  TRY(name_parse_full(text ? text : "", out, err));
  if (*out->type || out->id != NAME_UNSET)
    return FAIL(err, KILN_INVALID_ARGUMENT,
                "base name '%s' names a device; it may have only a job, a replica and a task",
                text);
  name_complete(out, &local);
  return KILN_OK;
}

/* The ids of names are handed out in order, so the name is vetted before it can take one. */
static kiln_status add_locked(device_manager *m, const char *name, const device_entry *entry,
                              kiln_device_id *out, kiln_error *err) {
  device_name parsed;
  TRY(name_parse(name, &parsed, err));
  if (!*parsed.type || parsed.id == NAME_UNSET)
    return FAIL(err, KILN_INVALID_ARGUMENT, "the device name '%.200s' lacks a type or an ordinal",
                name);
  if (m->count == m->capacity)
    return FAIL(err, KILN_OUT_OF_MEMORY, "a context can have only %d devices besides its CPUs",
                MAX_ADDED_DEVICES);
  kiln_device_id id;
  TRY(ids_intern(m->ids, name, &id, err));
  const device_record *record = ids_record(m->ids, id);
  if (id != m->count)
    return FAIL(err, KILN_INVALID_ARGUMENT, "there is already a device %s", record->canonical.text);
  kiln_device_info *info = &entry->device->info;
  info->id = id;
  info->name = record->canonical.text;
  info->type = record->name.type;
  info->ordinal = record->name.id;
  m->entries[id] = *entry;
  frames_open(&m->entries[id].frames, entry->device);
  m->count = id + 1;
  *out = id;
  return KILN_OK;
}

kiln_status manager_add(device_manager *m, const char *name, const device_entry *entry,
                        kiln_device_id *out, kiln_error *err) {
  pthread_mutex_lock(&m->lock);
  kiln_status status = add_locked(m, name, entry, out, err);
  pthread_mutex_unlock(&m->lock);
  return status;
}

static kiln_status add_cpus(device_manager *m, int count, const char *target_name,
                            kiln_error *err) {
  for (int i = 0; i < count; i++) {
    char name[32];
    snprintf(name, sizeof name, "CPU:%d", i);
    device_entry entry = {.device = m->cpus[i], .upload = upload_by_driver, .direct = &direct_path};
    entry.device->info.target = target_name;
    kiln_device_id id;
    TRY(manager_add(m, name, &entry, &id, err));
  }
  return KILN_OK;
}

kiln_status manager_open(device_manager *m, const flags *settings, const char *base_name,
                         const char *target_name, kiln_error *err) {
  int count = settings->cpu_device_count;
  *m = (device_manager){.capacity = count + MAX_ADDED_DEVICES, .lock = PTHREAD_MUTEX_INITIALIZER};
  device_name base;
  TRY(read_base_name(base_name, &base, err));
  TRY(ids_create(&base, &m->ids, err));
  m->entries = malloc((size_t)m->capacity * sizeof *m->entries);
  m->cpus = calloc((size_t)count, sizeof *m->cpus);
  if (!m->entries || !m->cpus) return FAIL_NO_MEMORY(err);
  TRY(cpu_open(settings, m->cpus, err));
  m->num_cpus = count;
  return add_cpus(m, count, target_name, err);
}

void manager_close(device_manager *m) {
  for (int id = 0; id < m->count; id++) frames_close(&m->entries[id].frames);
  for (int i = 0; i < m->num_cpus; i++) m->cpus[i]->driver->destroy(m->cpus[i]);
  ids_free(m->ids);
  free(m->cpus);
  free(m->entries);
}

kiln_status manager_refuse_id(const device_manager *m, kiln_device_id id, kiln_error *err) {
  return FAIL(err, KILN_NOT_FOUND, "there is no device with id %d; the last is %d", id,
              m->count - 1);
}

/* The public calls */

size_t kiln_device_count(const kiln_context *context) {
  return context ? (size_t)context->manager.count : 0;
}

const kiln_device_info *kiln_device_at(const kiln_context *context, kiln_device_id id) {
  if ((size_t)id >= kiln_device_count(context)) return NULL;
  return &context->manager.entries[id].device->info;
}

kiln_status kiln_device_find(kiln_context *context, const char *name, kiln_device_id *out,
                             kiln_error *err) {
  REQUIRE(context);
  REQUIRE(name);
  REQUIRE(out);
  const device_manager *m = &context->manager;
  int count = m->count;
  kiln_status status = ids_find(m->ids, name, count, out, err);
  if (status != KILN_NOT_FOUND) return status;
  const char *first = m->entries[0].device->info.name;
  const kiln_device_info *last = &m->entries[count - 1].device->info;
  if (count == 1)
    return FAIL(err, status, "there is no device '%.200s'; the only one is %s", name, first);
  return FAIL(err, status, "there is no device '%.200s'; the devices are %s to %s:%d", name, first,
              last->type, last->ordinal);
}
