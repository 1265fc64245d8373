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

/* Precision and algorithm only permit less accuracy than kiln gives, so they are dropped. */
static void parse_dot_clause(parser *p, op_draft *draft) {
  ir_dot *dot = &draft->op->dot;
  draft->given = ALL_GIVEN;
  if (scan_if_word(p, "batching_dims")) {
    parse_dim_pairs(p, &dot->lhs_batch, &dot->rhs_batch);
  } else if (scan_if_word(p, "contracting_dims")) {
    parse_dim_pairs(p, &dot->lhs_contracting, &dot->rhs_contracting);
  } else if (scan_if_word(p, "precision") || scan_if_word(p, "algorithm")) {
    scan_expect(p, '=');
    scan_skip_group(p);
  } else {
    parse_expected(p, "batching_dims, contracting_dims, precision or algorithm");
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
  draft->op->scalar.exponent_bits = parse_format_field(p, 'e');
  draft->op->scalar.mantissa_bits = parse_format_field(p, 'm');
  draft->given = ALL_GIVEN;
}

static void parse_clause(parser *p, op_draft *draft) {
  switch (draft->op->code) {
  case OP_COMPARE: parse_attribute(p, draft, &draft->attributes[p->operands.count > 0]); break;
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
        VEC_PUSH(p->arena, &p->operands, parse_value(p));
      else
        parse_clause(p, draft);
    } while (scan_if(p, ','));
  }
  if (is_parenthesised) scan_expect(p, ')');
  parse_take_operands(p, draft->op);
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
  draft->op->slice = (ir_slice){{starts.items, rank}, {limits.items, rank}, {strides.items, rank}};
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
  parse_make_results(p, draft->op, &draft->constant_type, 1);
}

/* dictionary? (values ':' types | '()')? */
static void parse_forwarding(parser *p, op_draft *draft) {
  parse_skip_dictionary(p);
  if (scan_peek(p) != '%' && scan_peek(p) != '(') return;
  parse_items(p, draft);
  parse_skip_dictionary(p);
  if (draft->op->num_operands) parse_signature(p, draft);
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
    ir_value *initial = parse_value(p);
    VEC_PUSH(p->arena, &p->operands, initial);
    VEC_PUSH(p->arena, &carried, (block_argument){.name = name, .type = initial->type});
  }
  parse_take_operands(p, draft->op);
  if (carried.count) parse_signature(p, draft);
  if (scan_if_word(p, "attributes")) parse_skip_dictionary(p);
  ir_region *regions = add_regions(p, draft->op, 2);
  scan_expect_word(p, "cond");
  parse_region(p, &regions[0], &carried);
  scan_expect_word(p, "do");
  parse_region(p, &regions[1], &carried);
}

/* The region that `applies OP` stands for. */
static void make_combiner(parser *p, const op_draft *draft, opcode code) {
  ir_op *reduce = draft->op, *op = NEW(p->arena, ir_op);
  if (reduce->num_results != 1) INVALID(p, draft->at, "'applies' needs a single result");
  kiln_type element = {.dtype = reduce->results[0].type.dtype};
  ir_value *arguments = NEW_ARRAY(p->arena, ir_value, 2);
  for (int i = 0; i < 2; i++) {
    arguments[i].type = element;
    VEC_PUSH(p->arena, &p->operands, &arguments[i]);
  }
  *op = (ir_op){.code = code, .location = reduce->location};
  parse_take_operands(p, op);
  parse_make_results(p, op, &element, 1);
  *add_regions(p, reduce, 1) = (ir_region){
      .num_arguments = 2,
      .num_ops = 1,
      .num_yields = 1,
      .arguments = arguments,
      .ops = COPY_ARRAY(p->arena, ir_op *, &op, 1),
      .yields = COPY_ARRAY(p->arena, ir_value *, &op->results, 1),
  };
}

static opcode parse_applied_op(parser *p) {
  const char *at = p->cursor;
  const op_syntax *syntax = parse_op_name(p);
  if (syntax->role != PLAIN_OP || op_arity(syntax->code) != 2 || op_attributes(syntax->code)->name)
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
  VEC(ir_value *) inits = {0};
  do {
    scan_expect(p, '(');
    VEC_PUSH(p->arena, &p->operands, parse_value(p));
    scan_expect_word(p, "init");
    scan_expect(p, ':');
    VEC_PUSH(p->arena, &inits, parse_value(p));
    scan_expect(p, ')');
  } while (scan_if(p, ','));
  for (size_t i = 0; i < inits.count; i++) VEC_PUSH(p->arena, &p->operands, inits.items[i]);
  parse_take_operands(p, draft->op);
  bool applies = scan_if_word(p, "applies");
  opcode applied = applies ? parse_applied_op(p) : OP_REDUCE;
  scan_expect_word(p, "across");
  parse_keyword_attribute(p, draft);
  parse_op_dictionary(p, draft);
  parse_signature(p, draft);
  if (applies)
    make_combiner(p, draft, applied);
  else
    parse_reducer(p, draft->op);
}

static void parse_regular(parser *p, op_draft *draft) {
  opcode code = draft->op->code;
  if (draft->syntax->role == CUSTOM_CALL_OP)
    draft->call_target = scan_name(p, '@');
  else if (draft->syntax->role == COMPOSITE_OP)
    scan_string(p);
  else if (code == OP_CALL)
    parse_attribute(p, draft, &draft->attributes[0]);
  parse_items(p, draft);
  if (code == OP_SLICE) parse_ranges(p, draft);
  if (code == OP_CONVOLUTION) parse_convolution_clauses(p, draft);
  if (draft->syntax->role == SHARDING_OP) scan_skip_group(p);
  parse_op_dictionary(p, draft);
  parse_signature(p, draft);
}

void parse_pretty_op(parser *p, op_draft *draft) {
  opcode code = draft->op->code;
  bool is_barrier = code == OP_OPTIMIZATION_BARRIER && draft->syntax->role == PLAIN_OP;
  if (is_barrier || draft->syntax->role == RETURN_OP)
    parse_forwarding(p, draft);
  else if (code == OP_CONSTANT && scan_peek(p) != '(')
    parse_constant(p, draft);
  else if (code == OP_REDUCE)
    parse_reduce(p, draft);
  else if (code == OP_WHILE)
    parse_while(p, draft);
  else
    parse_regular(p, draft);
}
