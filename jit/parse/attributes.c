/* Attribute values and dictionaries. A value may take any of its spellings anywhere. */
#include <inttypes.h>

#include "base/numbers.h"
#include "jit/parse/parser.h"

/* No list in an attribute has more entries than a tensor has dimensions. */
typedef struct short_list {
  int64_t items[KILN_MAX_RANK];
  int count;
} short_list;

static void append(parser *p, short_list *list, int64_t item) {
  if (list->count == KILN_MAX_RANK)
    INVALID(p, p->cursor, "a list has more than %d entries", KILN_MAX_RANK);
  list->items[list->count++] = item;
}

static int_list keep(parser *p, const short_list *list) {
  return (int_list){COPY_ARRAY(p->arena, int64_t, list->items, list->count), list->count};
}

/* Deals the elements of a dense constant out to `width` lists in turn. */
static void parse_dense_columns(parser *p, short_list *columns, int width) {
  const char *at = p->cursor;
  kiln_type type;
  ir_constant dense = parse_dense(p, &type, NULL);
  bool fits = width == 1 ? type.rank <= 1 : type.rank == 2 && type.dims[1] == width;
  if (!fits || dtype_is_float(dtype_part(type.dtype)))
    INVALID(p, at, "expected a list of %s, found %s", width == 1 ? "integers" : "integer pairs",
            type_name(type).text);
  for (int64_t i = 0; i < type_elements(type); i++) {
    scalar element = scalar_load(type.dtype, dense.data, dense.is_splat ? 0 : i);
    append(p, &columns[i % width], scalar_to_int(type.dtype, element));
  }
}

static int64_t parse_item(parser *p) {
  return scan_peek_word(p).length ? (int64_t)parse_element(p, KILN_BOOL) : parse_integer(p);
}

/* [1, 2] | array<i64: 1, 2> | dense<[1, 2]> : tensor<2xi64> */
int_list parse_int_list(parser *p) {
  short_list list = {.count = 0};
  if (scan_peek(p) == '[') {
    FOR_EACH_ITEM(p, '[', ']') append(p, &list, parse_item(p));
  } else if (scan_if_word(p, "array")) {
    scan_expect(p, '<');
    scan_word(p, "an element type");
    if (!scan_if(p, '>')) FOR_EACH_ITEM(p, ':', '>') append(p, &list, parse_item(p));
  } else if (span_is(scan_peek_word(p), "dense")) {
    parse_dense_columns(p, &list, 1);
  } else {
    parse_expected(p, "a list of integers");
  }
  return keep(p, &list);
}

static int_list parse_flags(parser *p) {
  const char *at = p->cursor;
  int_list flags = parse_int_list(p);
  for (int i = 0; i < flags.count; i++)
    if (flags.items[i] != 0 && flags.items[i] != 1) INVALID(p, at, "expected a list of bools");
  return flags;
}

/* [[low, high], ...] | dense<...> : tensor<Nx2xi64> */
static void parse_padding(parser *p, ir_window *window) {
  short_list sides[2] = {0};
  if (scan_peek(p) != '[') {
    parse_dense_columns(p, sides, 2);
  } else {
    FOR_EACH_ITEM(p, '[', ']') {
      scan_expect(p, '[');
      append(p, &sides[0], parse_integer(p));
      scan_expect(p, ',');
      append(p, &sides[1], parse_integer(p));
      scan_expect(p, ']');
    }
  }
  window->pad_low = keep(p, &sides[0]);
  window->pad_high = keep(p, &sides[1]);
}

static int_matrix parse_matrix(parser *p) {
  if (scan_peek(p) == '#') return parse_mesh_groups(p);
  const char *at = p->cursor;
  kiln_type type;
  ir_constant dense = parse_dense(p, &type, NULL);
  int64_t count = type_elements(type);
  if (!count) return (int_matrix){0};
  if (type.rank != 2 || !dtype_is_integer(type.dtype))
    INVALID(p, at, "expected a matrix of integers, found %s", type_name(type).text);
  if (count > MAX_GROUP_IDS) UNSUPPORTED(p, at, "groups hold more than %d ids", MAX_GROUP_IDS);
  int64_t *items = NEW_ARRAY(p->arena, int64_t, count);
  parse_spend(p, at, count);
  for (int64_t i = 0; i < count; i++)
    items[i] =
        scalar_to_int(type.dtype, scalar_load(type.dtype, dense.data, dense.is_splat ? 0 : i));
  return (int_matrix){items, (int)type.dims[0], (int)type.dims[1]};
}

