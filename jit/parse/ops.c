/* What all ops have in common.
 *
 *   op      ::= (%name (':' count)? (',' ...)* '=')? (generic | pretty) location?
 *   generic ::= "name" '(' values ')' properties? ('(' regions ')')? dictionary? signature
 */
#include <inttypes.h>

#include "jit/ir/infer.h"
#include "jit/parse/parser.h"

value_list draft_operands(const parser *p, const op_draft *draft) {
  size_t count = p->operands.count - draft->first_operand;
  return (value_list){count ? &p->operands.items[draft->first_operand] : NULL, (int)count};
}

void parse_operand(parser *p) {
  const char *at = p->cursor;
  written_value value = parse_value(p);
  parse_spend(p, at, value.type->size);
  VEC_PUSH(p->arena, &p->operands, value);
}

void parse_make_results(parser *p, op_draft *draft, const written_type *const *types,
                        size_t count) {
  draft->results = parse_new_values(p, types, count, &draft->op.results, &draft->op.num_results);
}

static void check_operand_types(parser *p, const op_draft *draft, const char *at) {
  value_list operands = draft_operands(p, draft);
  const type_list *types = &p->operand_types;
  if (types->count != (size_t)operands.count)
    INVALID(p, at, "%s has %d operands, but types for %zu", draft->syntax->name, operands.count,
            types->count);
  for (int i = 0; i < operands.count; i++)
    if (!written_types_agree(operands.items[i].type, types->items[i]))
      INVALID(p, at, "operand %d of %s is %s, but is used as %s", i, draft->syntax->name,
              written_type_name(operands.items[i].type).text,
              written_type_name(types->items[i]).text);
}

/* Without an arrow, either each operand and its result share a type, or the last type stands for
 * the result and the remaining operands. That of `complex` is the result's alone. */
static void expand_short_signature(parser *p, const op_draft *draft) {
  type_list *types = &p->operand_types, *results = &p->result_types;
  value_list operands = draft_operands(p, draft);
  opcode code = draft->op.code;
  results->count = 0;
  if (code == OP_WHILE || code == OP_OPTIMIZATION_BARRIER) {
    for (size_t i = 0; i < types->count; i++) VEC_PUSH(p->arena, results, types->items[i]);
    return;
  }
  const written_type *last = types->items[--types->count];
  VEC_PUSH(p->arena, results, last);
  for (int i = (int)types->count; i < operands.count; i++)
    VEC_PUSH(p->arena, types, code == OP_COMPLEX ? operands.items[i].type : last);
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
    expand_short_signature(p, draft);
  check_operand_types(p, draft, at);
  if (!draft->syntax->is_terminator)
    parse_make_results(p, draft, p->result_types.items, p->result_types.count);
}

void parse_generic_regions(parser *p, op_draft *draft) {
  if (draft->syntax->inlines_region) {
    scan_expect(p, '(');
    parse_inlined_region(p, draft, &(argument_list){0});
    scan_expect(p, ')');
    return;
  }
  VEC(ir_region) regions = {0};
  FOR_EACH_ITEM(p, '(', ')') {
    ir_region region;
    parse_region(p, &region, &(argument_list){0});
    VEC_PUSH(p->arena, &regions, region);
  }
  draft->op.regions = regions.items;
  draft->op.num_regions = (int)regions.count;
}

static void parse_generic_op(parser *p, op_draft *draft) {
  FOR_EACH_ITEM(p, '(', ')') parse_operand(p);
  if (scan_peek(p) == '<') parse_op_dictionary(p, draft);
  if (scan_peek(p) == '(') parse_generic_regions(p, draft);
  parse_op_dictionary(p, draft);
  parse_signature(p, draft);
}

void parse_complete_attributes(parser *p, op_draft *draft) {
  if (draft->op.code == OP_CUSTOM_CALL) {
    parse_complete_call(p, draft);
    return;
  }
  for (const attribute *a = draft->attributes; a->name; a++) {
    if (draft->given >> (a - draft->attributes) & 1) continue;
    if (!a->optional)
      INVALID(p, draft->at, "%s needs the attribute %s", draft->syntax->name, a->name);
    if (a->kind == ATTRIBUTE_I64) *ATTRIBUTE_OF(int64_t, &draft->op, a) = a->fallback;
  }
}

static bool passes_any_type(opcode code) {
  return code == OP_CALL || code == OP_CASE || code == OP_CUSTOM_CALL || code == OP_IF ||
         code == OP_OPTIMIZATION_BARRIER || code == OP_WHILE;
}

static void expect_tensors(parser *p, const op_draft *draft, value_list values) {
  for (int i = 0; i < values.count; i++)
    if (values.items[i].type->kind != WRITTEN_TENSOR)
      INVALID(p, draft->at, "%s works on tensors, not on %s", draft->syntax->name,
              written_type_name(values.items[i].type).text);
}

ir_value *parse_expect_tensors(parser *p, const op_draft *draft, int count) {
  value_list operands = draft_operands(p, draft);
  if (operands.count < 1 || operands.count != count || draft->results.count != 1)
    INVALID(p, draft->at, "%s takes %d operands and gives one result", draft->syntax->name, count);
  expect_tensors(p, draft, operands);
  expect_tensors(p, draft, draft->results);
  return operands.items[0].leaves[0];
}

