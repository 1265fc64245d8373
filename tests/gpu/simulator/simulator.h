/* Runs PTX on the CPU, a warp at a time, as NVIDIA's PTX ISA defines it.
 *
 * What hardware would get wrong only sometimes is an error here: stray and misaligned accesses,
 * reads of shared memory that nothing wrote, divergent barriers and shuffles, and races between
 * threads. So is any instruction that the simulator does not know. Fresh memory and registers hold
 * garbage, and blocks and warps run in an order that changes from launch to launch.
 *
 * Any thread may call any function. Launches run one at a time, and are complete on return. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "kiln/status.h"

/* An address on a device. The host faults if it follows one. They are not reused after a free. */
typedef uint64_t sim_address;

/* Aligned to 256 bytes, as the driver promises, and to no more. 0 if the host is out of memory.
 * Only kernels on `device` may touch it. */
sim_address sim_allocate(int device, size_t size);
/* Lets kernels on any device reach host memory, at its own address, until sim_free. */
sim_address sim_attach(void *host, size_t size);
/* False if `address` is not the start of a live allocation. */
bool sim_free(sim_address address);
/* The bytes behind a range, or NULL unless it lies within one live allocation. */
void *sim_bytes(sim_address address, size_t size);
/* The device that holds an address, or -1 for attached memory and for no memory at all. */
int sim_device_of(sim_address address);

typedef struct sim_module sim_module;

/* It lives as long as its module. */
typedef struct sim_kernel {
  const char *name;
  size_t num_parameters;
  const size_t *parameter_sizes;
  size_t shared_bytes, local_bytes; /* static: of a block, and of a thread */
  uint32_t max_threads;             /* in a block */
  const struct sim_code *code;
} sim_kernel;

/* Decodes PTX for a device whose SM version is `sm`, such as 90. Fails with KILN_INVALID_PROGRAM,
 * or with KILN_UNSUPPORTED if the text needs a newer device. */
kiln_status sim_load(const char *ptx, size_t length, int sm, sim_module **out, kiln_error *err);
void sim_unload(sim_module *module);
/* NULL if there is none. */
const sim_kernel *sim_find(const sim_module *module, const char *name);

typedef struct sim_launch {
  int device;
  uint32_t grid[3], block[3];
  void *const *parameters; /* a pointer to each one's value, as for cuLaunchKernel */
  uint64_t skipped_blocks; /* the first so many do not run */
} sim_launch;

/* What the driver would refuse at once: KILN_INVALID_ARGUMENT for sizes past the limits. */
kiln_status sim_check_launch(const sim_kernel *kernel, const sim_launch *launch, kiln_error *err);
/* Checks the same, and runs the kernel. A fault is KILN_EXTERNAL, with a message that gives the
 * kernel, the block, the thread, the line of PTX and the reason. */
kiln_status sim_run(const sim_kernel *kernel, const sim_launch *launch, kiln_error *err);
