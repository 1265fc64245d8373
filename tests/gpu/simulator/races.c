#include "tests/gpu/simulator/races.h"

#include <stdlib.h>
#include <string.h>

/* One or more accesses: the time of the latest, their kinds, and who made them. */
typedef uint64_t stamp;
enum {
  WHO = 0xfff, /* a thread, or one of these two */
  SOME_OF_WARP = 0x400,
  SOME_OF_BLOCK = 0x800,
  PLAIN = 0x1000,
  CACHED = 0x2000,
  TIME_SHIFT = 16,
};

typedef struct cell {
  stamp written, read;
} cell;

enum { WORD_SHIFT = 2 };

void shadow_free(shadow *s) {
  free(s->cells);
  s->cells = NULL;
}

static bool make_cells(shadow *s, int shift) {
  cell *cells = calloc((s->size >> shift) + 1, sizeof *cells);
  if (!cells) return false;
  for (size_t i = 0; s->cells && i < s->size; i++) cells[i] = s->cells[i >> s->shift];
  free(s->cells);
  *s = (shadow){s->size, cells, shift};
  return true;
}

static uint64_t time_of(stamp s) {
  return s >> TIME_SHIFT;
}

static bool is_within_warp(stamp s, uint32_t thread) {
  return !(s & SOME_OF_BLOCK) && s % MAX_BLOCK_THREADS / WARP_SIZE == thread / WARP_SIZE;
}

static inline bool precedes(stamp s, const history *h, uint32_t thread) {
  uint64_t time = time_of(s);
  if (time < h->block_began) return time < h->launched;
  if (time < h->block_met || (s & WHO) == thread) return true;
  if (!is_within_warp(s, thread)) return false;
  if (time < h->warp_met[thread / WARP_SIZE]) return true;
  return !(s & SOME_OF_WARP) && time < h->lanes_met[thread] &&
         h->company[thread] >> s % WARP_SIZE & 1;
}

/* A stamp that precedes only what both accesses do. */
static inline stamp joined(stamp old, stamp new, const history *h, uint32_t thread) {
  if (time_of(old) < h->launched) return new;
  if (precedes(old, h, thread)) return new | (old & CACHED);
  stamp kinds = (old | new) & (PLAIN | CACHED);
  if (time_of(old) < h->block_began) return old | kinds;
  return new | kinds | (is_within_warp(old, thread) ? SOME_OF_WARP : SOME_OF_BLOCK);
}

static inline bool races(stamp old, stamp new, const history *h, uint32_t thread) {
  return !precedes(old, h, thread) && (old | new) & PLAIN;
}

static const char *record_read(cell *c, stamp now, const history *h, const touch *t) {
  if (time_of(c->written) >= h->launched) {
    if (t->is_non_coherent) return "reads through .nc what this launch wrote";
    if (races(c->written, now, h, t->thread)) return "races with another thread's write";
  }
  c->read = joined(c->read, now, h, t->thread);
  return NULL;
}

static const char *record_write(cell *c, stamp now, const history *h, const touch *t) {
  if (c->read & CACHED && time_of(c->read) >= h->launched)
    return "writes what this launch read through .nc";
  if (races(c->read, now, h, t->thread)) return "races with another thread's read";
  if (races(c->written, now, h, t->thread) && (!t->new || memcmp(t->old, t->new, t->size) != 0))
    return "races with another thread's write";
  c->written = joined(c->written, now, h, t->thread);
  return NULL;
}

const char *shadow_record(shadow *s, const history *h, const touch *t) {
  int shift = t->size >> WORD_SHIFT ? WORD_SHIFT : 0;
  if ((!s->cells || shift < s->shift) && !make_cells(s, shift))
    return "is beyond the host's memory";
  stamp now = h->now << TIME_SHIFT | (t->is_atomic ? 0 : PLAIN) |
              (t->is_non_coherent ? CACHED : 0) | t->thread;
  cell *end = s->cells + ((t->offset + t->size) >> s->shift);
  for (cell *c = s->cells + (t->offset >> s->shift); c < end; c++) {
    if (t->needs_writer && !c->written) return "reads shared memory that nothing has written";
    const char *flaw = t->writes ? record_write(c, now, h, t) : record_read(c, now, h, t);
    if (flaw) return flaw;
  }
  return NULL;
}
