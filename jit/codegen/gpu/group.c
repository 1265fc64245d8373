/* Groups consecutive tasks into kernels. Threads can wait for each other only within a block, so
 * stages share a kernel if they are small enough for one block, or keep to the same rows. */
#include "base/numbers.h"
#include "jit/codegen/gpu/gpu.h"
#include "jit/codegen/gpu/grouper.h"

enum {
  /* What one block does in about the time of a launch. Work is points times size. */
  SMALL_POINTS = 8 << 10,
  SMALL_WORK = 128 << 10,
  /* What it may do rather than leave the chip to a loop of launches, or to a fold in passes. */
  BLOCK_WORK = 512 << 10,
  LEAST_POINT_WORK = 4,
  MAX_RUN_SIZE = 500, /* of stages that share a kernel, in the units of op_cost */
  MAX_LOOP_SIZE = 3000,
  MAX_ROW_STAGES = 12,

  MAX_ROW_POINTS = 128 << 10,
  USUAL_BLOCK_POINTS = 4 << 10,
  MAX_BLOCK_POINTS = 32 << 10,
  FOLD_BIAS = 8,
};

buffer *add_temporary(gpu_grouper *g, kiln_dtype dtype, int64_t elements) {
  return add_buffer(g->buffers, dtype, elements, (plan_slot){.space = SPACE_TEMPORARY});
}

static double work_of(const stage *s) {
  return (double)stage_points(s, 0, s->rank) * (double)max64((int64_t)s->size, LEAST_POINT_WORK);
}

static bool is_small(const stage *s) {
  return stage_points(s, 0, s->rank) <= SMALL_POINTS && work_of(s) <= SMALL_WORK;
}

/* Whether one block should run all of a loop or branch. Adds the size of its code. */
static bool suits_one_block(const task *t, size_t *size) {
  if (t->stage) {
    *size += t->stage->size;
    return work_of(t->stage) <= BLOCK_WORK && !is_long_scatter(t->stage);
  }
  for (int b = 0; b < t->num_blocks; b++)
    for (size_t i = 0; i < t->blocks[b].count; i++)
      if (!suits_one_block(t->blocks[b].items[i], size)) return false;
  return t->blocks && *size <= MAX_LOOP_SIZE;
}

/* The threads that the largest stage could keep busy. Idle ones would slow a loop down, so where
 * there is one, only what is in it counts. */
static int64_t useful_threads(const block *tasks, bool is_in_loop) {
  int64_t threads = WARP;
  bool loops = holds_loop(tasks);
  for (size_t i = 0; i < tasks->count; i++) {
    const task *t = tasks->items[i];
    for (int b = 0; b < t->num_blocks; b++)
      threads = max64(threads, useful_threads(&t->blocks[b], is_in_loop || t->kind == TASK_LOOP));
    if (!t->stage || (loops && !is_in_loop)) continue;
    int64_t points = stage_points(t->stage, 0, t->stage->parallel);
    int pieces = t->stage->num_folds ? lay_out_fold(t->stage, points, MAX_THREADS).pieces : 1;
    threads = max64(threads, points * pieces);
  }
  return min64(ceil_pow2(threads), MAX_THREADS);
}

/* A fold's layout matters more than a map's. */
static double claim_of(const stage *s) {
  return work_of(s) * (s->num_folds ? FOLD_BIAS : 1);
}

/* A block takes about what the stage with the best claim would choose for itself. */
static void shape_gpu_rows(gpu_grouper *g, kernel *k) {
  collapse_rows(g->exprs, k);
  const stage *chief = stage_at(k, 0);
  for (size_t i = 1; i < k->tasks.count; i++)
    if (claim_of(stage_at(k, i)) > claim_of(chief)) chief = stage_at(k, i);
  block_shape how = preferred_shape(chief);
  int64_t count = stage_points(chief, 0, k->depth);
  k->workers = how.threads;
  k->rows = floor_pow2(how.share / stage_points(chief, k->depth, chief->parallel));
  if (k->tasks.count > 1) {
    int64_t points = row_points(k, k->depth);
    while (k->rows > 1 && k->rows * points > MAX_BLOCK_POINTS) k->rows /= 2;
    if (k->rows * points > USUAL_BLOCK_POINTS) k->workers = (int)max64(k->workers, USUAL_THREADS);
  }
  k->items = ceil_div(count, k->rows);
}

