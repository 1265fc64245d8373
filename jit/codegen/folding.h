/* The steps of the current stage's folds, for every back end. `pairs` holds the accumulators and
 * then as many values, all with equal numbers of lanes. The accumulators are updated. */
#pragma once

#include "jit/codegen/emitter.h"

void combine_folds(emitter *em, LLVMValueRef *pairs);
/* The same for the totals of two parts of a fold that may go in any order. */
void combine_pieces(emitter *em, LLVMValueRef *pairs);
/* The same for the stage's own values, at the point that `copy` moves it to. */
void fold_in_values(emitter *em, rewriter *copy, LLVMValueRef *pairs);
/* An accumulator in the type of its buffer. */
LLVMValueRef narrow_total(emitter *em, const output *o, LLVMValueRef total);
