#include "devices/cpu/topology.h"

#include <ctype.h>
#include <errno.h>
#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <hwloc/linux.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

static kiln_status failed(const char *what, kiln_error *err) {
  if (errno == ENOMEM) return FAIL_NO_MEMORY(err);
  return FAIL(err, KILN_INTERNAL, "hwloc could not %s: %s", what, strerror(errno));
}

static kiln_status load(hwloc_topology_t topology, kiln_error *err) {
  /* Without the flag, hwloc moves the calling thread to each CPU in turn to run CPUID there. */
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if (hwloc_topology_load(topology) != 0) return failed("find the CPUs", err);
  hwloc_bitmap_t allowed = hwloc_bitmap_alloc();
  if (!allowed) return FAIL_NO_MEMORY(err);
  kiln_status status = KILN_OK;
  if (hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_PROCESS) == 0 &&
      hwloc_topology_restrict(topology, allowed, 0) != 0)
    status = failed("apply the affinity mask", err);
  hwloc_bitmap_free(allowed);
  return status;
}

static const char *model_of(hwloc_topology_t topology, hwloc_const_cpuset_t cpus) {
  hwloc_obj_t object = hwloc_get_pu_obj_by_os_index(topology, (unsigned)hwloc_bitmap_first(cpus));
  for (; object; object = object->parent) {
    const char *model = hwloc_obj_get_info_by_name(object, "CPUModel");
    if (model) return model;
  }
  return "Host processor";
}

static cpu_part describe(hwloc_topology_t topology, hwloc_const_cpuset_t cpus, int64_t quota) {
  int count = hwloc_bitmap_weight(cpus);
  cpu_part part = {.threads = (int)min64(count, quota)};
  hwloc_cpuset_to_glibc_sched_affinity(topology, cpus, &part.cpus, sizeof part.cpus);
  char list[80];
  hwloc_bitmap_list_snprintf(list, sizeof list, cpus);
  snprintf(part.description, sizeof part.description, "%.64s, CPU%s %s", model_of(topology, cpus),
           count == 1 ? "" : "s", list);
  return part;
}

static kiln_status split(hwloc_topology_t topology, int count, int64_t quota, cpu_part *parts,
                         kiln_error *err) {
  TRY(load(topology, err));
  hwloc_cpuset_t *sets = calloc((size_t)count, sizeof *sets);
  if (!sets) return FAIL_NO_MEMORY(err);
  hwloc_obj_t root = hwloc_get_root_obj(topology);
  hwloc_distrib(topology, &root, 1, sets, (unsigned)count, INT_MAX, 0);
  kiln_status status = KILN_OK;
  for (int i = 0; i < count; i++) {
    if (sets[i])
      parts[i] = describe(topology, sets[i], max64(quota / count + (i < quota % count), 1));
    else
      status = FAIL_NO_MEMORY(err);
    hwloc_bitmap_free(sets[i]);
  }
  free(sets);
  return status;
}

kiln_status topology_split(int count, int64_t quota, cpu_part *parts, kiln_error *err) {
  hwloc_topology_t topology;
  if (hwloc_topology_init(&topology) != 0) return failed("start", err);
  kiln_status status = split(topology, count, quota, parts, err);
  hwloc_topology_destroy(topology);
  return status;
}

/* This is all that hwloc's own helper for CUDA reads, and it spares a survey of every bus. */
kiln_status topology_near(const char *devices, const char *bus_id, cpu_set_t *cpus, char *list,
                          size_t capacity, kiln_error *err) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s/local_cpus", devices, bus_id);
  for (char *c = path + strnlen(devices, sizeof path - 1); *c; c++)
    *c = (char)tolower((unsigned char)*c);
  hwloc_bitmap_t near = hwloc_bitmap_alloc();
  if (!near) return FAIL_NO_MEMORY(err);
  if (hwloc_linux_read_path_as_cpumask(path, near) != 0) hwloc_bitmap_zero(near);
  hwloc_cpuset_to_glibc_sched_affinity(NULL, near, cpus, sizeof *cpus);
  hwloc_bitmap_list_snprintf(list, capacity, near);
  hwloc_bitmap_free(near);
  return KILN_OK;
}