static void append_task(gpu_grouper *g, block *tasks, task t) {
  VEC_PUSH(g->arena, tasks, COPY_ARRAY(g->arena, task, &t, 1));
}

static void close_kernel(gpu_grouper *g) {
  kernel *k = g->open;
  if (!k) return;
  g->open = NULL;
  buffer *source = copied_buffer(k);
  if (source) {
    buffer *result = stage_at(k, 0)->outputs[0].buffer;
    append_task(g, &g->done, (task){.kind = TASK_COPY, .input = source, .result = result});
    return;
  }
  if (k->kind == KERNEL_SERIAL) {
    collapse_all(g->exprs, &k->tasks);
    k->workers = (int)useful_threads(&k->tasks, false);
  }
  if (k->kind == KERNEL_ROWS) shape_gpu_rows(g, k);
  if (k->kind == KERNEL_MATMUL) shape_product(g, k);
  append_task(g, &g->done, (task){.kind = TASK_KERNEL, .kernel = k});
}

void add_gpu_task(gpu_grouper *g, task t) {
  close_kernel(g);
  append_task(g, &g->done, t);
}

kernel *add_gpu_kernel(gpu_grouper *g, kernel k) {
  kernel *added = COPY_ARRAY(g->arena, kernel, &k, 1);
  added->splits = max64(k.splits, 1);
  add_gpu_task(g, (task){.kind = TASK_KERNEL, .kernel = added});
  return added;
}

static void admit(gpu_grouper *g, kernel *k, task t, size_t size) {
  append_task(g, &k->tasks, t);
  list_buffers(g->arena, k, &t);
  k->size += size;
}

void add_to_kernel(gpu_grouper *g, kernel *k, stage *s) {
  admit(g, k, (task){.kind = TASK_STAGE, .stage = s}, s->size);
}

kernel *add_stage_kernel(gpu_grouper *g, kernel_kind kind, stage *s, block_shape how) {
  int64_t groups = ceil_div(stage_points(s, 0, s->parallel), how.share);
  kernel *k = add_gpu_kernel(g, (kernel){.kind = kind,
                                         .depth = s->parallel,
                                         .rows = how.share,
                                         .items = groups * how.splits,
                                         .workers = how.threads,
                                         .splits = how.splits});
  add_to_kernel(g, k, s);
  return k;
}

static size_t count_buffers(const gpu_grouper *g, const task *t) {
  kernel alone = {0};
  list_buffers(g->arena, &alone, t);
  return alone.buffers.count;
}

static bool has_room(const gpu_grouper *g, kernel_kind kind, const task *t, size_t size) {
  const kernel *k = g->open;
  return k && k->kind == kind && k->size + size <= MAX_RUN_SIZE &&
         k->buffers.count + count_buffers(g, t) < MAX_PARAMETERS;
}

static void open_kernel(gpu_grouper *g, kernel_kind kind, const task *first) {
  close_kernel(g);
  g->open = NEW(g->arena, kernel);
  *g->open = (kernel){.kind = kind, .rows = 1, .items = 1, .splits = 1};
  begin_run(&g->runs, g->open, first);
}

static void group_small(gpu_grouper *g, task t, size_t size) {
  if (!has_room(g, KERNEL_SERIAL, &t, t.blocks ? 0 : size) || !extends_run(&g->runs, &t, size))
    open_kernel(g, KERNEL_SERIAL, &t);
  add_to_run(g->arena, &g->runs, &t);
  admit(g, g->open, t, size);
}

/* With few rows, each block has work that idle multiprocessors could have shared. */
static bool suits_rows(const stage *s, int depth) {
  double rows = (double)stage_points(s, 0, depth);
  return stage_points(s, depth, s->rank) <= MAX_ROW_POINTS &&
         work_of(s) / rows - work_of(s) / FULL_CHIP_BLOCKS <= BLOCK_WORK;
}

