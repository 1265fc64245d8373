/* Types.
 *
 *   type ::= 'tensor<' (size 'x')* element (',' bounds)? '>' | 'tuple<' type,* '>'
 *          | '!stablehlo.token' | '!stablehlo.future<' type '>' | '!' alias
 */
#include <stdio.h>

#include "base/numbers.h"
#include "jit/ir/infer.h"
#include "jit/parse/parser.h"

/* Aliases let a short text name a huge tuple. */
enum { MAX_TUPLE_SIZE = 1 << 20 };

static bool is_known_element_type(span name) {
  static const char *const families[] = {"f", "bf", "tf", "i", "si", "ui"};
  for (size_t i = 0; i < COUNT_OF(families); i++) {
    size_t length = strlen(families[i]);
    if (name.length > length && memcmp(name.text, families[i], length) == 0 &&
        is_digit(name.text[length]))
      return true;
  }
  return false;
}

static _Noreturn void refuse_dialect_type(parser *p, span name) {
  bool is_quantised = span_starts_with(name, "quant.");
  UNSUPPORTED(p, name.text - 1, "the %stype !%.*s is not supported",
              is_quantised ? "quantised " : "", SPAN_ARGS(name));
}

static kiln_dtype parse_real_type(parser *p) {
  if (scan_peek(p) == '!') refuse_dialect_type(p, scan_name(p, '!'));
  span name = scan_word(p, "a dimension or an element type"), signless = name;
  if (span_is(name, "index")) return KILN_I64;
  if (name.text[0] == 's' && name.length > 1 && name.text[1] == 'i')
    signless = (span){name.text + 1, name.length - 1};
  for (kiln_dtype dtype = KILN_BOOL; ir_dtype_name(dtype); dtype++)
    if (span_is(signless, ir_dtype_name(dtype))) return dtype;
  if (is_known_element_type(name))
    UNSUPPORTED(p, name.text, "the element type %.*s is not supported", SPAN_ARGS(name));
  INVALID(p, name.text, "unknown element type '%.*s'", SPAN_ARGS(name));
}

kiln_dtype parse_element_type(parser *p) {
  const char *at = p->cursor;
  if (!scan_if_word(p, "complex")) return parse_real_type(p);
  scan_expect(p, '<');
  kiln_dtype part = parse_real_type(p);
  if (part != KILN_F32 && part != KILN_F64)
    UNSUPPORTED(p, at, "the element type complex<%s> is not supported", ir_dtype_name(part));
  scan_expect(p, '>');
  return dtype_complex(part);
}

static int64_t parse_size(parser *p) {
  if (scan_if(p, '?')) return KILN_DYNAMIC;
  uint64_t size = parse_digits(p, 10);
  scan_resume(p, p->cursor);
  return size < INT64_MAX ? (int64_t)size : INT64_MAX;
}

/* Programs are compiled for exact sizes, so bounds on them are of no use. */
static void skip_bounds(parser *p) {
  const char *at = p->cursor;
  span name = scan_peek(p) == '#' ? scan_name(p, '#') : (span){0};
  if (!span_is(name, "stablehlo.bounds") && !span_is(name, "stablehlo.type_extensions"))
    UNSUPPORTED(p, at, "tensor encodings other than bounds are not supported");
  scan_skip_group(p);
}

static kiln_type parse_tensor_contents(parser *p) {
  const char *start = p->cursor;
  int64_t dims[KILN_MAX_RANK];
  kiln_type type = {0};
  if (scan_peek(p) == '*') UNSUPPORTED(p, start, "tensors of unknown rank are not supported");
  for (; is_digit(scan_peek(p)) || scan_peek(p) == '?'; scan_expect(p, 'x')) {
    if (type.rank == KILN_MAX_RANK)
      UNSUPPORTED(p, start, "tensors of more than %d dimensions are not supported", KILN_MAX_RANK);
    dims[type.rank++] = parse_size(p);
  }
  type.dtype = parse_element_type(p);
  type.dims = COPY_ARRAY(p->arena, int64_t, dims, type.rank);
  if (scan_if(p, ',')) skip_bounds(p);
  kiln_error cause;
  if (type_check_dynamic(type, &cause) != KILN_OK) UNSUPPORTED(p, start, "%s", cause.message);
  return type;
}

const written_type *written_tensor(parser *p, kiln_type type) {
  written_type tensor = {WRITTEN_TENSOR, type, .num_leaves = 1, .size = 1};
  return COPY_ARRAY(p->arena, written_type, &tensor, 1);
}

