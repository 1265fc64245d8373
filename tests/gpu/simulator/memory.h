/* Global memory, as kernels see it. */
#pragma once

#include "tests/gpu/simulator/races.h"

enum { ANY_DEVICE = -1 };

typedef struct global_block {
  sim_address address;
  size_t size;
  uint8_t *bytes;
  int device;
  shadow shadow;
  struct global_block *next_attached;
} global_block;

/* A launch holds this lock, which keeps every block alive and guards the shadows. */
void global_memory_lock(void);
void global_memory_unlock(void);

/* The block that an address is in, or near enough to have overrun. NULL if there is none. */
global_block *global_block_near(sim_address address);
