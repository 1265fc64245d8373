/* The attributes of a custom call mean nothing to the parser, so most are kept as text. */
#include <stdlib.h>

#include "jit/parse/parser.h"

/* number (':' type)? */
static void read_number(parser *p, ir_named_attribute *a) {
  span digits = scan_skip_token(p);
  kiln_dtype dtype = memchr(digits.text, '.', digits.length) ? KILN_F64 : KILN_I64;
  if (scan_if(p, ':')) dtype = dtype_part(parse_element_type(p));
  p->cursor = digits.text;
  scalar value = parse_element(p, dtype);
  a->is_number = true;
  a->is_integer = !dtype_is_float(dtype);
  a->number = scalar_to_double(dtype, value);
  if (a->is_integer) a->integer = scalar_to_int(dtype, value);
}

/* `text` is read apart from its surroundings. If it is not from the file, it has no errors. */
static void add_named(parser *p, op_draft *draft, span name, span text, bool is_config) {
  if (!text.length) text = (span){"unit", strlen("unit")};
  ir_named_attribute a = {.name = arena_string(p->arena, name.text, name.length),
                          .text = arena_string(p->arena, text.text, text.length),
                          .is_config = is_config};
  const char *cursor = p->cursor, *end = p->end;
  p->cursor = text.text;
  p->end = text.text + text.length;
  if (span_is(text, "true") || span_is(text, "false")) {
    a.is_number = a.is_integer = true;
    a.integer = *text.text == 't';
    a.number = (double)a.integer;
  } else if (*text.text == '"') {
    a.string = scan_string_copy(p);
  } else if (is_digit(*text.text) || *text.text == '-') {
    read_number(p, &a);
  }
  p->cursor = cursor;
  p->end = end;
  VEC_PUSH(p->arena, &draft->named, a);
}

static bool parse_config_entry(parser *p, span key, void *draft) {
  add_named(p, draft, key, scan_skip_value(p, false), true);
  return true;
}

/* To XLA, even an empty dictionary says how the target is called, so that one is kept. */
static void parse_config(parser *p, op_draft *draft, span key) {
  size_t before = draft->named.count;
  parse_dictionary(p, parse_config_entry, draft);
  if (draft->named.count == before) add_named(p, draft, key, (span){"{}", 2}, false);
}

static int parse_functions(parser *p, op_draft *draft) {
  size_t before = draft->functions.count;
  FOR_EACH_ITEM(p, '[', ']') VEC_PUSH(p->arena, &draft->functions, parse_function_reference(p));
  return (int)(draft->functions.count - before);
}

/* A function for each partition of each replica. */
static void parse_programs(parser *p, op_draft *draft, span key) {
  const char *at = p->cursor;
  add_named(p, draft, key, scan_skip_value(p, false), false);
  p->cursor = at;
  draft->num_replicas = 0;
  FOR_EACH_ITEM(p, '[', ']') {
    size_t partitions = (size_t)parse_functions(p, draft);
    if (!partitions || draft->functions.count != ++draft->num_replicas * partitions)
      INVALID(p, at, "every replica needs the same number of programs, and at least one");
  }
}

/* These attributes belong to one of the ops that are read like custom calls. */
static bool parse_special_entry(parser *p, op_draft *draft, span key) {
  void (*finish)(parser *, op_draft *) = draft->syntax->finish;
  if (finish == finish_composite && span_is(key, "decomposition"))
    VEC_PUSH(p->arena, &draft->functions, parse_function_reference(p));
  else if (finish == finish_composite && span_is(key, "name"))
    draft->op.custom_call.target = scan_string_copy(p);
  else if (finish == finish_run_parallel && span_is(key, "programs"))
    parse_programs(p, draft, key);
  else if (finish == finish_check && span_is(key, "value"))
    draft->expected = parse_dense(p, &draft->constant_type, NULL);
  else
    return false;
  return true;
}

bool parse_call_entry(parser *p, op_draft *draft, span key) {
  ir_custom_call *call = &draft->op.custom_call;
  bool is_config = span_is(key, "backend_config") || span_is(key, "mhlo.backend_config") ||
                   span_is(key, "mhlo.attributes") || span_is(key, "composite_attributes");
  if (span_starts_with(key, "sdy.") || span_is(key, "mhlo.sharding") ||
      span_is(key, "mhlo.frontend_attributes"))
    return false;
  if (is_config && scan_peek(p) == '{') {
    parse_config(p, draft, key);
  } else if (span_is(key, "backend_config")) {
    span config = scan_string(p);
    call->config = (ir_string){arena_string(p->arena, config.text, config.length), config.length};
  } else if (span_is(key, "has_side_effect")) {
    call->has_side_effect = parse_element(p, KILN_BOOL);
  } else if (span_is(key, "called_computations")) {
    parse_functions(p, draft);
  } else if (!parse_special_entry(p, draft, key)) {
    add_named(p, draft, key, scan_skip_value(p, false), false);
  }
  return true;
}

void parse_call_clause(parser *p, op_draft *draft, span key) {
  add_named(p, draft, key, scan_skip_token(p), false);
}

void parse_default_number(parser *p, op_draft *draft, const char *name, const char *text) {
  for (size_t i = 0; i < draft->named.count; i++)
    if (strcmp(draft->named.items[i].name, name) == 0) return;
  add_named(p, draft, (span){name, strlen(name)}, (span){text, strlen(text)}, false);
}

static int compare_named(const void *first, const void *second) {
  const ir_named_attribute *a = first, *b = second;
  int order = strcmp(a->name, b->name);
  return order ? order : b->is_config - a->is_config;
}

void parse_complete_call(parser *p, op_draft *draft) {
  ir_named_attribute *named = draft->named.items;
  size_t count = draft->named.count;
  if (count) qsort(named, count, sizeof *named, compare_named);
  for (size_t i = 1; i < count; i++)
    if (compare_named(&named[i - 1], &named[i]) == 0)
      INVALID(p, draft->at, "%s is given twice", named[i].name);
  ir_custom_call *call = &draft->op.custom_call;
  call->attributes = named;
  call->num_attributes = (int)count;
  call->functions = draft->functions.items;
  call->num_functions = (int)draft->functions.count;
}
