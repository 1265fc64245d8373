/* The pretty forms. Most are `operands, keyword = value, ... {dictionary} : types`, which the
 * attribute tables describe. The grammar of each of the others stands above its function. */
#include "jit/parse/parser.h"

/* Marks every attribute as given, for an op whose syntax spells them all in its own way. */
#define ALL_GIVEN UINT32_MAX

/* lhs-dims 'x' rhs-dims */
static void parse_dim_pairs(parser *p, int_list *lhs, int_list *rhs) {
  scan_expect(p, '=');
  *lhs = parse_int_list(p);
  scan_expect(p, 'x');
  *rhs = parse_int_list(p);
}

static void parse_dot_clause(parser *p, op_draft *draft) {
  ir_dot *dot = &draft->op.dot;
  draft->given = ALL_GIVEN;
  if (scan_if_word(p, "batching_dims")) {
    parse_dim_pairs(p, &dot->lhs_batch, &dot->rhs_batch);
  } else if (scan_if_word(p, "contracting_dims")) {
    parse_dim_pairs(p, &dot->lhs_contracting, &dot->rhs_contracting);
  } else {
    parse_keyword_attribute(p, draft);
  }
}

static int32_t parse_format_field(parser *p, char letter) {
  scan_expect(p, letter);
  return (int32_t)parse_element(p, KILN_I32);
}

/* format = e5m10 */
static void parse_format(parser *p, op_draft *draft) {
  scan_expect_word(p, "format");
  scan_expect(p, '=');
  draft->op.scalar.exponent_bits = parse_format_field(p, 'e');
  draft->op.scalar.mantissa_bits = parse_format_field(p, 'm');
  draft->given = ALL_GIVEN;
}

static void parse_clause(parser *p, op_draft *draft) {
  switch (draft->op.code) {
  case OP_COMPARE:
    parse_attribute(p, draft, &draft->attributes[draft_operands(p, draft).count > 0]);
    break;
  case OP_DOT_GENERAL: parse_dot_clause(p, draft); break;
  case OP_REDUCE_PRECISION: parse_format(p, draft); break;
  default: parse_keyword_attribute(p, draft);
  }
}

/* Operands and clauses, in parentheses or not. */
static void parse_items(parser *p, op_draft *draft) {
  bool is_parenthesised = scan_if(p, '(');
  if (scan_peek(p) == '%' || scan_peek_word(p).length) {
    do {
      if (scan_peek(p) == '%')
        parse_operand(p);
      else
        parse_clause(p, draft);
    } while (scan_if(p, ','));
  }
  if (is_parenthesised) scan_expect(p, ')');
}

/* '[' (start ':' limit (':' stride)?),* ']' */
static void parse_ranges(parser *p, op_draft *draft) {
  VEC(int64_t) starts = {0}, limits = {0}, strides = {0};
  FOR_EACH_ITEM(p, '[', ']') {
    VEC_PUSH(p->arena, &starts, parse_integer(p));
    scan_expect(p, ':');
    VEC_PUSH(p->arena, &limits, parse_integer(p));
    VEC_PUSH(p->arena, &strides, scan_if(p, ':') ? parse_integer(p) : 1);
  }
  int rank = (int)starts.count;
  draft->op.slice = (ir_slice){{starts.items, rank}, {limits.items, rank}, {strides.items, rank}};
  draft->given = ALL_GIVEN;
}

/* dim_numbers = layouts, window = {keyword = value, ...} */
static void parse_convolution_clauses(parser *p, op_draft *draft) {
  parse_keyword_attribute(p, draft);
  scan_expect(p, ',');
  scan_expect_word(p, "window");
  scan_expect(p, '=');
  FOR_EACH_ITEM(p, '{', '}') parse_keyword_attribute(p, draft);
}

/* dictionary? dense<...> : type */
static void parse_constant(parser *p, op_draft *draft) {
  parse_op_dictionary(p, draft);
  parse_attribute(p, draft, &draft->attributes[0]);
  const written_type *type = written_tensor(p, draft->constant_type);
  parse_make_results(p, draft, &type, 1);
}

