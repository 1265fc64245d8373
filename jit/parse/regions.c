/* Values and blocks.
 *
 *   region ::= '{' ('^' label arguments? ':')? op* terminator '}'
 */
#include <inttypes.h>

#include "jit/parse/parser.h"

enum { MAX_SPENT = 1 << 26 };

void parse_spend(parser *p, const char *at, int64_t count) {
  p->spent += count;
  if (p->spent > MAX_SPENT)
    UNSUPPORTED(p, at, "the program has more than %d values, uses and group members", MAX_SPENT);
}

void parse_define(parser *p, span name, value_list values) {
  symbol *entry = parse_symbol(p, &p->values, name);
  if (entry->is_defined) INVALID(p, name.text - 1, "%%%.*s is already defined", SPAN_ARGS(name));
  entry->is_defined = true;
  entry->values = values;
  VEC_PUSH(p->arena, &p->scope, entry);
}

/* %name ('#' index)? */
written_value parse_value(parser *p) {
  const char *at = p->cursor;
  if (scan_peek(p) != '%') parse_expected(p, "a value");
  const symbol *entry = parse_symbol(p, &p->values, scan_name(p, '%'));
  if (!entry->is_defined) INVALID(p, at, "%%%.*s is not defined", SPAN_ARGS(entry->name));
  int64_t index = scan_if(p, '#') ? parse_integer(p) : 0;
  if (index < 0 || index >= entry->values.count)
    INVALID(p, at, "%%%.*s has no result %" PRId64, SPAN_ARGS(entry->name), index);
  return entry->values.items[index];
}

/* Returns the first leaf after those of `type`. */
static ir_value *type_leaves(const written_type *type, ir_value *leaf) {
  if (type->kind == WRITTEN_TENSOR) leaf++->type = type->tensor;
  for (int i = 0; i < type->num_items; i++) leaf = type_leaves(type->items[i], leaf);
  return leaf;
}

value_list parse_new_values(parser *p, const written_type *const *types, size_t count,
                            ir_value **leaves, int *num_leaves) {
  *num_leaves = 0;
  for (size_t i = 0; i < count; i++) {
    parse_spend(p, p->cursor, types[i]->size);
    *num_leaves += types[i]->num_leaves;
  }
  ir_value *next = *leaves = NEW_ARRAY(p->arena, ir_value, *num_leaves);
  ir_value **pointers = NEW_ARRAY(p->arena, ir_value *, *num_leaves);
  for (int i = 0; i < *num_leaves; i++) pointers[i] = &next[i];
  written_value *values = NEW_ARRAY(p->arena, written_value, count);
  for (size_t i = 0; i < count; i++) {
    values[i] = (written_value){types[i], pointers + (next - *leaves)};
    next = type_leaves(types[i], next);
  }
  return (value_list){values, (int)count};
}

ir_value **parse_flatten(parser *p, value_list values, int *num_leaves) {
  *num_leaves = 0;
  for (int i = 0; i < values.count; i++) *num_leaves += values.items[i].type->num_leaves;
  ir_value **leaves = NEW_ARRAY(p->arena, ir_value *, *num_leaves), **next = leaves;
  for (int i = 0; i < values.count; i++)
    for (int k = 0; k < values.items[i].type->num_leaves; k++) *next++ = values.items[i].leaves[k];
  return leaves;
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

void parse_arguments(parser *p, argument_list *arguments) {
  FOR_EACH_ITEM(p, '(', ')') {
    block_argument argument = parse_argument(p);
    parse_argument_location(p, &argument);
    VEC_PUSH(p->arena, arguments, argument);
  }
}

static void open_region(parser *p, argument_list *arguments) {
  if (++p->depth > IR_MAX_DEPTH)
    UNSUPPORTED(p, p->cursor, "regions nest more than %d deep", IR_MAX_DEPTH);
  scan_expect(p, '{');
  if (scan_peek(p) != '^' || arguments->count) return;
  scan_name(p, '^');
  if (scan_peek(p) == '(') parse_arguments(p, arguments);
  scan_expect(p, ':');
}

/* Reads the rest of a region, in which `values` go by the names of its arguments. */
static terminator parse_block(parser *p, const argument_list *arguments, value_list values) {
  size_t outer_scope = p->scope.count;
  for (int i = 0; i < values.count; i++)
    parse_define(p, arguments->items[i].name, (value_list){&values.items[i], 1});
  terminator last;
  do {
    last.at = p->cursor;
    if (scan_peek(p) == '}') parse_expected(p, "a return at the end of the region");
  } while (!parse_op(p, &last.yields));
  scan_expect(p, '}');
  while (p->scope.count > outer_scope) p->scope.items[--p->scope.count]->is_defined = false;
  p->depth--;
  return last;
}

terminator parse_region(parser *p, ir_region *region, argument_list *arguments) {
  open_region(p, arguments);
  const written_type **types = NEW_ARRAY(p->arena, const written_type *, arguments->count);
  for (size_t i = 0; i < arguments->count; i++) types[i] = arguments->items[i].type;
  value_list values =
      parse_new_values(p, types, arguments->count, &region->arguments, &region->num_arguments);
  op_list ops = {0}, *outer = p->block;
  p->block = &ops;
  terminator last = parse_block(p, arguments, values);
  p->block = outer;
  region->ops = ops.items;
  region->num_ops = (int)ops.count;
  region->yields = parse_flatten(p, last.yields, &region->num_yields);
  return last;
}

void parse_inlined_region(parser *p, op_draft *draft, argument_list *arguments) {
  open_region(p, arguments);
  value_list values = draft_operands(p, draft);
  /* A region with no arguments may use the operands by their own names. */
  if (!arguments->count) values.count = 0;
  if (arguments->count != (size_t)values.count)
    INVALID(p, draft->at, "the region of %s needs an argument for each operand",
            draft->syntax->name);
  values.items = COPY_ARRAY(p->arena, written_value, values.items, values.count);
  if (draft->syntax->finish == finish_manual && parse_is_sharded(p))
    parse_split_operands(p, draft, values, arguments);
  for (int i = 0; i < values.count; i++)
    if (!written_types_agree(arguments->items[i].type, values.items[i].type))
      UNSUPPORTED(
          p, draft->at,
          "%s splits its operands among devices, which only the JAX plugin can do: export the "
          "program for one device, or export the function that each device runs",
          draft->syntax->name);
  draft->yields = parse_block(p, arguments, values).yields;
}

ir_region *parse_make_combiner(parser *p, const op_draft *draft, opcode code, kiln_dtype dtype) {
  ir_value *arguments = NEW_ARRAY(p->arena, ir_value, 2);
  arguments[0].type.dtype = arguments[1].type.dtype = dtype;
  op_list ops = {0}, *outer = p->block;
  p->block = &ops;
  ir_op op = {.code = code, IR_OPERANDS(&arguments[0], &arguments[1])};
  ir_value *result = parse_emit_part(p, draft, op, (kiln_type){0});
  p->block = outer;
  ops.items[0]->device = NULL;
  ir_region region = {.num_arguments = 2,
                      .num_ops = 1,
                      .num_yields = 1,
                      .arguments = arguments,
                      .ops = ops.items,
                      .yields = COPY_ARRAY(p->arena, ir_value *, &result, 1)};
  return COPY_ARRAY(p->arena, ir_region, &region, 1);
}
