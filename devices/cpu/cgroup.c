#include "devices/cpu/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

typedef struct number_pair {
  int64_t first, second;
} number_pair;

/* The numbers that a file begins with. Zero stands for "max", and for all that is not there. */
static number_pair read_numbers(const char *folder, const char *name) {
  char path[PATH_MAX + 32], line[64];
  number_pair numbers = {0};
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  if (!file) return numbers;
  if (fgets(line, sizeof line, file)) {
    char *rest;
    numbers.first = strtoll(line, &rest, 10);
    numbers.second = strtoll(rest, NULL, 10);
  }
  fclose(file);
  return numbers;
}

static void limit_cpus(cgroup_limits *limits, int64_t quota, int64_t period) {
  if (quota > 0 && period > 0) limits->cpus = min64(limits->cpus, ceil_div(quota, period));
}

static void limit_memory(cgroup_limits *limits, int64_t size) {
  if (size > 0) limits->memory_bytes = min64(limits->memory_bytes, size);
}

static void read_v2(cgroup_limits *limits, const char *folder) {
  number_pair cpu = read_numbers(folder, "cpu.max");
  limit_cpus(limits, cpu.first, cpu.second);
  limit_memory(limits, read_numbers(folder, "memory.max").first);
}

static void read_v1_cpu(cgroup_limits *limits, const char *folder) {
  limit_cpus(limits, read_numbers(folder, "cpu.cfs_quota_us").first,
             read_numbers(folder, "cpu.cfs_period_us").first);
}

static void read_v1_memory(cgroup_limits *limits, const char *folder) {
  limit_memory(limits, read_numbers(folder, "memory.limit_in_bytes").first);
}

static const struct hierarchy {
  const char *controller; /* also its folder under the mount; v2 has none */
  void (*read)(cgroup_limits *limits, const char *folder);
} hierarchies[] = {{"", read_v2}, {"cpu", read_v1_cpu}, {"memory", read_v1_memory}};

/* Every ancestor's limit holds too. Walking up also serves a container that is told the host's path
 * for its group, but has that group mounted as the root. */
static void read_ancestry(cgroup_limits *limits, const struct hierarchy *h, const char *mount,
                          const char *group) {
  char folder[PATH_MAX];
  size_t root = strlen(mount) + 1 + strlen(h->controller);
  if (snprintf(folder, sizeof folder, "%s/%s%s", mount, h->controller, group) >= PATH_MAX) return;
  for (char *end = strchr(folder, '\0'); end; end = strrchr(folder + root, '/')) {
    *end = '\0';
    h->read(limits, folder);
  }
}

/* line = id ":" [controller {"," controller}] ":" group */
static void read_line(cgroup_limits *limits, char *line, const char *mount) {
  strsep(&line, ":");
  char *controllers = strsep(&line, ":"), *group = strsep(&line, "\n");
  while (group && controllers) {
    const char *controller = strsep(&controllers, ",");
    for (size_t i = 0; i < COUNT_OF(hierarchies); i++)
      if (!strcmp(controller, hierarchies[i].controller))
        read_ancestry(limits, &hierarchies[i], mount, group);
  }
}

cgroup_limits cgroup_read(const char *membership, const char *mount) {
  cgroup_limits limits = {INT64_MAX, INT64_MAX};
  FILE *file = fopen(membership, "re");
  if (!file) return limits;
  for (char line[PATH_MAX]; fgets(line, sizeof line, file);) read_line(&limits, line, mount);
  fclose(file);
  return limits;
}
