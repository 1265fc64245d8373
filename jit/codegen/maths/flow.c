#include "jit/codegen/maths/flow.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

enum { MAX_ARITY = 2 };

static LLVMBasicBlockRef here(const llvm_unit *unit) {
  return LLVMGetInsertBlock(unit->builder);
}

static LLVMBasicBlockRef new_block(llvm_unit *unit, const char *name) {
  LLVMBasicBlockRef block = LLVMCreateBasicBlockInContext(unit->context, name);
  LLVMInsertExistingBasicBlockAfterInsertBlock(unit->builder, block);
  return block;
}

static LLVMValueRef any_lane(num mask) {
  return lanes_of(mask) == 1 ? mask.value : intrinsic("llvm.vector.reduce.or", mask).value;
}

/* Keeps the first successor, and the spills that it needs, off the usual path. */
static void mark_rare(llvm_unit *unit, LLVMValueRef branch) {
  LLVMContextRef context = unit->context;
  LLVMTypeRef i32 = LLVMInt32TypeInContext(context);
  LLVMMetadataRef weights[] = {
      LLVMMDStringInContext2(context, "branch_weights", strlen("branch_weights")),
      LLVMValueAsMetadata(LLVMConstInt(i32, 1, false)),
      LLVMValueAsMetadata(LLVMConstInt(i32, 1 << 20, false))};
  LLVMMetadataRef node = LLVMMDNodeInContext2(context, weights, COUNT_OF(weights));
  LLVMSetMetadata(branch, LLVMGetMDKindIDInContext(context, "prof", strlen("prof")),
                  LLVMMetadataAsValue(context, node));
}

detour detour_begin(num needed, likelihood how_often) {
  llvm_unit *unit = needed.unit;
  detour d = {.from = here(unit), .join = new_block(unit, "join")};
  LLVMBasicBlockRef first = new_block(unit, "detour");
  LLVMValueRef branch = LLVMBuildCondBr(unit->builder, any_lane(needed), first, d.join);
  if (how_often == RARE) mark_rare(unit, branch);
  LLVMPositionBuilderAtEnd(unit->builder, first);
  return d;
}

void detour_end(detour *d, llvm_unit *unit) {
  d->last = here(unit);
  LLVMBuildBr(unit->builder, d->join);
  LLVMPositionBuilderAtEnd(unit->builder, d->join);
}

static num phi_of(num first, LLVMBasicBlockRef from) {
  LLVMValueRef phi = LLVMBuildPhi(first.unit->builder, LLVMTypeOf(first.value), "");
  LLVMAddIncoming(phi, &first.value, &from, 1);
  return num_of(first.unit, phi);
}

num detour_merge(const detour *d, num taken, num skipped) {
  num merged = phi_of(taken, d->last);
  LLVMBasicBlockRef from = d->from;
  LLVMAddIncoming(merged.value, &skipped.value, &from, 1);
  return merged;
}

repeat repeat_begin(llvm_unit *unit) {
  repeat r = {here(unit), new_block(unit, "repeat")};
  LLVMBuildBr(unit->builder, r.top);
  LLVMPositionBuilderAtEnd(unit->builder, r.top);
  return r;
}

num repeat_variable(const repeat *r, num initial) {
  return phi_of(initial, r->from);
}

num repeat_update(num variable, num next) {
  LLVMBasicBlockRef bottom = here(next.unit);
  LLVMAddIncoming(variable.value, &next.value, &bottom, 1);
  return next;
}

void repeat_while(const repeat *r, num again) {
  LLVMBasicBlockRef done = new_block(again.unit, "done");
  LLVMBuildCondBr(again.unit->builder, any_lane(again), r->top, done);
  LLVMPositionBuilderAtEnd(again.unit->builder, done);
}

static LLVMValueRef define_fallback(llvm_unit *unit, const fallback *f, const char *name,
                                    LLVMTypeRef type) {
  LLVMTypeRef parameters[MAX_ARITY] = {type, type};
  LLVMValueRef function =
      unit_add_function(unit, name, LLVMFunctionType(type, parameters, (unsigned)f->arity, false));
  LLVMSetLinkage(function, LLVMPrivateLinkage);
  unit_add_attribute(unit, function, "noinline");
  /* It seldom runs, so its compile time matters more than its speed. */
  unit_add_attribute(unit, function, "optnone");

  LLVMBasicBlockRef caller = here(unit);
  LLVMPositionBuilderAtEnd(unit->builder,
                           LLVMAppendBasicBlockInContext(unit->context, function, ""));
  num arguments[MAX_ARITY];
  for (int i = 0; i < f->arity; i++) arguments[i] = num_of(unit, LLVMGetParam(function, i));
  LLVMBuildRet(unit->builder, f->compute(arguments).value);
  LLVMPositionBuilderAtEnd(unit->builder, caller);
  return function;
}

static num call_on_scalars(const fallback *f, const num *arguments) {
  llvm_unit *unit = arguments[0].unit;
  char name[32];
  snprintf(name, sizeof name, "%s.f%d", f->name, width_of(arguments[0]));
  LLVMValueRef function = LLVMGetNamedFunction(unit->module, name);
  if (!function) function = define_fallback(unit, f, name, LLVMTypeOf(arguments[0].value));
  LLVMValueRef values[MAX_ARITY];
  for (int i = 0; i < f->arity; i++) values[i] = arguments[i].value;
  return num_of(unit, LLVMBuildCall2(unit->builder, LLVMGlobalGetValueType(function), function,
                                     values, (unsigned)f->arity, ""));
}

static num call_on_each_lane(const fallback *f, const num *arguments) {
  llvm_unit *unit = arguments[0].unit;
  LLVMBuilderRef builder = unit->builder;
  num zero = num_of(unit, LLVMConstNull(LLVMInt64TypeInContext(unit->context)));
  repeat each = repeat_begin(unit);
  num lane = repeat_variable(&each, zero);
  num results = repeat_variable(&each, arguments[0]);
  num scalars[MAX_ARITY];
  for (int i = 0; i < f->arity; i++)
    scalars[i] = num_of(unit, LLVMBuildExtractElement(builder, arguments[i].value, lane.value, ""));
  LLVMValueRef result = call_on_scalars(f, scalars).value;
  results = repeat_update(results, num_of(unit, LLVMBuildInsertElement(builder, results.value,
                                                                       result, lane.value, "")));
  lane = repeat_update(lane, add(lane, 1));
  repeat_while(&each, lt(lane, lanes_of(results)));
  return results;
}

num fall_back(num usual, num rare, const fallback *f, const num *arguments) {
  assert(f->arity >= 1 && f->arity <= MAX_ARITY);
  detour d = detour_begin(rare, RARE);
  num patched = lanes_of(usual) == 1 ? call_on_scalars(f, arguments)
                                     : choose(rare, call_on_each_lane(f, arguments), usual);
  detour_end(&d, usual.unit);
  return detour_merge(&d, patched, usual);
}
