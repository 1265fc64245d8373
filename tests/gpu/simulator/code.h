/* A kernel as the decoder leaves it, and the table that describes each instruction. */
#pragma once

#include "base/arena.h"
#include "tests/gpu/simulator/simulator.h"

enum { WARP_SIZE = 32, MAX_BLOCK_THREADS = 1024 };

typedef uint32_t lane_set;
#define FOR_LANES(lane, set)                                                                       \
  for (lane_set rest = (set), lane; rest && ((lane) = __builtin_ctz(rest), true); rest &= rest - 1)

/* clang-format off */
typedef enum ptx_type {
  NO_TYPE, PRED,
  B8, B16, B32, B64,
  U8, U16, U32, U64,
  S8, S16, S32, S64,
  F16, BF16, F32, F64, F16X2, BF16X2,
  NUM_PTX_TYPES
} ptx_type;
/* clang-format on */

static inline int width_of(ptx_type t) {
  static const uint8_t widths[] = {0, 1,  8,  16, 32, 64, 8,  16, 32, 64,
                                   8, 16, 32, 64, 16, 16, 32, 64, 32, 32};
  return widths[t];
}

static inline bool is_signed_type(ptx_type t) {
  return t >= S8 && t <= S64;
}

static inline bool is_float_type(ptx_type t) {
  return t >= F16;
}

/* A register's bits above its width are garbage, so whatever depends on them goes through this. */
static inline uint64_t extended(ptx_type t, uint64_t bits) {
  int spare = (64 - width_of(t)) & 63;
  return is_signed_type(t) ? (uint64_t)((int64_t)(bits << spare) >> spare) : bits << spare >> spare;
}

/* Sets of types. */
enum {
  BITS = 1 << B16 | 1 << B32 | 1 << B64,
  SIGNED = 1 << S16 | 1 << S32 | 1 << S64,
  UNSIGNED = 1 << U16 | 1 << U32 | 1 << U64,
  INTEGERS = SIGNED | UNSIGNED,
  BYTES = 1 << B8 | 1 << U8 | 1 << S8,
  HALVES = 1 << F16 | 1 << BF16,
  REALS = 1 << F32 | 1 << F64,
  FLOATS = HALVES | REALS,
  UNTYPED = 1 << NO_TYPE,
};

typedef enum space { GENERIC, GLOBAL, SHARED, LOCAL, CONSTANT, PARAMETER } space;

/* The suffixes that many instructions share. Any other is part of an instruction's name. */
enum {
  RN = 1 << 0,
  RZ = 1 << 1,
  RM = 1 << 2,
  RP = 1 << 3,
  ROUNDING = RN | RZ | RM | RP,
  INTEGRAL = 1 << 4, /* with one of those: .rni and so on */
  FTZ = 1 << 5,
  SAT = 1 << 6,
  KEEP_NAN = 1 << 7,
  IN_SPACE = 1 << 8,
  VECTOR = 1 << 9,
  NON_COHERENT = 1 << 10,
  ORDERED = 1 << 11, /* .volatile, or a memory order */
  HINT = 1 << 12,    /* scopes and .aligned, which change nothing here */
};

typedef enum flow { STRAIGHT, BRANCH, SWITCH, EXIT, WARP_SYNC, BLOCK_SYNC } flow;

struct warp;
struct instruction;
typedef void action(struct warp *w, const struct instruction *in, lane_set lanes);

/* One letter for each operand. Capitals are results.
 *   A a  of the instruction's type     W w  of twice its width     U u  32 bits
 *   P p  a predicate                   s    of the second type     k    a mask of lanes
 *   V v  a vector, if it has .v2/.v4   m    an address             l    a label */
typedef struct form {
  const char *name, *operands;
  uint32_t types;
  action *run;
  uint32_t allowed, needed; /* suffixes: any of the first, and at least one of the second */
  int variant;              /* for `run` */
  flow flow;
} form;

/* Each ends with a form that has no name. */
extern const form integer_forms[], float_forms[], access_forms[], control_forms[];

/* Constants and special registers are registers too, so every operand is an index. */
enum {
  SINK, /* takes the results that nobody wants */
  CARRY,
  THREAD_X,
  BLOCK_X = THREAD_X + 3,
  BLOCK_SIZE_X = BLOCK_X + 3,
  GRID_SIZE_X = BLOCK_SIZE_X + 3,
  LANE = GRID_SIZE_X + 3,
  LANES_BELOW,
  FIRST_REGISTER
};

typedef struct instruction {
  const form *form;
  action *run;
  uint32_t results[4], sources[4];
  uint8_t num_results, num_sources;
  uint8_t negated; /* a bit for each source */
  bool guard_is_negated;
  bool is_uniform;               /* every lane reads the same parameter or constant */
  uint32_t guard, members, base; /* registers, or SINK */
  ptx_type type, second_type;
  space space;
  uint32_t suffixes;
  uint64_t address_mask;
  int64_t offset; /* from `base`; or a branch's target */
  int line;
  const char *text; /* the rest of the module, from here on */
} instruction;

/* A variable outside global memory, as one kernel sees it. Variables lie far apart, so that an
 * overrun of one does not land in the next, and are no better aligned than they ask. */
typedef struct region {
  const char *name;
  space space;
  size_t size, alignment;
  const uint8_t *initial; /* of a constant */
} region;

enum { REGION_SHIFT = 20, MAX_REGIONS = 4095 };

static inline uint64_t region_address(const region *r, size_t index) {
  return ((index + 1) << REGION_SHIFT) + r->alignment;
}

typedef struct literal {
  uint32_t index;
  uint64_t bits;
} literal;

typedef struct sim_code {
  VEC(instruction) instructions;
  VEC(region) regions; /* the parameters first */
  VEC(literal) literals;
  uint32_t num_registers;
  uint32_t required_block[3]; /* zeros if any will do */
  bool has_barriers;
} sim_code;

/* Actions that the decoder chooses by more than an instruction's name. */
action ptx_pack, ptx_unpack, ptx_pass, ptx_fused;
/* Why a cvt is not valid, or NULL. */
const char *ptx_conversion_flaw(const instruction *in);
