/* What the parts of shape refinement share.
 *
 * Refinement clones the program for its arguments' types. A value that a shape or a branch depends
 * on is *wanted*. An op whose result is wanted is evaluated if its operands are constants, and a
 * constant takes its place. Nothing else is folded, and only wanted arguments specialise a callee.
 */
#pragma once

#include "jit/ir/builder.h"
#include "jit/shapes/shapes.h"
#include "jit/shapes/value_table.h"

/* Shape computations are lists of sizes, or matrices of paddings. Larger tensors are data. */
enum { MAX_KNOWN_ELEMENTS = 256 };

typedef struct refiner {
  ir_cloner cloner;
  ir_builder *builder;
  arena *scratch;
  const refine_request *request;
  table wanted;      /* of the source's values */
  table definitions; /* the op that gives each new value which stands for a wanted one */
  table callees;
  int64_t ops_left; /* bounds the copies of callees */
} refiner;

/* demand.c. Fills r->wanted, and returns how many ops it looked at. */
int64_t find_wanted_values(refiner *r, const ir_function *entry);
/* Whether the loop hands this part of its state on unchanged. */
bool loop_keeps(const ir_op *loop, int index);

static inline bool is_wanted(const refiner *r, const ir_value *source) {
  return value_table_find(&r->wanted, source);
}

/* known.c. These take values of the new module. */
bool is_known_size(kiln_type type);
/* The constant op that gives the value, if that is small; or else NULL. */
const ir_op *known_constant(const refiner *r, const ir_value *value);
/* Its elements, in the scratch arena. False unless they are known, and integers or bools. */
bool known_integers(const refiner *r, const ir_value *value, int_list *out);
/* Borrows the data. */
ir_value *emit_known(refiner *r, kiln_type type, ir_constant constant);
/* The constant that a new op comes to, or NULL. */
ir_value *evaluate_op(refiner *r, const ir_op *op);

/* dynamic_ops.c and dynamic_calls.c. These emit the static form of a source op whose operands are
 * static, and map its results. They return false if it depends on a value that is not known. */
bool refine_dynamic_op(refiner *r, const ir_op *op);
bool refine_dynamic_call(refiner *r, const ir_op *op);
/* The elements of the source op's operand, of which there must be `count`. */
bool known_operand(refiner *r, const ir_op *op, int index, int count, int_list *out);
/* The type of its result, with the sizes that its operand lists. */
bool known_result_type(refiner *r, const ir_op *op, int result, int operand, kiln_type *out);
/* Splits rows of (low, high) into the window's padding. */
void set_window_padding(refiner *r, ir_window *window, int_list pairs);

/* refine.c. Appends `draft` in the place of the source op. `types` may be NULL for the op's own. */
void replace_op(refiner *r, const ir_op *op, const ir_op *draft, const kiln_type *types);
/* The target of a custom call, or else the op's name. */
const char *op_title(const ir_op *op);

/* platform.c */
bool takes_platform(const ir_function *f);

/* sweep.c. Removes what is left of shape computations from a function that has just been built. */
void sweep_function(arena *scratch, ir_function *function);
