/* Loads, stores and atomics. */
#include <inttypes.h>
#include <string.h>

#include "tests/gpu/simulator/machine.h"
#include "tests/gpu/simulator/memory.h"

/* A generic address holds its space in its top bits, unless it is global. */
enum { WINDOW_SHIFT = 48, FIRST_WINDOW = 0x2000 };

static uint64_t window_of(space s) {
  return s == GLOBAL ? 0 : (uint64_t)(FIRST_WINDOW + s) << WINDOW_SHIFT;
}

static space space_of(uint64_t generic) {
  uint64_t window = (generic >> WINDOW_SHIFT) - FIRST_WINDOW;
  return window >= SHARED && window <= PARAMETER ? (space)window : GLOBAL;
}

/* The variable or allocation that an access aims at. Most lanes of a warp aim at the same one. */
typedef struct place {
  const char *name;
  space space;
  uint64_t start; /* as the instruction would address it */
  size_t size;
  uint8_t *bytes;
  shadow *shadow; /* NULL where threads cannot race */
} place;

static place global_place(const warp *w, const instruction *in, uint32_t lane, uint64_t address) {
  global_block *block = global_block_near(address);
  if (!block) ptx_fault(w, in, lane, "0x%" PRIx64 " is in no live allocation", address);
  if (block->device != ANY_DEVICE && block->device != w->machine->launch->device)
    ptx_fault(w, in, lane, "0x%" PRIx64 " is on device %d", address, block->device);
  return (place){"an allocation", GLOBAL,       block->address,
                 block->size,     block->bytes, &block->shadow};
}

static place place_at(const warp *w, const instruction *in, uint32_t lane, uint64_t address) {
  space s = in->space == GENERIC ? space_of(address) : in->space;
  if (s == GLOBAL) return global_place(w, in, lane, address);
  const sim_code *code = w->machine->kernel->code;
  uint64_t window = in->space == GENERIC ? window_of(s) : 0;
  uint64_t index = ((address - window) >> REGION_SHIFT) - 1;
  if (index >= code->regions.count || code->regions.items[index].space != s)
    ptx_fault(w, in, lane, "0x%" PRIx64 " is out of bounds: in no variable of that space", address);
  const region *r = &code->regions.items[index];
  region_memory *memory = &w->machine->memory[index];
  shadow *shared = s == SHARED ? &memory->shadow : NULL;
  return (place){r->name, s, window + region_address(r, index), r->size, memory->bytes, shared};
}

/* Checks and records one lane's access, and gives its bytes. `t` says its size and its kind, and
 * `p` is the place of the lane before, or zero. */
__attribute__((always_inline)) static inline uint8_t *reach(const warp *w, const instruction *in,
                                                            uint32_t lane, touch *t, place *p) {
  uint64_t address = (w->registers[in->base][lane] + in->offset) & in->address_mask;
  if (address - p->start >= p->size) *p = place_at(w, in, lane, address);
  uint64_t offset = address - p->start;
  if (offset > p->size || t->size > p->size - offset)
    ptx_fault(w, in, lane, "out of bounds: %zu bytes at offset %" PRId64 " of %s, which has %zu",
              t->size, (int64_t)offset, p->name, p->size);
  if (address & (t->size - 1))
    ptx_fault(w, in, lane, "misaligned: %zu bytes at offset %" PRIu64 " of %s", t->size, offset,
              p->name);
  if (t->writes && p->space >= CONSTANT) ptx_fault(w, in, lane, "%s is read-only", p->name);
  t->thread = w->first_thread + lane;
  if (!p->shadow) return p->bytes + offset + (p->space == LOCAL ? t->thread * p->size : 0);
  t->offset = offset;
  t->old = p->bytes + offset;
  t->needs_writer = p->space == SHARED && !t->new;
  const char *flaw = shadow_record(p->shadow, &w->machine->history, t);
  if (flaw) ptx_fault(w, in, lane, "%s, at offset %" PRIu64 " of %s", flaw, offset, p->name);
  return p->bytes + offset;
}

static inline uint64_t element_at(ptx_type type, const uint8_t *bytes) {
  uint64_t bits = 0;
  for (int i = width_of(type) / 8; i-- > 0;) bits = bits << 8 | bytes[i];
  return extended(type, bits);
}

static void load(warp *w, const instruction *in, lane_set lanes) {
  size_t size = width_of(in->type) / 8;
  touch t = {.size = size * in->num_results,
             .is_atomic = in->suffixes & ORDERED,
             .is_non_coherent = in->suffixes & NON_COHERENT};
  place p = {0};
  const uint8_t *bytes = NULL;
  FOR_LANES(lane, lanes) {
    if (!bytes || !in->is_uniform) bytes = reach(w, in, lane, &t, &p);
    for (size_t i = 0; i < in->num_results; i++)
      w->registers[in->results[i]][lane] = element_at(in->type, bytes + i * size);
  }
}

