/* Where each kernel keeps its buffers. What no other step touches stays on the chip if it fits. */
#include "base/numbers.h"
#include "jit/codegen/gpu/grouper.h"

enum {
  REGISTER_ELEMENTS = 8,
  REPLICATED_POINTS = 16,
  REPLICATED_WORK = 200, /* points times size; past this a barrier is cheaper than the copies */
};

bool holds_loop(const block *tasks) {
  for (size_t i = 0; i < tasks->count; i++) {
    const task *t = tasks->items[i];
    if (t->kind == TASK_LOOP) return true;
    for (int b = 0; b < t->num_blocks; b++)
      if (holds_loop(&t->blocks[b])) return true;
  }
  return false;
}

static kernel_buffer *entry_of(const kernel *k, const buffer *b) {
  return &k->buffers.items[kernel_buffer_position(k, b)];
}

static bool is_in_registers(const kernel_buffer *b) {
  return b->residence == IN_STACK || b->residence == MIRRORED;
}

static bool is_private(const kernel_buffer *b) {
  return b->buffer->slot.space == SPACE_TEMPORARY && b->buffer->accesses == 1;
}

/* One thread does its stores to memory, so the others must not be reading there. */
bool is_replicated(const kernel *k, const stage *s) {
  int64_t points = stage_points(s, 0, s->rank);
  bool is_tiny =
      points == 1 || (points <= REPLICATED_POINTS && points * (int64_t)s->size <= REPLICATED_WORK);
  if (!is_tiny || (!s->num_folds && s->rank > s->parallel)) return false;
  bool needs_registers = false;
  for (size_t i = 0; i < stage_num_accesses(s); i++) {
    access a = stage_access(s, i);
    if (is_in_registers(entry_of(k, a.buffer)))
      needs_registers |= a.is_write || a.index->kind != EXPR_CONSTANT;
    else if (a.is_write && stage_reads(s, a.buffer))
      return false;
  }
  return needs_registers;
}

/* Registers cannot be indexed, and no thread can write another's. */
static bool evict_for_stage(kernel *k, const stage *s) {
  bool evicted = false;
  bool is_unrolled = is_replicated(k, s);
  for (size_t i = 0; i < stage_num_accesses(s); i++) {
    access a = stage_access(s, i);
    kernel_buffer *b = entry_of(k, a.buffer);
    bool is_fixed =
        is_unrolled ? !a.index->reads_memory : !a.is_write && a.index->kind == EXPR_CONSTANT;
    if (is_fixed || !is_in_registers(b)) continue;
    b->residence = IN_MEMORY;
    evicted = true;
  }
  return evicted;
}

static bool evict_for_tasks(kernel *k, const block *tasks) {
  bool evicted = false;
  for (size_t i = 0; i < tasks->count; i++) {
    const task *t = tasks->items[i];
    if (t->stage) evicted |= evict_for_stage(k, t->stage);
    for (int b = 0; b < t->num_blocks; b++) evicted |= evict_for_tasks(k, &t->blocks[b]);
  }
  return evicted;
}

static void place_in_registers(kernel *k) {
  bool loops = holds_loop(&k->tasks);
  for (size_t i = 0; i < k->buffers.count; i++) {
    kernel_buffer *b = &k->buffers.items[i];
    if (b->buffer->elements > REGISTER_ELEMENTS) continue;
    b->residence = is_private(b) ? IN_STACK : loops ? MIRRORED : IN_MEMORY;
  }
  while (evict_for_tasks(k, &k->tasks)) continue;
}

static void place_in_shared_memory(expr_pool *p, kernel *k) {
  size_t used = exchange_bytes(k, &k->tasks) +
                2 * (size_t)VECTOR_BYTES; /* for the cancel flag, and for padding */
  bool loops = holds_loop(&k->tasks);
  for (size_t i = 0; i < k->buffers.count; i++) {
    kernel_buffer *b = &k->buffers.items[i];
    bool is_state = loops && b->is_written && b->buffer->reads;
    if (b->residence != IN_MEMORY || !(is_private(b) || is_state)) continue;
    int64_t elements = k->depth ? rows_private_elements(p, k, b->buffer) : b->buffer->elements;
    size_t size =
        (size_t)round_up(elements * (int64_t)kiln_dtype_size(b->buffer->dtype), VECTOR_BYTES);
    if (!size || used + size > SHARED_BYTES) continue;
    b->residence = is_private(b) ? IN_SCRATCH : STAGED;
    used += size;
  }
}

static bool place_in_kernel(expr_pool *p, buffer *cancel_flag, kernel *k) {
  if (k->kind == KERNEL_SERIAL) place_in_registers(k);
  if (k->kind == KERNEL_SERIAL || (k->kind == KERNEL_ROWS && k->tasks.count > 1))
    place_in_shared_memory(p, k);
  if (k->kind == KERNEL_MATMUL && k->tasks.count > 1) {
    kernel_buffer *c = entry_of(k, stage_at(k, 0)->outputs[0].buffer);
    if (is_private(c) && !stage_writes(stage_at(k, 1), c->buffer)) c->residence = IN_STACK;
  }
  if (k->tasks.count) find_origins(k, VECTOR_BYTES);
  if (holds_loop(&k->tasks))
    VEC_PUSH(p->arena, &k->buffers, (kernel_buffer){.buffer = cancel_flag});
  return k->buffers.count <= MAX_PARAMETERS;
}

static void count_access(void *state, access a) {
  (void)state;
  a.buffer->accesses++;
}

/* Leaves in each buffer's `accesses` the number of steps that touch it. */
static void count_steps(const block *tasks) {
  for (size_t i = 0; i < tasks->count; i++) {
    task alone = *tasks->items[i];
    for (int b = 0; b < alone.num_blocks; b++) count_steps(&alone.blocks[b]);
    alone.num_blocks = 0;
    visit_accesses(&alone, count_access, NULL);
    for (size_t b = 0; alone.kernel && b < alone.kernel->buffers.count; b++)
      alone.kernel->buffers.items[b].buffer->accesses++;
  }
}

static bool place_in_tasks(expr_pool *p, buffer *cancel_flag, const block *tasks) {
  for (size_t i = 0; i < tasks->count; i++) {
    const task *t = tasks->items[i];
    if (t->kernel && !place_in_kernel(p, cancel_flag, t->kernel)) return false;
    for (int b = 0; b < t->num_blocks; b++)
      if (!place_in_tasks(p, cancel_flag, &t->blocks[b])) return false;
  }
  return true;
}

bool place_gpu_buffers(expr_pool *p, buffer_set *buffers, const block *tasks) {
  for (size_t i = 0; i < buffers->all.count; i++) buffers->all.items[i]->accesses = 0;
  count_steps(tasks);
  buffer *cancel_flag = add_buffer(buffers, KILN_I32, 1, (plan_slot){.space = SPACE_CANCEL_FLAG});
  return place_in_tasks(p, cancel_flag, tasks);
}
