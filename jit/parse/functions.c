/* Functions, and what their attributes say about their arguments and results. */
#include <stdio.h>

#include "base/numbers.h"
#include "jit/ir/infer.h"
#include "jit/parse/parser.h"

/* The attributes that can name an argument or result. Later ones win. */
static const char *const naming_attributes[] = {"jax.arg_info", "jax.result_info",
                                                "tf.resource_name", "kiln.name"};

typedef struct value_notes {
  const char *name, *global_constant, *memory;
  const char *sharding; /* its place in the text */
  size_t naming;        /* where the name came from, in naming_attributes */
  int32_t alias;
} value_notes;
typedef VEC(value_notes) notes_list;

static const value_notes no_notes = {.name = "", .alias = -1};

/* A function as it is being read. The generic form may give its name after its body. */
typedef struct function_draft {
  const char *at;
  span name;
  bool is_private, has_type;
  argument_list arguments;
  type_list argument_types, result_types; /* the first only in the generic form */
  notes_list argument_notes, result_notes;
  ir_region body;
  terminator terminator;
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
  span name = scan_name(p, '@');
  if (!p->builder) return function_symbol(p, name, at)->function;
  ir_function *built =
      ir_built_function(p->builder, arena_string(p->arena, name.text, name.length));
  if (!built) INVALID(p, at, "@%.*s is not defined", SPAN_ARGS(name));
  return built;
}

void parse_resolve_functions(parser *p) {
  for (size_t i = 0; i < p->callees.count; i++) {
    const symbol *callee = p->callees.items[i];
    if (!callee->is_defined)
      INVALID(p, callee->first_use, "@%.*s is not defined", SPAN_ARGS(callee->name));
  }
}

static void inherit_names(ir_function *caller, const ir_op *call) {
  const ir_region *body = &caller->body;
  for (int i = 0; i < call->num_operands && i < call->callee->body.num_arguments; i++) {
    uintptr_t at = ((uintptr_t)call->operands[i] - (uintptr_t)body->arguments) / sizeof(ir_value);
    if (at < (size_t)body->num_arguments && !*caller->argument_names[at])
      caller->argument_names[at] = call->callee->argument_names[i];
  }
}

/* jax.export may put a @main around the user's function, and leave the names on the inner one.
 * Other callees' arguments are named after ops, which would mislead. */
void parse_unwrap_names(parser *p) {
  for (size_t f = 0; f < p->module->functions.count; f++) {
    ir_function *function = p->module->functions.items[f];
    for (int i = 0; i < function->body.num_ops; i++) {
      const ir_op *op = function->body.ops[i];
      if (op->code == OP_CALL && strcmp(op->callee->name, "_wrapped_jax_export_main") == 0)
        inherit_names(function, op);
    }
  }
}

static bool parse_note(parser *p, span key, void *state) {
  value_notes *notes = state;
  for (size_t i = notes->naming; i < COUNT_OF(naming_attributes); i++) {
    if (!span_is(key, naming_attributes[i])) continue;
    notes->name = scan_string_copy(p);
    notes->naming = i;
    return true;
  }
  if (span_is(key, "jax.global_constant")) {
    const char *name = scan_string_copy(p);
    notes->global_constant = *name ? name : NULL;
  } else if (span_is(key, "jax.platform_index")) {
    if (parse_element(p, KILN_BOOL)) notes->global_constant = IR_PLATFORM_INDEX;
  } else if (span_is(key, "tf.aliasing_output")) {
    notes->alias = (int32_t)max64(scalar_to_int(KILN_I32, parse_element(p, KILN_I32)), -1);
  } else if (span_is(key, "jax.buffer_donor")) {
    if (parse_element(p, KILN_BOOL) && notes->alias < 0) notes->alias = IR_ANY_RESULT;
  } else if (span_is(key, "mhlo.memory_kind")) {
    notes->memory = scan_string_copy(p);
  } else {
    if (span_is(key, "sdy.sharding") || span_is(key, "mhlo.sharding")) notes->sharding = p->cursor;
    return false;
  }
  return true;
}

static void parse_notes(parser *p, notes_list *list) {
  value_notes notes = no_notes;
  parse_dictionary(p, parse_note, &notes);
  VEC_PUSH(p->arena, list, notes);
}

static value_notes notes_at(const notes_list *list, size_t index) {
  return index < list->count ? list->items[index] : no_notes;
}

static void check_function_type(parser *p, const function_draft *f) {
  value_list yields = f->terminator.yields;
  if (f->result_types.count != (size_t)yields.count)
    INVALID(p, f->terminator.at, "the function has %zu results, but returns %d",
            f->result_types.count, yields.count);
  for (int i = 0; i < yields.count; i++)
    if (!written_types_agree(yields.items[i].type, f->result_types.items[i]))
      INVALID(p, f->terminator.at, "result %d of the function should be %s, but is %s", i,
              written_type_name(f->result_types.items[i]).text,
              written_type_name(yields.items[i].type).text);
  if (!f->has_type) return;
  bool agrees = f->argument_types.count == f->arguments.count;
  for (size_t i = 0; agrees && i < f->arguments.count; i++)
    agrees = written_types_agree(f->argument_types.items[i], f->arguments.items[i].type);
  if (!agrees) INVALID(p, f->at, "the function's arguments do not match its function_type");
}

