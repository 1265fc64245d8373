/* The emitter's levels: scopes, loops and branches. */
#include "jit/codegen/emitter.h"

static LLVMBasicBlockRef new_block(const emitter *em) {
  return LLVMAppendBasicBlockInContext(em->unit->context, em->function, "");
}

int top_level(const emitter *em) {
  return (int)em->levels.count - 1;
}

void build_at(emitter *em, int depth) {
  level *levels = em->levels.items;
  while (!levels[depth].block) depth--;
  if (depth == em->building) return;
  levels[em->building].block = LLVMGetInsertBlock(em->builder);
  LLVMPositionBuilderAtEnd(em->builder, levels[depth].block);
  em->building = depth;
}

static void push_level(emitter *em, LLVMBasicBlockRef start) {
  VEC_PUSH(em->exprs->arena, &em->levels, (level){start, ++em->serials});
  build_at(em, top_level(em));
}

/* Leaves the builder where the closed level was entered from, with its way in still to be made. */
static void pop_level(emitter *em) {
  build_at(em, top_level(em) - 1);
  em->levels.count--;
}

void emitter_start(emitter *em, llvm_unit *unit, expr_pool *exprs, LLVMValueRef function) {
  *em = (emitter){.unit = unit,
                  .builder = unit->builder,
                  .exprs = exprs,
                  .function = function,
                  .load = emit_load,
                  .index_type = value_type(unit, KILN_I64, 1),
                  .pointer_type = LLVMPointerTypeInContext(unit->context, 0)};
  LLVMBasicBlockRef entry = new_block(em);
  LLVMPositionBuilderAtEnd(em->builder, entry);
  push_level(em, entry);
}

void open_level(emitter *em) {
  push_level(em, NULL);
}

void close_level(emitter *em) {
  pop_level(em);
}

LLVMValueRef index_value(const emitter *em, int64_t number) {
  return LLVMConstInt(em->index_type, (uint64_t)number, true);
}

loop open_loop(emitter *em, LLVMValueRef first, LLVMValueRef last, int64_t step) {
  loop l = {.first = first, .last = last, .step = index_value(em, step), .header = new_block(em)};
  push_level(em, l.header);
  l.counter = LLVMBuildPhi(em->builder, em->index_type, "i");
  return l;
}

static void enter_if(emitter *em, LLVMValueRef condition, LLVMBasicBlockRef inside,
                     LLVMBasicBlockRef after) {
  if (LLVMIsAConstantInt(condition) && LLVMConstIntGetZExtValue(condition))
    LLVMBuildBr(em->builder, inside);
  else
    LLVMBuildCondBr(em->builder, condition, inside, after);
  LLVMPositionBuilderAtEnd(em->builder, after);
}

void close_loop(emitter *em, const loop *l) {
  LLVMBuilderRef b = em->builder;
  LLVMBasicBlockRef after = new_block(em), latch = LLVMGetInsertBlock(b);
  /* The freeze hides the counter from loop strength reduction, which takes up to half the time to
   * compile an unrolled nest and finds little in addresses whose invariant parts are hoisted. */
  LLVMValueRef next = LLVMBuildFreeze(b, LLVMBuildAdd(b, l->counter, l->step, ""), "");
  LLVMBuildCondBr(b, LLVMBuildICmp(b, LLVMIntSLE, next, l->last, ""), l->header, after);
  pop_level(em);
  LLVMAddIncoming(l->counter, (LLVMValueRef[]){l->first, next},
                  (LLVMBasicBlockRef[]){LLVMGetInsertBlock(b), latch}, 2);
  enter_if(em, LLVMBuildICmp(b, LLVMIntSLE, l->first, l->last, ""), l->header, after);
}

branch open_branch(emitter *em, LLVMValueRef condition) {
  branch b = {condition, new_block(em)};
  push_level(em, b.taken);
  return b;
}

void close_repeating_branch(emitter *em, const branch *b, LLVMValueRef again) {
  LLVMBasicBlockRef after = new_block(em);
  if (again)
    LLVMBuildCondBr(em->builder, again, b->taken, after);
  else
    LLVMBuildBr(em->builder, after);
  pop_level(em);
  enter_if(em, b->condition, b->taken, after);
}

void close_branch(emitter *em, const branch *b) {
  close_repeating_branch(em, b, NULL);
}

LLVMValueRef stack_slot(emitter *em, LLVMTypeRef type) {
  LLVMBasicBlockRef here = LLVMGetInsertBlock(em->builder);
  LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(em->function);
  LLVMPositionBuilder(em->builder, entry, LLVMGetFirstInstruction(entry));
  LLVMValueRef slot = LLVMBuildAlloca(em->builder, type, "");
  LLVMPositionBuilderAtEnd(em->builder, here);
  return slot;
}
