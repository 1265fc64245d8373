/* Runs a few lines of PTX as a kernel, for the simulator's own tests. */
#pragma once

#include "tests/gpu/simulator/simulator.h"

enum { BUFFER_WORDS = 256 };

/* The body finds its thread's index in %r0, its block's in %r1, the buffer's address in %rd0, and
 * that of the word for its thread in %rd1. It has %p, %h, %r and %rd registers up to 9, and
 * `tile`, a shared array of 64 words. */
typedef struct trial {
  const char *body;
  uint32_t threads, blocks; /* 0 means 1 */
  const char *declarations; /* of the module */
  uint32_t buffer[BUFFER_WORDS];
} trial;

kiln_status run_trial(trial *t, kiln_error *err);