static void annotate_boundary(parser *p, const void *subject, value_notes notes) {
  const sharding *s = parse_sharding_at(p, notes.sharding);
  bool is_donor = notes.alias == IR_ANY_RESULT;
  if (!p->annotations || (!s && !notes.memory && !is_donor)) return;
  annotation *a = annotation_add(p->arena, p->annotations, subject, ROLE_BOUNDARY);
  a->sharding = s;
  a->memory = notes.memory;
  a->is_donor = is_donor;
}

/* One side of a signature, as it is flattened. */
typedef struct flat_side {
  const char **names;
  int num_leaves;
  VEC(int64_t) tokens;
} flat_side;

/* The parts of a tuple `t` are named t[0], t[1] and so on. */
static void flatten_named(parser *p, flat_side *side, const written_type *type, const char *name) {
  if (type->kind == WRITTEN_TENSOR) side->names[side->num_leaves++] = name;
  if (type->kind == WRITTEN_TOKEN)
    VEC_PUSH(p->arena, &side->tokens, side->num_leaves + (int64_t)side->tokens.count);
  for (int i = 0; i < type->num_items; i++) {
    size_t size = *name ? strlen(name) + sizeof "[2147483647]" : 1;
    parse_spend(p, p->cursor, (int64_t)size);
    char *part = NEW_ARRAY(p->arena, char, size);
    if (*name) snprintf(part, size, "%s[%d]", name, i);
    flatten_named(p, side, type->items[i], part);
  }
}

/* Returns each written result's place among the flat ones, or -1 if it is not a tensor. */
static int32_t *describe_results(parser *p, ir_function *function, const function_draft *f) {
  flat_side side = {.names = NEW_ARRAY(p->arena, const char *, f->body.num_yields)};
  int32_t *places = NEW_ARRAY(p->arena, int32_t, f->result_types.count);
  for (size_t i = 0; i < f->result_types.count; i++) {
    const written_type *type = f->result_types.items[i];
    places[i] = type->kind == WRITTEN_TENSOR ? side.num_leaves : -1;
    value_notes notes = notes_at(&f->result_notes, i);
    notes.alias = -1; /* which means nothing for a result */
    flatten_named(p, &side, type, notes.name);
    if (places[i] >= 0) annotate_boundary(p, &f->body.yields[places[i]], notes);
  }
  function->result_names = side.names;
  function->token_results = (int_list){side.tokens.items, (int)side.tokens.count};
  return places;
}

static void describe_arguments(parser *p, ir_function *function, const function_draft *f,
                               const int32_t *result_places) {
  int count = f->body.num_arguments;
  flat_side side = {.names = NEW_ARRAY(p->arena, const char *, count)};
  function->global_constants = NEW_ARRAY(p->arena, const char *, count);
  function->aliases = NEW_ARRAY(p->arena, int32_t, count);
  for (int i = 0; i < count; i++) function->aliases[i] = -1;
  const char *after = p->cursor;
  for (size_t i = 0; i < f->arguments.count; i++) {
    const block_argument *argument = &f->arguments.items[i];
    value_notes notes = notes_at(&f->argument_notes, i);
    int leaf = side.num_leaves;
    flatten_named(p, &side, argument->type, notes.name);
    if (argument->type->kind != WRITTEN_TENSOR) continue;
    function->global_constants[leaf] = notes.global_constant;
    if (notes.alias >= (int64_t)f->result_types.count)
      INVALID(p, f->at, "argument %zu aliases result %d, which does not exist", i,
              (int)notes.alias);
    function->aliases[leaf] = notes.alias < 0 ? notes.alias : result_places[notes.alias];
    annotate_boundary(p, &f->body.arguments[leaf], notes);
    if (*notes.name || !argument->location) continue;
    p->cursor = argument->location;
    parse_location(p, &side.names[leaf]);
  }
  p->cursor = after;
  function->argument_names = side.names;
  function->token_arguments = (int_list){side.tokens.items, (int)side.tokens.count};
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
  describe_arguments(p, function, f, describe_results(p, function, f));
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

static void parse_generic_function(parser *p, function_draft *f) {
  parse_empty_parentheses(p);
  parse_dictionary(p, parse_function_entry, f);
  scan_expect(p, '(');
  f->terminator = parse_region(p, &f->body, &f->arguments);
  scan_expect(p, ')');
  parse_dictionary(p, parse_function_entry, f);
  parse_empty_signature(p);
  if (!f->name.text || !f->has_type)
    INVALID(p, f->at, "func.func needs the attributes sym_name and function_type");
}

void parse_function(parser *p, const char *at) {
  function_draft f = {.at = at};
  ir_location location = scan_locate(p, at);
  if (*at == '"')
    parse_generic_function(p, &f);
  else
    parse_pretty_function(p, &f);
  define_function(p, &f, location);
}