static void store(warp *w, const instruction *in, lane_set lanes) {
  size_t size = width_of(in->type) / 8;
  uint8_t value[4 * sizeof(uint64_t)];
  touch t = {.size = size * in->num_sources,
             .writes = true,
             .is_atomic = in->suffixes & ORDERED,
             .new = value};
  place p = {0};
  FOR_LANES(lane, lanes) {
    for (size_t i = 0; i < in->num_sources; i++)
      memcpy(value + i * size, &w->registers[in->sources[i]][lane], sizeof(uint64_t));
    uint8_t *bytes = reach(w, in, lane, &t, &p);
    memcpy(bytes, value, t.size);
  }
}

enum { ADD, MIN, MAX, AND, OR, XOR, INCREMENT, DECREMENT, EXCHANGE, COMPARE_AND_SWAP };

static uint64_t updated(const instruction *in, space s, uint64_t old, uint64_t a, uint64_t b) {
  int order = integer_order(in->type, old, a);
  switch (in->form->variant) {
  case ADD:
    if (!is_float_type(in->type)) return old + a;
    return ptx_atomic_sum(in->type, in->type == F32 && s == GLOBAL, old, a);
  case MIN: return order == LESS ? old : a;
  case MAX: return order == GREATER ? old : a;
  case AND: return old & a;
  case OR: return old | a;
  case XOR: return old ^ a;
  case INCREMENT: return order == LESS ? old + 1 : 0;
  case DECREMENT: return old == 0 || order == GREATER ? a : old - 1;
  case EXCHANGE: return a;
  default: return order == EQUAL ? b : old;
  }
}

/* Hardware promises no order among a warp's lanes, so this one changes. */
static void atomic(warp *w, const instruction *in, lane_set lanes) {
  touch t = {.size = width_of(in->type) / 8, .writes = true, .is_atomic = true};
  place p = {0};
  lane_values *r = w->registers;
  for (uint32_t i = 0; i < WARP_SIZE; i++) {
    uint32_t lane = (i ^ w->machine->chance) % WARP_SIZE;
    if (!(lanes >> lane & 1)) continue;
    uint8_t *bytes = reach(w, in, lane, &t, &p);
    if (p.space == LOCAL) ptx_fault(w, in, lane, "an atomic on local memory");
    uint64_t old = element_at(in->type, bytes);
    uint64_t new = updated(in, p.space, old, r[in->sources[0]][lane], r[in->sources[1]][lane]);
    memcpy(bytes, &new, t.size);
    r[in->results[0]][lane] = old;
  }
}

LANEWISE(to_generic, a + window_of(in->space))
LANEWISE(from_generic, a - window_of(in->space))

enum {
  STORABLE = BYTES | BITS | INTEGERS | REALS,
  WORDS = 1 << B32 | 1 << B64,
  COUNTERS = 1 << U32 | 1 << S32 | 1 << U64,
  ANYWHERE = IN_SPACE | ORDERED | HINT,
};

/* clang-format off */
#define ATOMIC(name, types, update)                                                                \
  {"atom." name, "Ama", types, atomic, ANYWHERE, .variant = (update)},                             \
  {"red." name, "ma", types, atomic, ANYWHERE, .variant = (update)}
/* clang-format on */

const form access_forms[] = {
    {"ld", "Vm", STORABLE, load, .allowed = ANYWHERE | VECTOR | NON_COHERENT},
    {"st", "mv", STORABLE, store, .allowed = ANYWHERE | VECTOR},
    {"cvta", "Aa", 1 << U64, to_generic, IN_SPACE, .needed = IN_SPACE},
    {"cvta.to", "Aa", 1 << U64, from_generic, IN_SPACE, .needed = IN_SPACE},
    ATOMIC("add", COUNTERS | REALS, ADD),
    ATOMIC("add.noftz", HALVES, ADD),
    ATOMIC("min", COUNTERS | 1 << S64, MIN),
    ATOMIC("max", COUNTERS | 1 << S64, MAX),
    ATOMIC("and", WORDS, AND),
    ATOMIC("or", WORDS, OR),
    ATOMIC("xor", WORDS, XOR),
    ATOMIC("inc", 1 << U32, INCREMENT),
    ATOMIC("dec", 1 << U32, DECREMENT),
    {"atom.exch", "Ama", WORDS, atomic, ANYWHERE, .variant = EXCHANGE},
    {"atom.cas", "Amaa", BITS, atomic, ANYWHERE, .variant = COMPARE_AND_SWAP},
    {0},
};