static bool parse_unit(parser *p) {
  return !scan_peek_word(p).length || scan_if_word(p, "unit") || parse_element(p, KILN_BOOL);
}

/* WORD | #dialect<kind WORD> */
static int32_t parse_enum(parser *p, const attribute *a) {
  bool is_wrapped = scan_peek(p) == '#';
  if (is_wrapped) {
    scan_name(p, '#');
    scan_expect(p, '<');
    scan_word(p, "the name of an enumeration");
  }
  span word = scan_word(p, a->name);
  if (is_wrapped) scan_expect(p, '>');
  for (int32_t i = 0; a->words[i]; i++)
    if (span_is(word, a->words[i])) return i;
  INVALID(p, word.text, "unknown %s '%.*s'", a->name, SPAN_ARGS(word));
}

/* [b, 0, 1, f]: two lettered dimensions, and the spatial ones by number. */
static void parse_layout(parser *p, const char *letters, int64_t *first, int64_t *second,
                         int_list *spatial) {
  const char *at = p->cursor;
  int64_t places[KILN_MAX_RANK + 2] = {0}; /* from 1; the letters, then the numbers */
  int rank = 0;
  FOR_EACH_ITEM(p, '[', ']') {
    const char *item = p->cursor;
    int role = scan_if(p, letters[0]) ? 0 : scan_if(p, letters[1]) ? 1 : 2;
    int64_t number = role == 2 ? parse_integer(p) : 0;
    if (number < 0 || number >= KILN_MAX_RANK || places[role + number])
      INVALID(p, item, "this dimension is repeated or out of range");
    places[role + number] = ++rank;
  }
  short_list list = {.count = 0};
  for (int i = 0; i < rank || i < 2; i++) {
    if (!places[i])
      INVALID(p, at, "expected %c, %c and spatial dimensions numbered from 0", letters[0],
              letters[1]);
    if (i >= 2) append(p, &list, places[i] - 1);
  }
  *first = places[0] - 1;
  *second = places[1] - 1;
  *spatial = keep(p, &list);
}

/* input 'x' kernel '->' output */
static void parse_layouts(parser *p, ir_convolution *c) {
  parse_layout(p, "bf", &c->input_batch, &c->input_feature, &c->input_spatial);
  scan_expect(p, 'x');
  parse_layout(p, "io", &c->kernel_input, &c->kernel_output, &c->kernel_spatial);
  if (!scan_if_arrow(p)) parse_expected(p, "'->'");
  parse_layout(p, "bf", &c->output_batch, &c->output_feature, &c->output_spatial);
}

static const attribute *find_named(const attribute *list, span name) {
  for (; list->name; list++)
    if (span_is(name, list->name)) return list;
  return NULL;
}

static void parse_into(parser *p, op_draft *draft, const attribute *a);

static void parse_fields(parser *p, op_draft *draft, const attribute *record) {
  bool is_convolution = draft->op.code == OP_CONVOLUTION || draft->op.code == OP_DYNAMIC_CONV;
  if (is_convolution && !scan_if_word(p, "raw")) {
    parse_layouts(p, &draft->op.convolution);
    return;
  }
  while (scan_peek(p) != '>') {
    span name = scan_word(p, "a field");
    const attribute *field = find_named(record->fields, name);
    if (!field) INVALID(p, name.text, "%s has no field '%.*s'", record->name, SPAN_ARGS(name));
    scan_expect(p, '=');
    parse_into(p, draft, field);
    if (!scan_if(p, ',')) break;
  }
}

/* #dialect.kind<fields>, or the bare fields. */
static void parse_record(parser *p, op_draft *draft, const attribute *record) {
  bool is_wrapped = scan_peek(p) == '#';
  if (is_wrapped) {
    scan_name(p, '#');
    scan_expect(p, '<');
  }
  parse_fields(p, draft, record);
  if (is_wrapped) scan_expect(p, '>');
}

