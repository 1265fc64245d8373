/* The device manager: a context's devices by compact id, and what the launcher keeps for each. */
#pragma once

#include <pthread.h>

#include "base/flags.h"
#include "base/target.h"
#include "devices/ids.h"
#include "launcher/core/frames.h"
#include "launcher/core/path.h"

enum { NUM_MODES = KILN_MODE_AUTO_JIT + 1, MAX_ADDED_DEVICES = 256 };

typedef struct device_entry device_entry;

/* Gives a new tensor its storage: a copy of the row-major `host`, or unspecified for NULL. */
typedef kiln_status tensor_uploader(const device_entry *entry, kiln_tensor *tensor,
                                    const void *host, kiln_error *err);

struct device_entry {
  device *device; /* of one that kiln does not drive itself, only `info` is set */
  tensor_uploader *upload;
  const target *target;      /* of kiln's own code for it */
  digest key_base;           /* the start of its signatures' keys */
  bool runs_target;          /* or else the disk cache can only be filled for it */
  const launch_path *direct; /* NULL unless kiln drives the device */
  const launch_path *pjrt;   /* NULL for a custom device */
  const struct custom_device *custom;
  const struct shape_functions *_Atomic shapes; /* NULL while all layouts are row-major */
  _Atomic uint8_t paths[NUM_MODES];             /* the rollout's kiln_path */
  frame_stock frames;
};

typedef struct device_manager {
  device_ids *ids;
  device_entry *entries; /* by id; they never move */
  atomic_int count;
  int capacity, num_cpus;
  device **cpus;        /* the only devices that it owns */
  pthread_mutex_t lock; /* of those who add */
  /* GPUs are added when they are first asked for. */
  struct gpu_finder *finder; /* NULL while the context is being made */
  atomic_bool has_sought_gpus;
  kiln_device_id first_gpu; /* of those that kiln drives, whose ids follow each other */
  int num_gpus;
  atomic_bool owes_ids; /* memory ran out when only some GPUs had theirs */
} device_manager;

typedef struct gpu_finder {
  /* Sets has_sought_gpus, unless memory ran out. Threads may call it together. */
  void (*find)(struct gpu_finder *self);
  kiln_error absence; /* why there is none */
} gpu_finder;

/* Starts with the CPU devices, which take what concerns the target from `model`. If this fails,
 * manager_close must still follow. */
kiln_status manager_open(device_manager *m, const flags *settings, const char *base_name,
                         const device_entry *model, kiln_error *err);
void manager_close(device_manager *m);

/* Adds a copy of `entry` under `name`, which must be new and have a type and an ordinal, and fills
 * the id, name, type and ordinal of its device's info. The device stays its maker's. An entry
 * with no target gets the CPUs'. Only GPUs and custom devices may be added once the context is
 * made. */
kiln_status manager_add(device_manager *m, const char *name, const device_entry *entry,
                        kiln_device_id *out, kiln_error *err);

/* The same for TYPE:0, TYPE:1 and so on, whose ids follow each other. It adds all or none; if
 * memory runs out, nothing else can be added until it is called again. */
kiln_status manager_add_all(device_manager *m, const char *type, const device_entry *entries,
                            int count, kiln_error *err);

/* Afterwards `first_gpu` and `num_gpus` may be read. */
static inline void manager_find_gpus(const device_manager *m) {
  if (!m->has_sought_gpus && m->finder) m->finder->find(m->finder);
}

/* Another thread may be half-way through setting up a GPU that already has its id. */
static inline bool manager_knows(const device_manager *m, kiln_device_id id) {
  if ((unsigned)id < (unsigned)m->num_cpus) return true;
  return id >= 0 && id < m->count && (m->has_sought_gpus || !m->entries[id].device->gpu);
}

/* For an id that is not yet known. */
kiln_status manager_seek_id(const device_manager *m, kiln_device_id id, kiln_error *err);

static inline kiln_status manager_entry(const device_manager *m, kiln_device_id id,
                                        device_entry **out, kiln_error *err) {
  if (!manager_knows(m, id) && manager_seek_id(m, id, err) != KILN_OK) return KILN_NOT_FOUND;
  *out = &m->entries[id];
  return KILN_OK;
}
