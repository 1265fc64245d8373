/* Instructions that steer threads or make them meet. The scheduler runs one that synchronises only
 * once all its threads have arrived. */
#include <string.h>

#include "tests/gpu/simulator/machine.h"

enum { UP, DOWN, BUTTERFLY, INDEXED };

/* The lane to read, or -1 if that is outside the reader's segment. */
static int shuffle_source(int mode, int lane, int amount, uint64_t limits) {
  int segment = (int)(limits >> 8) & 31;
  int first = lane & segment, bound = first | ((int)limits & 31 & ~segment);
  if (mode == UP) return lane - amount >= bound ? lane - amount : -1;
  int source = mode == DOWN        ? lane + amount
               : mode == BUTTERFLY ? lane ^ amount
                                   : first | (amount & ~segment);
  return source <= bound ? source : -1;
}

static void shuffle(warp *w, const instruction *in, lane_set lanes) {
  lane_values *r = w->registers, offered;
  memcpy(offered, r[in->sources[0]], sizeof offered);
  FOR_LANES(lane, lanes) {
    int source = shuffle_source(in->form->variant, (int)lane, (int)(r[in->sources[1]][lane] & 31),
                                r[in->sources[2]][lane]);
    if (source >= 0 && !(lanes >> source & 1))
      ptx_fault(w, in, lane, "shuffles from lane %d, which takes no part", source);
    r[in->results[0]][lane] = offered[source < 0 ? (int)lane : source];
    r[in->results[1]][lane] = source >= 0;
  }
}

static lane_set lanes_where(const warp *w, const instruction *in, int source, lane_set lanes) {
  lane_set found = 0;
  FOR_LANES(lane, lanes) {
    found |= ((w->registers[in->sources[source]][lane] ^ in->negated >> source) & 1) << lane;
  }
  return found;
}

static void tell_all(warp *w, const instruction *in, lane_set lanes, uint64_t result) {
  FOR_LANES(lane, lanes) w->registers[in->results[0]][lane] = result;
}

enum { ALL, ANY, UNANIMOUS, BALLOT, COUNT };

static uint64_t verdict(int question, uint32_t ayes, uint32_t voters) {
  switch (question) {
  case ALL: return ayes == voters;
  case ANY: return ayes != 0;
  case UNANIMOUS: return ayes == 0 || ayes == voters;
  default: return ayes;
  }
}

static void vote(warp *w, const instruction *in, lane_set lanes) {
  tell_all(w, in, lanes, verdict(in->form->variant, lanes_where(w, in, 0, lanes), lanes));
}

static void match(warp *w, const instruction *in, lane_set lanes) {
  lane_values offered;
  memcpy(offered, w->registers[in->sources[0]], sizeof offered);
  FOR_LANES(lane, lanes) {
    lane_set alike = 0;
    for (int other = 0; other < WARP_SIZE; other++)
      alike |= (lane_set)(integer_order(in->type, offered[lane], offered[other]) == EQUAL) << other;
    w->registers[in->results[0]][lane] = alike & lanes;
  }
}

static void meet_warp(warp *w, __attribute__((unused)) const instruction *in, lane_set lanes) {
  history *h = &w->machine->history;
  h->now++;
  if (lanes == w->present) h->warp_met[w->first_thread / WARP_SIZE] = h->now;
  FOR_LANES(lane, lanes) {
    h->lanes_met[w->first_thread + lane] = h->now;
    h->company[w->first_thread + lane] = lanes;
  }
}

/* Runs once for the whole block. */
static void meet_block(warp *w, const instruction *in, __attribute__((unused)) lane_set lanes) {
  machine *m = w->machine;
  m->history.block_met = ++m->history.now;
  if (!in->num_results) return;
  uint32_t ayes = 0;
  for (w = m->warps; w < m->warps + m->num_warps; w++)
    ayes += __builtin_popcount(lanes_where(w, in, 1, w->present));
  for (w = m->warps; w < m->warps + m->num_warps; w++)
    tell_all(w, in, w->present, verdict(in->form->variant, ayes, m->num_threads));
}

static void trap(warp *w, const instruction *in, lane_set lanes) {
  ptx_fault(w, in, __builtin_ctz(lanes), "a trap");
}

const form control_forms[] = {
    {"bra", "l", UNTYPED, .flow = BRANCH},
    {"bra.uni", "l", UNTYPED, .flow = BRANCH},
    {"brx.idx", "ul", UNTYPED, .flow = SWITCH},
    {"ret", "", UNTYPED, .flow = BRANCH},
    {"exit", "", UNTYPED, .flow = EXIT},
    {"trap", "", UNTYPED, .run = trap},
    {"shfl.sync.up", "Aaaak", 1 << B32, shuffle, .variant = UP, WARP_SYNC},
    {"shfl.sync.down", "Aaaak", 1 << B32, shuffle, .variant = DOWN, WARP_SYNC},
    {"shfl.sync.bfly", "Aaaak", 1 << B32, shuffle, .variant = BUTTERFLY, WARP_SYNC},
    {"shfl.sync.idx", "Aaaak", 1 << B32, shuffle, .variant = INDEXED, WARP_SYNC},
    {"vote.sync.all", "Ppk", 1 << PRED, vote, .variant = ALL, WARP_SYNC},
    {"vote.sync.any", "Ppk", 1 << PRED, vote, .variant = ANY, WARP_SYNC},
    {"vote.sync.uni", "Ppk", 1 << PRED, vote, .variant = UNANIMOUS, WARP_SYNC},
    {"vote.sync.ballot", "Apk", 1 << B32, vote, .variant = BALLOT, WARP_SYNC},
    {"match.any.sync", "Uak", 1 << B32 | 1 << B64, match, .flow = WARP_SYNC},
    {"bar.warp.sync", "k", UNTYPED, meet_warp, .flow = WARP_SYNC},
    {"bar.sync", "u", UNTYPED, meet_block, HINT, .flow = BLOCK_SYNC},
    {"barrier.sync", "u", UNTYPED, meet_block, HINT, .flow = BLOCK_SYNC},
    {"bar.red.and", "Pup", 1 << PRED, meet_block, HINT, .variant = ALL, BLOCK_SYNC},
    {"bar.red.or", "Pup", 1 << PRED, meet_block, HINT, .variant = ANY, BLOCK_SYNC},
    {"bar.red.popc", "Aup", 1 << U32, meet_block, HINT, .variant = COUNT, BLOCK_SYNC},
    {0},
};
