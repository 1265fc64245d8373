/* A kernel as an entry point: its buffers, its tasks, and the barriers between them. */
#include "base/numbers.h"
#include "jit/codegen/gpu/gpu.h"
#include "jit/codegen/gpu/grouper.h"
#include "jit/codegen/gpu/threads.h"
#include "jit/llvm/versions.h"

enum {
  TRIPS_PER_POLL = 1024, /* the cancel flag may be as far away as the host's memory */
  NARROW_COUNT = 1 << 29,
};

typedef struct entry {
  gpu_emitter gpu;
  LLVMValueRef cancel_flag, trips, is_cancelled; /* the last two are registers */
  LLVMValueRef seen_flag;                        /* in shared memory */
} entry;

static void forget_accesses(gpu_emitter *g) {
  for (size_t i = 0; i < g->homes.count; i++)
    g->homes.items[i].read_since_barrier = g->homes.items[i].written_since_barrier = false;
}

static void wait_for_block(gpu_emitter *g) {
  emit_barrier(g);
  forget_accesses(g);
}

/* Waits if any thread may still be at work on memory. */
static void settle(gpu_emitter *g) {
  for (size_t i = 0; i < g->homes.count; i++)
    if (g->homes.items[i].read_since_barrier || g->homes.items[i].written_since_barrier)
      wait_for_block(g);
}

static void wait_if_needed(void *state, access a) {
  const home *h = home_of(state, a.buffer);
  if (h->written_since_barrier || (a.is_write && h->read_since_barrier)) wait_for_block(state);
}

static void note_access(void *state, access a) {
  home *h = home_of(state, a.buffer);
  if (h->in_registers || !h->is_written) return;
  *(a.is_write ? &h->written_since_barrier : &h->read_since_barrier) = true;
}

static void order_after_earlier(gpu_emitter *g, const task *t) {
  visit_accesses(t, wait_if_needed, g);
  visit_accesses(t, note_access, g);
}

static void emit_gpu_stage(gpu_emitter *g, const stage *s, bool is_alone) {
  begin_stage(g, s, is_alone ? 1 : g->kernel->workers, share_of(g->kernel, s));
  if (s->num_folds)
    emit_gpu_fold(g);
  else
    emit_gpu_map(g);
  end_stage(g);
}

static LLVMValueRef read_input(gpu_emitter *g, const task *t) {
  order_after_earlier(g, &(task){.input = t->input});
  begin_stage(g, &(stage){0}, 1, 1);
  expr_pool *p = g->em.exprs;
  LLVMValueRef v = evaluate(&g->em, expr_load(p, t->input, index_constant(p, 0), NULL)).llvm;
  end_stage(g);
  return v;
}

/* One thread reads the flag for all, since they must leave the loop together. */
static num is_still_wanted(entry *e) {
  gpu_emitter *g = &e->gpu;
  LLVMTypeRef word = value_type(g->em.unit, KILN_I32, 1);
  num trips = add(gpu_number(g, read_register(g, e->trips)), 1);
  write_register(g, e->trips, trips.value);
  guarded is_due = open_guard(g, eq(bit_and(trips, TRIPS_PER_POLL - 1), 0));
  guarded reader = open_guard(g, eq(g->thread, 0));
  LLVMValueRef flag = LLVMBuildLoad2(g->em.builder, word, e->cancel_flag, "");
  LLVMSetVolatile(flag, true);
  LLVMBuildStore(g->em.builder, flag, e->seen_flag);
  close_guard(g, &reader);
  emit_barrier(g);
  write_register(g, e->is_cancelled, LLVMBuildLoad2(g->em.builder, word, e->seen_flag, ""));
  emit_barrier(g);
  close_guard(g, &is_due);
  return eq(gpu_number(g, read_register(g, e->is_cancelled)), 0);
}

static void emit_tasks(entry *e, const block *tasks);

