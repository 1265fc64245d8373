#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "devices/cpu/cgroup.h"
#include "devices/rank/rank.h"

/* Dividing */

static void take_part(hwloc_topology_t topology, int position, int sharers, cpu_set_t *out) {
  hwloc_obj_t root = hwloc_get_root_obj(topology);
  hwloc_cpuset_to_glibc_sched_affinity(topology, root->cpuset, out, sizeof *out);
  if (CPU_COUNT(out) < sharers) return;
  hwloc_cpuset_t parts[CPU_SETSIZE] = {0};
  hwloc_distrib(topology, &root, 1, parts, (unsigned)sharers, INT_MAX, 0);
  if (parts[position])
    hwloc_cpuset_to_glibc_sched_affinity(topology, parts[position], out, sizeof *out);
  for (int i = 0; i < sharers; i++) hwloc_bitmap_free(parts[i]);
}

bool cpus_divide(hwloc_topology_t host, const cpu_set_t *within, int position, int sharers,
                 cpu_set_t *out) {
  hwloc_topology_t narrowed;
  if (hwloc_topology_dup(&narrowed, host) != 0) return false;
  hwloc_bitmap_t set = hwloc_bitmap_alloc();
  if (set) hwloc_cpuset_from_glibc_sched_affinity(host, set, within, sizeof *within);
  bool has_any = set && hwloc_topology_restrict(narrowed, set, 0) == 0;
  if (has_any) take_part(narrowed, position, sharers, out);
  hwloc_bitmap_free(set);
  hwloc_topology_destroy(narrowed);
  return has_any;
}

/* Open MPI binds to a whole socket by default, and says nothing of who else is there. */
int rank_threads(const rank_place *place, int own, int on_host) {
  int64_t fair = max64(on_host / place->info.local_size, 1);
  return (int)min64(own, max64(fair, place->granted_cpus));
}

/* Binding */

/* Then a narrow mask is not the launcher's doing. */
static atomic_bool has_bound;

typedef struct host_view {
  hwloc_topology_t topology; /* of the CPUs that the control group allows */
  cpu_set_t all, mask;
} host_view;

static void read_mask(host_view *h) {
  hwloc_bitmap_t set = hwloc_bitmap_alloc();
  h->mask = h->all;
  if (set && hwloc_get_cpubind(h->topology, set, HWLOC_CPUBIND_PROCESS) == 0)
    hwloc_cpuset_to_glibc_sched_affinity(h->topology, set, &h->mask, sizeof h->mask);
  hwloc_bitmap_free(set);
}

static bool open_host(host_view *h) {
  if (hwloc_topology_init(&h->topology) != 0) return false;
  hwloc_topology_set_flags(h->topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if (hwloc_topology_load(h->topology) != 0) {
    hwloc_topology_destroy(h->topology);
    return false;
  }
  hwloc_cpuset_to_glibc_sched_affinity(h->topology, hwloc_get_root_obj(h->topology)->cpuset,
                                       &h->all, sizeof h->all);
  read_mask(h);
  return true;
}

/* Slurm may give each task a control group of its own, in which its mask looks whole. */
static bool is_bound(const rank_place *place, const host_view *h) {
  return CPU_COUNT(&h->mask) < CPU_COUNT(&h->all) || CPU_COUNT(&h->mask) <= place->granted_cpus;
}

static void bind_within(host_view *h, const cpu_set_t *within, int position, int sharers) {
  cpu_set_t part;
  hwloc_bitmap_t set = hwloc_bitmap_alloc();
  if (set && cpus_divide(h->topology, within, position, sharers, &part)) {
    hwloc_cpuset_from_glibc_sched_affinity(h->topology, set, &part, sizeof part);
    if (hwloc_set_cpubind(h->topology, set, HWLOC_CPUBIND_PROCESS) == 0) has_bound = true;
    read_mask(h);
  }
  hwloc_bitmap_free(set);
}

static void share_host(const rank_place *place, flags *settings) {
  host_view h;
  if (!open_host(&h)) return;
  if (!is_bound(place, &h)) bind_within(&h, &h.all, place->info.local_rank, place->info.local_size);
  hwloc_topology_destroy(h.topology);
  int64_t quota = cgroup_read("/proc/self/cgroup", "/sys/fs/cgroup").cpus;
  int threads = rank_threads(place, CPU_COUNT(&h.mask), (int)min64(CPU_COUNT(&h.all), quota));
  if (!settings->threads) settings->threads = (int)max64(threads / settings->cpu_device_count, 1);
}

void rank_bind_near(const rank_place *place, const cpu_set_t *near, int position, int sharers) {
  host_view h;
  if (place->launcher == NO_LAUNCHER || !open_host(&h)) return;
  if (has_bound || !is_bound(place, &h)) bind_within(&h, near, position, sharers);
  hwloc_topology_destroy(h.topology);
}

static void put_rank(char path[FLAG_TEXT_BYTES], int rank) {
  static const char mark[] = "{rank}";
  for (char *at = path; (at = strstr(at, mark));) {
    char rest[FLAG_TEXT_BYTES];
    snprintf(rest, sizeof rest, "%s", at + strlen(mark));
    snprintf(at, path + FLAG_TEXT_BYTES - at, "%d%s", rank, rest);
  }
}

void rank_settle(const rank_place *place, flags *settings) {
  put_rank(settings->cache_dir, place->info.rank);
  put_rank(settings->trace, place->info.rank);
  if (place->info.local_size > 1 && !settings->no_rank_binding) share_host(place, settings);
}