static void check_constant_type(parser *p, const op_draft *draft) {
  if (draft->op.num_results != 1) INVALID(p, draft->at, "a constant has one result");
  kiln_type value = draft->constant_type, result = draft->op.results[0].type;
  if (draft->op.code == OP_CONSTANT_LIKE)
    value = (kiln_type){value.dtype, result.rank, result.dims};
  if (!type_equal(value, result))
    INVALID(p, draft->at, "the value is %s, but the result is %s", type_name(value).text,
            type_name(result).text);
}

void parse_emit(parser *p, op_draft *draft) {
  opcode code = draft->op.code;
  value_list operands = draft_operands(p, draft);
  if (!passes_any_type(code)) {
    expect_tensors(p, draft, operands);
    expect_tensors(p, draft, draft->results);
  }
  if (code == OP_CONSTANT || code == OP_CONSTANT_LIKE) check_constant_type(p, draft);
  ir_op *op = COPY_ARRAY(p->arena, ir_op, &draft->op, 1);
  op->operands = parse_flatten(p, operands, &op->num_operands);
  VEC_PUSH(p->arena, p->block, op);
  if (draft->resource)
    VEC_PUSH(p->arena, &p->pending_resources, (pending_resource){draft->at, op, draft->resource});
}

ir_value *parse_emit_part(parser *p, const op_draft *draft, ir_op op, kiln_type type) {
  ir_op *part = COPY_ARRAY(p->arena, ir_op, &op, 1);
  part->location = draft->op.location;
  part->device = draft->op.device;
  part->operands = COPY_ARRAY(p->arena, ir_value *, op.operands, op.num_operands);
  kiln_error cause;
  if (ir_infer(p->module, part, &type, 1, GIVEN_REFINED, &cause) != KILN_OK)
    parse_fail(p, cause.status, draft->at, "%s", cause.message);
  VEC_PUSH(p->arena, p->block, part);
  return part->results;
}

void parse_forward(parser *p, op_draft *draft, value_list values) {
  if (values.count != draft->results.count)
    INVALID(p, draft->at, "%s should have %d results, but has %d", draft->syntax->name,
            values.count, draft->results.count);
  for (int i = 0; i < values.count; i++) {
    written_value *result = &draft->results.items[i];
    if (!written_types_agree(result->type, values.items[i].type))
      INVALID(p, draft->at, "%s: result %d should be %s, but is %s", draft->syntax->name, i,
              written_type_name(values.items[i].type).text, written_type_name(result->type).text);
    result->leaves = values.items[i].leaves;
  }
}

/* Calls of this skip the names before '=' at first, and later bind them to the op's results. */
static int64_t parse_result_names(parser *p, written_value *results) {
  int64_t total = 0;
  do {
    span name = scan_name(p, '%');
    const char *at = p->cursor;
    int64_t count = scan_if(p, ':') ? parse_integer(p) : 1;
    if (count < 1 || count > INT32_MAX) INVALID(p, at, "expected a positive number of results");
    if (results) parse_define(p, name, (value_list){results + total, (int)count});
    total += count;
  } while (scan_if(p, ','));
  scan_expect(p, '=');
  return total;
}

static void start_op(parser *p, op_draft *draft) {
  if (++p->num_ops > IR_MAX_WRITTEN_OPS)
    UNSUPPORTED(p, p->cursor, "the program has more than %d ops", IR_MAX_WRITTEN_OPS);
  *draft = (op_draft){.at = p->cursor, .first_operand = p->operands.count};
  draft->op.location = scan_locate(p, draft->at);
  draft->syntax = parse_op_name(p);
  draft->op.code = draft->syntax->code;
  draft->attributes =
      draft->syntax->attributes ? draft->syntax->attributes : op_attributes(draft->op.code);
}

static void name_results(parser *p, const op_draft *draft, const char *names, int64_t num_names) {
  if (num_names != draft->results.count)
    INVALID(p, names, "%s has %d results, but %" PRId64 " are named", draft->syntax->name,
            draft->results.count, num_names);
  const char *after = p->cursor;
  p->cursor = names;
  parse_result_names(p, draft->results.items);
  p->cursor = after;
}

bool parse_op(parser *p, value_list *yields) {
  const char *names = p->cursor;
  int64_t num_names = scan_peek(p) == '%' ? parse_result_names(p, NULL) : 0;
  op_draft draft;
  start_op(p, &draft);
  const op_syntax *syntax = draft.syntax;
  if (*draft.at == '"')
    parse_generic_op(p, &draft);
  else
    (syntax->pretty ? syntax->pretty : parse_pretty_op)(p, &draft);
  parse_location(p, NULL);
  parse_complete_attributes(p, &draft);
  if (syntax->is_terminator) {
    *yields = draft_operands(p, &draft);
    yields->items = COPY_ARRAY(p->arena, written_value, yields->items, yields->count);
  } else {
    (syntax->finish ? syntax->finish : parse_emit)(p, &draft);
  }
  p->operands.count = draft.first_operand;
  if (num_names) name_results(p, &draft, names, num_names);
  return syntax->is_terminator;
}
