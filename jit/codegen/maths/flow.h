/* Control flow inside an element-wise op. All lanes go the same way, so callers see to it that a
 * lane comes out the same whichever way that is. */
#pragma once

#include "jit/codegen/maths/num.h"

/* What is emitted between detour_begin and detour_end runs only if `needed` holds in some lane. */
typedef struct detour {
  LLVMBasicBlockRef from, last, join;
} detour;

typedef enum likelihood { COMMON, RARE } likelihood;

detour detour_begin(num needed, likelihood how_often);
void detour_end(detour *d, llvm_unit *unit);
/* Directly after detour_end or another merge. */
num detour_merge(const detour *d, num taken, num skipped);

/* What is emitted between repeat_begin and repeat_while runs at least once. Every variable is
 * declared directly after repeat_begin, and gets its next value directly before repeat_while. */
typedef struct repeat {
  LLVMBasicBlockRef from, top;
} repeat;

repeat repeat_begin(llvm_unit *unit);
num repeat_variable(const repeat *r, num initial);
/* Returns `next`. */
num repeat_update(num variable, num next);
/* Goes round again if `again` holds in some lane. */
void repeat_while(const repeat *r, num again);

/* A slow way to a result, which is emitted once per module, as a private function on scalars. It
 * must be safe on any arguments, which all have the result's type. */
typedef struct fallback {
  const char *name;
  int arity; /* 1 or 2 */
  num (*compute)(const num *arguments);
} fallback;

/* `usual`, except in the lanes where `rare` holds. */
num fall_back(num usual, num rare, const fallback *f, const num *arguments);
