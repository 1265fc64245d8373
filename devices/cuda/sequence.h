/* A sequence is work that the host can queue without hearing from the GPU: kernels, copies, dots,
 * and loops of those whose trips are counted. One that is run again is replayed as a CUDA graph. */
#pragma once

#include "devices/cuda/code.h"
#include "devices/cuda/session.h"

enum { NUM_REPLAYS = 4 };

/* A graph, and the addresses that it was last given. */
typedef struct replay {
  cu_executable executable; /* NULL if there is none */
  cu_graph graph;
  cu_node *nodes; /* for each command that is a kernel; NULL once they are not known */
  void **buffers; /* for the sequence's range of slots */
  uint64_t last_use;
} replay;

typedef struct sequence {
  const plan_step *end;       /* where the walk goes on */
  const plan_step **commands; /* with short loops written out */
  size_t count;
  int64_t repeats; /* of all the commands, which are then some trips of one long loop */
  size_t first_slot, num_slots; /* a range that covers the commands' */
  bool reads_flag;              /* only its last command can */
  char kernels[sizeof((journal_entry *)0)->kernels];
  /* Under the GPU's lock: */
  uint64_t uses;
  bool avoids_graphs;
  replay replays[NUM_REPLAYS];
} sequence;

typedef struct loaded_kernel {
  cu_module module; /* NULL if it is not needed */
  cu_function function;
} loaded_kernel;

struct gpu_code {
  gpu *gpu;
  plan plan;
  bool uses_blas;
  bool is_long; /* the GPU takes much longer over it than the host */
  gpu_code_facts facts;
  sequence **sequences; /* for each step: the one that begins there, or NULL */
  void **parameters;    /* room for one kernel's, under the GPU's lock */
  loaded_kernel kernels[];
};

/* Fills code->sequences, which is all NULL before. */
kiln_status sequences_gather(gpu_code *code, kiln_error *err);

/* "kernel_0123...", "a copy" or "cuBLAS". */
kernel_symbol command_name(const gpu_code *code, const plan_step *command);

/* The rest are called under the lock, with the context current. */

/* Valid until the next call. */
cu_kernel_node command_kernel(const gpu_launch *launch, const plan_step *command);
kiln_status command_queue(const gpu_launch *launch, const plan_step *command, cu_stream stream,
                          kiln_error *err);

/* A graph of the sequence for the launch's addresses, or NULL if it is to do without. */
cu_executable replay_for(const gpu_launch *launch, sequence *q);
void replay_clear(replay *r);
