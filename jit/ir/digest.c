/* The digest is that of a serialisation in which every list carries its length, so different
 * programs never give the same bytes. Values are known by their ids, which the verifier assigns in
 * a fixed order, and functions by the order of their first call. */
#include <string.h>

#include "jit/ir/attributes.h"

typedef struct serializer {
  arena arena;
  const ir_function *entry;
  VEC(int64_t) words;
  VEC(const ir_function *) reached;
  size_t *ordinals; /* by function index: its place in `reached`, from 1 */
} serializer;

static void put(serializer *s, int64_t word) {
  VEC_PUSH(&s->arena, &s->words, word);
}

static void put_list(serializer *s, int_list list) {
  put(s, list.count);
  for (int i = 0; i < list.count; i++) put(s, list.items[i]);
}

static void put_definitions(serializer *s, const ir_value *values, int count) {
  put(s, count);
  for (int i = 0; i < count; i++) {
    put(s, values[i].type.dtype);
    put_list(s, (int_list){values[i].type.dims, values[i].type.rank});
  }
}

static void put_uses(serializer *s, ir_value *const *values, int count) {
  put(s, count);
  for (int i = 0; i < count; i++) put(s, values[i]->id);
}

static void put_bytes(serializer *s, const void *data, size_t size) {
  digest content = digest_of(data, size);
  put(s, (int64_t)content.low);
  put(s, (int64_t)content.high);
}

static void put_text(serializer *s, const char *text) {
  put(s, text != NULL);
  if (text) put_bytes(s, text, strlen(text));
}

static void put_constant(serializer *s, ir_constant constant, kiln_type type) {
  put_bytes(s, constant.data, constant.is_splat ? kiln_dtype_size(type.dtype) : type_bytes(type));
}

static void put_matrix(serializer *s, int_matrix matrix) {
  put(s, matrix.rows);
  put_list(s, (int_list){matrix.items, matrix.rows * matrix.columns});
}

static void put_function(serializer *s, const ir_function *function) {
  if (!s->ordinals[function->index]) {
    VEC_PUSH(&s->arena, &s->reached, function);
    s->ordinals[function->index] = s->reached.count;
  }
  put(s, (int64_t)s->ordinals[function->index]);
}

static void put_custom_call(serializer *s, const ir_custom_call *call) {
  put_text(s, call->target);
  put(s, call->has_side_effect);
  put_bytes(s, call->config.data, call->config.size);
  put(s, call->num_functions);
  for (int i = 0; i < call->num_functions; i++) put_function(s, call->functions[i]);
  put(s, call->num_attributes);
  for (int i = 0; i < call->num_attributes; i++) {
    put_text(s, call->attributes[i].name);
    put_text(s, call->attributes[i].text);
    put(s, call->attributes[i].is_config);
  }
}

static void put_attributes(serializer *s, const ir_op *op, const attribute *a) {
  for (; a->name; a++) {
    switch (a->kind) {
    case ATTRIBUTE_I64: put(s, *ATTRIBUTE_OF(int64_t, op, a)); break;
    case ATTRIBUTE_I32:
    case ATTRIBUTE_ENUM: put(s, *ATTRIBUTE_OF(int32_t, op, a)); break;
    case ATTRIBUTE_F32: put_bytes(s, ATTRIBUTE_OF(float, op, a), sizeof(float)); break;
    case ATTRIBUTE_UNIT:
    case ATTRIBUTE_BOOL: put(s, *ATTRIBUTE_OF(bool, op, a)); break;
    case ATTRIBUTE_LIST:
    case ATTRIBUTE_FLAGS: put_list(s, *ATTRIBUTE_OF(int_list, op, a)); break;
    case ATTRIBUTE_PADDING:
      put_list(s, ATTRIBUTE_OF(ir_window, op, a)->pad_low);
      put_list(s, ATTRIBUTE_OF(ir_window, op, a)->pad_high);
      break;
    case ATTRIBUTE_MATRIX: put_matrix(s, *ATTRIBUTE_OF(int_matrix, op, a)); break;
    case ATTRIBUTE_CUSTOM_CALL: put_custom_call(s, &op->custom_call); break;
    case ATTRIBUTE_ELEMENT:
    case ATTRIBUTE_ELEMENTS: put_constant(s, op->constant, op->results[0].type); break;
    case ATTRIBUTE_FUNCTION: put_function(s, op->callee); break;
    case ATTRIBUTE_RECORD: put_attributes(s, op, a->fields); break;
    }
  }
}

static void put_region(serializer *s, const ir_region *region) {
  put_definitions(s, region->arguments, region->num_arguments);
  put(s, region->num_ops);
  for (int i = 0; i < region->num_ops; i++) {
    const ir_op *op = region->ops[i];
    put(s, op->code);
    put_text(s, op->device);
    put_uses(s, op->operands, op->num_operands);
    put_definitions(s, op->results, op->num_results);
    put_attributes(s, op, op_attributes(op->code));
    put(s, op->num_regions);
    for (int r = 0; r < op->num_regions; r++) put_region(s, &op->regions[r]);
  }
  put_uses(s, region->yields, region->num_yields);
}

static kiln_status serialize(void *state, kiln_error *err) {
  (void)err;
  serializer *s = state;
  s->ordinals = NEW_ARRAY(&s->arena, size_t, s->entry->module->functions.count);
  put(s, s->entry->module->num_replicas);
  put(s, s->entry->module->num_partitions);
  put_function(s, s->entry);
  for (size_t i = 0; i < s->reached.count; i++) put_region(s, &s->reached.items[i]->body);
  return KILN_OK;
}

kiln_status ir_digest(const ir_function *entry, digest *out, kiln_error *err) {
  serializer s = {.entry = entry};
  kiln_status status = arena_run(&s.arena, serialize, &s, err);
  if (status == KILN_OK) *out = digest_of(s.words.items, s.words.count * sizeof *s.words.items);
  arena_free(&s.arena);
  return status;
}
