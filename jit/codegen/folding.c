#include "jit/codegen/folding.h"

void combine_folds(emitter *em, LLVMValueRef *pairs) {
  int folds = em->stage->num_folds;
  em->formals = COPY_ARRAY(em->exprs->arena, LLVMValueRef, pairs, 2 * (size_t)folds);
  open_level(em);
  for (int i = 0; i < folds; i++)
    pairs[i] = evaluate_in_lanes(em, em->stage->outputs[i].combine, lane_count(pairs[i]));
  close_level(em);
}

/* Two folds in any order are a value and its position, as in argmax. Between two NaNs that takes
 * the left one, so the piece with the earlier position goes on the left. */
void combine_pieces(emitter *em, LLVMValueRef *pairs) {
  if (em->stage->num_folds == 2) {
    scalar_op later = {.code = OP_COMPARE,
                       .operand = em->stage->outputs[1].init->dtype,
                       .result = KILN_BOOL,
                       .direction = CMP_GT};
    LLVMValueRef swap = emit_elementwise(em->unit, &later, (LLVMValueRef[]){pairs[1], pairs[3]});
    for (int i = 0; i < 2; i++) {
      scalar_op pick = {.code = OP_SELECT};
      LLVMValueRef left = pairs[i], right = pairs[2 + i];
      pairs[i] = emit_elementwise(em->unit, &pick, (LLVMValueRef[]){swap, right, left});
      pairs[2 + i] = emit_elementwise(em->unit, &pick, (LLVMValueRef[]){swap, left, right});
    }
  }
  combine_folds(em, pairs);
}

void fold_in_values(emitter *em, rewriter *copy, LLVMValueRef *pairs) {
  const stage *s = em->stage;
  int lanes = em->lanes.count;
  const output *first = &s->outputs[0];
  if (s->num_outputs == 1 && sums_products(first) && dtype_is_float(first->value->dtype)) {
    LLVMValueRef a = evaluate_in_lanes(em, rewrite(copy, first->value->args[0]), lanes);
    LLVMValueRef b = evaluate_in_lanes(em, rewrite(copy, first->value->args[1]), lanes);
    pairs[0] = emit_multiply_add(em->unit, a, b, pairs[0]);
    return;
  }
  for (int i = 0; i < s->num_folds; i++)
    pairs[s->num_folds + i] = evaluate_in_lanes(em, rewrite(copy, s->outputs[i].value), lanes);
  combine_folds(em, pairs);
}

LLVMValueRef narrow_total(emitter *em, const output *o, LLVMValueRef total) {
  scalar_op narrow = {.code = OP_CONVERT, .operand = o->value->dtype, .result = o->buffer->dtype};
  return narrow.operand == narrow.result ? total : emit_elementwise(em->unit, &narrow, &total);
}
