/* Values, regions and what all ops have in common.
 *
 *   region  ::= '{' ('^' label arguments? ':')? op* terminator '}'
 *   op      ::= (%name (':' count)? (',' ...)* '=')? (generic | pretty) location?
 *   generic ::= "name" '(' values ')' properties? ('(' regions ')')? dictionary? signature
 */
#include <inttypes.h>

#include "base/numbers.h"
#include "jit/parse/parser.h"

static const op_syntax syntaxes[] = {
#define X(id, name, operands, types) {name, OP_##id, PLAIN_OP},
    IR_OPS(X)
#undef X
        {"call", OP_CALL, PLAIN_OP},
    {"chlo.constant", OP_CONSTANT, PLAIN_OP},
    {"stablehlo.composite", OP_CALL, COMPOSITE_OP},
    {"stablehlo.dot", OP_DOT_GENERAL, DOT_OP},
    /* These leave no op behind. They are written as a barrier is, with a type for each operand. */
    {"return", OP_OPTIMIZATION_BARRIER, RETURN_OP},
    {"func.return", OP_OPTIMIZATION_BARRIER, RETURN_OP},
    {"stablehlo.return", OP_OPTIMIZATION_BARRIER, RETURN_OP},
    {"sdy.reshard", OP_OPTIMIZATION_BARRIER, SHARDING_OP},
    {"sdy.sharding_constraint", OP_OPTIMIZATION_BARRIER, SHARDING_OP},
    {"stablehlo.custom_call", OP_OPTIMIZATION_BARRIER, CUSTOM_CALL_OP},
};

void parse_register_ops(parser *p) {
  for (size_t i = 0; i < COUNT_OF(syntaxes); i++) {
    span name = {syntaxes[i].name, strlen(syntaxes[i].name)};
    parse_symbol(p, &p->ops, name)->syntax = &syntaxes[i];
  }
}

const op_syntax *parse_op_name(parser *p) {
  const char *at = p->cursor;
  span name = scan_key(p, "an op");
  const op_syntax *syntax = parse_symbol(p, &p->ops, name)->syntax;
  if (syntax) return syntax;
  if (!memchr(name.text, '.', name.length))
    INVALID(p, at, "expected an op, found '%.*s'", SPAN_ARGS(name));
  UNSUPPORTED(p, at, "the op %.*s is not supported", SPAN_ARGS(name));
}

static void define(parser *p, span name, ir_value *values, int64_t count) {
  symbol *entry = parse_symbol(p, &p->values, name);
  if (entry->is_defined) INVALID(p, name.text - 1, "%%%.*s is already defined", SPAN_ARGS(name));
  *entry = (symbol){entry->name, .is_defined = true, .values = values, .num_values = count};
  VEC_PUSH(p->arena, &p->scope, entry);
}

/* %name ('#' index)? */
ir_value *parse_value(parser *p) {
  const char *at = p->cursor;
  if (scan_peek(p) != '%') parse_expected(p, "a value");
  const symbol *entry = parse_symbol(p, &p->values, scan_name(p, '%'));
  if (!entry->is_defined) INVALID(p, at, "%%%.*s is not defined", SPAN_ARGS(entry->name));
  int64_t index = scan_if(p, '#') ? parse_integer(p) : 0;
  if (index < 0 || index >= entry->num_values)
    INVALID(p, at, "%%%.*s has no result %" PRId64, SPAN_ARGS(entry->name), index);
  return &entry->values[index];
}

void parse_take_operands(parser *p, ir_op *op) {
  op->num_operands = (int)p->operands.count;
  op->operands = COPY_ARRAY(p->arena, ir_value *, p->operands.items, p->operands.count);
  p->operands.count = 0;
}

void parse_make_results(parser *p, ir_op *op, const kiln_type *types, size_t count) {
  op->num_results = (int)count;
  op->results = NEW_ARRAY(p->arena, ir_value, count);
  for (size_t i = 0; i < count; i++) op->results[i].type = types[i];
}

static void check_operand_types(parser *p, const op_draft *draft, const char *at) {
  const ir_op *op = draft->op;
  const type_list *types = &p->operand_types;
  if (types->count != (size_t)op->num_operands)
    INVALID(p, at, "%s has %d operands, but types for %zu", draft->syntax->name, op->num_operands,
            types->count);
  for (int i = 0; i < op->num_operands; i++)
    if (!type_equal(op->operands[i]->type, types->items[i]))
      INVALID(p, at, "operand %d of %s is %s, but is used as %s", i, draft->syntax->name,
              type_name(op->operands[i]->type).text, type_name(types->items[i]).text);
}

/* Without an arrow, either each operand and its result share a type, or the last type stands for
 * the remaining operands and the result. */
