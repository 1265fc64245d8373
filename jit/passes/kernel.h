/* A kernel is the tasks that become one function, and how its work is cut into items. */
#pragma once

#include "base/bytes.h"
#include "base/target.h"
#include "jit/passes/stage.h"

/* On a GPU, an item is a block of threads. */
typedef enum kernel_kind {
  /* Small stages, and loops and branches of them, as one item. */
  KERNEL_SERIAL,
  /* Stages that share their first `depth` variables. An item fixes all but the last of those, takes
   * `rows` values of the last, and runs each stage over that much. On a GPU it takes `rows` values
   * of them all, as if they were one. */
  KERNEL_ROWS,
  /* A contraction over the variables (batch..., m, n, k...), where `depth` counts the batch ones,
   * and perhaps a map over its results. An item takes `rows` of m and `columns` of n. */
  KERNEL_MATMUL,

  /* The rest are only for GPUs. The first two are cut into items as KERNEL_ROWS is. */

  /* One stage whose points may collide. Its value is an op that the memory does atomically. */
  KERNEL_ATOMIC,
  /* One stage, in which each point stores again and again while the guard holds. The variable after
   * the stage's own counts those steps, of which there are fewer than `columns`. */
  KERNEL_WALK,
  /* The passes of an argsort of `rows` rows of `columns` keys, which have no tasks. */
  KERNEL_SORT,
  KERNEL_MERGE,
} kernel_kind;

/* A GPU's scratch is its shared memory, and each thread has the same values on a stack of its own.
 */
typedef enum residence {
  IN_MEMORY,  /* passed in, in the order of the kernel's buffers */
  IN_SCRATCH, /* private to the kernel, so it holds only what one item needs */
  IN_STACK,   /* private and small, and with luck in registers */
  MIRRORED,   /* passed in, but copied to the stack on entry, and back on exit if it is written */
  STAGED,     /* the same, but copied to scratch */
} residence;

typedef struct kernel_buffer {
  buffer *buffer;
  residence residence;
  int accesses;
  bool is_written;
  size_t scratch_offset;
  /* The element that the pointer passed in points to. Kernels that differ only in where their
   * slices begin are then the same. */
  int64_t origin;
} kernel_buffer;

typedef struct kernel {
  kernel_kind kind;
  block tasks;
  int depth;
  int64_t rows, columns, items;
  int workers;
  /* Only on a GPU, where it is at least 1: so many items share each fold, and each stores a result
   * of its own. The variable after the stage's own says which. */
  int64_t splits;
  int64_t kept;         /* of each row that is sorted */
  size_t scratch_bytes; /* that the plan must provide */
  size_t size;          /* in the units of op_cost: a measure of the time it takes to compile */
  double cycles;        /* a CPU's, on one thread: a rough estimate */
  bool is_hasty;        /* to be compiled quickly rather than well */
  bool is_alone;        /* one thread is expected to run all its items */
  VEC(kernel_buffer) buffers;
} kernel;

static inline const stage *stage_at(const kernel *k, size_t i) {
  return k->tasks.items[i]->stage;
}

static inline bool is_passed_in(const kernel_buffer *b) {
  return b->residence == IN_MEMORY || b->residence == MIRRORED || b->residence == STAGED;
}

/* The position of `b` among the kernel's buffers, or their count. */
static inline size_t kernel_buffer_position(const kernel *k, const buffer *b) {
  size_t i = 0;
  while (i < k->buffers.count && k->buffers.items[i].buffer != b) i++;
  return i;
}

/* What a TASK_DOT asks of a library. */
typedef struct library_dot {
  buffer *description; /* a constant that holds a plan_dot */
  buffer *matrices[3]; /* c, a and b */
  int64_t origins[3];
} library_dot;

/* effort.c */

plan_effort kernel_effort(arena *a, const kernel *k);

/* print.c */

/* Everything that the kernel's code depends on, but for the setting. Its hash stands for it. */
void print_kernel(arena *a, const kernel *k, bytes *out);
void print_plan(const plan *p, bytes *out);

/* planner.c */

typedef struct planned {
  plan plan;
  const kernel **kernels; /* one for each of the plan's hashes */
} planned;

/* Lays out memory and lists the steps. `setting` stands for all that the kernels' code depends on
 * besides their text. `text` is working space. */
kiln_status make_plan(arena *a, const buffer_set *buffers, const block *tasks, digest setting,
                      bytes *text, planned *out, kiln_error *err);

/* memory.c */

/* The steps during which a temporary holds something. */
typedef struct tenancy {
  buffer *buffer;
  size_t first, last;
} tenancy;

/* Sets the offsets of the tenants, which come in order of `first`. False if they cannot fit. */
bool lay_out_temporaries(arena *a, const tenancy *tenants, size_t count, size_t num_steps,
                         size_t *total_bytes);
