/* The steps of cutting, which cluster.c puts in order. All but the first run inside the arenas. */
#pragma once

#include "base/table.h"
#include "jit/cluster/cluster.h"
#include "jit/cluster/variable_calls.h"

enum {
  UNPLACED = -1,
  NUM_OPCODES = 0
#define X(id, name, operands, types) +1 /* NOLINT(bugprone-macro-parentheses) */
  IR_OPS(X)
#undef X
};

typedef struct op_set {
  bool has[NUM_OPCODES];
} op_set;

typedef struct cutter {
  cut *cut;
  const cut_options *options;
  arena scratch;
  op_set allowed, denied;
  int64_t fuel;
  struct value_life *lives; /* by id */
} cutter;

/* Sets the cut's module and function. */
kiln_status cut_inline_calls(cut *c, const ir_function *function, kiln_error *err);

/* Fills `allowed` and `denied`. */
kiln_status cutter_read_lists(cutter *k, kiln_error *err);

/* Lists the ops of the body and of the regions that must be opened, each with its size, the
 * placement that it asks for, and any exclusion but that of being too small. */
kiln_status cutter_admit(cutter *k, kiln_error *err);

/* The rest take one region, whose values and uses are known, after those around it. */

/* Gives every op a placement: `fallback` if nothing suggests another. */
void cutter_place(cutter *k, cut_region *region, int fallback);
/* Makes the pieces, with their ops. */
void cutter_group(cutter *k, cut_region *region);
/* Finds the pieces' inputs and outputs, where each value dies, and what is donated. `heirs` says
 * for the region's arguments what the options' do for the function's. */
void cutter_connect(cutter *k, cut_region *region, const int32_t *heirs);

static inline bool op_is_control(const ir_op *op) {
  return op->code == OP_WHILE || op->code == OP_IF || op->code == OP_CASE;
}

/* The op of `region` that makes `value`, or NULL. */
static inline cut_op *producer_in(const cutter *k, const cut_region *region,
                                  const ir_value *value) {
  const cut_value *v = cut_value_of(k->cut, value);
  return v->region == region ? v->producer : NULL;
}
