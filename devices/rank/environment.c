#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "devices/rank/rank.h"

/* The number that *text begins with, which it moves past, or -1. */
static int take_number(const char **text) {
  if (**text < '0' || **text > '9') return -1;
  char *end;
  long number = strtol(*text, &end, 10);
  *text = end;
  return number > INT_MAX ? -1 : (int)number;
}

static int number_in(const char *variable) {
  const char *text = getenv(variable);
  int number = text ? take_number(&text) : -1;
  return text && !*text ? number : -1;
}

/* Slurm lists the tasks of every node, with repeats folded: "2(x3),1". */
static int tasks_of_node(const char *variable) {
  const char *list = getenv(variable);
  int64_t node = number_in("SLURM_NODEID");
  while (list && node >= 0) {
    int tasks = take_number(&list), nodes = 1;
    if (!strncmp(list, "(x", 2)) {
      list += 2;
      nodes = take_number(&list);
      if (nodes < 0 || *list++ != ')') return -1;
    }
    if (node < nodes) return tasks;
    node -= nodes;
    if (*list++ != ',') return -1;
  }
  return -1;
}

/* Slurm comes last, since mpirun starts its daemons with srun and its ranks inherit their
 * variables. Those of a step tell a rank from the batch script, which has SLURM_PROCID too. */
static const struct {
  job_launcher launcher;
  const char *rank, *size, *local_rank, *local_size;
  int (*read_local_size)(const char *variable);
} conventions[] = {
    {OPEN_MPI, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE", number_in},
    {HYDRA, "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", number_in},
    {SLURM, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE",
     tasks_of_node},
};

static bool is_possible(kiln_rank_info r) {
  return r.rank >= 0 && r.rank < r.size && r.local_rank >= 0 && r.local_rank < r.local_size &&
         r.local_size <= r.size;
}

rank_place rank_from_environment(void) {
  for (size_t i = 0; i < COUNT_OF(conventions); i++) {
    rank_place place = {.info = {number_in(conventions[i].rank), number_in(conventions[i].size),
                                 number_in(conventions[i].local_rank),
                                 conventions[i].read_local_size(conventions[i].local_size)},
                        .launcher = conventions[i].launcher};
    if (!is_possible(place.info)) continue;
    if (place.launcher == SLURM)
      place.granted_cpus = (int)max64(number_in("SLURM_CPUS_PER_TASK"), 0);
    snprintf(place.base_name, sizeof place.base_name, "/job:worker/replica:0/task:%d",
             place.info.rank);
    return place;
  }
  return (rank_place){.info = {.size = 1, .local_size = 1}};
}
