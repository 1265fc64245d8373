/* Ops without program text: run one at a time, or built into a program. */
#ifndef KILN_BUILDER_H
#define KILN_BUILDER_H

#include "kiln/launch.h"

#ifdef __cplusplus
extern "C" {
#endif

/* An op, apart from its operands. It grows as the options structs do. */
typedef struct kiln_op {
  size_t struct_size;
  const char *name; /* of StableHLO or CHLO, with its dialect or without: "add" */
  /* As in MLIR's generic form: "permutation = array<i64: 1, 0>". NULL for none. */
  const char *attributes;
  /* Needed only where the operands do not decide them, as for reshape, convert and custom_call. */
  const kiln_type *result_types;
  size_t num_result_types;
  /* Each region is a program of the same context, with the region's arguments and results. The
   * branches of `if` and `case` take the operands after the first, and `call` has its callee here.
   */
  const kiln_program *const *regions;
  size_t num_regions;
  /* In place of a last region that applies one op to two scalars, that op's name: "add" for a sum.
   */
  const char *combiner;
} kiln_op;

/* Runs one op in KILN_MODE_ON_DEMAND, whatever options->mode says, as kiln_run would a program of
 * it. Its code is cached by the op's description and the inputs' types, and hits do not make
 * threads contend.
 *
 * An input on a custom device draws the op there. Otherwise it runs on options->device or, without
 * options, where its inputs are: on a GPU rather than another type, and on that rather than a CPU.
 * Inputs that are elsewhere are copied, unless they are donated. */
KILN_API kiln_status kiln_run_op(kiln_context *context, const kiln_op *op,
                                 const kiln_compile_options *options, const kiln_call *call,
                                 kiln_error *err);

/* Makes one program. One thread at a time.
 *
 * Its first failure sticks: that call and all later ones give NULL for a value, and
 * kiln_builder_finish reports it. There is thus no need to check each call. */
typedef struct kiln_builder kiln_builder;

/* It belongs to its builder, and is valid until that is released. */
typedef struct kiln_value kiln_value;

KILN_API kiln_status kiln_builder_create(kiln_context *context, kiln_builder **out,
                                         kiln_error *err);
KILN_API void kiln_builder_release(kiln_builder *builder);

/* The program's next argument. Its type may have KILN_DYNAMIC dimensions. `name` may be NULL. */
KILN_API const kiln_value *kiln_build_argument(kiln_builder *builder, kiln_type type,
                                               const char *name);

/* Copies the row-major array `data`. */
KILN_API const kiln_value *kiln_build_constant(kiln_builder *builder, kiln_type type,
                                               const void *data);

/* Gives the op's first result, or NULL if it has none. */
KILN_API const kiln_value *kiln_build_op(kiln_builder *builder, const kiln_op *op,
                                         const kiln_value *const *operands, size_t num_operands);

/* The next result of the op that made `value`. NULL after the last, and for NULL. */
KILN_API const kiln_value *kiln_value_next(const kiln_value *value);

/* As it was inferred. All zero for NULL. */
KILN_API kiln_type kiln_value_type(const kiln_value *value);

/* Makes the program that returns `results`, with the entry "main". `names` has one for each, or is
 * NULL. Whatever the outcome, the builder takes nothing more. */
KILN_API kiln_status kiln_builder_finish(kiln_builder *builder, const kiln_value *const *results,
                                         const char *const *names, size_t num_results,
                                         kiln_program **out, kiln_error *err);

#ifdef __cplusplus
}
#endif

#endif
