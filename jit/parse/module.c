/* The top of the grammar, and the parser's ways in and out.
 *
 *   file ::= (alias | resources | module | item)*
 *   item ::= function | mesh
 */
#include "jit/decompose/decompose.h"
#include "jit/parse/parser.h"

void parse_empty_parentheses(parser *p) {
  scan_expect(p, '(');
  scan_expect(p, ')');
}

void parse_empty_signature(parser *p) {
  scan_expect(p, ':');
  parse_empty_parentheses(p);
  if (!scan_if_arrow(p)) parse_expected(p, "'->'");
  parse_empty_parentheses(p);
}

static void name_module(parser *p, span name) {
  if (p->annotations) p->annotations->module_name = arena_string(p->arena, name.text, name.length);
}

static bool parse_module_entry(parser *p, span key, void *state) {
  (void)state;
  if (span_is(key, "sym_name")) {
    name_module(p, scan_string(p));
    return true;
  }
  int64_t *count = span_is(key, "mhlo.num_replicas")     ? &p->module->num_replicas
                   : span_is(key, "mhlo.num_partitions") ? &p->module->num_partitions
                                                         : NULL;
  if (!count) return false;
  const char *at = p->cursor;
  *count = parse_integer(p);
  if (*count < 1 || *count > MAX_GROUP_IDS)
    INVALID(p, at, "%.*s must be between 1 and %d", SPAN_ARGS(key), MAX_GROUP_IDS);
  return true;
}

static void parse_item(parser *p, bool in_module);

static void parse_module_body(parser *p) {
  scan_expect(p, '{');
  if (scan_peek(p) == '^') {
    scan_name(p, '^');
    scan_expect(p, ':');
  }
  while (!scan_if(p, '}')) parse_item(p, true);
}

static void parse_module(parser *p, bool is_generic) {
  if (!is_generic) {
    if (scan_peek(p) == '@') name_module(p, scan_name(p, '@'));
    if (scan_if_word(p, "attributes")) parse_dictionary(p, parse_module_entry, NULL);
    parse_module_body(p);
    return;
  }
  parse_empty_parentheses(p);
  parse_dictionary(p, parse_module_entry, NULL);
  scan_expect(p, '(');
  parse_module_body(p);
  scan_expect(p, ')');
  parse_dictionary(p, parse_module_entry, NULL);
  parse_empty_signature(p);
}

static void parse_item(parser *p, bool in_module) {
  const char *at = p->cursor;
  span name = scan_key(p, in_module ? "a function or '}'" : "a module or a function");
  if (span_is(name, "func.func")) {
    parse_function(p, at);
  } else if (span_is(name, "sdy.mesh")) {
    parse_mesh(p, *at == '"');
  } else if (span_is(name, "module") || span_is(name, "builtin.module")) {
    if (in_module) UNSUPPORTED(p, at, "nested modules are not supported");
    parse_module(p, *at == '"');
  } else {
    p->cursor = at;
    if (memchr(name.text, '.', name.length)) parse_op_name(p);
    INVALID(p, at, "expected a module or a function, found '%.*s'", SPAN_ARGS(name));
  }
  parse_location(p, NULL);
}

static void parse_file(parser *p) {
  scan_resume(p, p->start);
  while (p->cursor < p->end || !p->module->functions.count) {
    if (scan_peek(p) == '#')
      parse_alias_definition(p);
    else if (scan_peek(p) == '!')
      parse_type_alias(p);
    else if (scan_peek(p) == '{')
      parse_resources(p);
    else
      parse_item(p, false);
  }
  parse_resolve_functions(p);
  parse_resolve_names(p);
  parse_unwrap_names(p);
  parse_resolve_resources(p);
}

static kiln_status read_module(void *state, kiln_error *err) {
  parser *p = state;
  ir_module *module = p->module;
  p->err = err;
  module->file_name = arena_string(p->arena, module->file_name, strlen(module->file_name));
  if (setjmp(p->on_failure)) return p->status;
  parse_file(p);
  return ir_verify(module, &p->error_location, err);
}

