/* A kernel as a function: its buffers, its loop over items, and its tasks. */
#include "base/numbers.h"
#include "jit/codegen/cpu/cpu.h"
#include "jit/codegen/cpu/matmul.h"
#include "jit/codegen/cpu/nest.h"

enum { PARAMETER_BUFFERS, PARAMETER_BEGIN, PARAMETER_END, PARAMETER_SCRATCH, PARAMETER_CANCELLED };

static LLVMValueRef passed_pointer(emitter *em, int64_t position) {
  LLVMValueRef index = index_value(em, position);
  LLVMValueRef entry = LLVMBuildGEP2(em->builder, em->pointer_type,
                                     LLVMGetParam(em->function, PARAMETER_BUFFERS), &index, 1, "");
  return LLVMBuildLoad2(em->builder, em->pointer_type, entry, "");
}

static LLVMValueRef stack_buffer(emitter *em, const buffer *b) {
  kiln_dtype stored = b->dtype == KILN_BOOL ? KILN_U8 : b->dtype;
  LLVMValueRef slot =
      stack_slot(em, LLVMArrayType2(value_type(em->unit, stored, 1), (uint64_t)b->elements));
  LLVMSetAlignment(slot, (unsigned)min64(ceil_pow2((int64_t)buffer_bytes(b)), PLAN_ALIGNMENT));
  return slot;
}

static void copy_buffer(emitter *em, const buffer *b, LLVMValueRef to, LLVMValueRef from) {
  LLVMBuildMemCpy(em->builder, to, 1, from, 1, index_value(em, (int64_t)buffer_bytes(b)));
}

static void bind_buffers(emitter *em, const kernel *k) {
  int64_t passed = 0;
  for (size_t i = 0; i < k->buffers.count; i++) {
    const kernel_buffer *b = &k->buffers.items[i];
    LLVMValueRef outside = is_passed_in(b) ? passed_pointer(em, passed++) : NULL, pointer;
    if (b->residence == IN_SCRATCH)
      pointer = element_pointer(em, KILN_U8, LLVMGetParam(em->function, PARAMETER_SCRATCH),
                                index_value(em, (int64_t)b->scratch_offset));
    else if (b->residence == IN_MEMORY)
      pointer = element_pointer(em, b->buffer->dtype, outside, index_value(em, -b->origin));
    else
      pointer = stack_buffer(em, b->buffer);
    if (b->residence == MIRRORED) copy_buffer(em, b->buffer, pointer, outside);
    bind_buffer(em, b->buffer, pointer);
  }
}

static void write_back_mirrors(emitter *em, const kernel *k) {
  int64_t passed = 0;
  for (size_t i = 0; i < k->buffers.count; i++) {
    const kernel_buffer *b = &k->buffers.items[i];
    if (b->residence == MIRRORED && b->is_written)
      copy_buffer(em, b->buffer, passed_pointer(em, passed), buffer_pointer(em, b->buffer));
    passed += is_passed_in(b);
  }
}

static void emit_tasks(emitter *em, const block *tasks);

static LLVMValueRef read_input(emitter *em, const task *t) {
  return load_scalar(em, t->input->dtype, buffer_pointer(em, t->input));
}

/* One load and a branch that is never taken, off the loop's critical path. */
static LLVMValueRef is_still_wanted(emitter *em) {
  LLVMValueRef flag = LLVMBuildLoad2(em->builder, value_type(em->unit, KILN_I32, 1),
                                     LLVMGetParam(em->function, PARAMETER_CANCELLED), "");
  LLVMSetOrdering(flag, LLVMAtomicOrderingMonotonic);
  return LLVMBuildIsNull(em->builder, flag, "");
}

static void emit_while(emitter *em, const task *t) {
  branch body = open_branch(em, read_input(em, t));
  emit_tasks(em, &t->blocks[0]);
  LLVMValueRef again = read_input(em, t);
  close_repeating_branch(em, &body, LLVMBuildAnd(em->builder, again, is_still_wanted(em), ""));
}

