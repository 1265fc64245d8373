/* The top of the grammar, and the parser's way in and out.
 *
 *   file ::= (alias | module | item)*
 *   item ::= function | mesh
 */
#include <stdlib.h>

#include "base/numbers.h"
#include "jit/parse/parser.h"

/* What the attributes of an argument or result say about it. */
typedef struct value_notes {
  const char *name;
  int32_t alias;
} value_notes;
typedef VEC(value_notes) notes_list;

/* A function as it is being read. The generic form may give its name after its body. */
typedef struct function_draft {
  const char *at, *terminator;
  span name;
  bool is_private, has_type;
  argument_list arguments;
  type_list argument_types, result_types; /* the first only in the generic form */
  notes_list argument_notes, result_notes;
  ir_region body;
} function_draft;

static symbol *function_symbol(parser *p, span name, const char *at) {
  symbol *entry = parse_symbol(p, &p->functions, name);
  if (entry->function) return entry;
  if (!name.length || memchr(name.text, '\0', name.length))
    INVALID(p, at, "a function's name must not be empty or hold a NUL");
  entry->function = NEW(p->arena, ir_function);
  entry->function->name = arena_string(p->arena, name.text, name.length);
  entry->first_use = at;
  VEC_PUSH(p->arena, &p->callees, entry);
  return entry;
}

ir_function *parse_function_reference(parser *p) {
  const char *at = p->cursor;
  return function_symbol(p, scan_name(p, '@'), at)->function;
}

static bool parse_note(parser *p, span key, void *state) {
  value_notes *notes = state;
  if (span_is(key, "jax.arg_info") || span_is(key, "jax.result_info"))
    notes->name = scan_string_copy(p);
  else if (span_is(key, "tf.aliasing_output"))
    notes->alias = (int32_t)max64(scalar_to_int(KILN_I32, parse_element(p, KILN_I32)), -1);
  else
    return false;
  return true;
}

static void parse_notes(parser *p, notes_list *list) {
  value_notes notes = {"", -1};
  parse_dictionary(p, parse_note, &notes);
  VEC_PUSH(p->arena, list, notes);
}

static value_notes notes_at(const notes_list *list, size_t index) {
  return index < list->count ? list->items[index] : (value_notes){"", -1};
}

static void check_function_type(parser *p, const function_draft *f) {
  const ir_region *body = &f->body;
  if (f->result_types.count != (size_t)body->num_yields)
    INVALID(p, f->terminator, "the function has %zu results, but returns %d", f->result_types.count,
            body->num_yields);
  for (int i = 0; i < body->num_yields; i++)
    if (!type_equal(body->yields[i]->type, f->result_types.items[i]))
      INVALID(p, f->terminator, "result %d of the function should be %s, but is %s", i,
              type_name(f->result_types.items[i]).text, type_name(body->yields[i]->type).text);
  if (!f->has_type) return;
  bool agrees = f->argument_types.count == f->arguments.count;
  for (size_t i = 0; agrees && i < f->arguments.count; i++)
    agrees = type_equal(f->argument_types.items[i], f->arguments.items[i].type);
  if (!agrees) INVALID(p, f->at, "the function's arguments do not match its function_type");
}

static void name_values(parser *p, ir_function *function, const function_draft *f) {
  function->argument_names = NEW_ARRAY(p->arena, const char *, f->arguments.count);
  function->global_constants = NEW_ARRAY(p->arena, const char *, f->arguments.count);
  function->aliases = NEW_ARRAY(p->arena, int32_t, f->arguments.count);
  function->result_names = NEW_ARRAY(p->arena, const char *, f->result_types.count);
  const char *after = p->cursor;
  for (size_t i = 0; i < f->arguments.count; i++) {
    value_notes notes = notes_at(&f->argument_notes, i);
    function->argument_names[i] = notes.name;
    function->aliases[i] = notes.alias;
    if (*notes.name || !f->arguments.items[i].location) continue;
    p->cursor = f->arguments.items[i].location;
    parse_location(p, &function->argument_names[i]);
  }
  p->cursor = after;
  for (size_t i = 0; i < f->result_types.count; i++)
    function->result_names[i] = notes_at(&f->result_notes, i).name;
}

static void define_function(parser *p, const function_draft *f, ir_location location) {
  symbol *entry = function_symbol(p, f->name, f->at);
  if (entry->is_defined) INVALID(p, f->at, "@%.*s is already defined", SPAN_ARGS(f->name));
  entry->is_defined = true;
  check_function_type(p, f);
  ir_function *function = entry->function;
  function->is_public = !f->is_private;
  function->location = location;
  function->body = f->body;
  name_values(p, function, f);
  VEC_PUSH(p->arena, &p->module->functions, function);
}

/* visibility? @name '(' arguments ')' ('->' results)? ('attributes' dictionary)? region */
static void parse_pretty_function(parser *p, function_draft *f) {
  f->is_private = scan_if_word(p, "private") || scan_if_word(p, "nested");
  if (!f->is_private) scan_if_word(p, "public");
  f->name = scan_name(p, '@');
  FOR_EACH_ITEM(p, '(', ')') {
    block_argument argument = parse_argument(p);
    parse_notes(p, &f->argument_notes);
    parse_argument_location(p, &argument);
    VEC_PUSH(p->arena, &f->arguments, argument);
  }
  bool has_results = scan_if_arrow(p);
  if (has_results && scan_peek(p) == '(') {
    FOR_EACH_ITEM(p, '(', ')') {
      VEC_PUSH(p->arena, &f->result_types, parse_type(p));
      parse_notes(p, &f->result_notes);
    }
  } else if (has_results) {
    parse_type_list(p, &f->result_types);
  }
  if (scan_if_word(p, "attributes")) parse_skip_dictionary(p);
  f->terminator = parse_region(p, &f->body, &f->arguments);
}

