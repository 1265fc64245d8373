#include "launcher/core/manager.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "devices/cpu/cpu.h"
#include "devices/cuda/uuid.h"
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
  if (!entry->target) {
    m->entries[id].target = m->entries->target;
    m->entries[id].key_base = m->entries->key_base;
    m->entries[id].runs_target = true;
  }
  frames_open(&m->entries[id].frames, entry->device);
  m->count = id + 1;
  *out = id;
  return KILN_OK;
}

/* Whether it could be a GPU's. */
static bool names_gpu(const char *name) {
  device_name parsed;
  return name_parse(name, &parsed, NULL) == KILN_OK && !strcmp(parsed.type, "GPU");
}

kiln_status manager_add(device_manager *m, const char *name, const device_entry *entry,
                        kiln_device_id *out, kiln_error *err) {
  bool gpus_come_first = names_gpu(name) || m->owes_ids;
  if (gpus_come_first) manager_find_gpus(m);
  pthread_mutex_lock(&m->lock);
  bool must_wait = m->owes_ids || (gpus_come_first && !m->has_sought_gpus);
  kiln_status status = must_wait ? FAIL_NO_MEMORY(err) : add_locked(m, name, entry, out, err);
  pthread_mutex_unlock(&m->lock);
  return status;
}

typedef struct short_name {
  char text[32];
} short_name;

static short_name numbered(const char *type, int ordinal) {
  short_name name;
  snprintf(name.text, sizeof name.text, "%s:%d", type, ordinal);
  return name;
}

static kiln_status add_numbered(device_manager *m, const char *type, int ordinal,
                                const device_entry *entry, kiln_error *err) {
  entry->device->info.target = entry->target->name;
  kiln_device_id id;
  return add_locked(m, numbered(type, ordinal).text, entry, &id, err);
}

/* Once the names have their ids, nothing can fail. */
static kiln_status add_all_locked(device_manager *m, const char *type, const device_entry *entries,
                                  int count, kiln_error *err) {
  if (count > m->capacity - m->count)
    return FAIL(err, KILN_NOT_FOUND, "the context has no room for %d more devices", count);
  for (int i = 0; i < count; i++) {
    kiln_device_id id;
    TRY(ids_intern(m->ids, numbered(type, i).text, &id, err));
    m->owes_ids = true;
  }
  for (int i = 0; i < count; i++) TRY(add_numbered(m, type, i, &entries[i], err));
  m->owes_ids = false;
  return KILN_OK;
}

kiln_status manager_add_all(device_manager *m, const char *type, const device_entry *entries,
                            int count, kiln_error *err) {
  pthread_mutex_lock(&m->lock);
  kiln_status status = add_all_locked(m, type, entries, count, err);
  pthread_mutex_unlock(&m->lock);
  return status;
}

static kiln_status add_cpus(device_manager *m, int count, device_entry entry, kiln_error *err) {
  entry.upload = upload_by_driver;
  entry.direct = &direct_path;
  for (int i = 0; i < count; i++) {
    entry.device = m->cpus[i];
    TRY(add_numbered(m, "CPU", i, &entry, err));
  }
  return KILN_OK;
}

kiln_status manager_open(device_manager *m, const flags *settings, const char *base_name,
                         const device_entry *model, kiln_error *err) {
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
  return add_cpus(m, count, *model, err);
}

void manager_close(device_manager *m) {
  for (int id = 0; id < m->count; id++) frames_close(&m->entries[id].frames);
  for (int i = 0; i < m->num_cpus; i++) m->cpus[i]->driver->destroy(m->cpus[i]);
  ids_free(m->ids);
  free(m->cpus);
  free(m->entries);
}

kiln_status manager_seek_id(const device_manager *m, kiln_device_id id, kiln_error *err) {
  if (id >= 0) manager_find_gpus(m);
  if (id >= 0 && id < m->count) return KILN_OK;
  return FAIL(err, KILN_NOT_FOUND, "there is no device with id %d; the last is %d", id,
              m->count - 1);
}

/* The public calls */

size_t kiln_device_count(const kiln_context *context) {
  if (!context) return 0;
  manager_find_gpus(&context->manager);
  return (size_t)context->manager.count;
}

const kiln_device_info *kiln_device_at(const kiln_context *context, kiln_device_id id) {
  device_entry *entry;
  if (!context || manager_entry(&context->manager, id, &entry, NULL) != KILN_OK) return NULL;
  return &entry->device->info;
}

static kiln_status refuse_name(const device_manager *m, const char *name, bool is_gpu,
                               kiln_error *err) {
  if (is_gpu && m->finder && !m->has_sought_gpus) return FAIL_NO_MEMORY(err);
  const char *first = m->entries[0].device->info.name;
  const kiln_device_info *last = &m->entries[m->count - 1].device->info;
  bool has_reason = is_gpu && m->finder && !m->num_gpus;
  const char *lead = has_reason ? ". There is no GPU, because " : "";
  const char *reason = has_reason ? m->finder->absence.message : "";
  if (!last->id)
    return FAIL(err, KILN_NOT_FOUND, "there is no device '%.200s'; the only one is %s%s%s", name,
                first, lead, reason);
  return FAIL(err, KILN_NOT_FOUND, "there is no device '%.200s'; the devices are %s to %s:%d%s%s",
              name, first, last->type, last->ordinal, lead, reason);
}

static kiln_status find_by_uuid(const device_manager *m, const char *name, const char *uuid,
                                kiln_device_id *out, kiln_error *err) {
  manager_find_gpus(m);
  int matches = 0;
  for (kiln_device_id id = 0; id < m->count; id++) {
    const char *own = m->entries[id].device->info.uuid;
    if (own && uuid_matches(uuid, own) && !matches++) *out = id;
  }
  if (matches > 1) return FAIL(err, KILN_INVALID_ARGUMENT, "'%.200s' fits several GPUs", name);
  return matches ? KILN_OK : refuse_name(m, name, true, err);
}

kiln_status kiln_device_find(kiln_context *context, const char *name, kiln_device_id *out,
                             kiln_error *err) {
  REQUIRE(context);
  REQUIRE(name);
  REQUIRE(out);
  const device_manager *m = &context->manager;
  kiln_status status = ids_find(m->ids, name, m->count, out, NULL);
  if (status == KILN_OK && manager_knows(m, *out)) return KILN_OK;
  const char *uuid;
  TRY(uuid_in_name(name, &uuid, err));
  if (uuid) return find_by_uuid(m, name, uuid, out, err);
  bool is_gpu = names_gpu(name);
  if (is_gpu) manager_find_gpus(m);
  status = ids_find(m->ids, name, m->count, out, err);
  return status == KILN_NOT_FOUND ? refuse_name(m, name, is_gpu, err) : status;
}
