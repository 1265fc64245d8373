/* The state of a launch, as instructions see it. */
#pragma once

#include <setjmp.h>

#include "tests/gpu/simulator/code.h"
#include "tests/gpu/simulator/races.h"

typedef uint64_t lane_values[WARP_SIZE];

typedef struct warp {
  struct machine *machine;
  uint32_t first_thread;
  lane_values *registers;
  lane_set present;          /* the last warp of a block may be short */
  lane_set running, waiting; /* the others have exited */
  uint32_t next[WARP_SIZE];  /* each lane's instruction, while it is not being run */
} warp;

/* The bytes of a region: those of every thread in turn, if it is local. */
typedef struct region_memory {
  uint8_t *bytes;
  shadow shadow;
} region_memory;

typedef struct machine {
  const sim_kernel *kernel;
  const sim_launch *launch;
  uint32_t block[3], num_threads, num_warps;
  warp warps[MAX_BLOCK_THREADS / WARP_SIZE];
  lane_values *registers;
  region_memory *memory;
  history history;
  uint64_t chance;
  jmp_buf on_fault;
  kiln_error *err;
} machine;

/* Ends the launch. */
_Noreturn void ptx_fault(const warp *w, const instruction *in, uint32_t lane, const char *format,
                         ...) PRINTF_LIKE(4);

/* What memory and registers hold before anything writes them: a huge index, and a huge float. */
enum { GARBAGE = 0x7b };
#define GARBAGE_WORD (GARBAGE * UINT64_C(0x0101010101010101))

/* Defines an action whose one result is an expression of the sources `a`, `b`, `c` and `d`. */
#define LANEWISE(name, ...)                                                                        \
  static void name(warp *w, const instruction *shared, lane_set lanes) {                           \
    const instruction copy = *shared, *in = &copy; /* which stores to registers cannot change */   \
    lane_values *r = w->registers;                                                                 \
    FOR_LANES(lane, lanes) {                                                                       \
      __attribute__((unused)) uint64_t a = r[in->sources[0]][lane], b = r[in->sources[1]][lane],   \
                                       c = r[in->sources[2]][lane], d = r[in->sources[3]][lane];   \
      r[in->results[0]][lane] = (__VA_ARGS__);                                                     \
    }                                                                                              \
  }

/* The outcomes of a comparison. A setp's variant is the set of those that make it true. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

static inline int integer_order(ptx_type t, uint64_t a, uint64_t b) {
  uint64_t bias = (uint64_t)is_signed_type(t) << 63;
  a = extended(t, a) ^ bias;
  b = extended(t, b) ^ bias;
  return 1 << ((a >= b) + (a > b));
}

/* The sum that an atomic makes of two floats. */
uint64_t ptx_atomic_sum(ptx_type t, bool flushes, uint64_t a, uint64_t b);