/* Every way into and out of the body has nothing pending but the read of the condition. */
static void emit_while(entry *e, const task *t) {
  gpu_emitter *g = &e->gpu;
  settle(g);
  branch body = open_branch(&g->em, read_input(g, t));
  emit_tasks(e, &t->blocks[0]);
  settle(g);
  num again = gpu_number(g, read_input(g, t));
  close_repeating_branch(&g->em, &body, bit_and(again, is_still_wanted(e)).value);
}

static void emit_cases(entry *e, const task *t) {
  gpu_emitter *g = &e->gpu;
  num index = gpu_number(g, read_input(g, t));
  settle(g);
  for (int arm = 0; arm < t->num_blocks; arm++) {
    bool is_last = arm == t->num_blocks - 1;
    branch taken =
        open_branch(&g->em, (is_last ? bit_not(lt_unsigned(index, arm)) : eq(index, arm)).value);
    emit_tasks(e, &t->blocks[arm]);
    settle(g);
    close_branch(&g->em, &taken);
  }
}

static void emit_tasks(entry *e, const block *tasks) {
  gpu_emitter *g = &e->gpu;
  for (size_t i = 0; i < tasks->count; i++) {
    const task *t = tasks->items[i];
    if (t->kind == TASK_LOOP) {
      emit_while(e, t);
    } else if (t->kind == TASK_BRANCH) {
      emit_cases(e, t);
    } else {
      order_after_earlier(g, t);
      emit_gpu_stage(g, t->stage, is_replicated(g->kernel, t->stage));
    }
  }
}

static void copy_mirror(gpu_emitter *g, buffer *to, buffer *from) {
  expr_pool *p = g->em.exprs;
  stage copy = {.num_outputs = 1};
  expr index = append_variable(p, &copy, to->elements);
  copy.parallel = copy.rank;
  copy.outputs = &(output){.buffer = to, .index = index, .value = expr_load(p, from, index, NULL)};
  stage *s = stage_finish(p->arena, &copy);
  order_after_earlier(g, &(task){.stage = s});
  emit_gpu_stage(g, s, home_of(g, from)->in_registers || home_of(g, to)->in_registers);
}

static home home_on_chip(gpu_emitter *g, const kernel_buffer *b) {
  const kernel *k = g->kernel;
  home h = {b->buffer, .is_written = true};
  size_t size = kiln_dtype_size(b->buffer->dtype);
  if (b->residence == IN_STACK || b->residence == MIRRORED) {
    LLVMTypeRef element =
        value_type(g->em.unit, b->buffer->dtype == KILN_BOOL ? KILN_U8 : b->buffer->dtype, 1);
    h.pointer = stack_slot(&g->em, LLVMArrayType2(element, (uint64_t)b->buffer->elements));
    h.in_registers = true;
    return h;
  }
  h.part =
      b->buffer->elements / (k->depth ? stage_points(stage_at(k, 0), 0, k->depth) : 1) * k->rows;
  h.pointer = shared_memory(g, (size_t)h.part * size);
  return h;
}

static bool is_mirrored(const kernel_buffer *b) {
  return b->residence == MIRRORED || b->residence == STAGED;
}

/* Returns, for each mirrored buffer, a twin that stands for it in global memory. */
static buffer *find_homes(entry *e) {
  gpu_emitter *g = &e->gpu;
  const kernel *k = g->kernel;
  arena *a = g->em.exprs->arena;
  buffer *twins = NEW_ARRAY(a, buffer, k->buffers.count);
  unsigned passed = 0;
  for (size_t i = 0; i < k->buffers.count; i++) {
    const kernel_buffer *b = &k->buffers.items[i];
    twins[i] = *b->buffer;
    if (b->residence != IN_MEMORY && k->kind != KERNEL_MATMUL)
      VEC_PUSH(a, &g->homes, home_on_chip(g, b));
    if (!is_passed_in(b)) continue;
    LLVMValueRef pointer = LLVMGetParam(g->em.function, passed++);
    if (b->buffer->slot.space == SPACE_CANCEL_FLAG) e->cancel_flag = pointer;
    VEC_PUSH(a, &g->homes,
             (home){is_mirrored(b) ? &twins[i] : b->buffer, pointer, b->origin,
                    .is_written = b->is_written});
  }
  return twins;
}

