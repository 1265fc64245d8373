/* Temporaries share one block: a sweep over the steps hands out the tightest gap that it sees. */
#include "base/numbers.h"
#include "jit/passes/kernel.h"

enum { GAPS_TRIED = 32 }; /* of each size class, which keeps the sweep linear */

/* The block is cut into spans, each a tenant's or a gap. Gaps never touch. */
typedef struct span {
  int64_t start, size;
  struct span *below, *above;
  struct span *next, **link; /* in its list of gaps; `link` is NULL for a tenant's */
} span;

typedef struct free_space {
  arena *arena;
  span *gaps[64]; /* by the logarithm of their size, the latest first */
} free_space;

static int size_class(int64_t size) {
  return 63 - __builtin_clzll((uint64_t)size);
}

static void list_gap(free_space *f, span *gap) {
  gap->link = &f->gaps[size_class(gap->size)];
  gap->next = *gap->link;
  if (gap->next) gap->next->link = &gap->next;
  *gap->link = gap;
}

static void unlist_gap(span *gap) {
  *gap->link = gap->next;
  if (gap->next) gap->next->link = gap->link;
  gap->link = NULL;
}

/* The last gap is larger than any request. */
static span *find_gap(const free_space *f, int64_t size) {
  span *best = NULL;
  for (int class = size_class(size); !best; class ++) {
    span *gap = f->gaps[class];
    for (int tried = 0; gap && tried < GAPS_TRIED; gap = gap->next, tried++)
      if (gap->size >= size && (!best || gap->size < best->size)) best = gap;
  }
  return best;
}

static span *take(free_space *f, int64_t size) {
  span *taken = find_gap(f, size);
  unlist_gap(taken);
  if (taken->size == size) return taken;
  span *rest = NEW(f->arena, span);
  *rest = (span){taken->start + size, taken->size - size, .below = taken, .above = taken->above};
  if (rest->above) rest->above->below = rest;
  taken->above = rest;
  taken->size = size;
  list_gap(f, rest);
  return taken;
}

static span *join_with_next(span *s) {
  s->size += s->above->size;
  s->above = s->above->above;
  if (s->above) s->above->below = s;
  return s;
}

static void give_back(free_space *f, span *freed) {
  if (freed->above->link) {
    unlist_gap(freed->above);
    join_with_next(freed);
  }
  if (freed->below && freed->below->link) {
    unlist_gap(freed->below);
    freed = join_with_next(freed->below);
  }
  list_gap(f, freed);
}

bool lay_out_temporaries(arena *a, const tenancy *tenants, size_t count, size_t num_steps,
                         size_t *total_bytes) {
  typedef VEC(span *) span_list;
  span_list *vacated = NEW_ARRAY(a, span_list, num_steps);
  free_space space = {.arena = a};
  span everything = {.size = INT64_MAX};
  list_gap(&space, &everything);
  int64_t peak = 0;
  for (size_t i = 0, step = 0; i < count; i++) {
    for (; step < tenants[i].first; step++)
      for (size_t j = 0; j < vacated[step].count; j++) give_back(&space, vacated[step].items[j]);
    int64_t size = round_up(max64((int64_t)buffer_bytes(tenants[i].buffer), 1), PLAN_ALIGNMENT);
    span *home = take(&space, size);
    tenants[i].buffer->slot.offset = (uint64_t)home->start;
    VEC_PUSH(a, &vacated[tenants[i].last], home);
    peak = max64(peak, home->start + size);
    if (peak > MAX_TENSOR_BYTES) return false;
  }
  *total_bytes = (size_t)peak;
  return true;
}
