/* The custom calls in which JAX writes what StableHLO has no dynamic op for. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "jit/shapes/refiner.h"

#define SHAPE_OPERANDS "indices_of_shape_operands"

/* A call whose shape operands have been taken off, and have given its result types. */
typedef struct shaped_call {
  const ir_op *source;
  int num_operands;
  ir_value **operands;
  kiln_type *types;
} shaped_call;

static void expect(refiner *r, const ir_op *op, bool holds, const char *form) {
  if (!holds) ir_build_fail(r->builder, KILN_INVALID_PROGRAM, "%s needs %s", op_title(op), form);
}

/* Assertions */

/* Each {N} in the message stands for operand N + 1. */
static void format_assertion(refiner *r, const ir_op *op, const char *format, kiln_error *out) {
  char *at = out->message, *last = at + sizeof out->message - 1;
  while (*format && at < last) {
    char *end = NULL;
    bool is_hole = *format == '{' && isdigit((unsigned char)format[1]);
    long index = is_hole ? strtol(format + 1, &end, 10) : 0;
    int_list value;
    if (is_hole && *end == '}' && index < op->num_operands - 1 &&
        known_operand(r, op, (int)index + 1, 1, &value)) {
      at += min64(snprintf(at, last - at + 1, "%" PRId64, value.items[0]), last - at);
      format = end + 1;
    } else {
      *at++ = *format++;
    }
  }
  *at = '\0';
}

static bool check_assertion(refiner *r, const ir_op *op) {
  expect(r, op, op->num_operands && !op->num_results, "a condition, and no results");
  if (r->request->skips_assertions) return true;
  int_list holds;
  if (!known_operand(r, op, 0, 1, &holds)) return false;
  if (holds.items[0]) return true;
  const ir_named_attribute *message = ir_find_attribute(op, "error_message");
  kiln_error text;
  format_assertion(r, op, message && message->string ? message->string : "no message", &text);
  ir_build_fail(r->builder, KILN_FAILED_PRECONDITION, "shape assertion failed: %s", text.message);
}

/* Shape operands */

enum { HEX_ENTRY_LENGTH = 16 };

/* These take the next entry of `dense<...> : tensor<Nxi64>`, or give -1. A lone entry stands for
 * all. */
static int64_t decimal_entry(const char **cursor, bool is_splat) {
  const char *start = *cursor + strcspn(*cursor, "-0123456789>");
  char *end;
  int64_t entry = strtoll(start, &end, 10);
  if (!is_splat) *cursor = end;
  return end == start ? -1 : entry;
}

static int64_t hex_entry(const char **cursor, bool is_splat) {
  char digits[HEX_ENTRY_LENGTH + 1] = "";
  if (strnlen(*cursor, HEX_ENTRY_LENGTH) < HEX_ENTRY_LENGTH) return -1;
  memcpy(digits, *cursor, HEX_ENTRY_LENGTH);
  char *end;
  uint64_t swapped = strtoull(digits, &end, 16);
  if (!is_splat) *cursor += HEX_ENTRY_LENGTH;
  return *end ? -1 : (int64_t)__builtin_bswap64(swapped);
}

/* Text has `dense<[5, 6]>` or `dense<5>`, and translated bytecode a string of little-endian hex. */
static int *read_shape_operands(refiner *r, const ir_op *op, const char *text) {
  int *indices = NEW_ARRAY(r->scratch, int, op->num_results);
  const char *hex = strstr(text, "\"0x");
  if (hex) text = hex + strlen("\"0x");
  bool is_splat = hex ? strcspn(text, "\"") == HEX_ENTRY_LENGTH : !strchr(text, '[');
  for (int i = 0; i < op->num_results; i++) {
    int64_t index = hex ? hex_entry(&text, is_splat) : decimal_entry(&text, is_splat);
    expect(r, op, index >= 0 && index < op->num_operands,
           "an operand in " SHAPE_OPERANDS " for each result");
    indices[i] = (int)index;
  }
  return indices;
}

static bool read_call(refiner *r, const ir_op *op, shaped_call *out) {
  *out = (shaped_call){op, 0, ir_mapped_all(&r->cloner, op->operands, op->num_operands),
                       NEW_ARRAY(r->scratch, kiln_type, op->num_results)};
  const ir_named_attribute *listed = ir_find_attribute(op, SHAPE_OPERANDS);
  const int *indices = listed ? read_shape_operands(r, op, listed->text) : NULL;
  for (int i = 0; i < op->num_results; i++) {
    out->types[i] = op->results[i].type;
    if (!indices) continue;
    if (!known_result_type(r, op, i, indices[i], &out->types[i])) return false;
    out->operands[indices[i]] = NULL;
  }
  for (int i = 0; i < op->num_operands; i++)
    if (out->operands[i]) out->operands[out->num_operands++] = out->operands[i];
  return true;
}

/* The layouts go with the shape operands, which they count. kiln does not read them. */
static bool outlives_shape_operands(const char *name) {
  return strcmp(name, SHAPE_OPERANDS) != 0 && strcmp(name, "operand_layouts") != 0 &&
         strcmp(name, "result_layouts") != 0;
}

static int by_name(const void *a, const void *b) {
  return strcmp(((const ir_named_attribute *)a)->name, ((const ir_named_attribute *)b)->name);
}

