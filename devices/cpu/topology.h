/* Divides the CPUs that this process may use among devices. */
#pragma once

#include <sched.h>
#include <stdint.h>

#include "base/status.h"

typedef struct cpu_part {
  cpu_set_t cpus;
  int threads; /* one for each of its CPUs, as far as its share of the quota goes */
  char description[160];
} cpu_part;

/* Fills parts[0 .. count), keeping CPUs that share a core or a cache together. Parts share CPUs
 * only if there are too few. `quota` is in CPUs. No thread's affinity changes, even for a moment.
 */
kiln_status topology_split(int count, int64_t quota, cpu_part *parts, kiln_error *err);

/* The CPUs nearest to a PCI device, such as "0000:3B:00.0" among sysfs's `devices`, both as a set
 * and as a list like "0-15,32-47". Both are empty if Linux does not say. */
kiln_status topology_near(const char *devices, const char *bus_id, cpu_set_t *cpus, char *list,
                          size_t capacity, kiln_error *err);
