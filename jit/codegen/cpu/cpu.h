/* The CPU back end. */
#pragma once

#include "base/flags.h"
#include "jit/llvm/unit.h"
#include "jit/passes/kernel.h"

/* Puts a TASK_SLICES, with its kernels, in place of each run of tasks that gains by it. */
void slice_chains(expr_pool *p, const target *t, buffer_set *buffers, block *tasks);

/* The same work with every stage inside a kernel, or turned into a copy. `is_alone` if one thread
 * will do it all. */
block group_into_kernels(expr_pool *p, const target *t, const block *tasks, bool is_alone);

/* How often a task's blocks run: a guess for a loop of unknown length. */
static inline double likely_trips(const task *t) {
  return t->kind == TASK_BRANCH ? 1 : t->length ? (double)t->length : 8;
}

/* Sets `is_hasty`: left to itself, on the kernels whose speed hardly matters. */
void choose_hasty_kernels(arena *a, const block *tasks, haste wanted);

/* Adds the kernel to the unit, as a kernel_function. */
void emit_cpu_kernel(llvm_unit *unit, expr_pool *p, const kernel *k, const char *name);

/* The LLVM passes that its code needs, or NULL. */
const char *cpu_kernel_passes(const kernel *k);
