/* A plan loaded on a GPU: its kernels, its constants, and its steps gathered into sequences. */
#pragma once

#include "base/bytes.h"
#include "devices/cuda/gpu.h"

/* Has the driver compile PTX for this GPU, and appends the cubin. `ptx` is followed by a NUL. */
kiln_status gpu_assemble(gpu *g, digest kernel, const char *ptx, size_t size, bytes *out,
                         kiln_error *err);

/* Whether this GPU would launch the kernel. cuBLAS makes some needless. */
kiln_status gpu_needs_kernel(gpu *g, const plan *p, size_t kernel, bool *out, kiln_error *err);

typedef struct gpu_code gpu_code;

/* Loading takes three steps: create, add each kernel that is needed, and finish. The code borrows
 * what the plan points to. */
kiln_status gpu_code_create(gpu *g, const plan *p, gpu_code **out, kiln_error *err);
/* Threads may add different kernels together. A failure leaves room for another try. */
kiln_status gpu_code_add(gpu_code *code, size_t kernel, const void *cubin, kiln_error *err);
kiln_status gpu_code_finish(gpu_code *code, kiln_error *err);
/* Waits for the GPU, which may be running it. Accepts NULL. */
void gpu_code_free(gpu_code *code);

/* What a launch must know of finished code. */
typedef struct gpu_code_facts {
  /* On the GPU: the plan's constants, and a cancel flag that stays zero. */
  char *constants, *idle_flag;
  bool reads_flag;     /* some kernel does */
  bool has_predicates; /* the host must read some */
  const char *kernels; /* for messages: the names of the first few */
} gpu_code_facts;

const gpu_code_facts *gpu_code_describe(const gpu_code *code);

/* One launch. */
typedef struct gpu_launch {
  gpu_code *code;
  void *const *buffers; /* for each slot of the plan */
  const char *function; /* for messages */
  const atomic_int *cancelled;
  /* The kernels' cancel flag, or NULL for the idle one. With one, each kernel that reads it is
   * waited for, so that a cancellation can be passed on. */
  atomic_int *flag;
} gpu_launch;

/* Queues the sequence that begins at *step, if one does, and moves *step past it. It stops early,
 * without failing, once the launch is cancelled. */
kiln_status gpu_launch_steps(const gpu_launch *launch, const plan_step **step, kiln_error *err);
/* The ticket of all that the launch has queued. */
gpu_ticket gpu_launch_end(const gpu_launch *launch);
