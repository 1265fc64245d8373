/* Prints ops in MLIR's generic form, the one syntax that every release of MLIR reads alike. */
#include "jit/ir/print/print.h"

#include <inttypes.h>
#include <string.h>

#include "jit/ir/print/literals.h"

typedef enum ir_dialects { IR_WITH_CHLO, IR_WITHOUT_CHLO } ir_dialects;

static void print_items(bytes *out, int_list list, kiln_dtype dtype) {
  for (int i = 0; i < list.count; i++) {
    separate(out, i);
    spell_element(out, dtype, (scalar)list.items[i]);
  }
}

static void print_array(bytes *out, int_list list, kiln_dtype dtype) {
  bytes_printf(out, "array<%s%s", ir_dtype_name(dtype), list.count ? ": " : "");
  print_items(out, list, dtype);
  put(out, ">");
}

static void print_padding(bytes *out, const ir_window *window) {
  int64_t pairs[KILN_MAX_RANK][2] = {0}, dims[] = {window->pad_low.count, 2};
  for (int d = 0; d < window->pad_low.count; d++) {
    pairs[d][0] = window->pad_low.items[d];
    pairs[d][1] = window->pad_high.items[d];
  }
  spell_constant(out, (ir_constant){.data = pairs}, (kiln_type){KILN_I64, 2, dims});
}

static void print_record(bytes *out, const ir_op *op, const attribute *record) {
  put(out, record->opening);
  for (const attribute *field = record->fields; field->name; field++) {
    separate(out, field - record->fields);
    if (field->kind == ATTRIBUTE_I64) {
      bytes_printf(out, "%s = %" PRId64, field->name, *ATTRIBUTE_OF(int64_t, op, field));
    } else {
      bytes_printf(out, "%s = [", field->name);
      print_items(out, *ATTRIBUTE_OF(int_list, op, field), KILN_I64);
      put(out, "]");
    }
  }
  put(out, ">");
}

static void print_matrix(bytes *out, int_matrix m) {
  spell_constant(out, (ir_constant){.data = m.items},
                 (kiln_type){KILN_I64, 2, (int64_t[]){m.rows, m.columns}});
}

/* `opening` comes before the first. Returns how many there were. */
static int print_named(bytes *out, const ir_custom_call *call, bool is_config,
                       const char *opening) {
  int count = 0;
  for (int i = 0; i < call->num_attributes; i++) {
    const ir_named_attribute *a = &call->attributes[i];
    if (a->is_config != is_config) continue;
    put(out, count++ ? ", " : opening);
    spell_key(out, a->name);
    put(out, " = ");
    put(out, a->text);
  }
  return count;
}

static void print_custom_call(bytes *out, const ir_op *op) {
  enum { TYPED_API_VERSION = 4 }; /* the only one whose backend_config may be a dictionary */
  const ir_custom_call *call = &op->custom_call;
  spell_string(out, call->target);
  if (call->has_side_effect) put(out, ", has_side_effect = true");
  if (call->config.size) {
    put(out, ", backend_config = ");
    spell_quoted(out, call->config.data, call->config.size);
  }
  for (int i = 0; i < call->num_functions; i++) {
    put(out, i ? ", " : ", called_computations = [");
    spell_symbol(out, call->functions[i]->name);
  }
  if (call->num_functions) put(out, "]");
  int64_t version = 0;
  ir_integer_attribute(op, "api_version", &version);
  bool is_typed = version == TYPED_API_VERSION && !call->config.size;
  if (print_named(out, call, true, is_typed ? ", backend_config = {" : ", mhlo.backend_config = {"))
    put(out, "}");
  print_named(out, call, false, ", ");
}

