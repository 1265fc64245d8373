/* Constants: dense ones, and those whose elements are resources at the end of the file. */
#include <inttypes.h>

#include "jit/parse/parser.h"

/* Bools take a byte each, or a bit each in older releases of MLIR. */
static ir_constant unpack_bools(parser *p, const unsigned char *data, size_t size, size_t count) {
  bool is_packed = size != count && size == (count + 7) / 8;
  size_t stored = is_packed ? count : size;
  bool *bools = NEW_ARRAY(p->arena, bool, stored);
  for (size_t i = 0; i < stored; i++) bools[i] = is_packed ? data[i / 8] >> i % 8 & 1 : data[i];
  return (ir_constant){bools, .is_splat = stored == 1};
}

/* "0x", `header` bytes to skip, and the bytes of all the elements or of one. */
static ir_constant parse_blob(parser *p, kiln_type type, size_t header) {
  const char *at = p->cursor;
  span hex = scan_string(p);
  size_t skipped = 2 + 2 * header;
  if (hex.length < skipped || hex.length % 2 || memcmp(hex.text, "0x", 2) != 0)
    INVALID(p, at, "expected \"0x\" and pairs of hex digits");
  size_t size = (hex.length - skipped) / 2, expected = type_bytes(type);
  bool is_splat = size == kiln_dtype_size(type.dtype), is_bool = type.dtype == KILN_BOOL;
  if (size != expected && !is_splat && !(is_bool && size == (expected + 7) / 8))
    INVALID(p, at, "%s needs %zu bytes, but this string holds %zu", type_name(type).text, expected,
            size);
  unsigned char *data = parse_hex_bytes(p, at, hex.text + skipped, size);
  if (is_bool) return unpack_bools(p, data, size, expected);
  int bits = dtype_bits(type.dtype);
  for (size_t i = 0; bits < 8 && i < size; i++) data[i] &= (1 << bits) - 1;
  return (ir_constant){data, is_splat};
}

/* real ',' imaginary */
static void parse_parts(parser *p, kiln_dtype dtype, void *data, int64_t index) {
  kiln_dtype part = dtype_part(dtype);
  scalar_store(part, data, 2 * index, parse_element(p, part));
  scan_expect(p, ',');
  scalar_store(part, data, 2 * index + 1, parse_element(p, part));
}

static void parse_element_into(parser *p, kiln_dtype dtype, void *data, int64_t index) {
  if (!dtype_is_complex(dtype)) {
    scalar_store(dtype, data, index, parse_element(p, dtype));
    return;
  }
  scan_expect(p, '(');
  parse_parts(p, dtype, data, index);
  scan_expect(p, ')');
}

static void parse_nested(parser *p, kiln_type type, void *data, int d, int64_t outer) {
  if (d == type.rank) {
    parse_element_into(p, type.dtype, data, outer);
    return;
  }
  const char *at = p->cursor;
  int64_t count = 0;
  FOR_EACH_ITEM(p, '[', ']') {
    if (++count > type.dims[d]) break;
    parse_nested(p, type, data, d + 1, outer * type.dims[d] + count - 1);
  }
  if (count != type.dims[d])
    INVALID(p, at, "this list should have %" PRId64 " items to fill %s", type.dims[d],
            type_name(type).text);
}

static ir_constant parse_elements(parser *p, kiln_type type, int64_t text_length) {
  if (scan_peek(p) == '"') return parse_blob(p, type, 0);
  bool is_splat = scan_peek(p) != '[';
  int64_t count = is_splat ? 1 : type_elements(type);
  /* Checked first, so that a short text cannot ask for much memory. */
  if (count > text_length) INVALID(p, p->cursor, "too few elements for %s", type_name(type).text);
  void *data = arena_alloc(p->arena, (size_t)count, kiln_dtype_size(type.dtype));
  if (scan_peek(p) != '>' || type_elements(type))
    parse_nested(p, type, data, is_splat ? type.rank : 0, 0);
  return (ir_constant){data, is_splat};
}

static _Noreturn void refuse_elided(parser *p, const char *at) {
  INVALID(p, at,
          "this constant's elements were left out when the program was printed. Export it again in "
          "full: write jax.export.export(...).mlir_module() or lowered.as_text() to a file, and "
          "print without large_elements_limit or --mlir-elide-elementsattrs-if-larger");
}

static void skip_elements(parser *p) {
  const char *close = memchr(p->cursor, '>', (size_t)(p->end - p->cursor));
  bool has_comment = close && memchr(p->cursor, '/', (size_t)(close - p->cursor));
  if (scan_peek(p) == '<' && close && !has_comment)
    scan_resume(p, close + 1);
  else
    scan_skip_group(p);
}