static bool parse_function_entry(parser *p, span key, void *state) {
  function_draft *f = state;
  if (span_is(key, "sym_name")) {
    f->name = scan_string(p);
  } else if (span_is(key, "sym_visibility")) {
    f->is_private = !span_is(scan_string(p), "public");
  } else if (span_is(key, "function_type")) {
    f->has_type = true;
    parse_type_list(p, &f->argument_types);
    if (!scan_if_arrow(p)) parse_expected(p, "'->'");
    parse_type_list(p, &f->result_types);
  } else if (span_is(key, "arg_attrs")) {
    FOR_EACH_ITEM(p, '[', ']') parse_notes(p, &f->argument_notes);
  } else if (span_is(key, "res_attrs")) {
    FOR_EACH_ITEM(p, '[', ']') parse_notes(p, &f->result_notes);
  } else {
    return false;
  }
  return true;
}

static void expect_empty_parentheses(parser *p) {
  scan_expect(p, '(');
  scan_expect(p, ')');
}

static void expect_empty_signature(parser *p) {
  scan_expect(p, ':');
  expect_empty_parentheses(p);
  if (!scan_if_arrow(p)) parse_expected(p, "'->'");
  expect_empty_parentheses(p);
}

static void parse_generic_function(parser *p, function_draft *f) {
  expect_empty_parentheses(p);
  parse_dictionary(p, parse_function_entry, f);
  scan_expect(p, '(');
  f->terminator = parse_region(p, &f->body, &f->arguments);
  scan_expect(p, ')');
  parse_dictionary(p, parse_function_entry, f);
  expect_empty_signature(p);
  if (!f->name.text || !f->has_type)
    INVALID(p, f->at, "func.func needs the attributes sym_name and function_type");
}

static void parse_function(parser *p, const char *at) {
  function_draft f = {.at = at};
  ir_location location = scan_locate(p, at);
  if (*at == '"')
    parse_generic_function(p, &f);
  else
    parse_pretty_function(p, &f);
  define_function(p, &f, location);
}

/* A mesh only serves sharding annotations, which are dropped too. */
static void skip_mesh(parser *p, bool is_generic) {
  if (is_generic) {
    expect_empty_parentheses(p);
    parse_skip_dictionary(p);
  } else {
    scan_name(p, '@');
    scan_expect(p, '=');
    scan_skip_group(p);
  }
  parse_skip_dictionary(p);
  if (is_generic) expect_empty_signature(p);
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
    if (scan_peek(p) == '@') scan_name(p, '@');
    if (scan_if_word(p, "attributes")) parse_skip_dictionary(p);
    parse_module_body(p);
    return;
  }
  expect_empty_parentheses(p);
  parse_skip_dictionary(p);
  scan_expect(p, '(');
  parse_module_body(p);
  scan_expect(p, ')');
  parse_skip_dictionary(p);
  expect_empty_signature(p);
}

static void parse_item(parser *p, bool in_module) {
  const char *at = p->cursor;
  span name = scan_key(p, in_module ? "a function or '}'" : "a module or a function");
  if (span_is(name, "func.func")) {
    parse_function(p, at);
  } else if (span_is(name, "sdy.mesh")) {
    skip_mesh(p, *at == '"');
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

static void resolve_references(parser *p) {
  for (size_t i = 0; i < p->callees.count; i++) {
    const symbol *callee = p->callees.items[i];
    if (!callee->is_defined)
      INVALID(p, callee->first_use, "@%.*s is not defined", SPAN_ARGS(callee->name));
  }
  for (size_t i = 0; i < p->pending_names.count; i++) {
    pending_name pending = p->pending_names.items[i];
    if (pending.alias->location_name) *pending.name = pending.alias->location_name;
  }
}

static bool starts_with(const parser *p, const char *prefix) {
  return (size_t)(p->end - p->start) >= strlen(prefix) &&
         memcmp(p->start, prefix, strlen(prefix)) == 0;
}

static void parse_file(parser *p) {
  if (starts_with(p, "\xEF\xBB\xBF")) p->start += 3;
  if (starts_with(p, "ML\xEFR"))
    UNSUPPORTED(p, p->start, "MLIR bytecode is not supported: export the program as text");
  parse_register_ops(p);
  scan_resume(p, p->start);
  do {
    while (scan_peek(p) == '#') parse_alias_definition(p);
    if (p->cursor < p->end || !p->module->functions.count) parse_item(p, false);
  } while (p->cursor < p->end);
  resolve_references(p);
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

kiln_status ir_parse(const char *text, size_t size, const char *file_name, ir_module **out,
                     kiln_error *err) {
  *out = NULL;
  if (!file_name) file_name = "<program>";
  if (!size) return FAIL(err, KILN_INVALID_PROGRAM, "%s is empty", file_name);
  /* Lines, columns and the lengths of lists then all fit their types. */
  if (size > UINT32_MAX) return FAIL(err, KILN_UNSUPPORTED, "%s is over 4 GiB", file_name);
  ir_module *module = ir_module_create();
  if (!module) return FAIL_NO_MEMORY(err);
  module->file_name = file_name;
  parser p = {.start = text, .end = text + size, .module = module, .arena = &module->arena};
  kiln_status status = arena_run(p.arena, read_module, &p, err);
  if (status == KILN_OK) {
    *out = module;
    return KILN_OK;
  }
  if (status != KILN_OUT_OF_MEMORY) parse_show_source(&p, file_name, err);
  ir_module_free(module);
  return status;
}
