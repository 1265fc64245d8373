/* Walks the ops, and writes each on a line.
 *
 *   region = blocks values block          block = ops|has_arguments [arguments] {op}
 *   op     = name mask location [attributes] [properties] [results] [operands] [use lists]
 * [regions]
 *
 * A region reserves numbers for its values after those of its parent, or from 0 if it is isolated.
 */
#include <string.h>

#include "jit/bytecode/decoder.h"

enum {
  HAS_ATTRIBUTES = 0x01,
  HAS_RESULTS = 0x02,
  HAS_OPERANDS = 0x04,
  HAS_SUCCESSORS = 0x08,
  HAS_REGIONS = 0x10,
  HAS_USE_LISTS = 0x20,
  HAS_PROPERTIES = 0x40,
};

typedef struct numbered_value {
  const encoded *type; /* NULL until it is defined */
  size_t name;
} numbered_value;

typedef struct translator {
  decoder d;
  stream file;
  VEC(numbered_value) values; /* of the open regions */
  size_t names;               /* given out so far */
} translator;

/* Places among the translator's values. */
typedef struct open_region {
  size_t zero; /* of the value with number 0 */
  size_t next, end;
  const char *terminator;
} open_region;

/* Each list starts at its count, and has been checked to lie within the file. */
typedef struct raw_op {
  const op_spelling *spelling;
  const encoded *attributes;
  stream properties, results, operands;
  size_t num_results, num_operands, num_regions;
  bool is_isolated;
} raw_op;

/* Reading */

static stream take_list(decoder *d, stream *s, bool is_present, size_t *count) {
  *count = is_present ? take_count(d, s) : 0;
  stream items = *s;
  for (size_t i = 0; i < *count; i++) take_varint(d, s);
  return items;
}

static void skip_use_lists(decoder *d, stream *s, size_t num_values) {
  for (size_t lists = num_values > 1 ? take_count(d, s) : 1; lists; lists--) {
    if (num_values > 1) take_varint(d, s);
    for (uint64_t count = take_varint(d, s) >> 1; count; count--) take_varint(d, s);
  }
}

static raw_op take_op(decoder *d, stream *s) {
  raw_op op = {.spelling = TAKE(d, s, op_names), .properties = {d->file, d->file}};
  uint8_t mask = take_byte(d, s);
  take_varint(d, s); /* its location */
  if (mask & HAS_ATTRIBUTES) op.attributes = TAKE(d, s, attributes);
  if (mask & HAS_PROPERTIES) op.properties = *TAKE(d, s, properties);
  op.results = take_list(d, s, mask & HAS_RESULTS, &op.num_results);
  op.operands = take_list(d, s, mask & HAS_OPERANDS, &op.num_operands);
  if (mask & HAS_SUCCESSORS) decoder_damaged(d, "an op jumps to another block");
  if (mask & HAS_USE_LISTS) skip_use_lists(d, s, op.num_results);
  if (mask & HAS_REGIONS) op.num_regions = take_flagged(d, s, &op.is_isolated);
  return op;
}

static bool is_op(const raw_op *op, const char *dialect_name, const char *name) {
  return !strcmp(op->spelling->dialect_name, dialect_name) && !strcmp(op->spelling->name, name);
}

/* Values */

static numbered_value take_operand(translator *t, const open_region *r, stream *s) {
  size_t number = checked_index(&t->d, take_varint(&t->d, s), t->values.count - r->zero);
  numbered_value value = t->values.items[r->zero + number];
  if (!value.type) decoder_damaged(&t->d, "a value is used before it is defined");
  return value;
}

static void emit_name(decoder *d, size_t name) {
  emit_text(d, "%");
  emit_integer(d, (int64_t)name);
}

static void define_value(translator *t, open_region *r, const encoded *type, size_t name) {
  if (r->next == r->end) decoder_damaged(&t->d, "a region has more values than it says");
  t->values.items[r->next++] = (numbered_value){type, name};
}

/* Regions */

static void translate_op(translator *t, open_region *r, stream *s);

/* Leaves *s at the block's arguments, and returns how many ops follow those. */
static size_t enter_region(translator *t, open_region *r, stream *s, bool *has_arguments) {
  decoder *d = &t->d;
  decoder_descend(d);
  if (take_varint(d, s) != 1)
    decoder_fail(d, KILN_UNSUPPORTED, "a region or function must have exactly one block");
  r->next = t->values.count;
  for (size_t count = take_count(d, s); count; count--)
    VEC_PUSH(&d->arena, &t->values, (numbered_value){0});
  r->end = t->values.count;
  if (r->end > (size_t)(t->file.end - t->file.at)) decoder_damaged(d, "it has too many values");
  return take_flagged(d, s, has_arguments);
}

/* The next of a function's dictionaries for its arguments or results, if it has any. */
static void emit_next_dictionary(decoder *d, stream *list) {
  if (!list || list->at == list->end) return;
  emit_text(d, " ");
  emit_attribute(d, TAKE(d, list, attributes));
}

