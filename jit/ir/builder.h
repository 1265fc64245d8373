/* Makes a module op by op, from nothing or out of parts of another.
 *
 * The work happens inside ir_build. The first failure of any function here, be it a broken rule or
 * a lack of memory, returns from there, so callers check nothing and own nothing but arena memory.
 * Time and memory are in proportion to what is built, never to the size of the parent. */
#pragma once

#include "base/table.h"
#include "jit/ir/ir.h"

typedef struct ir_builder ir_builder;

/* `parent` may be NULL. If not, the new module keeps it alive, may borrow from it, and starts with
 * its file name and its numbers of replicas and partitions. */
kiln_status ir_builder_create(const ir_module *parent, ir_builder **out, kiln_error *err);
/* Accepts NULL. */
void ir_builder_free(ir_builder *b);

/* Returns body(b, state, err), or the first failure in it. May be called any number of times, and
 * calls nest. An op that was refused leaves no trace, so building can go on. */
kiln_status ir_build(ir_builder *b,
                     kiln_status (*body)(ir_builder *b, void *state, kiln_error *err), void *state,
                     kiln_error *err);
/* Fails as the builder's own functions do. The message gets the current location. */
_Noreturn void ir_build_fail(ir_builder *b, kiln_status status, const char *format, ...)
    PRINTF_LIKE(3);

/* Makes `other` a further parent, whose parts may be cloned and borrowed. */
void ir_builder_borrow(ir_builder *b, const ir_module *other);

/* Verifies the module, numbers its values and hands it over. Frees the builder, also on failure. */
kiln_status ir_builder_finish(ir_builder *b, ir_module **out, kiln_error *err);

/* All of the above in one call. */
kiln_status ir_build_module(const ir_module *parent,
                            kiln_status (*body)(ir_builder *b, void *state, kiln_error *err),
                            void *state, ir_module **out, kiln_error *err);

/* The module so far. Its arena is for what the module must keep. */
ir_module *ir_builder_module(ir_builder *b);
/* For the caller's own tables. It dies with the builder. */
arena *ir_builder_scratch(ir_builder *b);
/* Ops with no location or device of their own get those of `origin` from now on. NULL for none. */
void ir_set_origin(ir_builder *b, const ir_op *origin);

/* Functions and regions nest like brackets, and ops go to the innermost. A function may be begun
 * inside another, whose values it must not use. Until its function ends, a value's id is its place
 * in the order of creation. */

/* A name that is taken gets a suffix. */
void ir_begin_function(ir_builder *b, const char *name, bool is_public);
/* At any time before the innermost function ends. `name` may be NULL. */
ir_value *ir_add_argument(ir_builder *b, kiln_type type, const char *name);
/* The caller may then set the entries of its result_names, aliases and global_constants. */
ir_function *ir_end_function(ir_builder *b, ir_value *const *results, int count);

/* A function that has ended, or NULL. */
ir_function *ir_built_function(const ir_builder *b, const char *name);

/* Returns the region's arguments. A region serves one op. */
ir_value *ir_begin_region(ir_builder *b, const kiln_type *types, int count);
ir_region ir_end_region(ir_builder *b, ir_value *const *yields, int count);

/* As a result type: this element type, with the shape left to inference. */
#define IR_ANY_SHAPE(element) ((kiln_type){.dtype = (element), .rank = -1})

/* Appends an op like `draft`, whose results are ignored. Its arrays, lists and strings are copied;
 * a constant's data is not. Optional lists may be left empty, but numbers mean what they say.
 *
 * Result types are inferred. `types` may be NULL, except where nothing else gives them:
 *  - the whole type for constant, iota, reshape, broadcast_in_dim, rng, rng_bit_generator (both
 *    results), custom_call (which also takes their number from `count`) and most dynamic ops;
 *  - the element type for convert and bitcast_convert. That of dot_general and convolution is
 *    their operands' unless given.
 * A given type must agree with the inferred one, and each fills in the other's `?`. */
const ir_op *ir_append(ir_builder *b, const ir_op *draft, const kiln_type *types, int count);

/* Sets the attributes of `draft`, whose code is set, from text such as `dimensions = array<i64:
 * 1>`, with or without braces. Those not named get their defaults. Returns the result type that a
 * `value` attribute demands, or else a zeroed type. */
kiln_type ir_set_attributes(ir_builder *b, ir_op *draft, const char *text);

/* Shorthands for ops with one result. */

/* For a draft's initialiser: (ir_op){.code = OP_REVERSE, IR_OPERANDS(x), .dims = IR_LIST(0, 1)} */
#define IR_OPERANDS(...)                                                                           \
  .operands = (ir_value *[]){__VA_ARGS__},                                                         \
  .num_operands = sizeof((ir_value *[]){__VA_ARGS__}) / sizeof(ir_value *)
#define IR_LIST(...)                                                                               \
  ((int_list){(const int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)})

ir_value *ir_emit(ir_builder *b, ir_op draft);
ir_value *ir_emit_as(ir_builder *b, kiln_type type, ir_op draft);
/* Copies `data`, which is one element if is_splat. */
ir_value *ir_emit_constant(ir_builder *b, kiln_type type, const void *data, bool is_splat);

/* Cloning. The source is a parent, and clones borrow its attributes and constants.
 *
 * Result types are inferred anew, so more specific operands refine the `?` in them. A while loop's
 * regions and a callee are cloned for the types of the new operands, a callee once for each. */

/* Zero, apart from `builder`, is a plain cloner. */
typedef struct ir_cloner {
  ir_builder *builder;
  /* Operands may differ from the originals in any size, so the old result types count only where
   * nothing can be inferred. */
  bool resizes;
  /* If set, it is offered every op of a cloned region, with the origin set to it. It either maps
   * the op's results and returns true, or returns false to have the op cloned. */
  bool (*rewrite)(struct ir_cloner *c, const ir_op *op);
  void *state; /* for `rewrite` */

  table values, functions;
} ir_cloner;

/* From now on `to` stands for the source's `from`. */
void ir_map(ir_cloner *c, const ir_value *from, ir_value *to);
/* NULL if nothing does. */
ir_value *ir_mapped(const ir_cloner *c, const ir_value *from);
/* What stands for each of `values`, all of which are mapped. In the scratch arena. */
ir_value **ir_mapped_all(ir_cloner *c, ir_value *const *values, int count);

/* Appends a clone, with its regions and callees, and maps its results. The values that it uses are
 * mapped already. `rewrite` is not asked about the op itself. */
const ir_op *ir_clone_op(ir_cloner *c, const ir_op *op);
/* Appends the region's ops in place, with `arguments` for its own. Returns what it yields. */
ir_value **ir_inline_region(ir_cloner *c, const ir_region *region, ir_value *const *arguments);
/* In both, `types` are the new arguments', or NULL for the same as before. */
ir_region ir_clone_region(ir_cloner *c, const ir_region *region, const kiln_type *types);
/* Keeps names, aliases and the like. Asked for the same twice, it gives the same function. */
ir_function *ir_clone_function(ir_cloner *c, const ir_function *function, const kiln_type *types);