/* Whether it is a fold over what an earlier one has just read, as a mean and a mean square are. */
static bool folds_same_rows(const kernel *k, const stage *s) {
  for (size_t i = 0; i < k->tasks.count && s->num_folds; i++) {
    const stage *earlier = stage_at(k, i);
    if (!earlier->num_folds || earlier->parallel != s->parallel) continue;
    for (size_t a = 0; a < earlier->loads.count; a++)
      for (size_t b = 0; b < s->loads.count; b++)
        if (earlier->loads.items[a] == s->loads.items[b] &&
            depends_on(s->loads.items[b], s->rank - 1))
          return true;
  }
  return false;
}

static bool joins_rows(gpu_grouper *g, const task *t) {
  kernel *k = g->open;
  if (!has_room(g, KERNEL_ROWS, t, t->stage->size) || k->tasks.count == MAX_ROW_STAGES)
    return false;
  if (!must_follow(k, t->stage) && !folds_same_rows(k, t->stage)) return false;
  int depth = common_depth(g->exprs, k, t->stage);
  if (!depth || !suits_rows(t->stage, depth)) return false;
  for (size_t i = 0; i < k->tasks.count; i++)
    if (!suits_rows(stage_at(k, i), depth)) return false;
  k->depth = depth;
  return true;
}

static bool joins_product(const gpu_grouper *g, const task *t) {
  const kernel *k = g->open;
  return has_room(g, KERNEL_MATMUL, t, 0) && k->tasks.count == 1 &&
         is_epilogue(stage_at(k, 0), t->stage);
}

/* False if the stage is of the usual kind. */
static bool group_special(gpu_grouper *g, stage *s) {
  if (group_product(g, s) || group_transposition(g, s)) return true;
  s = stage_collapse(g->exprs, s, s->parallel);
  block_shape how = preferred_shape(s);
  if (how.splits > 1) group_split_fold(g, s, how);
  return how.splits > 1;
}

void group_stage(gpu_grouper *g, stage *s) {
  task t = {.kind = TASK_STAGE, .stage = s};
  note_widening(g, s);
  if (is_long_scatter(s)) {
    group_long_scatter(g, s);
    return;
  }
  if (joins_product(g, &t)) {
    add_to_kernel(g, g->open, s);
    return;
  }
  if (!is_small(s) && group_special(g, s)) return;
  if (!joins_rows(g, &t)) {
    if (is_small(s) || !s->parallel) {
      group_small(g, t, s->size);
      return;
    }
    open_kernel(g, KERNEL_ROWS, &t);
    g->open->depth = s->parallel;
  }
  add_to_kernel(g, g->open, s);
}

gpu_grouper inner_grouper(gpu_grouper *outer) {
  return (gpu_grouper){.exprs = outer->exprs,
                       .arena = outer->arena,
                       .buffers = outer->buffers,
                       .widened = outer->widened};
}

block finish_grouping(gpu_grouper *g) {
  close_kernel(g);
  return g->done;
}

static block group_tasks(gpu_grouper g, const block *tasks) {
  for (size_t i = 0; i < tasks->count; i++) {
    task *t = tasks->items[i];
    size_t size = 0;
    if (t->stage) {
      group_stage(&g, t->stage);
    } else if (t->kind == TASK_ARGSORT) {
      group_argsort(&g, t->input, t->result, t->length);
    } else if (suits_one_block(t, &size) && count_buffers(&g, t) < MAX_PARAMETERS) {
      group_small(&g, *t, size);
    } else {
      for (int b = 0; b < t->num_blocks; b++)
        t->blocks[b] = group_tasks(inner_grouper(&g), &t->blocks[b]);
      add_gpu_task(&g, *t);
    }
  }
  return finish_grouping(&g);
}

kiln_status group_for_gpu(expr_pool *p, buffer_set *buffers, block *tasks, kiln_error *err) {
  buffer_list widened = {0};
  gpu_grouper g = {.exprs = p, .arena = p->arena, .buffers = buffers, .widened = &widened};
  *tasks = group_tasks(g, tasks);
  if (place_gpu_buffers(p, buffers, tasks)) return KILN_OK;
  return FAIL(err, KILN_UNSUPPORTED,
              "an op has more than the %d tensors that a GPU's kernel can take", MAX_PARAMETERS);
}