static void expand_short_signature(parser *p, const ir_op *op) {
  type_list *operands = &p->operand_types, *results = &p->result_types;
  results->count = 0;
  if (op->code == OP_WHILE || op->code == OP_OPTIMIZATION_BARRIER) {
    for (size_t i = 0; i < operands->count; i++) VEC_PUSH(p->arena, results, operands->items[i]);
    return;
  }
  kiln_type last = operands->items[--operands->count];
  VEC_PUSH(p->arena, results, last);
  while (operands->count < (size_t)op->num_operands) VEC_PUSH(p->arena, operands, last);
}

/* ':' '(' types ')' '->' results | ':' types ('->' results)? */
void parse_signature(parser *p, op_draft *draft) {
  scan_expect(p, ':');
  const char *at = p->cursor;
  bool is_parenthesised = scan_peek(p) == '(';
  parse_type_list(p, &p->operand_types);
  while (!is_parenthesised && scan_if(p, ',')) VEC_PUSH(p->arena, &p->operand_types, parse_type(p));
  if (scan_if_arrow(p))
    parse_type_list(p, &p->result_types);
  else if (is_parenthesised)
    parse_expected(p, "'->'");
  else
    expand_short_signature(p, draft->op);
  check_operand_types(p, draft, at);
  parse_make_results(p, draft->op, p->result_types.items, p->result_types.count);
}

static void check_call_target(parser *p, const op_draft *draft) {
  if (draft->call_target.text && !span_is(draft->call_target, "Sharding"))
    UNSUPPORTED(p, draft->at, "stablehlo.custom_call @%.*s is not supported",
                SPAN_ARGS(draft->call_target));
}

static void parse_generic_op(parser *p, op_draft *draft) {
  ir_op *op = draft->op;
  FOR_EACH_ITEM(p, '(', ')') VEC_PUSH(p->arena, &p->operands, parse_value(p));
  parse_take_operands(p, op);
  if (scan_peek(p) == '<') parse_op_dictionary(p, draft);
  if (scan_peek(p) == '(') {
    VEC(ir_region) regions = {0};
    FOR_EACH_ITEM(p, '(', ')') {
      ir_region region;
      parse_region(p, &region, &(argument_list){0});
      VEC_PUSH(p->arena, &regions, region);
    }
    op->regions = regions.items;
    op->num_regions = (int)regions.count;
  }
  parse_op_dictionary(p, draft);
  check_call_target(p, draft);
  parse_signature(p, draft);
}

static op_draft start_op(parser *p) {
  static const attribute composite[] = {{.name = "decomposition", .kind = ATTRIBUTE_FUNCTION}, {0}};
  static const attribute none[] = {{0}};
  op_draft draft = {.op = NEW(p->arena, ir_op), .at = p->cursor};
  draft.op->location = scan_locate(p, draft.at);
  draft.syntax = parse_op_name(p);
  draft.op->code = draft.syntax->code;
  draft.attributes = draft.syntax->role == PLAIN_OP       ? op_attributes(draft.op->code)
                     : draft.syntax->role == COMPOSITE_OP ? composite
                                                          : none;
  return draft;
}

static void complete_attributes(parser *p, const op_draft *draft) {
  for (const attribute *a = draft->attributes; a->name; a++) {
    if (draft->given >> (a - draft->attributes) & 1) continue;
    if (!a->optional)
      INVALID(p, draft->at, "%s needs the attribute %s", draft->syntax->name, a->name);
    if (a->kind == ATTRIBUTE_I64) *ATTRIBUTE_OF(int64_t, draft->op, a) = a->fallback;
  }
  const ir_op *op = draft->op;
  if (op->code == OP_CONSTANT && op->num_results &&
      !type_equal(draft->constant_type, op->results[0].type))
    INVALID(p, draft->at, "the value is %s, but the result is %s",
            type_name(draft->constant_type).text, type_name(op->results[0].type).text);
}

/* stablehlo.dot contracts the last dimension of a vector or matrix with the first of another. */
static void complete_dot(parser *p, const op_draft *draft) {
  static const int64_t dims[] = {0, 1};
  ir_op *op = draft->op;
  bool is_valid = op->num_operands == 2;
  for (int i = 0; i < op->num_operands; i++)
    is_valid &= op->operands[i]->type.rank == 1 || op->operands[i]->type.rank == 2;
  if (!is_valid) INVALID(p, draft->at, "stablehlo.dot takes two vectors or matrices");
  op->dot.lhs_contracting = (int_list){&dims[op->operands[0]->type.rank - 1], 1};
  op->dot.rhs_contracting = (int_list){&dims[0], 1};
}