static void emit_name_location(decoder *d, const encoded *location) {
  stream rest;
  if (form_of(d, location, &rest) != FORM_NAME_LOCATION) return;
  emit_text(d, " loc(");
  emit_attribute(d, TAKE(d, &rest, attributes));
  emit_text(d, ")");
}

/* `dictionaries` is NULL unless they are a function's arguments. */
static void translate_arguments(translator *t, open_region *r, stream *s, stream *dictionaries) {
  decoder *d = &t->d;
  size_t count = take_count(d, s);
  for (size_t i = 0; i < count; i++) {
    bool has_location;
    const encoded *type =
        &d->types.items[checked_index(d, take_flagged(d, s, &has_location), d->types.count)];
    const encoded *location = has_location ? TAKE(d, s, attributes) : NULL;
    if (i) emit_text(d, ", ");
    emit_name(d, t->names);
    emit_text(d, ": ");
    define_value(t, r, type, t->names++);
    emit_type(d, type);
    emit_next_dictionary(d, dictionaries);
    if (dictionaries && location) emit_name_location(d, location);
  }
  if (take_byte(d, s)) skip_use_lists(d, s, count);
}

/* Translates the ops, and closes the region that began with `outer` values. */
static void leave_region(translator *t, open_region *r, stream *s, size_t num_ops, size_t outer) {
  while (num_ops--) translate_op(t, r, s);
  emit_text(&t->d, "}");
  t->values.count = outer;
  decoder_ascend(&t->d);
}

static void translate_region(translator *t, size_t zero, stream *s) {
  open_region r = {.zero = zero, .terminator = "stablehlo.return"};
  size_t outer = t->values.count;
  bool has_arguments;
  size_t num_ops = enter_region(t, &r, s, &has_arguments);
  emit_text(&t->d, "{\n");
  if (has_arguments) {
    emit_text(&t->d, "^bb0(");
    translate_arguments(t, &r, s, NULL);
    emit_text(&t->d, "):\n");
  }
  leave_region(t, &r, s, num_ops, outer);
}

/* An isolated op keeps its regions in a section of their own, which goes in *own. */
static stream *regions_of(decoder *d, const raw_op *op, stream *s, stream *own) {
  if (!op->is_isolated) return s;
  *own = take_section(d, s, &(int){0});
  return own;
}

/* Functions and the module */

static stream take_array_items(decoder *d, stream *properties) {
  stream items = open_attribute(d, TAKE(d, properties, attributes), FORM_ARRAY);
  take_count(d, &items);
  return items;
}

static void emit_function_results(decoder *d, const encoded *type_attribute, stream dictionaries) {
  stream attribute = open_attribute(d, type_attribute, FORM_TYPE);
  stream types = open_function_type(d, TAKE(d, &attribute, types));
  skip_list(d, &types);
  emit_text(d, " -> (");
  for (size_t i = 0, count = take_count(d, &types); i < count; i++) {
    if (i) emit_text(d, ", ");
    emit_type(d, TAKE(d, &types, types));
    emit_next_dictionary(d, &dictionaries);
  }
  emit_text(d, ")");
}

static void translate_function(translator *t, raw_op *op, stream *s) {
  decoder *d = &t->d;
  stream argument_dictionaries = take_array_items(d, &op->properties);
  const encoded *type = TAKE(d, &op->properties, attributes);
  stream result_dictionaries = take_array_items(d, &op->properties);
  const encoded *name = TAKE(d, &op->properties, attributes);
  stream visibility = open_attribute(d, TAKE(d, &op->properties, attributes), FORM_STRING);
  bool is_private = !strcmp((const char *)TAKE(d, &visibility, strings)->at, "private");
  emit_text(d, is_private ? "func.func private " : "func.func public ");
  emit_symbols(d, name);

  open_region r = {.zero = t->values.count, .terminator = "func.return"};
  bool has_arguments;
  size_t num_ops = enter_region(t, &r, s, &has_arguments);
  emit_text(d, "(");
  if (has_arguments) translate_arguments(t, &r, s, &argument_dictionaries);
  emit_text(d, ")");
  emit_function_results(d, type, result_dictionaries);
  emit_text(d, " {\n");
  leave_region(t, &r, s, num_ops, r.zero);
}

static void translate_module(translator *t, raw_op *op, stream *s) {
  emit_text(&t->d, "module ");
  bool has_properties = op->properties.at < op->properties.end;
  const encoded *name = has_properties ? take_optional(&t->d, &op->properties) : NULL;
  if (name) emit_symbols(&t->d, name);
  if (op->attributes) {
    emit_text(&t->d, " attributes ");
    emit_attribute(&t->d, op->attributes);
    emit_text(&t->d, " ");
  }
  translate_region(t, t->values.count, s);
}

/* Other ops */

/* Shardy's hints, and the casts around its ops, leave no op behind. */
static bool is_annotation(const raw_op *op) {
  return is_op(op, "builtin", "unrealized_conversion_cast") || is_op(op, "sdy", "sharding_group") ||
         is_op(op, "sdy", "propagation_barrier");
}

