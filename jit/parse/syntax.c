/* The name of every op that a text may have, and the ops that leave nothing behind: those of tuples
 * and tokens, casts, annotations, and wrappers around a region. */
#include <pthread.h>

#include "base/numbers.h"
#include "jit/parse/parser.h"

static void finish_identity(parser *p, op_draft *draft) {
  parse_forward(p, draft, draft_operands(p, draft));
}

/* Its pretty form looks as if it had a result. */
static void finish_sharding_group(parser *p, op_draft *draft) {
  (void)p;
  draft->results.count = 0;
}

static void finish_inlined(parser *p, op_draft *draft) {
  parse_forward(p, draft, draft->yields);
}

static void finish_token(parser *p, op_draft *draft) {
  value_list operands = draft_operands(p, draft);
  bool is_valid = draft->results.count == 1 && draft->results.items[0].type->kind == WRITTEN_TOKEN;
  for (int i = 0; i < operands.count; i++)
    is_valid &= operands.items[i].type->kind == WRITTEN_TOKEN;
  if (!is_valid) INVALID(p, draft->at, "%s makes one token out of tokens", draft->syntax->name);
}

static void finish_tuple(parser *p, op_draft *draft) {
  value_list operands = draft_operands(p, draft);
  written_type tuple = {WRITTEN_TUPLE, .num_items = operands.count};
  tuple.items = NEW_ARRAY(p->arena, const written_type *, operands.count);
  for (int i = 0; i < operands.count; i++) tuple.items[i] = operands.items[i].type;
  written_value value = {&tuple, parse_flatten(p, operands, &tuple.num_leaves)};
  parse_forward(p, draft, (value_list){&value, 1});
}

static void finish_tuple_element(parser *p, op_draft *draft) {
  value_list operands = draft_operands(p, draft);
  int64_t index = draft->op.dim;
  if (operands.count != 1 || index < 0 || index >= operands.items[0].type->num_items)
    INVALID(p, draft->at, "%s needs a tuple and an index into it", draft->syntax->name);
  const written_type *tuple = operands.items[0].type;
  written_value element = {tuple->items[index], operands.items[0].leaves};
  for (int i = 0; i < index; i++) element.leaves += tuple->items[i]->num_leaves;
  parse_forward(p, draft, (value_list){&element, 1});
}

static const attribute none[] = {{0}};
static const attribute index_of_element[] = {
    {.name = "index", .kind = ATTRIBUTE_I64, .offset = offsetof(ir_op, dim)}, {0}};
static const attribute broadcast_sizes[] = {{.name = "broadcast_sizes",
                                             .kind = ATTRIBUTE_LIST,
                                             .offset = offsetof(ir_op, dims),
                                             .keyword = "sizes"},
                                            {0}};

/* Read as a barrier is: with a type for each operand, and no attributes. */
#define FORWARDING OP_OPTIMIZATION_BARRIER
#define ANNOTATION FORWARDING, .pretty = parse_pretty_annotation
#define CHECK OP_CUSTOM_CALL, .finish = finish_check, .pretty = parse_pretty_check
#define OPAQUE OP_CUSTOM_CALL, .pretty = parse_pretty_plain

static const op_syntax plain_ops[] = {
#define X(id, text, operands, types) {.name = (text), .code = OP_##id},
    IR_OPS(X)
#undef X
};

