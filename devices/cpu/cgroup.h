/* The limits that control groups, v1 or v2, put on this process. */
#pragma once

#include <stdint.h>

/* INT64_MAX where there is no limit. */
typedef struct cgroup_limits {
  int64_t cpus; /* the quota of CPU time, rounded up to whole CPUs */
  int64_t memory_bytes;
} cgroup_limits;

/* `membership` is normally /proc/self/cgroup, and `mount` /sys/fs/cgroup. */
cgroup_limits cgroup_read(const char *membership, const char *mount);
