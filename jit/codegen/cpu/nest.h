/* Emits a stage, or a tile of it, as loops. */
#pragma once

#include "jit/codegen/cpu/schedule.h"
#include "jit/codegen/emitter.h"

/* The part of each variable's extent to run: `sizes[v]` values from `starts[v]` on, or as many as
 * remain. A start is a multiple of its size, and NULL stands for the whole extent. A schedule's
 * steps divide the sizes of the variables that are cut. */
typedef struct tile {
  LLVMValueRef starts[MAX_VARIABLES];
  int64_t sizes[MAX_VARIABLES];
} tile;

tile whole_stage(const stage *s);
/* Narrows one variable, unless `size` covers it. */
void cut_tile(tile *t, int variable, LLVMValueRef start, int64_t size);
/* Cuts the first `count` variables to `sizes`, at the tile that `item` numbers in row-major order.
 */
void cut_tile_for_item(emitter *em, tile *t, LLVMValueRef item, const int64_t *sizes, int count);
/* Zero for a variable that is not cut. */
LLVMValueRef tile_start(const emitter *em, const tile *t, int variable);
LLVMValueRef tile_end(const emitter *em, const tile *t, const stage *s, int variable);

void emit_nest(emitter *em, const stage *s, const tile *t, const schedule *how);
/* With the schedule that suits the tile. */
void emit_stage(emitter *em, const stage *s, const tile *t);

/* Asks the cache for `count` elements from where a load of the stage reads, when the variables have
 * the values `at`. Those may be out of range. */
void emit_prefetch(emitter *em, const stage *s, const LLVMValueRef *at, expr load, int count);