static void pass_through(translator *t, open_region *r, raw_op op) {
  if (op.num_results > op.num_operands || op.num_regions)
    decoder_damaged(&t->d, "a cast is malformed");
  for (size_t i = 0; i < op.num_results; i++) {
    numbered_value same = take_operand(t, r, &op.operands);
    define_value(t, r, same.type, same.name);
  }
}

/* VHLO's names are StableHLO's with a version. */
static void emit_op_name(decoder *d, const raw_op *op, const open_region *r) {
  const char *name = op->spelling->name, *version = strrchr(name, '_');
  if (is_op(op, "sdy", "return") || (is_op(op, "sdy", name) && op->spelling->properties)) {
    EMIT(d, "\"sdy.%s\"", name);
    return;
  }
  bool is_plain = name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-")] == '\0';
  if (strcmp(op->spelling->dialect_name, "vhlo") != 0 || !version || !is_plain)
    decoder_fail(d, KILN_UNSUPPORTED, "the op %.100s.%.100s is not supported",
                 op->spelling->dialect_name, name);
  emit_text(d, "\"");
  if (!strcmp(name, "return_v1")) {
    emit_text(d, r->terminator);
  } else {
    emit_text(d, strcmp(name, "call_v1") != 0 ? "stablehlo." : "func.");
    bytes_append(d->out, name, (size_t)(version - name));
  }
  emit_text(d, "\"");
}

static void emit_operands(translator *t, const open_region *r, raw_op op, bool as_types) {
  emit_text(&t->d, "(");
  for (size_t i = 0; i < op.num_operands; i++) {
    numbered_value operand = take_operand(t, r, &op.operands);
    if (i) emit_text(&t->d, ", ");
    if (as_types)
      emit_type(&t->d, operand.type);
    else
      emit_name(&t->d, operand.name);
  }
  emit_text(&t->d, ")");
}

static void emit_dictionary(decoder *d, const raw_op *op) {
  const char *separator = " {";
  emit_properties(d, op->spelling, op->properties, &separator);
  if (op->attributes) emit_entries(d, op->attributes, &separator);
  if (*separator == ',') emit_text(d, "}");
}

static void translate_generic(translator *t, open_region *r, raw_op op, stream *regions) {
  decoder *d = &t->d;
  size_t first_name = t->names;
  for (size_t i = 0; i < op.num_results; i++) {
    emit_name(d, t->names++);
    emit_text(d, i + 1 < op.num_results ? ", " : " = ");
  }
  emit_op_name(d, &op, r);
  emit_operands(t, r, op, false);
  for (size_t i = 0; i < op.num_regions; i++) {
    emit_text(d, i ? ", " : " (");
    translate_region(t, op.is_isolated ? t->values.count : r->zero, regions);
  }
  if (op.num_regions) emit_text(d, ")");
  emit_dictionary(d, &op);
  emit_text(d, " : ");
  emit_operands(t, r, op, true);
  emit_text(d, " -> (");
  for (size_t i = 0; i < op.num_results; i++) {
    const encoded *type = TAKE(d, &op.results, types);
    if (i) emit_text(d, ", ");
    emit_type(d, type);
    define_value(t, r, type, first_name + i);
  }
  emit_text(d, ")");
}

static void translate_op(translator *t, open_region *r, stream *s) {
  raw_op op = take_op(&t->d, s);
  if (is_annotation(&op)) {
    pass_through(t, r, op);
    return;
  }
  decoder_descend(&t->d);
  stream own, *regions = regions_of(&t->d, &op, s, &own);
  if (is_op(&op, "builtin", "module"))
    translate_module(t, &op, regions);
  else if (is_op(&op, "vhlo", "func_v1"))
    translate_function(t, &op, regions);
  else
    translate_generic(t, r, op, regions);
  emit_text(&t->d, "\n");
  decoder_ascend(&t->d);
}

static kiln_status translate_file(void *state, kiln_error *err) {
  translator *t = state;
  if (setjmp(t->d.on_failure)) return t->d.status;
  stream s = open_container(&t->d, t->file);
  open_region top = {.terminator = "func.return"};
  for (uint64_t count = take_varint(&t->d, &s) >> 1; count; count--) translate_op(t, &top, &s);
  return bytes_check(t->d.out, err);
}

kiln_status bytecode_translate(const portable_artifact *source, bytes *out, kiln_error *err) {
  enum { MOST_TEXT_PER_BYTE = 256, TEXT_FOR_ANY_FILE = 16 << 20 };
  size_t most_text = TEXT_FOR_ANY_FILE + MOST_TEXT_PER_BYTE * source->size;
  translator t = {.d = {.file = source->data,
                        .out = out,
                        .err = err,
                        .most_text = most_text < INT32_MAX ? most_text : INT32_MAX},
                  .file = {source->data, source->data + source->size}};
  kiln_status status = arena_run(&t.d.arena, translate_file, &t, err);
  arena_free(&t.d.arena);
  return status;
}
