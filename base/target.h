/* A target is everything about a device that generated code depends on. Plain data, zero-padded,
 * so that its bytes can be hashed. */
#pragma once

#include <stdint.h>

typedef struct target {
  char name[32]; /* for people: "x86-64-v3", "znver3" */
  char triple[48];
  char cpu[32];             /* LLVM's name for the model to tune for */
  char features[2048];      /* resolved, in LLVM's notation: "+avx2,-avx512f" */
  int32_t vector_bytes;     /* 16, 32 or 64 */
  int32_t vector_registers; /* 16 or 32 */
  int32_t has_fma;
} target;