/* Where values live does not change them, so the op's result is its operand. */
static void dissolve_annotation(parser *p, const op_draft *draft) {
  ir_op *op = draft->op;
  if (draft->syntax->role == CUSTOM_CALL_OP && !draft->call_target.text)
    INVALID(p, draft->at, "stablehlo.custom_call needs the attribute call_target_name");
  check_call_target(p, draft);
  if (op->num_operands != 1 || op->num_results != 1 ||
      !type_equal(op->operands[0]->type, op->results[0].type))
    INVALID(p, draft->at, "a sharding annotation has one operand, and a result of the same type");
  op->results = op->operands[0];
}

/* Calls of this skip the names before '=' at first, and later bind them to the op's results. */
static int64_t parse_result_names(parser *p, const ir_op *op) {
  int64_t total = 0;
  do {
    span name = scan_name(p, '%');
    const char *at = p->cursor;
    int64_t count = scan_if(p, ':') ? parse_integer(p) : 1;
    if (count < 1 || count > INT32_MAX) INVALID(p, at, "expected a positive number of results");
    if (op) define(p, name, op->results + total, count);
    total += count;
  } while (scan_if(p, ','));
  scan_expect(p, '=');
  return total;
}

static op_draft parse_op(parser *p) {
  const char *names = p->cursor;
  int64_t num_names = scan_peek(p) == '%' ? parse_result_names(p, NULL) : 0;
  op_draft draft = start_op(p);
  if (*draft.at == '"')
    parse_generic_op(p, &draft);
  else
    parse_pretty_op(p, &draft);
  parse_location(p, NULL);
  complete_attributes(p, &draft);
  if (draft.syntax->role == DOT_OP) complete_dot(p, &draft);
  if (draft.syntax->role == SHARDING_OP || draft.syntax->role == CUSTOM_CALL_OP)
    dissolve_annotation(p, &draft);
  if (draft.syntax->role == RETURN_OP) draft.op->num_results = 0;
  if (!num_names) return draft;
  if (num_names != draft.op->num_results)
    INVALID(p, names, "%s has %d results, but %" PRId64 " are named", draft.syntax->name,
            draft.op->num_results, num_names);
  const char *after = p->cursor;
  p->cursor = names;
  parse_result_names(p, draft.op);
  p->cursor = after;
  return draft;
}

block_argument parse_argument(parser *p) {
  block_argument argument = {.name = scan_name(p, '%')};
  scan_expect(p, ':');
  argument.type = parse_type(p);
  return argument;
}

void parse_argument_location(parser *p, block_argument *argument) {
  if (span_is(scan_peek_word(p), "loc")) argument->location = p->cursor;
  parse_location(p, NULL);
}

static void parse_label(parser *p, argument_list *arguments) {
  scan_name(p, '^');
  if (scan_peek(p) == '(') {
    FOR_EACH_ITEM(p, '(', ')') {
      block_argument argument = parse_argument(p);
      parse_argument_location(p, &argument);
      VEC_PUSH(p->arena, arguments, argument);
    }
  }
  scan_expect(p, ':');
}

static const char *parse_block(parser *p, ir_region *region) {
  VEC(ir_op *) ops = {0};
  for (;;) {
    if (scan_peek(p) == '}') parse_expected(p, "a return at the end of the region");
    op_draft draft = parse_op(p);
    switch (draft.syntax->role) {
    case PLAIN_OP:
    case DOT_OP:
    case COMPOSITE_OP: VEC_PUSH(p->arena, &ops, draft.op); break;
    case SHARDING_OP:
    case CUSTOM_CALL_OP: break;
    case RETURN_OP:
      region->ops = ops.items;
      region->num_ops = (int)ops.count;
      region->yields = draft.op->operands;
      region->num_yields = draft.op->num_operands;
      return draft.at;
    }
  }
}

const char *parse_region(parser *p, ir_region *region, argument_list *arguments) {
  if (++p->depth > IR_MAX_DEPTH)
    UNSUPPORTED(p, p->cursor, "regions nest more than %d deep", IR_MAX_DEPTH);
  scan_expect(p, '{');
  if (scan_peek(p) == '^' && !arguments->count) parse_label(p, arguments);
  size_t outer_scope = p->scope.count;
  region->num_arguments = (int)arguments->count;
  region->arguments = NEW_ARRAY(p->arena, ir_value, arguments->count);
  for (size_t i = 0; i < arguments->count; i++) {
    region->arguments[i].type = arguments->items[i].type;
    define(p, arguments->items[i].name, &region->arguments[i], 1);
  }
  const char *terminator = parse_block(p, region);
  scan_expect(p, '}');
  while (p->scope.count > outer_scope) p->scope.items[--p->scope.count]->is_defined = false;
  p->depth--;
  return terminator;
}
