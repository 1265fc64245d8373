#include "devices/cpu/topology.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "devices/cpu/cgroup.h"
#include "tests/base/check.h"

static void split_imaginary_host(int count, int64_t quota, cpu_part *parts) {
  setenv("HWLOC_SYNTHETIC", "package:2 core:4 pu:2", 1);
  assert_ok(topology_split(count, quota, parts, &err));
  unsetenv("HWLOC_SYNTHETIC");
}

TEST(devices_follow_packages_and_cores) {
  cpu_part parts[8];
  for (int count = 1; count <= 8; count *= 2) {
    split_imaginary_host(count, INT64_MAX, parts);
    for (int i = 0; i < count; i++) assert_int_equal(parts[i].threads, 16 / count);
    for (int cpu = 0; cpu < 16; cpu++) assert_true(CPU_ISSET(cpu, &parts[cpu * count / 16].cpus));
  }
  assert_non_null(strstr(parts[7].description, "CPUs 14-15"));
}

TEST(the_quota_is_shared_out) {
  cpu_part parts[2];
  split_imaginary_host(2, 5, parts);
  assert_int_equal(parts[0].threads, 3);
  assert_int_equal(parts[1].threads, 2);
  split_imaginary_host(2, 1, parts);
  assert_int_equal(parts[1].threads, 1);
}

TEST(devices_may_outnumber_cpus) {
  cpu_part parts[37];
  split_imaginary_host(COUNT_OF(parts), INT64_MAX, parts);
  for (size_t i = 0; i < COUNT_OF(parts); i++) {
    assert_int_equal(parts[i].threads, 1);
    assert_int_equal(CPU_COUNT(&parts[i].cpus), 1);
  }
}

TEST(the_affinity_mask_is_respected_and_left_alone) {
  cpu_set_t all, one, after;
  sched_getaffinity(0, sizeof all, &all);
  cpu_part part;
  assert_ok(topology_split(1, INT64_MAX, &part, &err));
  assert_true(CPU_EQUAL(&part.cpus, &all));
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
  assert_ok(topology_split(1, INT64_MAX, &part, &err));
  sched_getaffinity(0, sizeof after, &after);
  sched_setaffinity(0, sizeof all, &all);
  assert_true(CPU_EQUAL(&part.cpus, &one));
  assert_true(CPU_EQUAL(&after, &one));
  assert_int_equal(part.threads, 1);
}

static void write_file(const char *root, const char *name, const char *text) {
  char path[200];
  snprintf(path, sizeof path, "%s/%s", root, name);
  for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = '\0';
    mkdir(path, 0700);
  }
  FILE *file = fopen(path, "w");
  if (!file) stop("cannot write ", path, __FILE__, __LINE__);
  fputs(text, file);
  fclose(file);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk) {
  (void)status, (void)kind, (void)walk;
  return remove(path);
}

TEST(a_pci_device_has_the_cpus_that_linux_gives_it) {
  char root[] = P_tmpdir "/kiln-PCI-XXXXXX", list[32];
  assert_non_null(mkdtemp(root));
  write_file(root, "0000:3b:00.0/local_cpus", "0000000f,000000f0\n");
  cpu_set_t cpus;
  assert_ok(topology_near(root, "0000:3B:00.0", &cpus, list, sizeof list, &err));
  assert_string_equal(list, "4-7,32-35");
  assert_true(CPU_COUNT(&cpus) == 8 && CPU_ISSET(35, &cpus));
  assert_ok(topology_near(root, "0000:3C:00.0", &cpus, list, sizeof list, &err));
  assert_true(!CPU_COUNT(&cpus) && !*list);
  nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

/* `files` is names and contents in turn, up to a NULL. */
static cgroup_limits limits_with(const char *membership, const char *const *files) {
  char root[] = P_tmpdir "/kiln-cgroup-XXXXXX", path[200];
  assert_non_null(mkdtemp(root));
  write_file(root, "self", membership);
  for (; *files; files += 2) write_file(root, files[0], files[1]);
  snprintf(path, sizeof path, "%s/self", root);
  cgroup_limits limits = cgroup_read(path, root);
  nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
  return limits;
}

TEST(cgroup_v2_takes_the_tightest_ancestor) {
  static const char *const files[] = {"a/b/cpu.max",
                                      "max 100000\n",
                                      "a/cpu.max",
                                      "250000 100000\n",
                                      "cpu.max",
                                      "800000 100000\n",
                                      "a/b/memory.max",
                                      "4096\n",
                                      "a/memory.max",
                                      "max\n",
                                      NULL};
  cgroup_limits limits = limits_with("0::/a/b\n", files);
  assert_int_equal(limits.cpus, 3);
  assert_int_equal(limits.memory_bytes, 4096);
}

TEST(cgroup_v1_is_found_at_the_root_of_a_container) {
  static const char *const files[] = {"cpu/cpu.cfs_quota_us",
                                      "50000\n",
                                      "cpu/cpu.cfs_period_us",
                                      "100000\n",
                                      "memory/memory.limit_in_bytes",
                                      "8192\n",
                                      NULL};
  cgroup_limits limits = limits_with("5:memory:/pods/x\n4:cpuacct,cpu:/pods/x\n0::/\n", files);
  assert_int_equal(limits.cpus, 1);
  assert_int_equal(limits.memory_bytes, 8192);
}

TEST(absent_or_odd_cgroups_set_no_limit) {
  static const char *const files[] = {"cpu/cpu.cfs_quota_us",
                                      "-1\n",
                                      "cpu/cpu.cfs_period_us",
                                      "100000\n",
                                      "cpu.max",
                                      "5 0\n",
                                      NULL};
  assert_int_equal(limits_with("1:cpu:/\nnonsense\n7:cpuset\n0::/\n", files).cpus, INT64_MAX);
  assert_int_equal(cgroup_read("", "").memory_bytes, INT64_MAX);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(devices_follow_packages_and_cores),
      cmocka_unit_test(the_quota_is_shared_out),
      cmocka_unit_test(devices_may_outnumber_cpus),
      cmocka_unit_test(the_affinity_mask_is_respected_and_left_alone),
      cmocka_unit_test(a_pci_device_has_the_cpus_that_linux_gives_it),
      cmocka_unit_test(cgroup_v2_takes_the_tightest_ancestor),
      cmocka_unit_test(cgroup_v1_is_found_at_the_root_of_a_container),
      cmocka_unit_test(absent_or_odd_cgroups_set_no_limit),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
