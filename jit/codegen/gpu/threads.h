/* Emitting the code of one thread. It is all scalar: a stage is rewritten for each point that the
 * thread takes, in terms of variables that are bound to its number and its block's. */
#pragma once

#include "jit/codegen/emitter.h"
#include "jit/codegen/gpu/layout.h"
#include "jit/codegen/maths/num.h"

/* Where a buffer's elements are. */
typedef struct home {
  const buffer *buffer;
  LLVMValueRef pointer; /* to element origin + group * part */
  int64_t origin;
  int64_t part; /* the elements of a block, if they are in shared memory */
  bool in_registers, is_written;
  bool read_since_barrier, written_since_barrier;
} home;

typedef struct gpu_emitter {
  emitter em;
  const kernel *kernel;
  VEC(home) homes;
  num thread, group, split; /* a block is one split of one group of rows */
  LLVMValueRef exchange;    /* shared memory through which warps combine their totals */

  /* Of the current stage. */
  int threads;   /* that share it; 1 if each runs all of it */
  int64_t share; /* the parallel points that they have */
  int variables; /* how many are bound */
  expr group_index, split_index;
  int floor; /* the innermost guard's level, which no load may leave */
} gpu_emitter;

/* threads.c */

void begin_stage(gpu_emitter *g, const stage *s, int threads, int64_t share);
void end_stage(gpu_emitter *g);
/* A variable with this value, which is below `extent` wherever memory is touched. */
expr bind_index(gpu_emitter *g, num x, int64_t extent);
num index_number(const gpu_emitter *g, int64_t n);
/* The thread's number among those that share the stage. */
num own_thread(const gpu_emitter *g);
/* Of numbers that are not negative. */
num quotient_of(num x, int64_t divisor);
num remainder_of(num x, int64_t divisor);
num true_number(const gpu_emitter *g);
num both(num a, num b);

typedef struct guarded {
  branch branch;
  int outer_floor;
} guarded;

/* A branch that loads stay inside. It costs nothing if the condition is known to hold. */
guarded open_guard(gpu_emitter *g, num condition);
void close_guard(gpu_emitter *g, const guarded *b);
/* for (i = first; i < end; i++), as a loop that is no loop if it has one trip. */
loop open_range(gpu_emitter *g, num first, num end);
void close_range(gpu_emitter *g, const loop *l);

/* Visits the units first, first + step, ... that are below `count`, about `unroll` at a time.
 * `first` is below `step`. */
typedef void unit_visitor(void *state, const expr *units, int count);
typedef struct sweep {
  num first;
  int64_t step, count;
  int unroll;
} sweep;
void emit_sweep(gpu_emitter *g, sweep how, unit_visitor *visit, void *state);

/* Moves the stage to the point with these row-major numbers among its parallel and serial ones. */
rewriter point_of(gpu_emitter *g, expr parallel, expr serial);

LLVMValueRef special_register(gpu_emitter *g, const char *name);
void emit_barrier(gpu_emitter *g);
/* The value from another lane of the warp. `mode` is "bfly", "up" or "idx". */
LLVMValueRef emit_shuffle(gpu_emitter *g, const char *mode, LLVMValueRef v, num lane);

/* A variable of the thread's own, which ends up in a register. */
LLVMValueRef new_register(gpu_emitter *g, LLVMValueRef initial);
LLVMValueRef read_register(gpu_emitter *g, LLVMValueRef slot);
void write_register(gpu_emitter *g, LLVMValueRef slot, LLVMValueRef v);

/* access.c */

enum { GLOBAL_SPACE = 1, SHARED_SPACE = 3 };

home *home_of(const gpu_emitter *g, const buffer *b);
LLVMValueRef shared_memory(gpu_emitter *g, size_t size);
/* A buffer in shared memory that only the emitter knows of. */
buffer *shared_buffer(gpu_emitter *g, kiln_dtype dtype, int64_t elements);
value emit_gpu_load(emitter *em, expr load);
LLVMValueRef element_address(gpu_emitter *g, buffer *b, expr index);
/* How many of the indices, from the first on, make one vector. */
int vector_lanes(const gpu_emitter *g, const buffer *b, const expr *indices, int count);
/* Evaluates loads, as vectors where they are of consecutive elements. */
void fetch(gpu_emitter *g, const expr *loads, int count);
/* Does that for each of `loads` across the copies, which come in runs of `lanes`. */
void fetch_copies(gpu_emitter *g, const expr_list *loads, rewriter *copies, int count, int lanes);
void store_elements(gpu_emitter *g, buffer *b, const expr *indices, const LLVMValueRef *values,
                    int count);
/* Stores an output's value for each of at most MAX_LANES copies. */
void store_copies(gpu_emitter *g, const output *o, rewriter *copies, const LLVMValueRef *values,
                  int lanes);

/* map.c */

/* Computes and stores the outputs that are not folds. */
void store_plain_outputs(gpu_emitter *g, rewriter *copies, int count, int lanes);
void emit_gpu_map(gpu_emitter *g);

/* fold.c and scan.c */

/* What one thread has of one round of a stage with folds. */
typedef struct folder {
  gpu_emitter *gpu;
  const stage *stage;
  fold_layout layout;
  num piece;
  num is_live; /* whether there is such a result */
  expr result;
} folder;

void emit_gpu_fold(gpu_emitter *g);
void emit_shared_scan(const folder *f);
/* Has the lanes where `holds` put `totals` where the other warps of their result can read them. */
void publish_totals(const folder *f, num holds, const LLVMValueRef *totals);
/* What the warp of that number, among those of this result, has published. */
void read_totals(const folder *f, num warp, LLVMValueRef *totals);
/* Stores the accumulators of each of at most MAX_LANES copies, which lie one after another. */
void store_totals(const folder *f, rewriter *copies, const LLVMValueRef *totals, int lanes);

/* sort.c */
void emit_tile_sort(gpu_emitter *g);
void emit_merge(gpu_emitter *g);

/* matmul.c */
void emit_gpu_matmul(gpu_emitter *g);

static inline num gpu_number(const gpu_emitter *g, LLVMValueRef v) {
  return num_of(g->em.unit, v);
}

static inline LLVMValueRef *new_gpu_values(const gpu_emitter *g, int count) {
  return NEW_ARRAY(g->em.exprs->arena, LLVMValueRef, count);
}