/* '<' name '>' ':' type */
static symbol *parse_resource_use(parser *p, const char *at, kiln_type *type) {
  scan_expect(p, '<');
  span name = scan_key(p, "the name of a resource");
  if (span_is(name, "__elided__")) refuse_elided(p, at);
  scan_expect(p, '>');
  scan_expect(p, ':');
  *type = parse_tensor_type(p);
  return parse_symbol(p, &p->resources, name);
}

/* The type says how to read the elements but follows them, so they are read second. */
ir_constant parse_dense(parser *p, kiln_type *type, symbol **resource) {
  const char *at = p->cursor;
  if (resource && scan_if_word(p, "dense_resource")) {
    *resource = parse_resource_use(p, at, type);
    return (ir_constant){0};
  }
  if (scan_if_word(p, "opaque")) refuse_elided(p, at);
  if (scan_if_word(p, "sparse")) UNSUPPORTED(p, at, "sparse constants are not supported");
  scan_expect_word(p, "dense");
  const char *elements = p->cursor;
  skip_elements(p);
  scan_expect(p, ':');
  *type = parse_tensor_type(p);
  const char *after = p->cursor;
  p->cursor = elements;
  scan_expect(p, '<');
  if (scan_peek(p) == '.') refuse_elided(p, at);
  ir_constant constant = parse_elements(p, *type, after - elements);
  scan_expect(p, '>');
  p->cursor = after;
  return constant;
}

/* 'true' | 'false' | number ':' type | '#complex.number<:' part real ',' imaginary '>' ':' type */
ir_constant parse_typed_element(parser *p, kiln_dtype *dtype) {
  bool is_complex = scan_peek(p) == '#';
  if (is_complex) scan_name(p, '#');
  span value = scan_skip_token(p);
  *dtype = scan_if(p, ':') ? parse_element_type(p) : KILN_BOOL;
  if (is_complex != dtype_is_complex(*dtype))
    INVALID(p, value.text, "this is not a value of type %s", ir_dtype_name(*dtype));
  const char *after = p->cursor;
  void *data = arena_alloc(p->arena, 1, kiln_dtype_size(KILN_C128));
  p->cursor = value.text;
  if (is_complex) {
    scan_expect(p, '<');
    scan_expect(p, ':');
    scan_word(p, "a type");
    parse_parts(p, *dtype, data, 0);
  } else {
    parse_element_into(p, *dtype, data, 0);
  }
  p->cursor = after;
  return (ir_constant){data, .is_splat = true};
}

/* name ':' '{' (dialect ':' '{' (name ':' value),* '}'),* '}' */
static void parse_resource_section(parser *p) {
  scan_word(p, "a section of resources");
  scan_expect(p, ':');
  FOR_EACH_ITEM(p, '{', '}') {
    bool is_builtin = span_is(scan_key(p, "a dialect"), "builtin");
    scan_expect(p, ':');
    for (bool left = scan_list(p, '{', '}'); left; left = scan_list_continues(p, '}')) {
      symbol *resource = parse_symbol(p, &p->resources, scan_key(p, "the name of a resource"));
      scan_expect(p, ':');
      if (is_builtin) resource->text = p->cursor;
      scan_skip_token(p);
    }
  }
}

void parse_resources(parser *p) {
  for (const char *c = "{-#"; *c; c++) scan_expect(p, *c);
  if (scan_peek(p) != '#') {
    do parse_resource_section(p);
    while (scan_if(p, ','));
  }
  for (const char *c = "#-}"; *c; c++) scan_expect(p, *c);
}

/* Constants that share a resource share its elements, so that many cannot each ask for a copy. */
static void resolve_resource(parser *p, const pending_resource *use) {
  enum { ALIGNMENT_BYTES = 4 }; /* with which a resource starts */
  symbol *resource = use->resource;
  kiln_type type = use->op->results[0].type;
  if (!resource->text) refuse_elided(p, use->at);
  if (!resource->first_user) {
    p->cursor = resource->text;
    use->op->constant = parse_blob(p, type, ALIGNMENT_BYTES);
    resource->first_user = use->op;
  }
  kiln_type first = resource->first_user->results[0].type;
  if (first.dtype != type.dtype || type_elements(first) != type_elements(type))
    UNSUPPORTED(p, use->at, "one resource cannot be both %s and %s", type_name(first).text,
                type_name(type).text);
  use->op->constant = resource->first_user->constant;
}

void parse_resolve_resources(parser *p) {
  for (size_t i = 0; i < p->pending_resources.count; i++)
    resolve_resource(p, &p->pending_resources.items[i]);
}