static const op_syntax other_ops[] = {
    {"arith.constant", .code = OP_CONSTANT},
    {"call", .code = OP_CALL},
    {"chlo.constant", .code = OP_CONSTANT},
    {"chlo.tan", .code = OP_TAN},
    {"sdy.constant", .code = OP_CONSTANT},

    {"func.return", FORWARDING, .is_terminator = true},
    {"return", FORWARDING, .is_terminator = true},
    {"sdy.return", FORWARDING, .is_terminator = true},
    {"stablehlo.return", FORWARDING, .is_terminator = true},

    {"check.expect_almost_eq", CHECK},
    {"check.expect_almost_eq_const", CHECK},
    {"check.expect_close", CHECK},
    {"check.expect_eq", CHECK},
    {"check.expect_eq_const", CHECK},
    {"interpreter.run_parallel", OPAQUE, .finish = finish_run_parallel},
    {"stablehlo.composite", OP_CUSTOM_CALL, .finish = finish_composite,
     .pretty = parse_pretty_composite},
    {"stablehlo.custom_call", OP_CUSTOM_CALL, .finish = finish_custom_call},

    {"stablehlo.broadcast", OP_BROADCAST_IN_DIM, broadcast_sizes, .finish = finish_broadcast},
    {"stablehlo.cross-replica-sum", OP_ALL_REDUCE, .finish = finish_cross_replica_sum},
    {"stablehlo.dot", OP_DOT_GENERAL, none, .finish = finish_dot},
    {"stablehlo.einsum", OPAQUE, .finish = finish_einsum},
    {"stablehlo.torch_index_select", OPAQUE, .finish = finish_index_select},
    {"stablehlo.unary_einsum", OPAQUE, .finish = finish_einsum},

    {"stablehlo.after_all", OPAQUE, .finish = finish_token},
    {"stablehlo.create_token", OPAQUE, .finish = finish_token},
    {"stablehlo.get_tuple_element", FORWARDING, index_of_element, .finish = finish_tuple_element,
     .pretty = parse_pretty_tuple_element},
    {"stablehlo.tuple", FORWARDING, .finish = finish_tuple, .pretty = parse_pretty_tuple},

    {"builtin.unrealized_conversion_cast", FORWARDING, .finish = finish_identity,
     .pretty = parse_pretty_cast},
    {"tensor.cast", FORWARDING, .finish = finish_identity, .pretty = parse_pretty_cast},
    {"sdy.data_flow_edge", ANNOTATION, .finish = finish_identity},
    {"sdy.propagation_barrier", ANNOTATION, .finish = finish_identity},
    {"sdy.reshard", ANNOTATION, .finish = finish_constraint},
    {"sdy.sharding_constraint", ANNOTATION, .finish = finish_constraint},
    {"sdy.sharding_group", ANNOTATION, .finish = finish_sharding_group},
    {"stablehlo.async_done", FORWARDING, .finish = finish_identity},

    {"sdy.manual_computation", ANNOTATION, .finish = finish_manual, .inlines_region = true},
    {"sdy.named_computation", ANNOTATION, .finish = finish_inlined, .inlines_region = true},
    {"stablehlo.async_start", ANNOTATION, .finish = finish_inlined, .inlines_region = true},
};

/* A hash table of them all. It is made once, since most programs are far shorter than the lists. */
static const op_syntax *by_name[1024];
_Static_assert(COUNT_OF(plain_ops) + COUNT_OF(other_ops) < COUNT_OF(by_name) / 2, "it has room");

static const op_syntax **slot_of(span name) {
  size_t at = hash_bytes(name.text, name.length) % COUNT_OF(by_name);
  while (by_name[at] && !span_is(name, by_name[at]->name)) at = (at + 1) % COUNT_OF(by_name);
  return &by_name[at];
}

static void register_ops(const op_syntax *syntaxes, size_t count) {
  for (const op_syntax *s = syntaxes; s < syntaxes + count; s++)
    *slot_of((span){s->name, strlen(s->name)}) = s;
}

static void register_all_ops(void) {
  register_ops(plain_ops, COUNT_OF(plain_ops));
  register_ops(other_ops, COUNT_OF(other_ops));
}

static const char *advice_for(span name) {
  if (span_starts_with(name, "mhlo."))
    return ": convert the program with `mlir-hlo-opt --hlo-legalize-to-stablehlo`";
  if (span_starts_with(name, "vhlo."))
    return ": convert the program with `stablehlo-opt --vhlo-legalize-to-stablehlo`";
  if (span_starts_with(name, "tf.") || span_starts_with(name, "torch.") ||
      span_starts_with(name, "onnx."))
    return ": lower the program to StableHLO first";
  return "";
}

const op_syntax *parse_op_name(parser *p) {
  const char *at = p->cursor;
  span name = scan_key(p, "an op");
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, register_all_ops);
  const op_syntax *syntax = *slot_of(name);
  if (syntax) return syntax;
  if (!memchr(name.text, '.', name.length))
    INVALID(p, at, "expected an op, found '%.*s'", SPAN_ARGS(name));
  UNSUPPORTED(p, at, "the op %.*s is not supported%s", SPAN_ARGS(name), advice_for(name));
}
