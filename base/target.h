/* A target is everything about a device that generated code depends on. Plain data, zero-padded,
 * so that its bytes can be hashed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct target {
  char name[32]; /* for people: "x86-64-v3", "znver3", "sm_90" */
  char triple[48];
  char cpu[32];             /* LLVM's name for the model to tune for */
  char features[2048];      /* resolved, in LLVM's notation: "+avx2,-avx512f" */
  int32_t vector_bytes;     /* 16, 32 or 64 */
  int32_t vector_registers; /* 16 or 32 */
  int32_t has_fma;
  int32_t sm; /* an NVIDIA GPU's compute capability, as 10 * major + minor; 0 for a CPU */
} target;

static inline bool target_is_gpu(const target *t) {
  return t->sm != 0;
}
