/* A stand-in for NVIDIA's driver, whose kernels run in the simulator.
 *
 * It has two GPUs, the second a MIG instance, and takes every liberty that the real driver's
 * documents allow it. Work is put off until something waits for it. Device memory starts as
 * garbage, and the host cannot touch it. A fault comes late and lasts until the context is
 * released.
 *
 * What the real driver leaves undefined ends the process with a message: a stale handle, a call
 * with the wrong context current, a copy from unpinned or unborn memory, unloading code that is
 * still to run, a call from a forked child, and releasing a context that still owns anything.
 *
 * Besides CUDA_VISIBLE_DEVICES and CUDA_LAUNCH_BLOCKING, it reads these variables:
 *
 *   STAND_IN_SM        each GPU's SM version; "90,90" by default
 *   STAND_IN_RELEASE   the driver's, as 1000 * major + 10 * minor; 13000 by default
 *   STAND_IN_MEMORY    each GPU's bytes; 8 GiB by default
 *   STAND_IN_NO_POOLS  if set, there is no stream-ordered allocator
 *   STAND_IN_FAIL      "NAME SKIPPED CODE", for stand_in_fail
 *   STAND_IN_PTX       a folder, which gets a file KERNEL.ptx for each that is compiled
 *   STAND_IN_COUNTS    a file, which gets a line "NAME CALLS" for each function as the process ends
 */
#pragma once

#include <stdbool.h>

#include "devices/cuda/abi.h"

#pragma GCC visibility push(default)

#define X(name, theirs, suffix, release, ...) cu_result theirs##suffix(__VA_ARGS__);
CU_FUNCTIONS(X)
#undef X
#define X(name, symbol, ...) unsigned symbol(__VA_ARGS__);
CUBLAS_FUNCTIONS(X)
#undef X

#define STAND_IN_UUID_0 "GPU-00112233-4455-6677-8899-aabbccddeeff"
#define STAND_IN_UUID_1 "MIG-00fedcba-9876-5432-10ab-cdef01234567"

/* `name` is a symbol, "kernel" for the running of one, or "product" for any of cuBLAS's. After
 * `skipped` more calls, one fails with `code`. A NULL name takes that back. */
void stand_in_fail(const char *name, int skipped, cu_result code);
/* Whether that is still to come. */
bool stand_in_will_fail(void);
long stand_in_calls(const char *name);

/* The holders of a GPU's primary context, and the contexts on the calling thread's stack. */
int stand_in_holders(cu_device d);
int stand_in_depth(void);

/* For the stand-in cuBLAS. */

/* Counts a call, and gives the failure that it is to have, or 0. */
cu_result stand_in_note(const char *name);
_Noreturn void stand_in_misuse(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Queues `call` on a copy of `data`, as if it were a kernel. It gives false for a fault. */
cu_result stand_in_queue(cu_stream s, bool (*call)(const void *data), const void *data,
                         size_t size);
/* The bytes behind a range of device memory, or NULL. */
void *stand_in_bytes(const void *address, size_t size);

#pragma GCC visibility pop
