/* A rank's place, from launchers' variables and on imaginary hosts. tests/ranks has real jobs. */
#include <hwloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "devices/rank/rank.h"
#include "tests/launcher/fixture.h"

#define STEP(rank, node, local)                                                                    \
  "SLURM_PROCID=" rank, "SLURM_NODEID=" node, "SLURM_LOCALID=" local, "SLURM_STEP_NUM_TASKS=11",   \
      "SLURM_STEP_TASKS_PER_NODE=3(x2),1,2(x2)"

static void set_variables(const char *const *settings) {
  clearenv();
  while (*settings) putenv((char *)*settings++);
}
#define SET_VARIABLES(...) set_variables((const char *[]){__VA_ARGS__, NULL})

static void assert_place(job_launcher launcher, kiln_rank_info expected) {
  rank_place place = rank_from_environment();
  assert_int_equal(place.launcher, launcher);
  assert_memory_equal(&place.info, &expected, sizeof expected);
}

TEST(slurm_lists_the_tasks_of_each_node) {
  SET_VARIABLES(STEP("4", "1", "1"));
  assert_place(SLURM, (kiln_rank_info){4, 11, 1, 3});
  SET_VARIABLES(STEP("6", "2", "0"));
  assert_place(SLURM, (kiln_rank_info){6, 11, 0, 1});
  SET_VARIABLES(STEP("10", "4", "1"), "PMI_RANK=10", "PMI_SIZE=11");
  assert_place(SLURM, (kiln_rank_info){10, 11, 1, 2});
}

TEST(mpirun_within_an_allocation_comes_first) {
  SET_VARIABLES(STEP("4", "1", "1"), "PMI_RANK=20", "PMI_SIZE=40", "MPI_LOCALRANKID=4",
                "MPI_LOCALNRANKS=8");
  assert_place(HYDRA, (kiln_rank_info){20, 40, 4, 8});
}

TEST(a_batch_script_or_nonsense_is_no_rank) {
  const kiln_rank_info alone = {0, 1, 0, 1};
  SET_VARIABLES("SLURM_PROCID=0", "SLURM_NODEID=0", "SLURM_LOCALID=0", "SLURM_NTASKS=11");
  assert_place(NO_LAUNCHER, alone);
  const char *const spoilers[] = {"SLURM_PROCID=11",
                                  "SLURM_PROCID=-1",
                                  "SLURM_PROCID=4x",
                                  "SLURM_PROCID=",
                                  "SLURM_PROCID=99999999999999999999",
                                  "SLURM_NODEID=5",
                                  "SLURM_LOCALID=3",
                                  "SLURM_STEP_TASKS_PER_NODE=3(x",
                                  "SLURM_STEP_TASKS_PER_NODE=3(x2",
                                  "SLURM_STEP_TASKS_PER_NODE=3,"};
  for (size_t i = 0; i < COUNT_OF(spoilers); i++) {
    SET_VARIABLES(STEP("4", "1", "1"), spoilers[i]);
    assert_place(NO_LAUNCHER, alone);
  }
}

static cpu_set_t span(int first, int end) {
  cpu_set_t set;
  CPU_ZERO(&set);
  while (first < end) CPU_SET(first++, &set);
  return set;
}

static void assert_part(cpu_set_t within, int position, int sharers, cpu_set_t expected) {
  hwloc_topology_t host;
  hwloc_topology_init(&host);
  hwloc_topology_set_synthetic(host, "package:2 core:4 pu:2");
  hwloc_topology_load(host);
  cpu_set_t part;
  CPU_ZERO(&part);
  assert_int_equal(cpus_divide(host, &within, position, sharers, &part), CPU_COUNT(&expected) > 0);
  assert_true(CPU_EQUAL(&part, &expected));
  hwloc_topology_destroy(host);
}

TEST(ranks_divide_the_cpus_near_their_devices) {
  for (int i = 0; i < 4; i++) assert_part(span(0, 16), i, 4, span(4 * i, 4 * i + 4));
  assert_part(span(8, 16), 1, 2, span(12, 16));
  assert_part(span(8, 10), 2, 3, span(8, 10));
  assert_part(span(16, 32), 0, 1, span(0, 0));
}

TEST(ranks_that_share_a_socket_share_its_threads) {
  rank_place place = {.info = {.local_size = 8}};
  assert_int_equal(rank_threads(&place, 32, 64), 8);
  assert_int_equal(rank_threads(&place, 2, 64), 2);
  assert_int_equal(rank_threads(&place, 4, 4), 1);
  place.granted_cpus = 4; /* in a control group of the task's own */
  assert_int_equal(rank_threads(&place, 4, 4), 4);
}

TEST(a_context_takes_its_name_and_files_from_its_rank) {
  SET_VARIABLES(STEP("10", "4", "1"));
  char flag[300];
  snprintf(flag, sizeof flag, "%s/{rank}-{rank}", cache_dir_flag());
  USE_CONTEXT(flag, "--no-rank-binding");
  assert_string_equal(kiln_device_at(context, 0)->name,
                      "/job:worker/replica:0/task:10/device:CPU:0");
  assert_string_equal(strrchr(kiln_cache_directory(context), '/'), "/10-10");
  assert_int_equal(kiln_rank_describe(context)->local_size, 2);
}

TEST(the_ranks_of_a_host_take_its_devices_in_turn) {
  SET_VARIABLES(STEP("5", "1", "2"));
  USE_CONTEXT("--no-rank-binding", "--cpu-device-count=3");
  kiln_parallel_options one = {.struct_size = sizeof one, (kiln_device_id[]){0}, 1};
  const char *const names[] = {"XPU:0", "XPU:1", "YPU:0", "YPU:1", "YPU:2", "YPU:3"};
  kiln_device_id ids[COUNT_OF(names)], found;
  for (size_t i = 0; i < COUNT_OF(names); i++)
    assert_ok(kiln_parallel_device_create(context, names[i], &one, &ids[i], &err));
  assert_ok(kiln_rank_device(context, "xpu", &found, &err));
  assert_int_equal(found, ids[0]);
  assert_ok(kiln_rank_device(context, "YPU", &found, &err));
  assert_int_equal(found, ids[4]);
  assert_ok(kiln_rank_device(context, "cpu", &found, &err));
  assert_int_equal(found, 0);
  assert_refused(kiln_rank_device(context, "zpu", &found, &err), KILN_NOT_FOUND, "zpu");
}

TEST(a_lone_process_joins_without_mpi) {
  SET_VARIABLES("KILN_MPI=/absent");
  USE_CONTEXT(NULL);
  assert_ok(kiln_ranks_join(context, NULL, &err));
  assert_ok(kiln_ranks_leave(context, NULL, &err));
  kiln_ranks_options two = {.struct_size = sizeof two, .num_partitions = 2};
  assert_refused(kiln_ranks_join(context, &two, &err), KILN_INVALID_ARGUMENT, "rows of 2");
  assert_refused(kiln_ranks_join(NULL, NULL, &err), KILN_INVALID_ARGUMENT, "context is NULL");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(a_context_takes_its_name_and_files_from_its_rank),
      WITH_CONTEXT(the_ranks_of_a_host_take_its_devices_in_turn),
      WITH_CONTEXT(a_lone_process_joins_without_mpi),
      cmocka_unit_test(slurm_lists_the_tasks_of_each_node),
      cmocka_unit_test(mpirun_within_an_allocation_comes_first),
      cmocka_unit_test(a_batch_script_or_nonsense_is_no_rank),
      cmocka_unit_test(ranks_divide_the_cpus_near_their_devices),
      cmocka_unit_test(ranks_that_share_a_socket_share_its_threads),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
