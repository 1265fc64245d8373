/* New ops, from drafts that may point into the caller's stack. */
#include <string.h>

#include "jit/ir/attributes.h"
#include "jit/ir/builder/state.h"

static void keep_list(arena *kept, int_list *list) {
  list->items = COPY_ARRAY(kept, int64_t, list->items, list->count);
}

static void keep_text(arena *kept, const char **text) {
  if (*text) *text = arena_string(kept, *text, strlen(*text));
}

static void keep_custom_call(arena *kept, ir_custom_call *call) {
  keep_text(kept, &call->target);
  call->config.data = arena_string(kept, call->config.data, call->config.size);
  call->functions = COPY_ARRAY(kept, ir_function *, call->functions, call->num_functions);
  ir_named_attribute *attributes =
      COPY_ARRAY(kept, ir_named_attribute, call->attributes, call->num_attributes);
  for (int i = 0; i < call->num_attributes; i++) {
    keep_text(kept, &attributes[i].name);
    keep_text(kept, &attributes[i].text);
    keep_text(kept, &attributes[i].string);
  }
  call->attributes = attributes;
}

static void keep_attributes(arena *kept, ir_op *op, const attribute *a) {
  for (; a->name; a++) {
    switch (a->kind) {
    case ATTRIBUTE_LIST:
    case ATTRIBUTE_FLAGS: keep_list(kept, ATTRIBUTE_OF(int_list, op, a)); break;
    case ATTRIBUTE_PADDING:
      keep_list(kept, &ATTRIBUTE_OF(ir_window, op, a)->pad_low);
      keep_list(kept, &ATTRIBUTE_OF(ir_window, op, a)->pad_high);
      break;
    case ATTRIBUTE_MATRIX: {
      int_matrix *m = ATTRIBUTE_OF(int_matrix, op, a);
      m->items = COPY_ARRAY(kept, int64_t, m->items, (size_t)m->rows * m->columns);
      break;
    }
    case ATTRIBUTE_CUSTOM_CALL: keep_custom_call(kept, &op->custom_call); break;
    case ATTRIBUTE_RECORD: keep_attributes(kept, op, a->fields); break;
    default: break;
    }
  }
}

const ir_op *ir_append(ir_builder *b, const ir_op *draft, const kiln_type *types, int count) {
  arena *kept = &b->module->arena;
  ir_op *op = COPY_ARRAY(kept, ir_op, draft, 1);
  op->operands = COPY_ARRAY(kept, ir_value *, draft->operands, draft->num_operands);
  op->regions = COPY_ARRAY(kept, ir_region, draft->regions, draft->num_regions);
  keep_text(kept, &op->device);
  keep_attributes(kept, op, op_attributes(op->code));
  return builder_add(b, op, types, types ? count : 0, GIVEN_REFINED);
}

static ir_value *only_result(ir_builder *b, const ir_op *op) {
  if (op->num_results != 1)
    ir_build_fail(b, KILN_INVALID_ARGUMENT, "%s has %d results, not one", op_name(op->code),
                  op->num_results);
  return op->results;
}

ir_value *ir_emit(ir_builder *b, ir_op draft) {
  return only_result(b, ir_append(b, &draft, NULL, 0));
}

ir_value *ir_emit_as(ir_builder *b, kiln_type type, ir_op draft) {
  return only_result(b, ir_append(b, &draft, &type, 1));
}

ir_value *ir_emit_constant(ir_builder *b, kiln_type type, const void *data, bool is_splat) {
  kiln_error cause;
  if (type_check(type, &cause) != KILN_OK) ir_build_fail(b, cause.status, "%s", cause.message);
  size_t count = is_splat ? 1 : (size_t)type_elements(type);
  void *copy = arena_copy(&b->module->arena, data, count, kiln_dtype_size(type.dtype));
  /* Equal constants then have equal bytes, whatever the bits that do not count held. */
  if (dtype_bits(type.dtype) < 8)
    for (int64_t i = 0; i < (int64_t)count; i++)
      scalar_store(type.dtype, copy, i, scalar_load(type.dtype, copy, i));
  return ir_emit_as(b, type, (ir_op){.code = OP_CONSTANT, .constant = {copy, is_splat}});
}