static void emit_cases(emitter *em, const task *t) {
  LLVMValueRef index = read_input(em, t);
  for (int arm = 0; arm < t->num_blocks; arm++) {
    LLVMIntPredicate test = arm == t->num_blocks - 1 ? LLVMIntUGE : LLVMIntEQ;
    LLVMValueRef number = value_constant(em->unit, KILN_I32, 1, (scalar)arm);
    branch taken = open_branch(em, LLVMBuildICmp(em->builder, test, index, number, ""));
    emit_tasks(em, &t->blocks[arm]);
    close_branch(em, &taken);
  }
}

static void emit_tasks(emitter *em, const block *tasks) {
  for (size_t i = 0; i < tasks->count; i++) {
    const task *t = tasks->items[i];
    if (t->kind == TASK_LOOP) {
      emit_while(em, t);
    } else if (t->kind == TASK_BRANCH) {
      emit_cases(em, t);
    } else {
      tile all = whole_stage(t->stage);
      emit_stage(em, t->stage, &all);
    }
  }
}

/* A private buffer holds only this item's rows, but is still indexed as if it were whole. */
static void shift_private_buffers(emitter *em, const kernel *k, const tile *t) {
  const stage *s = k->tasks.items[0]->stage;
  LLVMBuilderRef b = em->builder;
  LLVMValueRef row = tile_start(em, t, 0);
  for (int v = 1; v < k->depth; v++)
    row = LLVMBuildAdd(b, LLVMBuildMul(b, row, index_value(em, s->extents[v]), ""),
                       tile_start(em, t, v), "");
  for (size_t i = 0; i < k->buffers.count; i++) {
    const buffer *private = k->buffers.items[i].buffer;
    if (k->buffers.items[i].residence != IN_SCRATCH) continue;
    LLVMValueRef back = index_value(em, -private->elements / stage_points(s, 0, k->depth));
    bind_buffer(em, private,
                element_pointer(em, private->dtype, buffer_pointer(em, private),
                                LLVMBuildMul(b, row, back, "")));
  }
}

static void emit_rows_item(emitter *em, const kernel *k, LLVMValueRef item) {
  int64_t sizes[MAX_VARIABLES];
  for (int v = 0; v < k->depth; v++) sizes[v] = v == k->depth - 1 ? k->rows : 1;
  tile rows = whole_stage(k->tasks.items[0]->stage);
  cut_tile_for_item(em, &rows, item, sizes, k->depth);
  shift_private_buffers(em, k, &rows);
  for (size_t i = 0; i < k->tasks.count; i++) {
    const stage *s = k->tasks.items[i]->stage;
    for (int v = k->depth; v < s->rank; v++) rows.sizes[v] = s->extents[v];
    emit_stage(em, s, &rows);
  }
}

static void emit_items(emitter *em, const kernel *k) {
  LLVMValueRef end = LLVMGetParam(em->function, PARAMETER_END);
  loop items = open_loop(em, LLVMGetParam(em->function, PARAMETER_BEGIN),
                         LLVMBuildNSWSub(em->builder, end, index_value(em, 1), ""), 1);
  if (k->kind == KERNEL_ROWS)
    emit_rows_item(em, k, items.counter);
  else
    emit_matmul_item(em, k, items.counter, LLVMGetParam(em->function, PARAMETER_SCRATCH));
  close_loop(em, &items);
}

void emit_cpu_kernel(llvm_unit *unit, expr_pool *p, const kernel *k, const char *name) {
  LLVMTypeRef pointer = LLVMPointerTypeInContext(unit->context, 0);
  LLVMTypeRef index = value_type(unit, KILN_I64, 1);
  LLVMTypeRef type =
      LLVMFunctionType(LLVMVoidTypeInContext(unit->context),
                       (LLVMTypeRef[]){pointer, index, index, pointer, pointer}, 5, false);
  emitter em;
  emitter_start(&em, unit, p, unit_add_function(unit, name, type));
  bind_buffers(&em, k);
  if (k->kind == KERNEL_SERIAL)
    emit_tasks(&em, &k->tasks);
  else
    emit_items(&em, k);
  write_back_mirrors(&em, k);
  LLVMBuildRetVoid(em.builder);
}

/* Accumulators and small buffers are stack slots, which SROA turns into registers. */
const char *cpu_kernel_passes(const kernel *k) {
  if (k->kind == KERNEL_SERIAL) return "sroa,early-cse";
  for (size_t i = 0; i < k->tasks.count; i++)
    if (k->tasks.items[i]->stage->num_folds) return "sroa";
  return NULL;
}
