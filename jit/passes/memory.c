/* Temporaries share one block: a sweep over the steps hands out the tightest gap that fits. */
#include <string.h>

#include "base/numbers.h"
#include "jit/passes/kernel.h"

typedef struct gap {
  int64_t start, end;
} gap;

/* Gaps are in address order and never touch. All above `top` is free as well. */
typedef struct free_space {
  arena *arena;
  VEC(gap) gaps;
  int64_t top;
} free_space;

static int64_t padded_bytes(const buffer *b) {
  return round_up(max64((int64_t)buffer_bytes(b), 1), PLAN_ALIGNMENT);
}

static void remove_gap(free_space *f, size_t i) {
  memmove(&f->gaps.items[i], &f->gaps.items[i + 1], (--f->gaps.count - i) * sizeof(gap));
}

static int64_t take(free_space *f, int64_t size) {
  gap *best = NULL;
  for (size_t i = 0; i < f->gaps.count; i++) {
    gap *g = &f->gaps.items[i];
    if (g->end - g->start >= size && (!best || g->end - g->start < best->end - best->start))
      best = g;
  }
  if (!best) return (f->top += size) - size;
  int64_t start = best->start;
  best->start += size;
  if (best->start == best->end) remove_gap(f, (size_t)(best - f->gaps.items));
  return start;
}

static void give_back(free_space *f, gap freed) {
  size_t at = 0;
  while (at < f->gaps.count && f->gaps.items[at].start < freed.start) at++;
  if (at < f->gaps.count && f->gaps.items[at].start == freed.end) {
    freed.end = f->gaps.items[at].end;
    remove_gap(f, at);
  }
  if (at && f->gaps.items[at - 1].end == freed.start) {
    freed.start = f->gaps.items[--at].start;
    remove_gap(f, at);
  }
  if (freed.end == f->top) {
    f->top = freed.start;
    return;
  }
  VEC_PUSH(f->arena, &f->gaps, freed);
  memmove(&f->gaps.items[at + 1], &f->gaps.items[at], (f->gaps.count - 1 - at) * sizeof(gap));
  f->gaps.items[at] = freed;
}

bool lay_out_temporaries(arena *a, const tenancy *tenants, size_t count, size_t num_steps,
                         size_t *total_bytes) {
  typedef VEC(gap) gap_list;
  gap_list *vacated = NEW_ARRAY(a, gap_list, num_steps);
  free_space space = {.arena = a};
  int64_t peak = 0;
  for (size_t i = 0, step = 0; i < count; i++) {
    for (; step < tenants[i].first; step++)
      for (size_t j = 0; j < vacated[step].count; j++) give_back(&space, vacated[step].items[j]);
    int64_t size = padded_bytes(tenants[i].buffer), start = take(&space, size);
    tenants[i].buffer->slot.offset = (uint64_t)start;
    VEC_PUSH(a, &vacated[tenants[i].last], (gap){start, start + size});
    peak = max64(peak, space.top);
    if (peak > MAX_TENSOR_BYTES) return false;
  }
  *total_bytes = (size_t)peak;
  return true;
}