/* `extra` is one more attribute, or NULL. */
static void emit_call(refiner *r, const shaped_call *call, const char *target,
                      const ir_named_attribute *extra) {
  const ir_custom_call *old = &call->source->custom_call;
  ir_named_attribute *kept = NEW_ARRAY(r->scratch, ir_named_attribute, old->num_attributes + 1);
  int count = 0;
  for (int i = 0; i < old->num_attributes; i++) {
    const char *name = old->attributes[i].name;
    if (outlives_shape_operands(name) && !(extra && strcmp(name, extra->name) == 0))
      kept[count++] = old->attributes[i];
  }
  if (extra) kept[count++] = *extra;
  qsort(kept, count, sizeof *kept, by_name);

  ir_function **functions = NEW_ARRAY(r->scratch, ir_function *, old->num_functions);
  for (int i = 0; i < old->num_functions; i++)
    functions[i] = ir_clone_function(&r->cloner, old->functions[i], NULL);

  ir_op draft = *call->source;
  draft.operands = call->operands;
  draft.num_operands = call->num_operands;
  draft.custom_call.target = target;
  draft.custom_call.attributes = kept;
  draft.custom_call.num_attributes = count;
  draft.custom_call.functions = functions;
  replace_op(r, call->source, &draft, call->types);
}

/* The targets */

static bool refine_top_k(refiner *r, const shaped_call *call) {
  const ir_op *op = call->source;
  expect(r, op, call->num_operands == 2 && op->num_results == 2, "an input, k and two results");
  int_list k;
  if (!known_operand(r, op, 1, 1, &k)) return false;
  replace_op(r, op, &(ir_op){.code = OP_TOP_K, IR_OPERANDS(call->operands[0]), .k = k.items[0]},
             call->types);
  return true;
}

static bool refine_approx_top_k(refiner *r, shaped_call *call) {
  const ir_op *op = call->source;
  int64_t dim = -1;
  ir_integer_attribute(op, "reduction_dim", &dim);
  expect(r, op, op->num_results && call->num_operands == 2 * op->num_results + 1,
         "an input and an initial value for each result, and k");
  kiln_type input = call->operands[0]->type;
  expect(r, op, dim >= 0 && dim < input.rank, "a reduction_dim of its inputs");
  int_list k;
  if (!known_operand(r, op, --call->num_operands, 1, &k)) return false;
  expect(r, op, k.items[0] >= 0, "a k that is not negative");

  int64_t *dims = COPY_ARRAY(r->scratch, int64_t, input.dims, input.rank);
  dims[dim] = k.items[0];
  for (int i = 0; i < op->num_results; i++)
    if (!type_is_static(call->types[i]))
      call->types[i] = (kiln_type){call->types[i].dtype, input.rank, dims};
  char text[32];
  snprintf(text, sizeof text, "%" PRId64 " : i64", k.items[0]);
  ir_named_attribute top_k = {"top_k",
                              text,
                              .is_config = true,
                              .is_number = true,
                              .is_integer = true,
                              .number = (double)k.items[0],
                              .integer = k.items[0]};
  emit_call(r, call, "ApproxTopK", &top_k);
  return true;
}

static bool refine_reduce_window(refiner *r, const shaped_call *call) {
  const ir_op *op = call->source;
  int first = 2 * op->num_results;
  expect(r, op, first && call->num_operands == first + 5 && op->custom_call.num_functions == 1,
         "an input and an initial value for each result, five lists and a computation");
  int rank = call->operands[0]->type.rank;
  ir_op draft = {.code = OP_REDUCE_WINDOW, .operands = call->operands, .num_operands = first};
  ir_window *w = &draft.window;
  int_list pairs;
  if (!known_operand(r, op, first, rank, &w->sizes) ||
      !known_operand(r, op, first + 1, rank, &w->strides) ||
      !known_operand(r, op, first + 2, rank, &w->base_dilations) ||
      !known_operand(r, op, first + 3, rank, &w->window_dilations) ||
      !known_operand(r, op, first + 4, 2 * rank, &pairs))
    return false;
  set_window_padding(r, w, pairs);
  ir_region combiner = ir_clone_region(&r->cloner, &op->custom_call.functions[0]->body, NULL);
  draft.regions = &combiner;
  draft.num_regions = 1;
  replace_op(r, op, &draft, call->types);
  return true;
}

static bool refine_rng_bit_generator(refiner *r, const shaped_call *call) {
  const ir_op *op = call->source;
  const ir_named_attribute *name = ir_find_attribute(op, "rng_algorithm");
  expect(r, op, name && call->num_operands == 2 && op->num_results == 2,
         "an rng_algorithm, a state, a shape and two results");
  if (!known_result_type(r, op, 1, 1, &call->types[1])) return false;
  ir_op draft = {.code = OP_RNG_BIT_GENERATOR, IR_OPERANDS(call->operands[0])};
  draft.algorithm = strstr(name->text, "THREE_FRY") ? RNG_THREE_FRY
                    : strstr(name->text, "PHILOX")  ? RNG_PHILOX
                                                    : RNG_DEFAULT;
  replace_op(r, op, &draft, call->types);
  return true;
}

bool refine_dynamic_call(refiner *r, const ir_op *op) {
  static const char prefix[] = "stablehlo.dynamic_";
  const char *target = op->custom_call.target;
  if (strcmp(target, "shape_assertion") == 0) return check_assertion(r, op);
  shaped_call call;
  if (!read_call(r, op, &call)) return false;
  if (strncmp(target, prefix, strlen(prefix)) != 0) {
    emit_call(r, &call, target, NULL);
    return true;
  }
  const char *name = target + strlen(prefix);
  if (strcmp(name, "top_k") == 0) return refine_top_k(r, &call);
  if (strcmp(name, "approx_top_k") == 0) return refine_approx_top_k(r, &call);
  if (strcmp(name, "reduce_window") == 0) return refine_reduce_window(r, &call);
  if (strcmp(name, "rng_bit_generator") == 0) return refine_rng_bit_generator(r, &call);
  ir_build_fail(r->builder, KILN_UNSUPPORTED, "the custom call %s is not supported", target);
}
