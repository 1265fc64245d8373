/* The ops that say how values are sharded. On one device they leave nothing behind. On several they
 * leave marks, which are annotated custom calls, for ir_partition. */
#include <stdlib.h>

#include "jit/parse/parser.h"

void parse_note_sharding(const parser *p, op_draft *draft, span key) {
  sharding_places *places = &draft->shardings;
  if (span_is(key, "sharding") || span_is(key, "sdy.sharding") || span_is(key, "mhlo.sharding") ||
      span_is(key, "out_shardings"))
    places->results = p->cursor;
  else if (span_is(key, "in_shardings"))
    places->operands = p->cursor;
  else if (span_is(key, "manual_axes"))
    places->manual_axes = p->cursor;
}

static const ir_op *last_op(const parser *p) {
  return p->block->items[p->block->count - 1];
}

/* Replaces the value by a mark's result. Returns the mark's annotation, or NULL for a token. */
static annotation *mark(parser *p, const op_draft *draft, written_value *value,
                        const written_type *type, annotation_role role) {
  if (type->kind != value->type->kind || type->kind == WRITTEN_TUPLE)
    UNSUPPORTED(p, draft->at, "%s can shard a tensor or a token, but cannot make %s of %s",
                draft->syntax->name, written_type_name(type).text,
                written_type_name(value->type).text);
  if (type->kind == WRITTEN_TOKEN) return NULL;
  ir_op op = {.code = OP_CUSTOM_CALL, IR_OPERANDS(value->leaves[0]), .custom_call.target = "mark"};
  ir_value *result = parse_emit_part(p, draft, op, type->tensor);
  *value = (written_value){type, COPY_ARRAY(p->arena, ir_value *, &result, 1)};
  return annotation_add(p->arena, p->annotations, last_op(p), role);
}

/* The draft's one result is its operand, marked. */
static void forward_marked(parser *p, op_draft *draft, annotation_role role, const sharding *s) {
  written_value value = draft_operands(p, draft).items[0];
  annotation *a = mark(p, draft, &value, draft->results.items[0].type, role);
  if (a) a->sharding = s;
  /* It is by the result that SPMDFullToShardShape finds the constraint before it. */
  if (a) annotation_add(p->arena, p->annotations, value.leaves[0], role)->sharding = s;
  parse_forward(p, draft, (value_list){&value, 1});
}

/* A scalar has nothing to cut, and may be in a combiner, where no mark is allowed. */
static bool is_worth_marking(const parser *p, const op_draft *draft) {
  return parse_is_sharded(p) && draft_operands(p, draft).count == 1 && draft->results.count == 1 &&
         draft->op.num_results == 1 && draft->op.results[0].type.rank;
}

/* unspecified_dims=[d,...] */
static uint32_t unspecified_dims(const char *config) {
  uint32_t dims = 0;
  for (const char *at = config ? config : ""; *at; at++) {
    if ((*at != '[' && *at != ',') || !is_digit(at[1])) continue;
    long d = strtol(at + 1, NULL, 10);
    if (d < KILN_MAX_RANK) dims |= UINT32_C(1) << d;
  }
  return dims;
}

void finish_constraint(parser *p, op_draft *draft) {
  const sharding *given =
      is_worth_marking(p, draft) ? parse_sharding_at(p, draft->shardings.results) : NULL;
  if (!given) {
    parse_forward(p, draft, draft_operands(p, draft));
    return;
  }
  sharding *s = COPY_ARRAY(p->arena, sharding, given, 1);
  if (draft->op.code == OP_CUSTOM_CALL)
    s->open_dims |= unspecified_dims(draft->op.custom_call.config.data);
  forward_marked(p, draft, ROLE_CONSTRAINT, s);
}

/* Manual computations, in Shardy's form */

void parse_split_operands(parser *p, op_draft *draft, value_list values,
                          const argument_list *arguments) {
  for (int i = 0; i < values.count; i++)
    VEC_PUSH(p->arena, &draft->splits,
             mark(p, draft, &values.items[i], arguments->items[i].type, ROLE_SPLIT));
}

/* '#sdy<manual_axes'? '{' name,* '}' */
static name_list parse_manual_axes(parser *p, const op_draft *draft) {
  const char *cursor = p->cursor;
  p->cursor = draft->shardings.manual_axes;
  if (scan_peek(p) == '#') {
    scan_name(p, '#');
    scan_expect(p, '<');
    scan_expect_word(p, "manual_axes");
  }
  name_list names = {0};
  FOR_EACH_ITEM(p, '{', '}') VEC_PUSH(p->arena, &names, scan_string(p));
  p->cursor = cursor;
  return names;
}

/* Only the manual axes count. What the others do is for the partitioner to choose. */
static void shard_boundaries(parser *p, op_draft *draft) {
  sharding_places at = draft->shardings;
  if (!at.operands || !at.results || !at.manual_axes)
    INVALID(p, draft->at, "%s needs in_shardings, out_shardings and manual_axes",
            draft->syntax->name);
  name_list axes = parse_manual_axes(p, draft);
  sharding_list in = parse_shardings_at(p, at.operands, &axes);
  sharding_list out = parse_shardings_at(p, at.results, &axes);
  if (in.count != draft->splits.count || out.count != (size_t)draft->results.count ||
      draft->yields.count != draft->results.count)
    INVALID(p, draft->at, "%s needs a sharding for each operand and result", draft->syntax->name);
  for (size_t i = 0; i < in.count; i++)
    if (draft->splits.items[i]) draft->splits.items[i]->sharding = in.items[i];
  for (size_t i = 0; i < out.count; i++) {
    annotation *a =
        mark(p, draft, &draft->yields.items[i], draft->results.items[i].type, ROLE_JOIN);
    if (a) a->sharding = out.items[i];
  }
}

void finish_manual(parser *p, op_draft *draft) {
  if (parse_is_sharded(p)) shard_boundaries(p, draft);
  parse_forward(p, draft, draft->yields);
}

/* Custom calls */

bool parse_finish_reshaping(parser *p, op_draft *draft) {
  const char *target = draft->op.custom_call.target;
  if (!is_worth_marking(p, draft)) return false;
  bool is_split = strcmp(target, "SPMDFullToShardShape") == 0;
  if (!is_split && strcmp(target, "SPMDShardToFullShape") != 0) return false;
  const ir_value *operand = parse_expect_tensors(p, draft, 1);
  const annotation *before = annotation_of(p->annotations, operand);
  const sharding *s = !is_split ? parse_sharding_at(p, draft->shardings.results)
                      : before  ? before->sharding
                                : NULL;
  if (!s) INVALID(p, draft->at, "@%s lacks the sharding of the whole tensor", target);
  forward_marked(p, draft, is_split ? ROLE_SPLIT : ROLE_JOIN, s);
  return true;
}

void parse_place_call(parser *p, const op_draft *draft) {
  const sharding *s = parse_sharding_at(p, draft->shardings.results);
  if (s && s->is_maximal)
    annotation_add(p->arena, p->annotations, last_op(p), ROLE_PLACED)->sharding = s;
}