static void emit_stages(entry *e, buffer *twins) {
  gpu_emitter *g = &e->gpu;
  const kernel *k = g->kernel;
  size_t exchanged = exchange_bytes(k, &k->tasks);
  if (exchanged) g->exchange = shared_memory(g, exchanged);
  if (e->cancel_flag) {
    e->trips = new_register(g, value_constant(g->em.unit, KILN_I32, 1, 0));
    e->is_cancelled = new_register(g, value_constant(g->em.unit, KILN_I32, 1, 0));
    e->seen_flag = shared_memory(g, sizeof(int32_t));
  }
  const kernel_buffer *buffers = k->buffers.items;
  for (size_t i = 0; i < k->buffers.count; i++)
    if (is_mirrored(&buffers[i])) copy_mirror(g, buffers[i].buffer, &twins[i]);
  emit_tasks(e, &k->tasks);
  for (size_t i = 0; i < k->buffers.count; i++)
    if (is_mirrored(&buffers[i]) && buffers[i].is_written)
      copy_mirror(g, &twins[i], buffers[i].buffer);
}

/* Counters take 32 bits unless they may need more. An element's index decides for itself. */
static bool counts_far(const kernel *k) {
  if (k->kind == KERNEL_SERIAL) return false;
  if (!k->tasks.count) return k->rows * k->columns > NARROW_COUNT / 2;
  for (size_t i = 0; i < k->tasks.count; i++) {
    const stage *s = stage_at(k, i);
    if (max64(stage_points(s, 0, s->parallel), stage_points(s, s->parallel, s->rank)) >
        NARROW_COUNT)
      return true;
  }
  return false;
}

static LLVMValueRef add_entry_point(llvm_unit *unit, arena *a, const kernel *k, const char *name) {
  LLVMTypeRef *parameters = NEW_ARRAY(a, LLVMTypeRef, k->buffers.count);
  unsigned count = 0;
  for (size_t i = 0; i < k->buffers.count; i++)
    if (is_passed_in(&k->buffers.items[i]))
      parameters[count++] = LLVMPointerTypeInContext(unit->context, GLOBAL_SPACE);
  LLVMTypeRef type =
      LLVMFunctionType(LLVMVoidTypeInContext(unit->context), parameters, count, false);
  LLVMValueRef function = unit_add_function(unit, name, type);
  unit_add_attribute(unit, function, "convergent");
  mark_gpu_kernel(function, k->workers);
  return function;
}

void emit_gpu_kernel(llvm_unit *unit, expr_pool *p, const kernel *k, const char *name) {
  entry e = {.gpu.kernel = k};
  gpu_emitter *g = &e.gpu;
  emitter_start(&g->em, unit, p, add_entry_point(unit, p->arena, k, name));
  g->em.load = emit_gpu_load;
  g->em.lanes = (lane_state){.variable = -1, .count = 1, .active = 1, .step = 1};
  if (!counts_far(k)) g->em.index_type = value_type(unit, KILN_I32, 1);
  g->thread = gpu_number(g, special_register(g, "llvm.nvvm.read.ptx.sreg.tid.x"));
  num number = k->kind == KERNEL_SERIAL
                   ? index_number(g, 0)
                   : gpu_number(g, special_register(g, "llvm.nvvm.read.ptx.sreg.ctaid.x"));
  g->group = quotient_of(number, k->splits);
  g->split = remainder_of(number, k->splits);
  buffer *twins = find_homes(&e);
  if (k->kind == KERNEL_SORT)
    emit_tile_sort(g);
  else if (k->kind == KERNEL_MERGE)
    emit_merge(g);
  else if (k->kind == KERNEL_MATMUL)
    emit_gpu_matmul(g);
  else
    emit_stages(&e, twins);
  LLVMBuildRetVoid(g->em.builder);
}
