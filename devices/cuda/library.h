/* The CUDA driver, opened at run time. */
#pragma once

#include <stdbool.h>

#include "base/fork.h"
#include "base/status.h"
#include "devices/cuda/abi.h"

typedef struct cuda_library {
#define X(name, theirs, suffix, release, ...)                                                      \
  cu_result (*name)(__VA_ARGS__); /* NOLINT(*-macro*)                                              \
                                   */
  CU_FUNCTIONS(X)
#undef X
  int release;      /* as CU_OLDEST_VERSION */
  bool is_blocking; /* $CUDA_LAUNCH_BLOCKING makes each launch wait for its kernel */
  uint32_t generation;
} cuda_library;

/* Valid once cuda_open has succeeded. */
extern cuda_library cuda;

/* Opens and initialises the driver, once for the process, which then keeps it. The failure is
 * KILN_NOT_FOUND, and says why there is no GPU. */
kiln_status cuda_open(kiln_error *err);

/* CUDA does not survive a fork, so a child must leave the driver, and what its parent made, alone.
 */
static inline bool cuda_is_inherited(void) {
  return cuda.generation != fork_generation();
}
#define CUDA_FORK_ADVICE                                                                           \
  "CUDA does not work in a process that was forked after its parent looked for GPUs"

/* For messages: "out of memory (CUDA_ERROR_OUT_OF_MEMORY)". */
typedef struct cuda_text {
  char text[320];
} cuda_text;
cuda_text cuda_describe(cu_result code);

/* The host never follows these pointers. */
static inline cu_address cu_address_of(const void *pointer) {
  return (uintptr_t)pointer;
}
static inline void *cu_pointer_to(cu_address address) {
  return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}
