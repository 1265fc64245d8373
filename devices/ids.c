#include "devices/ids.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/hash.h"
#include "base/shared_table.h"

/* Leading zeros give each name endless spellings. Those past this many are parsed at every use. */
enum { MAX_SPELLINGS = 1 << 14 };

typedef struct spelling {
  const char *text;
  kiln_device_id id;
} spelling;

struct device_ids {
  device_name base;
  shared_table spellings, names;
  /* The records by id. An outgrown array stays in the arena, for readers that are still in it. */
  device_record **_Atomic published;
  pthread_mutex_t lock; /* for the rest, and for writing the above */
  VEC(device_record *) records;
  arena arena;
};

kiln_status ids_create(const device_name *base, device_ids **out, kiln_error *err) {
  *out = malloc(sizeof **out);
  if (!*out) return FAIL_NO_MEMORY(err);
  **out = (device_ids){.base = *base, .lock = PTHREAD_MUTEX_INITIALIZER};
  return KILN_OK;
}

void ids_free(device_ids *ids) {
  if (!ids) return;
  shared_table_free(&ids->spellings, NULL);
  shared_table_free(&ids->names, NULL);
  arena_free(&ids->arena);
  pthread_mutex_destroy(&ids->lock);
  free(ids);
}

const device_record *ids_record(const device_ids *ids, kiln_device_id id) {
  return atomic_load_explicit(&ids->published, memory_order_acquire)[id];
}

static uint64_t hash_text(const char *text) {
  return hash_bytes(text, strlen(text));
}

static bool is_spelt(const void *entry, const void *text) {
  return !strcmp(((const spelling *)entry)->text, text);
}

static const spelling *find_spelling(const device_ids *ids, const char *text) {
  return shared_table_find(&ids->spellings, hash_text(text), is_spelt, text);
}

static bool is_named(const void *entry, const void *name) {
  const device_record *record = entry;
  return name_refines(&record->name, name) && name_refines(name, &record->name);
}

static const device_record *find_record(const device_ids *ids, const device_name *name) {
  return shared_table_find(&ids->names, hash_text(name_format(name).text), is_named, name);
}

static device_class classify(const char *type) {
  if (!strcmp(type, "CPU")) return CLASS_CPU;
  return strcmp(type, "GPU") != 0 ? CLASS_OTHER : CLASS_GPU;
}

typedef struct addition {
  device_ids *ids;
  const char *text;
  device_name name;
  kiln_device_id id;
} addition;

static const device_record *add_record(device_ids *ids, const device_name *name) {
  device_record *record = NEW(&ids->arena, device_record);
  *record = (device_record){*name, name_format(name), (kiln_device_id)ids->records.count,
                            classify(name->type)};
  VEC_PUSH(&ids->arena, &ids->records, record);
  atomic_store_explicit(&ids->published, ids->records.items, memory_order_release);
  shared_table_add(&ids->names, hash_text(record->canonical.text), record);
  return record;
}

/* All that can fail comes before the first thing that readers see. */
static kiln_status add(void *state, kiln_error *err) {
  addition *a = state;
  device_ids *ids = a->ids;
  TRY(shared_table_reserve(&ids->spellings, err));
  TRY(shared_table_reserve(&ids->names, err));
  spelling *fresh = NULL;
  if (ids->spellings.count < MAX_SPELLINGS && !find_spelling(ids, a->text)) {
    fresh = NEW(&ids->arena, spelling);
    fresh->text = arena_string(&ids->arena, a->text, strlen(a->text));
  }
  const device_record *record = find_record(ids, &a->name);
  a->id = (record ? record : add_record(ids, &a->name))->id;
  if (!fresh) return KILN_OK;
  fresh->id = a->id;
  shared_table_add(&ids->spellings, hash_text(a->text), fresh);
  return KILN_OK;
}

static kiln_status parse(const device_ids *ids, const char *text, device_name *out,
                         kiln_error *err) {
  TRY(name_parse(text, out, err));
  name_complete(out, &ids->base);
  return KILN_OK;
}

kiln_status ids_intern(device_ids *ids, const char *text, kiln_device_id *out, kiln_error *err) {
  const spelling *seen = find_spelling(ids, text);
  if (seen) {
    *out = seen->id;
    return KILN_OK;
  }
  addition a = {.ids = ids, .text = text};
  TRY(parse(ids, text, &a.name, err));
  pthread_mutex_lock(&ids->lock);
  kiln_status status = arena_run(&ids->arena, add, &a, err);
  pthread_mutex_unlock(&ids->lock);
  if (status == KILN_OK) *out = a.id;
  return status;
}

static kiln_status search(device_ids *ids, const char *text, kiln_device_id limit,
                          kiln_device_id *out, kiln_error *err) {
  device_name wanted;
  TRY(parse(ids, text, &wanted, err));
  for (kiln_device_id id = 0; id < limit; id++) {
    const device_record *record = ids_record(ids, id);
    if (is_named(record, &wanted)) return ids_intern(ids, text, out, err);
    if (!name_refines(&record->name, &wanted)) continue;
    *out = id;
    return KILN_OK;
  }
  return FAIL(err, KILN_NOT_FOUND, "there is no device '%.200s'", text);
}

kiln_status ids_find(device_ids *ids, const char *text, kiln_device_id limit, kiln_device_id *out,
                     kiln_error *err) {
  const spelling *seen = find_spelling(ids, text);
  if (!seen || seen->id >= limit) return search(ids, text, limit, out, err);
  *out = seen->id;
  return KILN_OK;
}
