/* Most of a program's kernels are setting up and tidying up around the few that matter. LLVM can
 * compile in a third of the time if the code may take four times as long, so the kernels that
 * together take next to nothing of a launch are made in that way. */
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "jit/codegen/cpu/cpu.h"

enum {
  SHARES = 80,               /* of a launch's time, of which hasty kernels would have had one */
  MOST_CYCLES = 1000 * 1000, /* past this, a few launches lose more than the compile gained */
  LIKELY_THREADS = 4,
  FIXED_SIZE = 30, /* what any kernel costs to compile, in the units of op_cost */
  CYCLES_PER_KEY = 2,
  CYCLES_PER_POINT = 1,
};

/* The steps that run one kernel. */
typedef struct claim {
  kernel *kernel;
  double cycles; /* in a launch */
  size_t first;  /* breaks ties */
} claim;

typedef struct census {
  arena *arena;
  VEC(claim) claims;
} census;

/* Returns the least that the tasks take, if they run so many times. */
static double count_cycles(census *c, const block *tasks, double runs) {
  double total = 0;
  for (size_t i = 0; i < tasks->count; i++) {
    const task *t = tasks->items[i];
    double cycles = t->blocks ? INFINITY : 0;
    if (t->kind == TASK_ARGSORT) cycles = runs * CYCLES_PER_KEY * (double)t->input->elements;
    if (t->kind == TASK_FOURIER) cycles = runs * CYCLES_PER_POINT * (double)t->call->elements;
    if (t->kernel) {
      cycles = runs * t->kernel->cycles /
               (double)min64(min64(t->kernel->workers, t->kernel->items), LIKELY_THREADS);
      VEC_PUSH(c->arena, &c->claims, (claim){t->kernel, cycles, c->claims.count});
    }
    for (int b = 0; t->blocks && b < t->num_blocks; b++)
      cycles = fmin(cycles, count_cycles(c, &t->blocks[b], runs * likely_trips(t)));
    total += cycles;
  }
  return total;
}

static int compare_numbers(double a, double b) {
  return (a > b) - (a < b);
}

/* Kernels that this cannot tell apart are treated alike, so those that are the same stay so. */
static int compare_kernels(const claim *a, const claim *b) {
  int order = compare_numbers(a->kernel->cycles, b->kernel->cycles);
  return order ? order : compare_numbers((double)a->kernel->size, (double)b->kernel->size);
}

static int by_kernel(const void *a, const void *b) {
  int order = compare_kernels(a, b);
  return order ? order
               : compare_numbers((double)((const claim *)a)->first,
                                 (double)((const claim *)b)->first);
}

static double cycles_per_size(const claim *c) {
  return c->cycles / (double)(c->kernel->size + FIXED_SIZE);
}

static int best_bargain_first(const void *a, const void *b) {
  int order = compare_numbers(cycles_per_size(a), cycles_per_size(b));
  return order ? order : by_kernel(a, b);
}

void choose_hasty_kernels(arena *a, const block *tasks, haste wanted) {
  census c = {.arena = a};
  double allowance = fmin(count_cycles(&c, tasks, 1) / SHARES, MOST_CYCLES);
  claim *steps = c.claims.items, *kinds = NEW_ARRAY(a, claim, c.claims.count);
  size_t count = c.claims.count, num_kinds = 0;
  for (size_t i = 0; i < count; i++) steps[i].kernel->is_hasty = wanted == HASTE_ALL;
  if (wanted != HASTE_AUTO || count < 2) return;
  qsort(steps, count, sizeof *steps, by_kernel);
  for (size_t i = 0; i < count; i++) {
    if (!i || compare_kernels(&steps[i - 1], &steps[i]))
      kinds[num_kinds++] = (claim){steps[i].kernel, 0, i};
    kinds[num_kinds - 1].cycles += steps[i].cycles;
  }
  qsort(kinds, num_kinds, sizeof *kinds, best_bargain_first);
  for (const claim *kind = kinds; kind < kinds + num_kinds; kind++) {
    if (kind->cycles > allowance) continue;
    allowance -= kind->cycles;
    for (size_t i = kind->first; i < count && !compare_kernels(kind, &steps[i]); i++)
      steps[i].kernel->is_hasty = true;
  }
}
