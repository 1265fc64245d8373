/* Custom calls, composites, and the ops of StableHLO's test dialects, which become custom calls. */
#include <stdio.h>

#include "base/numbers.h"
#include "jit/parse/parser.h"

/* Where values live and how they are laid out does not change them. */
static bool is_annotation(const parser *p, const op_draft *draft) {
  static const char *const targets[] = {"LayoutConstraint",
                                        "MoveToDevice",
                                        "MoveToHost",
                                        "SPMDFullToShardShape",
                                        "SPMDShardToFullShape",
                                        "Sharding",
                                        "annotate_device_placement",
                                        "xla.sdy.FuncResultSharding",
                                        "xla.sdy.GlobalToLocalShape",
                                        "xla.sdy.LocalToGlobalShape",
                                        "xla.sdy.PropagationBarrier"};
  bool is_listed = false;
  for (size_t i = 0; i < COUNT_OF(targets); i++)
    is_listed |= strcmp(draft->op.custom_call.target, targets[i]) == 0;
  value_list operands = draft_operands(p, draft);
  if (!is_listed || operands.count != draft->results.count) return false;
  for (int i = 0; i < operands.count; i++)
    if (!written_types_agree(operands.items[i].type, draft->results.items[i].type)) return false;
  return true;
}

static ir_op in_place_of(const ir_op *call) {
  return (ir_op){.location = call->location,
                 .device = call->device,
                 .num_results = call->num_results,
                 .results = call->results};
}

/* Exporters wrap ops that StableHLO lacks, as in "chlo.erf" or "mhlo.topk". Finds that op, if all
 * that it needs is there. */
static bool find_wrapped_op(const op_draft *draft, const char *dialect, ir_op *out) {
  const ir_op *call = &draft->op;
  const char *target = call->custom_call.target;
  if (!target || strncmp(target, dialect, strlen(dialect)) != 0) return false;
  const char *name = target + strlen(dialect);
  *out = in_place_of(call);
  if (!op_find(strcmp(name, "topk") == 0 ? "top_k" : name, &out->code)) return false;
  if (out->code != OP_TOP_K) return op_arity(out->code) > 0 && !op_attributes(out->code)->name;
  int64_t largest = true;
  ir_integer_attribute(call, "largest", &largest);
  return largest && ir_integer_attribute(call, "k", &out->k);
}

/* JAX's own kernels for what CHLO has. With a `?`, the result's shape is a second operand. */
static void unwrap_special_function(parser *p, op_draft *draft) {
  const char *target = draft->op.custom_call.target;
  bool is_lgamma = strcmp(target, "cpu_lgamma_ffi") == 0;
  if (!is_lgamma && strcmp(target, "cpu_digamma_ffi") != 0) return;
  if (ir_op_is_dynamic(&draft->op) && draft_operands(p, draft).count == 2) p->operands.count--;
  draft->op = in_place_of(&draft->op);
  draft->op.code = is_lgamma ? OP_LGAMMA : OP_DIGAMMA;
}

static bool has_token(value_list values) {
  for (int i = 0; i < values.count; i++)
    if (values.items[i].type->has_token) return true;
  return false;
}

static bool has_tuple(value_list values) {
  for (int i = 0; i < values.count; i++)
    if (values.items[i].type->kind == WRITTEN_TUPLE) return true;
  return false;
}

/* These count operands and results as they were before flattening. */
static void drop_positional_attributes(op_draft *draft) {
  size_t kept = 0;
  for (size_t i = 0; i < draft->named.count; i++) {
    const char *name = draft->named.items[i].name;
    if (strcmp(name, "operand_layouts") != 0 && strcmp(name, "result_layouts") != 0 &&
        strcmp(name, "output_operand_aliases") != 0)
      draft->named.items[kept++] = draft->named.items[i];
  }
  draft->op.custom_call.num_attributes = (int)kept;
}

void finish_custom_call(parser *p, op_draft *draft) {
  if (!draft->op.custom_call.target)
    INVALID(p, draft->at, "stablehlo.custom_call needs the attribute call_target_name");
  value_list operands = draft_operands(p, draft);
  if (parse_finish_reshaping(p, draft)) return;
  if (is_annotation(p, draft)) {
    finish_constraint(p, draft);
    return;
  }
  bool is_ordered = has_token(operands) || has_token(draft->results);
  draft->op.custom_call.has_side_effect |= is_ordered;
  if (is_ordered || has_tuple(operands)) drop_positional_attributes(draft);
  ir_op wrapped;
  if (find_wrapped_op(draft, "mhlo.", &wrapped))
    draft->op = wrapped;
  else
    unwrap_special_function(p, draft);
  parse_emit(p, draft);
  if (draft->op.code == OP_CUSTOM_CALL) parse_place_call(p, draft);
}

/* An op that kiln compiles directly is faster than its decomposition. */
void finish_composite(parser *p, op_draft *draft) {
  if (draft->functions.count != 1)
    INVALID(p, draft->at, "stablehlo.composite needs the attribute decomposition");
  ir_op wrapped;
  if (find_wrapped_op(draft, "chlo.", &wrapped) && !ir_op_is_decomposed(&wrapped)) {
    draft->op = wrapped;
  } else {
    draft->op.code = OP_CALL;
    draft->op.num_regions = 0; /* the decomposition has what they do built in */
    draft->op.callee = draft->functions.items[0];
  }
  parse_emit(p, draft);
}

static void emit_with_effects(parser *p, op_draft *draft, const char *target) {
  draft->op.custom_call.target = target;
  draft->op.custom_call.has_side_effect = true;
  parse_complete_call(p, draft);
  parse_emit(p, draft);
}

static void add_expected_operand(parser *p, op_draft *draft) {
  if (!draft->expected.data)
    INVALID(p, draft->at, "%s needs the attribute value", draft->syntax->name);
  ir_op constant = {.code = OP_CONSTANT, .constant = draft->expected};
  ir_value *value = parse_emit_part(p, draft, constant, draft->constant_type);
  VEC_PUSH(
      p->arena, &p->operands,
      (written_value){written_tensor(p, value->type), COPY_ARRAY(p->arena, ir_value *, &value, 1)});
}

/* The ops' tolerances differ from those of the custom calls, so their defaults are spelled out. */
void finish_check(parser *p, op_draft *draft) {
  const char *name = draft->syntax->name, *suffix = strstr(name, "_const");
  if (suffix) add_expected_operand(p, draft);
  value_list operands = draft_operands(p, draft);
  if (operands.count != 2 || draft->results.count ||
      !written_types_agree(operands.items[0].type, operands.items[1].type))
    INVALID(p, draft->at, "%s compares two values of one type, and has no result", name);
  if (strstr(name, "almost")) parse_default_number(p, draft, "tolerance", "1.000000e-04 : f64");
  if (strstr(name, "close")) {
    parse_default_number(p, draft, "max_ulp_difference", "1");
    parse_default_number(p, draft, "min_ulp_difference", "0");
  }
  emit_with_effects(p, draft,
                    suffix ? arena_string(p->arena, name, (size_t)(suffix - name)) : name);
}

void finish_run_parallel(parser *p, op_draft *draft) {
  if (!draft->num_replicas)
    INVALID(p, draft->at, "%s needs the attribute programs", draft->syntax->name);
  char number[24];
  snprintf(number, sizeof number, "%zu", draft->num_replicas);
  parse_default_number(p, draft, "num_replicas", number);
  snprintf(number, sizeof number, "%zu", draft->functions.count / draft->num_replicas);
  parse_default_number(p, draft, "num_partitions", number);
  emit_with_effects(p, draft, draft->syntax->name);
}