static void parse_into(parser *p, op_draft *draft, const attribute *a) {
  ir_op *op = &draft->op;
  switch (a->kind) {
  case ATTRIBUTE_I64: *ATTRIBUTE_OF(int64_t, op, a) = parse_integer(p); break;
  case ATTRIBUTE_I32: *ATTRIBUTE_OF(int32_t, op, a) = (int32_t)parse_element(p, KILN_I32); break;
  case ATTRIBUTE_F32:
    *ATTRIBUTE_OF(float, op, a) = (float)scalar_to_double(KILN_F32, parse_element(p, KILN_F32));
    break;
  case ATTRIBUTE_UNIT: *ATTRIBUTE_OF(bool, op, a) = parse_unit(p); break;
  case ATTRIBUTE_BOOL: *ATTRIBUTE_OF(bool, op, a) = parse_element(p, KILN_BOOL); break;
  case ATTRIBUTE_ENUM: *ATTRIBUTE_OF(int32_t, op, a) = parse_enum(p, a); break;
  case ATTRIBUTE_LIST: *ATTRIBUTE_OF(int_list, op, a) = parse_int_list(p); break;
  case ATTRIBUTE_FLAGS: *ATTRIBUTE_OF(int_list, op, a) = parse_flags(p); break;
  case ATTRIBUTE_PADDING: parse_padding(p, ATTRIBUTE_OF(ir_window, op, a)); break;
  case ATTRIBUTE_MATRIX: *ATTRIBUTE_OF(int_matrix, op, a) = parse_matrix(p); break;
  case ATTRIBUTE_ELEMENTS:
    op->constant = parse_dense(p, &draft->constant_type, p->builder ? NULL : &draft->resource);
    break;
  case ATTRIBUTE_ELEMENT:
    op->constant = parse_typed_element(p, &draft->constant_type.dtype);
    draft->constant_type.rank = -1;
    break;
  case ATTRIBUTE_CUSTOM_CALL: op->custom_call.target = scan_string_copy(p); break;
  case ATTRIBUTE_FUNCTION: op->callee = parse_function_reference(p); break;
  case ATTRIBUTE_RECORD: parse_record(p, draft, a); break;
  }
}

void parse_attribute(parser *p, op_draft *draft, const attribute *a) {
  uint32_t bit = 1U << (a - draft->attributes);
  if (draft->given & bit) INVALID(p, p->cursor, "%s is given twice", a->name);
  draft->given |= bit;
  parse_into(p, draft, a);
}

/* They permit less accuracy than kiln gives, promise what it does anyway, or repeat the types. */
bool parse_is_dispensable(span name) {
  static const char *const names[] = {"algorithm",
                                      "is_stable",
                                      "known_expanding_dimensions",
                                      "known_nonexpanding_dimensions",
                                      "operandSegmentSizes",
                                      "precision",
                                      "precision_config",
                                      "resultSegmentSizes",
                                      "result_accuracy",
                                      "scan_dim_size"};
  for (size_t i = 0; i < COUNT_OF(names); i++)
    if (span_is(name, names[i])) return true;
  return false;
}

void parse_keyword_attribute(parser *p, op_draft *draft) {
  span keyword = scan_word(p, "an operand or an attribute");
  const attribute *a = draft->attributes;
  while (a->name && !(a->keyword && span_is(keyword, a->keyword))) a++;
  bool takes_any = draft->op.code == OP_CUSTOM_CALL;
  if (!a->name && !takes_any && !parse_is_dispensable(keyword))
    INVALID(p, keyword.text, "%s does not take '%.*s'", draft->syntax->name, SPAN_ARGS(keyword));
  scan_expect(p, '=');
  if (a->name)
    parse_attribute(p, draft, a);
  else if (takes_any)
    parse_call_clause(p, draft, keyword);
  else
    scan_skip_token(p);
}

void parse_entry(parser *p, entry_reader *read, void *state) {
  span key = scan_key(p, "the name of an attribute");
  bool is_over = scan_peek(p) == ',' || scan_peek(p) == '}' || p->cursor == p->end;
  if (!is_over) scan_expect(p, '=');
  if (!read || !read(p, key, state))
    scan_skip_value(p, false);
  else if (scan_if(p, ':'))
    scan_word(p, "a type");
}

void parse_dictionary(parser *p, entry_reader *read, void *state) {
  bool is_properties = scan_if(p, '<');
  if (!is_properties && scan_peek(p) != '{') return;
  FOR_EACH_ITEM(p, '{', '}') parse_entry(p, read, state);
  if (is_properties) scan_expect(p, '>');
}

bool parse_op_entry(parser *p, span key, void *state) {
  op_draft *draft = state;
  if (span_is(key, "device") && scan_peek(p) == '"') {
    const char *device = scan_string_copy(p);
    draft->op.device = *device ? device : NULL;
    return true;
  }
  const attribute *a = find_named(draft->attributes, key);
  if (a) parse_attribute(p, draft, a);
  if (!a && parse_is_sharded(p)) parse_note_sharding(p, draft, key);
  return a || (draft->op.code == OP_CUSTOM_CALL && parse_call_entry(p, draft, key));
}

void parse_op_dictionary(parser *p, op_draft *draft) {
  parse_dictionary(p, parse_op_entry, draft);
}

void parse_skip_dictionary(parser *p) {
  parse_dictionary(p, NULL, NULL);
}
