/* Everything is sorted as pairs: 32 bits of key above a position, in one word. No two are equal, so
 * their order as numbers is the stable order of the keys. */
#include "devices/cpu/argsort.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef uint64_t pair;

enum {
  SHORT_ROW = 48,  /* up to here, comparing all with all beats clearing histograms */
  LONG_ROW = 1536, /* from here, wide digits repay their larger histograms */
  FEW_KEPT = 64,
  BLOCK = 32,
  NARROW_DIGIT = 8,
  WIDE_DIGIT = 11,
};

static pair make_pair(uint32_t key, size_t position) {
  return (pair)key << 32 | (uint32_t)position;
}

static pair least(pair a, pair b) {
  return a < b ? a : b;
}

static pair greatest(pair a, pair b) {
  return a > b ? a : b;
}

/* Quadratic, but with no branch to mispredict. */
static pair *sort_by_rank(const pair *from, pair *to, size_t count) {
  for (size_t i = 0; i < count; i++) {
    size_t rank = 0;
#pragma GCC unroll 4
    for (size_t j = 0; j < count; j++) rank += from[j] < from[i];
    to[rank] = from[i];
  }
  return to;
}

static inline uint32_t digit_of(pair p, int place, int bits) {
  return (p >> (32 + place * bits)) & ((1U << bits) - 1);
}

/* Least significant digit first. Inlined, so that `bits` is a constant. */
__attribute__((always_inline)) static inline pair *sort_by_digits(pair *from, pair *to,
                                                                  size_t count, int bits) {
  int places = (32 + bits - 1) / bits;
  uint32_t counts[3 << WIDE_DIGIT];
  memset(counts, 0, sizeof *counts * places << bits);
  for (size_t i = 0; i < count; i++) {
#pragma GCC unroll 4
    for (int place = 0; place < places; place++)
      counts[(place << bits) + digit_of(from[i], place, bits)]++;
  }
#pragma GCC unroll 4
  for (int place = 0; place < places; place++) {
    uint32_t *next = &counts[place << bits];
    if (next[digit_of(from[0], place, bits)] == count) continue; /* all share this digit */
    for (uint32_t digit = 0, before = 0; digit < 1U << bits; digit++) {
      uint32_t here = next[digit];
      next[digit] = before;
      before += here;
    }
    for (size_t i = 0; i < count; i++) to[next[digit_of(from[i], place, bits)]++] = from[i];
    pair *sorted = to;
    to = from;
    from = sorted;
  }
  return from;
}

/* Pairs with equal keys come in order of position. Returns whichever array has the result. */
static pair *sort_pairs(pair *pairs, pair *spare, size_t count) {
  if (count <= SHORT_ROW) return sort_by_rank(pairs, spare, count);
  if (count < LONG_ROW) return sort_by_digits(pairs, spare, count, NARROW_DIGIT);
  return sort_by_digits(pairs, spare, count, WIDE_DIGIT);
}

static void store_positions(void *positions, size_t first, const pair *sorted, size_t count) {
  for (size_t i = 0; i < count; i++) {
    uint32_t position = (uint32_t)sorted[i];
    memcpy((char *)positions + (first + i) * sizeof position, &position, sizeof position);
  }
}

static uint32_t load_u32(const void *keys, size_t position) {
  uint32_t key;
  memcpy(&key, (const char *)keys + position * sizeof key, sizeof key);
  return key;
}

/* Skips whole blocks, in a form that compiles to vectors, and returns where it stopped. */
static size_t skip_to_block_below(const void *keys, size_t first, size_t count, uint32_t bar) {
  for (; first + BLOCK <= count; first += BLOCK) {
    int below = 0;
    for (size_t i = 0; i < BLOCK; i++) below |= -(load_u32(keys, first + i) < bar);
    if (below) break;
  }
  return first;
}

/* Only a key below the worst of those kept so far is a candidate, and ever fewer are. */
static const pair *keep_by_insertion(const void *keys, size_t count, size_t kept, pair *best) {
  for (size_t i = 0; i < kept; i++) best[i] = UINT64_MAX;
  for (size_t i = 0; i < count;) {
    if (i >= kept) i = skip_to_block_below(keys, i, count, best[kept - 1] >> 32);
    for (size_t end = i + BLOCK; i < end && i < count; i++) {
      pair next = make_pair(load_u32(keys, i), i);
      if (__builtin_expect(next > best[kept - 1], 1)) continue;
      /* With no branch to mispredict: each place takes the middle one of three. */
      for (size_t at = kept - 1; at; at--) best[at] = least(best[at], greatest(best[at - 1], next));
      best[0] = least(best[0], next);
    }
  }
  return best;
}

/* When the candidates fill their room they are sorted, and cut back to the best. */
static const pair *keep_by_sorting(const void *keys, size_t count, size_t kept, pair *pairs) {
  pair *spare = pairs + count;
  size_t found = 0, room = 4 * kept + SHORT_ROW;
  uint64_t bar = UINT64_MAX;
  for (size_t i = 0; i < count; i++) {
    uint32_t key = load_u32(keys, i);
    if (__builtin_expect(key >= bar, 1)) continue;
    pairs[found++] = make_pair(key, i);
    if (found < room) continue;
    memmove(pairs, sort_pairs(pairs, spare, found), kept * sizeof(pair));
    found = kept;
    bar = pairs[kept - 1] >> 32;
  }
  return sort_pairs(pairs, spare, found);
}

void argsort_u32(void *positions, const void *keys, size_t count, size_t kept, void *scratch) {
  bool keeps_few = kept <= FEW_KEPT && 4 * kept <= count;
  store_positions(positions, 0,
                  (keeps_few ? keep_by_insertion : keep_by_sorting)(keys, count, kept, scratch),
                  kept);
}

static uint64_t load_u64(const void *keys, size_t position) {
  uint64_t key;
  memcpy(&key, (const char *)keys + position * sizeof key, sizeof key);
  return key;
}

/* How far to shift the keys so that the highest bit in which they differ lands in the low 32. */
static int leading_shift(const void *keys, size_t count) {
  uint64_t differing = 0;
  for (size_t i = 1; i < count; i++) differing |= load_u64(keys, i) ^ load_u64(keys, 0);
  return differing >> 32 ? 32 - __builtin_clzll(differing) : 0;
}

/* Sorts by the leading 32 bits, which settle most keys, and then each run of ties by the rest. */
void argsort_u64(void *first_positions, const void *keys, size_t count, size_t kept,
                 void *scratch) {
  int shift = leading_shift(keys, count);
  pair *pairs = scratch;
  for (size_t i = 0; i < count; i++) pairs[i] = make_pair(load_u64(keys, i) >> shift, i);
  pair *sorted = sort_pairs(pairs, pairs + count, count);
  pair *spare = sorted == pairs ? pairs + count : pairs;
  void *positions = pairs + 2 * count;
  store_positions(positions, 0, sorted, count);
  for (size_t first = 0, ties; shift && first < kept; first += ties) {
    pair *run = &sorted[first];
    for (ties = 1; first + ties < count && run[ties] >> 32 == run[0] >> 32;) ties++;
    if (ties == 1) continue;
    for (size_t i = 0; i < ties; i++) run[i] = make_pair(load_u64(keys, (uint32_t)run[i]), run[i]);
    store_positions(positions, first, sort_pairs(run, spare, ties), ties);
  }
  memcpy(first_positions, positions, kept * sizeof(uint32_t));
}