kiln_status ir_read_annotated(const char *text, size_t size, const char *file_name,
                              ir_annotations *annotations, ir_module **out, kiln_error *err) {
  *out = NULL;
  if (!file_name) file_name = "<program>";
  if (!size) return FAIL(err, KILN_INVALID_PROGRAM, "%s is empty", file_name);
  /* Lines, columns and the lengths of lists then all fit their types. */
  if (size > UINT32_MAX) return FAIL(err, KILN_UNSUPPORTED, "%s is over 4 GiB", file_name);
  span file = {text, size};
  if (span_starts_with(file, "\xEF\xBB\xBF")) file = (span){text + 3, size - 3};
  TRY(parse_refuse_foreign(file, file_name, err));
  ir_module *module = ir_module_create();
  if (!module) return FAIL_NO_MEMORY(err);
  module->file_name = file_name;
  parser p = {.start = file.text,
              .end = text + size,
              .module = module,
              .annotations = annotations,
              .arena = &module->arena};
  kiln_status status = arena_run(p.arena, read_module, &p, err);
  if (status == KILN_OK) {
    *out = module;
    return KILN_OK;
  }
  if (status != KILN_OUT_OF_MEMORY) parse_show_source(&p, file_name, err);
  ir_module_free(module);
  return status;
}

kiln_status ir_read(const char *text, size_t size, const char *file_name, ir_module **out,
                    kiln_error *err) {
  return ir_read_annotated(text, size, file_name, NULL, out, err);
}

kiln_status ir_parse(const char *text, size_t size, const char *file_name, ir_module **out,
                     kiln_error *err) {
  TRY(ir_read(text, size, file_name, out, err));
  kiln_status status = ir_decompose(out, err);
  if (status == KILN_OK) return KILN_OK;
  ir_module_free(*out);
  *out = NULL;
  return status;
}

/* With no program around them to suggest a reason, unknown names are more likely mistakes. */
static bool parse_known_entry(parser *p, span key, void *draft) {
  if (parse_op_entry(p, key, draft)) return true;
  if (!memchr(key.text, '.', key.length) && !parse_is_dispensable(key))
    INVALID(p, p->cursor, "%s does not take '%.*s'", ((op_draft *)draft)->syntax->name,
            SPAN_ARGS(key));
  return false;
}

static kiln_status read_attributes(parser *p, op_draft *draft) {
  if (setjmp(p->on_failure)) return p->status;
  scan_resume(p, p->start);
  if (scan_peek(p) == '{' || scan_peek(p) == '<') {
    parse_dictionary(p, parse_known_entry, draft);
  } else if (p->cursor < p->end) {
    do parse_entry(p, parse_known_entry, draft);
    while (scan_if(p, ','));
  }
  if (p->cursor < p->end) parse_expected(p, "',' or the end of the attributes");
  parse_complete_attributes(p, draft);
  return KILN_OK;
}

kiln_type ir_set_attributes(ir_builder *b, ir_op *draft, const char *text) {
  kiln_error cause;
  ir_module *module = ir_builder_module(b);
  parser p = {.start = text,
              .end = text + strlen(text),
              .module = module,
              .builder = b,
              .arena = &module->arena,
              .err = &cause};
  op_syntax syntax = {.name = op_name(draft->code), .code = draft->code};
  op_draft read = {.syntax = &syntax, .at = text, .attributes = op_attributes(draft->code)};
  /* All but the attributes, which start where `scalar` does. */
  memcpy(&read.op, draft, offsetof(ir_op, scalar));
  if (read_attributes(&p, &read) != KILN_OK) {
    parse_show_source(&p, "attributes", &cause);
    ir_build_fail(b, cause.status, "%s", cause.message);
  }
  *draft = read.op;
  return read.constant_type;
}