static void print_attribute(bytes *out, const ir_op *op, const attribute *a) {
  bytes_printf(out, "%s = ", a->name);
  switch (a->kind) {
  case ATTRIBUTE_I64: bytes_printf(out, "%" PRId64 " : i64", *ATTRIBUTE_OF(int64_t, op, a)); break;
  case ATTRIBUTE_I32: bytes_printf(out, "%" PRId32 " : i32", *ATTRIBUTE_OF(int32_t, op, a)); break;
  case ATTRIBUTE_F32: spell_typed_element(out, KILN_F32, ATTRIBUTE_OF(float, op, a)); break;
  case ATTRIBUTE_UNIT: put(out, "unit"); break;
  case ATTRIBUTE_BOOL: spell_element(out, KILN_BOOL, *ATTRIBUTE_OF(bool, op, a)); break;
  case ATTRIBUTE_ENUM:
    bytes_printf(out, "%s%s>", a->opening, a->words[*ATTRIBUTE_OF(int32_t, op, a)]);
    break;
  case ATTRIBUTE_LIST: print_array(out, *ATTRIBUTE_OF(int_list, op, a), KILN_I64); break;
  case ATTRIBUTE_FLAGS: print_array(out, *ATTRIBUTE_OF(int_list, op, a), KILN_BOOL); break;
  case ATTRIBUTE_PADDING: print_padding(out, ATTRIBUTE_OF(ir_window, op, a)); break;
  case ATTRIBUTE_ELEMENTS: spell_constant(out, op->constant, op->results[0].type); break;
  case ATTRIBUTE_ELEMENT:
    spell_typed_element(out, op->results[0].type.dtype, op->constant.data);
    break;
  case ATTRIBUTE_MATRIX: print_matrix(out, *ATTRIBUTE_OF(int_matrix, op, a)); break;
  case ATTRIBUTE_CUSTOM_CALL: print_custom_call(out, op); break;
  case ATTRIBUTE_FUNCTION: spell_symbol(out, op->callee->name); break;
  case ATTRIBUTE_RECORD: print_record(out, op, a); break;
  }
}

/* These mean something by being there. */
static bool is_absent(const ir_op *op, const attribute *a) {
  if (a->kind == ATTRIBUTE_UNIT) return !*ATTRIBUTE_OF(bool, op, a);
  bool is_channel = a->kind == ATTRIBUTE_RECORD && a->optional;
  return is_channel && !op->collective.channel && !op->collective.channel_type;
}

/* MLIR cannot tell a scan's inputs from its carries without these. */
static void print_segments(bytes *out, const ir_op *op) {
  int carries = op->num_operands - (int)op->scan.num_inputs;
  bytes_printf(
      out, ", operandSegmentSizes = array<i32: %d, %d>, resultSegmentSizes = array<i32: %d, %d>",
      op->num_operands - carries, carries, op->num_results - carries, carries);
}

static void print_attributes(bytes *out, const ir_op *op, bool is_call) {
  int count = is_call;
  if (is_call) bytes_printf(out, " {call_target_name = \"%s\"", op_name(op->code));
  for (const attribute *a = op_attributes(op->code); a->name; a++) {
    if (is_absent(op, a)) continue;
    put(out, count++ ? ", " : " {");
    print_attribute(out, op, a);
  }
  if (op->code == OP_SCAN) print_segments(out, op);
  if (op->device) {
    put(out, count++ ? ", device = " : " {device = ");
    spell_string(out, op->device);
  }
  if (count) put(out, "}");
}

static void print_uses(bytes *out, ir_value *const *values, int count) {
  put(out, "(");
  for (int i = 0; i < count; i++) bytes_printf(out, "%s%%%" PRIu32, i ? ", " : "", values[i]->id);
  put(out, ")");
}

static void print_signature(bytes *out, ir_value *const *operands, int num_operands,
                            const ir_value *results, int num_results) {
  put(out, " : (");
  for (int i = 0; i < num_operands; i++) {
    separate(out, i);
    spell_type(out, operands[i]->type);
  }
  put(out, num_results == 1 ? ") -> " : ") -> (");
  for (int i = 0; i < num_results; i++) {
    separate(out, i);
    spell_type(out, results[i].type);
  }
  put(out, num_results == 1 ? "\n" : ")\n");
}

static void print_argument(bytes *out, const ir_region *region, int position) {
  separate(out, position);
  bytes_printf(out, "%%%" PRIu32 ": ", region->arguments[position].id);
  spell_type(out, region->arguments[position].type);
}

static void print_block(bytes *out, const ir_region *region, const char *terminator, int indent,
                        ir_dialects dialects);

