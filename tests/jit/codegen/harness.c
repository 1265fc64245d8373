#include "tests/jit/codegen/harness.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jit/codegen/elementwise.h"
#include "jit/codegen/maths/flow.h"
#include "jit/llvm/loader.h"
#include "jit/llvm/targets.h"

static const digest kernel_id = {1, 2};

bool is_full_test(void) {
  const char *full = getenv("KILN_TEST_FULL");
  return full && !strcmp(full, "1");
}

int runnable_targets(target out[MAX_TARGETS]) {
  static const char *const names[] = {"x86-64",    "x86-64-v2", "x86-64-v3",
                                      "x86-64-v4", "aarch64",   "host"};
  int count = 0;
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    target t;
    assert_int_equal(target_resolve(names[i], &t, NULL), KILN_OK);
    if (target_runs_on_host(&t)) out[count++] = t;
  }
  assert_true(count >= 2);
  return count;
}

kiln_dtype operand_dtype(const scalar_op *op, int operand) {
  return op->code == OP_SELECT && operand == 0 ? KILN_BOOL : op->operand;
}

const char *case_name(const op_case *c) {
  static char name[160];
  snprintf(name, sizeof name, "%s (direction %d) from %s to %s, %d lanes on %s, constants %d%d%d",
           op_name(c->op.code), (int)c->op.direction, kiln_dtype_name(c->op.operand),
           kiln_dtype_name(c->op.result), c->lanes, c->target->name, c->is_constant[0],
           c->is_constant[1], c->is_constant[2]);
  return name;
}

static LLVMTypeRef stored_type(llvm_unit *unit, kiln_dtype t, int lanes) {
  return value_type(unit, t == KILN_BOOL ? KILN_U8 : t, lanes);
}

static LLVMValueRef element_address(num index, LLVMValueRef buffers, int buffer, kiln_dtype t) {
  LLVMBuilderRef b = index.unit->builder;
  LLVMTypeRef pointer = LLVMTypeOf(buffers);
  LLVMValueRef position = like(index, buffer).value;
  LLVMValueRef base =
      LLVMBuildLoad2(b, pointer, LLVMBuildGEP2(b, pointer, buffers, &position, 1, ""), "");
  return LLVMBuildGEP2(b, stored_type(index.unit, t, 1), base, &index.value, 1, "");
}

static LLVMValueRef load_operand(const op_case *c, num index, LLVMValueRef buffers, int operand) {
  llvm_unit *unit = index.unit;
  kiln_dtype t = operand_dtype(&c->op, operand);
  if (c->is_constant[operand]) return value_constant(unit, t, c->lanes, c->constant);
  LLVMValueRef value = LLVMBuildLoad2(unit->builder, stored_type(unit, t, c->lanes),
                                      element_address(index, buffers, 1 + operand, t), "");
  LLVMSetAlignment(value, 1);
  return t == KILN_BOOL ? ne(num_of(unit, value), 0).value : value;
}

/* Buffer 0 takes the results, and the operands follow. */
static void build_kernel(llvm_unit *unit, const op_case *c) {
  LLVMTypeRef pointer = LLVMPointerTypeInContext(unit->context, 0);
  LLVMTypeRef i64 = value_type(unit, KILN_I64, 1);
  LLVMTypeRef type =
      LLVMFunctionType(LLVMVoidTypeInContext(unit->context),
                       (LLVMTypeRef[]){pointer, i64, i64, pointer, pointer}, 5, false);
  LLVMValueRef kernel = unit_add_function(unit, kernel_symbol_of(kernel_id).text, type);
  LLVMValueRef buffers = LLVMGetParam(kernel, 0);
  LLVMPositionBuilderAtEnd(unit->builder, LLVMAppendBasicBlockInContext(unit->context, kernel, ""));

  repeat each = repeat_begin(unit);
  num index = repeat_variable(&each, num_of(unit, LLVMGetParam(kernel, 1)));
  LLVMValueRef operands[MAX_OPERANDS];
  for (int i = 0; i < op_arity(c->op.code); i++) operands[i] = load_operand(c, index, buffers, i);
  num result = num_of(unit, emit_elementwise(unit, &c->op, operands));
  if (LLVMTypeOf(result.value) != value_type(unit, c->op.result, c->lanes))
    fail_msg("%s has the wrong type", case_name(c));
  if (c->op.result == KILN_BOOL) result = resize_unsigned(result, 8);
  LLVMValueRef address = element_address(index, buffers, 0, c->op.result);
  LLVMSetAlignment(LLVMBuildStore(unit->builder, result.value, address), 1);
  index = repeat_update(index, add(index, c->lanes));
  repeat_while(&each, lt(index, num_of(unit, LLVMGetParam(kernel, 2))));
  LLVMBuildRetVoid(unit->builder);
}

bytes case_compile(const op_case *c) {
  llvm_unit unit;
  unit_open(&unit, c->target);
  build_kernel(&unit, c);
  bytes object = {0};
  kiln_error err;
  if (unit_finish(&unit, NULL, JIT_OBJECT, &object, &err) != KILN_OK)
    fail_msg("%s: %s", case_name(c), err.message);
  unit_close(&unit);
  return object;
}

/* Loading fails if the kernel calls a library. */
static void run_on_buffers(const op_case *c, void *const *buffers, size_t count) {
  static loader *shared;
  if (!shared) assert_int_equal(loader_create(&shared, NULL), KILN_OK);
  bytes object = case_compile(c);
  kernel_function *function = NULL;
  loaded_code *code = NULL;
  kiln_error err;
  if (loader_load(shared, &(kernel_object){kernel_id, object.data, object.size}, 1, &function,
                  &code, &err) == KILN_OK)
    function(buffers, 0, (int64_t)count, NULL, NULL);
  else
    fail_msg("%s: %s", case_name(c), err.message);
  loader_unload(code);
  bytes_free(&object);
}

void case_run(const op_case *c, scalar *const operands[MAX_OPERANDS], scalar *results,
              size_t count) {
  scalar *memory = test_calloc((1 + MAX_OPERANDS) * count, sizeof(scalar));
  void *buffers[1 + MAX_OPERANDS] = {memory};
  for (int k = 0; k < op_arity(c->op.code); k++) {
    buffers[1 + k] = memory + (1 + k) * count;
    for (size_t i = 0; i < count; i++)
      scalar_store(operand_dtype(&c->op, k), buffers[1 + k], (int64_t)i, operands[k][i]);
  }
  run_on_buffers(c, buffers, count);
  for (size_t i = 0; i < count; i++) results[i] = scalar_load(c->op.result, memory, (int64_t)i);
  test_free(memory);
}

uint64_t random_bits(void) {
  static uint64_t counter;
  return hash_mix(hash_mix(0, ++counter), 0);
}

double random_fraction(void) {
  return ldexp((double)(random_bits() >> 11), -53);
}

bool is_nan(kiln_dtype t, scalar value) {
  return dtype_is_float(t) && isnan(scalar_to_double(t, value));
}