/* Types are most of a program's text and few are distinct, so each spelling is read once. */
static const written_type *parse_tensor(parser *p, const char *at) {
  scan_expect(p, '<');
  const char *close = memchr(p->cursor, '>', (size_t)(p->end - p->cursor));
  if (!close) INVALID(p, at, "this type is never closed");
  symbol *known = parse_symbol(p, &p->types, (span){p->cursor, (size_t)(close - p->cursor)});
  if (known->is_defined) {
    scan_resume(p, close + 1);
    return known->type;
  }
  known->type = written_tensor(p, parse_tensor_contents(p));
  /* The first '>' might have been in a comment, or have closed something inside. */
  known->is_defined = p->cursor == close;
  scan_expect(p, '>');
  return known->type;
}

static const written_type *parse_nested_type(parser *p, int depth);

static const written_type *parse_tuple(parser *p, const char *at, int depth) {
  written_type *tuple = NEW(p->arena, written_type);
  *tuple = (written_type){WRITTEN_TUPLE, .size = 1};
  type_list items = {0};
  FOR_EACH_ITEM(p, '<', '>') {
    const written_type *item = parse_nested_type(p, depth + 1);
    VEC_PUSH(p->arena, &items, item);
    tuple->num_leaves += item->num_leaves;
    tuple->has_token |= item->has_token;
    tuple->size += item->size;
    tuple->height = (int)max64(tuple->height, item->height + 1);
    if (tuple->size > MAX_TUPLE_SIZE)
      UNSUPPORTED(p, at, "this tuple has more than %d parts", MAX_TUPLE_SIZE);
  }
  if (tuple->height > IR_MAX_DEPTH)
    UNSUPPORTED(p, at, "types nest more than %d deep", IR_MAX_DEPTH);
  tuple->items = items.items;
  tuple->num_items = (int)items.count;
  return tuple;
}

static const written_type *parse_dialect_type(parser *p, int depth) {
  static const written_type token = {WRITTEN_TOKEN, .size = 1, .has_token = true};
  span name = scan_name(p, '!');
  if (span_is(name, "stablehlo.token")) return &token;
  if (span_is(name, "stablehlo.future")) {
    /* Asynchronous ops run where they start, so a future is its value. */
    scan_expect(p, '<');
    const written_type *value = parse_nested_type(p, depth + 1);
    scan_expect(p, '>');
    return value;
  }
  const symbol *alias = parse_symbol(p, &p->type_aliases, name);
  if (!alias->is_defined) refuse_dialect_type(p, name);
  return alias->type;
}

static const written_type *parse_nested_type(parser *p, int depth) {
  const char *at = p->cursor;
  if (scan_if_word(p, "tensor")) return parse_tensor(p, at);
  if (depth > IR_MAX_DEPTH) UNSUPPORTED(p, at, "types nest more than %d deep", IR_MAX_DEPTH);
  if (scan_if_word(p, "tuple")) return parse_tuple(p, at, depth);
  if (scan_peek(p) != '!') parse_expected(p, "a tensor type");
  return parse_dialect_type(p, depth);
}

const written_type *parse_type(parser *p) {
  return parse_nested_type(p, 0);
}

kiln_type parse_tensor_type(parser *p) {
  const char *at = p->cursor;
  const written_type *type = parse_type(p);
  if (type->kind != WRITTEN_TENSOR || !type_is_static(type->tensor))
    INVALID(p, at, "expected a tensor type of static shape");
  return type->tensor;
}

void parse_type_list(parser *p, type_list *out) {
  out->count = 0;
  if (scan_peek(p) != '(') {
    VEC_PUSH(p->arena, out, parse_type(p));
    return;
  }
  FOR_EACH_ITEM(p, '(', ')') VEC_PUSH(p->arena, out, parse_type(p));
}

void parse_type_alias(parser *p) {
  symbol *alias = parse_symbol(p, &p->type_aliases, scan_name(p, '!'));
  scan_expect(p, '=');
  alias->type = parse_type(p);
  alias->is_defined = true;
}

bool written_types_agree(const written_type *a, const written_type *b) {
  if (a == b) return true;
  if (a->kind != b->kind || a->num_items != b->num_items) return false;
  for (int i = 0; i < a->num_items; i++)
    if (!written_types_agree(a->items[i], b->items[i])) return false;
  return ir_types_agree(a->tensor, b->tensor);
}

static void append_text(type_text *name, const char *text) {
  size_t length = strlen(name->text);
  snprintf(name->text + length, sizeof name->text - length, "%s", text);
}

static void append_name(type_text *name, const written_type *type) {
  if (type->kind != WRITTEN_TUPLE) {
    append_text(name, type->kind == WRITTEN_TOKEN ? "token" : type_name(type->tensor).text);
    return;
  }
  append_text(name, "(");
  for (int i = 0; i < type->num_items; i++) {
    if (i) append_text(name, ", ");
    append_name(name, type->items[i]);
  }
  append_text(name, ")");
}

type_text written_type_name(const written_type *type) {
  type_text name = {""};
  append_name(&name, type);
  return name;
}