/* dictionary? (values ':' types | '()')? */
static void parse_forwarding(parser *p, op_draft *draft) {
  parse_op_dictionary(p, draft);
  if (scan_peek(p) != '%' && scan_peek(p) != '(') return;
  parse_items(p, draft);
  parse_op_dictionary(p, draft);
  if (draft_operands(p, draft).count) parse_signature(p, draft);
}

static ir_region *add_regions(parser *p, ir_op *op, int count) {
  op->num_regions = count;
  return op->regions = NEW_ARRAY(p->arena, ir_region, count);
}

/* '(' (%name '=' value),* ')' (':' types)? ('attributes' dictionary)? 'cond' region 'do' region */
static void parse_while(parser *p, op_draft *draft) {
  argument_list carried = {0};
  FOR_EACH_ITEM(p, '(', ')') {
    span name = scan_name(p, '%');
    scan_expect(p, '=');
    parse_operand(p);
    const written_type *type = p->operands.items[p->operands.count - 1].type;
    VEC_PUSH(p->arena, &carried, (block_argument){.name = name, .type = type});
  }
  if (carried.count) parse_signature(p, draft);
  if (scan_if_word(p, "attributes")) parse_op_dictionary(p, draft);
  ir_region *regions = add_regions(p, &draft->op, 2);
  scan_expect_word(p, "cond");
  parse_region(p, &regions[0], &carried);
  scan_expect_word(p, "do");
  parse_region(p, &regions[1], &carried);
}

static opcode parse_applied_op(parser *p) {
  const char *at = p->cursor;
  const op_syntax *syntax = parse_op_name(p);
  if (syntax->finish || op_arity(syntax->code) != 2 || op_attributes(syntax->code)->name)
    INVALID(p, at, "expected an element-wise op of two operands");
  return syntax->code;
}

/* 'reducer' ('(' accumulator ',' element ')')+ region */
static void parse_reducer(parser *p, ir_op *op) {
  argument_list sides[2] = {0};
  scan_expect_word(p, "reducer");
  while (scan_if(p, '(')) {
    for (int side = 0; side < 2; side++) {
      VEC_PUSH(p->arena, &sides[side], parse_argument(p));
      parse_location(p, NULL);
      scan_expect(p, side ? ')' : ',');
    }
  }
  for (size_t i = 0; i < sides[1].count; i++) VEC_PUSH(p->arena, &sides[0], sides[1].items[i]);
  parse_region(p, add_regions(p, op, 1), &sides[0]);
}

/* ('(' input 'init:' value ')'),+ ('applies' op)? 'across' dimensions = dims ... reducer? */
static void parse_reduce(parser *p, op_draft *draft) {
  VEC(written_value) inits = {0};
  do {
    scan_expect(p, '(');
    parse_operand(p);
    scan_expect_word(p, "init");
    scan_expect(p, ':');
    VEC_PUSH(p->arena, &inits, parse_value(p));
    scan_expect(p, ')');
  } while (scan_if(p, ','));
  for (size_t i = 0; i < inits.count; i++) VEC_PUSH(p->arena, &p->operands, inits.items[i]);
  bool applies = scan_if_word(p, "applies");
  opcode applied = applies ? parse_applied_op(p) : OP_REDUCE;
  scan_expect_word(p, "across");
  parse_keyword_attribute(p, draft);
  parse_op_dictionary(p, draft);
  parse_signature(p, draft);
  if (!applies) {
    parse_reducer(p, &draft->op);
    return;
  }
  if (draft->op.num_results != 1) INVALID(p, draft->at, "'applies' needs a single result");
  draft->op.regions = parse_make_combiner(p, draft, applied, draft->op.results[0].type.dtype);
  draft->op.num_regions = 1;
}

/* '(' inputs ')' 'inits' '(' values ')' 'dimension' '=' dim ('attributes' dictionary)? region */
static void parse_scan(parser *p, op_draft *draft) {
  parse_items(p, draft);
  scan_expect_word(p, "inits");
  parse_items(p, draft);
  parse_keyword_attribute(p, draft);
  if (scan_if_word(p, "attributes")) parse_op_dictionary(p, draft);
  parse_region(p, add_regions(p, &draft->op, 1), &(argument_list){0});
  parse_signature(p, draft);
}