static void print_region(bytes *out, const ir_region *region, int indent, ir_dialects dialects) {
  put(out, "{\n");
  if (region->num_arguments) {
    bytes_printf(out, "%*s^bb0(", indent, "");
    for (int i = 0; i < region->num_arguments; i++) print_argument(out, region, i);
    put(out, "):\n");
  }
  print_block(out, region, "stablehlo.return", indent + 2, dialects);
  bytes_printf(out, "%*s}", indent, "");
}

static void print_op(bytes *out, const ir_op *op, int indent, ir_dialects dialects) {
  bool is_call = dialects == IR_WITHOUT_CHLO && !strncmp(op_name(op->code), "chlo.", 5);
  bytes_printf(out, "%*s", indent, "");
  for (int i = 0; i < op->num_results; i++)
    bytes_printf(out, "%%%" PRIu32 "%s", op->results[i].id, i + 1 < op->num_results ? ", " : " = ");
  spell_string(out, op_name(is_call ? OP_CUSTOM_CALL : op->code));
  print_uses(out, op->operands, op->num_operands);
  for (int i = 0; i < op->num_regions; i++) {
    put(out, i ? ", " : " (");
    print_region(out, &op->regions[i], indent, dialects);
  }
  if (op->num_regions) put(out, ")");
  print_attributes(out, op, is_call);
  print_signature(out, op->operands, op->num_operands, op->results, op->num_results);
}

static void print_block(bytes *out, const ir_region *region, const char *terminator, int indent,
                        ir_dialects dialects) {
  for (int i = 0; i < region->num_ops; i++) print_op(out, region->ops[i], indent, dialects);
  bytes_printf(out, "%*s\"%s\"", indent, "", terminator);
  print_uses(out, region->yields, region->num_yields);
  print_signature(out, region->yields, region->num_yields, NULL, 0);
}

static void print_name(bytes *out, const char *before, const char *name, const char *after) {
  if (!*name) return;
  put(out, before);
  spell_string(out, name);
  put(out, after);
}

static void print_argument_attributes(bytes *out, const ir_function *function, int i) {
  const char *global = function->global_constants[i];
  bool has_alias = function->aliases[i] >= 0;
  if (global) print_name(out, " {jax.global_constant = ", global, has_alias ? ", " : "}");
  if (has_alias)
    bytes_printf(out, "%stf.aliasing_output = %" PRId32 " : i32}", global ? "" : " {",
                 function->aliases[i]);
}

static void print_function(bytes *out, const ir_function *function, ir_dialects dialects) {
  const ir_region *body = &function->body;
  bytes_printf(out, "  func.func %s ", function->is_public ? "public" : "private");
  spell_symbol(out, function->name);
  put(out, "(");
  for (int i = 0; i < body->num_arguments; i++) {
    print_argument(out, body, i);
    print_argument_attributes(out, function, i);
    print_name(out, " loc(", function->argument_names[i], ")");
  }
  put(out, ") -> (");
  for (int i = 0; i < body->num_yields; i++) {
    separate(out, i);
    spell_type(out, body->yields[i]->type);
    print_name(out, " {jax.result_info = ", function->result_names[i], "}");
  }
  put(out, ") {\n");
  print_block(out, body, "func.return", 4, dialects);
  put(out, "  }\n");
}

static kiln_status print_module(const ir_module *module, ir_dialects dialects, bytes *out,
                                kiln_error *err) {
  put(out, "module ");
  if (module->num_replicas > 1 || module->num_partitions > 1)
    bytes_printf(out,
                 "attributes {mhlo.num_partitions = %" PRId64 " : i32, mhlo.num_replicas = %" PRId64
                 " : i32} ",
                 module->num_partitions, module->num_replicas);
  put(out, "{\n");
  for (size_t i = 0; i < module->functions.count; i++)
    print_function(out, module->functions.items[i], dialects);
  put(out, "}\n");
  return bytes_check(out, err);
}

kiln_status ir_print(const ir_module *module, bytes *out, kiln_error *err) {
  return print_module(module, IR_WITH_CHLO, out, err);
}

kiln_status ir_print_without_chlo(const ir_module *module, bytes *out, kiln_error *err) {
  return print_module(module, IR_WITHOUT_CHLO, out, err);
}