void parse_pretty_plain(parser *p, op_draft *draft) {
  parse_items(p, draft);
  if (draft->op.code == OP_SLICE) parse_ranges(p, draft);
  if (draft->op.code == OP_CONVOLUTION) parse_convolution_clauses(p, draft);
  parse_op_dictionary(p, draft);
  parse_signature(p, draft);
}

/* @name plain */
static void parse_call(parser *p, op_draft *draft) {
  if (draft->op.code == OP_CALL) {
    parse_attribute(p, draft, &draft->attributes[0]);
  } else {
    span target = scan_name(p, '@');
    draft->op.custom_call.target = arena_string(p->arena, target.text, target.length);
  }
  parse_pretty_plain(p, draft);
}

void parse_pretty_op(parser *p, op_draft *draft) {
  switch (draft->op.code) {
  case OP_CALL:
  case OP_CUSTOM_CALL: parse_call(p, draft); break;
  case OP_CONSTANT: (scan_peek(p) == '(' ? parse_pretty_plain : parse_constant)(p, draft); break;
  case OP_OPTIMIZATION_BARRIER: parse_forwarding(p, draft); break;
  case OP_REDUCE: parse_reduce(p, draft); break;
  case OP_SCAN: parse_scan(p, draft); break;
  case OP_WHILE: parse_while(p, draft); break;
  default: parse_pretty_plain(p, draft);
  }
}

/* "name" values regions? dictionary signature */
void parse_pretty_composite(parser *p, op_draft *draft) {
  draft->op.custom_call.target = scan_string_copy(p);
  parse_items(p, draft);
  if (scan_peek(p) == '(') parse_generic_regions(p, draft);
  parse_op_dictionary(p, draft);
  parse_signature(p, draft);
}

static void parse_result_type(parser *p, op_draft *draft) {
  const written_type *type = parse_type(p);
  parse_make_results(p, draft, &type, 1);
}

/* values dictionary? ':' type */
void parse_pretty_tuple(parser *p, op_draft *draft) {
  parse_items(p, draft);
  parse_op_dictionary(p, draft);
  scan_expect(p, ':');
  parse_result_type(p, draft);
}

/* value '[' index ']' dictionary? signature */
void parse_pretty_tuple_element(parser *p, op_draft *draft) {
  parse_operand(p);
  scan_expect(p, '[');
  parse_attribute(p, draft, &draft->attributes[0]);
  scan_expect(p, ']');
  parse_op_dictionary(p, draft);
  parse_signature(p, draft);
}

/* value dictionary? ':' type 'to' type */
void parse_pretty_cast(parser *p, op_draft *draft) {
  parse_operand(p);
  parse_op_dictionary(p, draft);
  scan_expect(p, ':');
  parse_type(p);
  scan_expect_word(p, "to");
  parse_result_type(p, draft);
}

/* name? values (sharding | keyword '=' value)* (arguments region)? dictionary? signature */
void parse_pretty_annotation(parser *p, op_draft *draft) {
  if (scan_peek(p) == '<') scan_skip_group(p);
  parse_items(p, draft);
  if (scan_peek(p) == '<') draft->shardings.results = scan_skip_token(p).text;
  while (scan_peek_word(p).length) {
    span keyword = scan_word(p, "a keyword");
    scan_expect(p, '=');
    parse_note_sharding(p, draft, keyword);
    scan_skip_token(p);
  }
  if (draft->syntax->inlines_region) {
    argument_list arguments = {0};
    parse_arguments(p, &arguments);
    parse_inlined_region(p, draft, &arguments);
  }
  parse_op_dictionary(p, draft);
  parse_signature(p, draft);
}

/* value (',' (value | constant | keyword '=' number))* dictionary? (':' type,+)? dictionary? */
void parse_pretty_check(parser *p, op_draft *draft) {
  parse_operand(p);
  while (scan_if(p, ',')) {
    if (scan_peek(p) == '%')
      parse_operand(p);
    else if (span_is(scan_peek_word(p), "dense"))
      draft->expected = parse_dense(p, &draft->constant_type, NULL);
    else
      parse_keyword_attribute(p, draft);
  }
  parse_op_dictionary(p, draft);
  if (!scan_if(p, ':')) return;
  do parse_type(p);
  while (scan_if(p, ','));
  parse_op_dictionary(p, draft);
}
