/* StableHLO in memory: functions of regions of ops, in SSA form, as the user wrote them.
 *
 * A module lives in one arena and is immutable once verified. Every attribute that an op has is
 * then present, with defaults filled in, and every type is static. */
#pragma once

#include "base/arena.h"
#include "base/bytes.h"
#include "base/hash.h"
#include "jit/ir/scalar_op.h"

typedef struct int_list {
  const int64_t *items;
  int count;
} int_list;

/* How deep regions and calls may nest, counted together. Walks over the IR may thus recurse. */
enum { IR_MAX_DEPTH = 128 };

typedef struct ir_location {
  uint32_t line, column; /* in the source text, from 1 */
} ir_location;

typedef struct ir_value {
  kiln_type type;
  uint32_t id; /* unique in its function, nested regions included; below num_values */
} ir_value;

/* A window that slides over a dilated and padded operand. Each list has one entry per windowed
 * dimension. Padding may be negative. */
typedef struct ir_window {
  int_list sizes; /* empty for a convolution, whose kernel gives them */
  int_list strides, pad_low, pad_high;
  int_list base_dilations, window_dilations;
} ir_window;

typedef struct ir_constant {
  const void *data; /* row-major; a single element if is_splat */
  bool is_splat;
} ir_constant;

typedef struct ir_slice {
  int_list starts, limits, strides;
} ir_slice;

typedef struct ir_padding {
  int_list low, high, interior;
} ir_padding;

typedef struct ir_dot {
  int_list lhs_batch, rhs_batch, lhs_contracting, rhs_contracting;
} ir_dot;

typedef struct ir_convolution {
  ir_window window;
  int_list reversal; /* 0 or 1 */
  int64_t input_batch, input_feature, kernel_input, kernel_output, output_batch, output_feature;
  int_list input_spatial, kernel_spatial, output_spatial;
  int64_t feature_groups, batch_groups;
} ir_convolution;

/* Gather and scatter address their operand alike. The names are gather's, then scatter's. */
typedef struct ir_indexing {
  int_list window_dims;      /* offset_dims, update_window_dims */
  int_list collapsed_dims;   /* collapsed_slice_dims, inserted_window_dims */
  int_list operand_batching; /* operand_batching_dims, input_batching_dims */
  int_list indices_batching; /* start_indices_batching_dims, scatter_indices_batching_dims */
  int_list index_map;        /* start_index_map, scatter_dims_to_operand_dims */
  int64_t index_vector_dim;
  int_list slice_sizes; /* gather alone */
  bool indices_are_sorted, unique_indices;
} ir_indexing;

typedef enum ir_compare_type {
  COMPARE_DEFAULT,
  COMPARE_FLOAT,
  COMPARE_TOTAL_ORDER,
  COMPARE_SIGNED,
  COMPARE_UNSIGNED,
} ir_compare_type;

/* Some ops change the element type on the way. dot_general and convolution convert their operands
 * to the result's. reduce, reduce_window, scatter and select_and_scatter convert theirs to the type
 * that the combining region takes, which is also the result's. */
typedef struct ir_op {
  opcode code;
  ir_location location;
  int num_operands, num_results, num_regions;
  ir_value **operands;
  ir_value *results;
  struct ir_region *regions;
  union {
    struct {
      scalar_op scalar;             /* every element-wise op */
      ir_compare_type compare_type; /* compare; `scalar` already reflects it */
    };
    ir_constant constant; /* constant */
    int_list dims;        /* broadcast_in_dim, transpose, reverse, reduce; dynamic_slice's sizes */
    struct {
      int64_t dim; /* concatenate, iota, sort; never negative */
      bool is_stable;
    };
    int64_t k;                  /* top_k */
    ir_slice slice;             /* slice */
    ir_padding padding;         /* pad */
    ir_dot dot;                 /* dot_general */
    ir_convolution convolution; /* convolution */
    ir_window window;           /* reduce_window, select_and_scatter */
    ir_indexing indexing;       /* gather, scatter */
    struct ir_function *callee; /* call; the call graph has no cycles */
  };
} ir_op;

/* One block. Its ops may use the values of enclosing regions. Its terminator is `yields`. */
typedef struct ir_region {
  int num_arguments, num_ops, num_yields;
  ir_value *arguments;
  ir_op **ops;
  ir_value **yields;
} ir_region;

typedef struct ir_function {
  const struct ir_module *module;
  size_t index; /* in module->functions */
  const char *name;
  bool is_public;
  ir_location location;
  ir_region body;
  uint32_t num_values;
  const char **argument_names, **result_names; /* "" where the exporter recorded none */
  int32_t *aliases; /* for each argument, the result that tf.aliasing_output names, or -1 */
} ir_function;

typedef struct ir_module {
  arena arena;
  const char *file_name;
  VEC(ir_function *) functions;
} ir_module;

/* Parses and verifies. The module keeps no pointer into `text`. */
kiln_status ir_parse(const char *text, size_t size, const char *file_name, ir_module **out,
                     kiln_error *err);
void ir_module_free(ir_module *module);

/* Checks each op against the specification, fills in defaults and numbers the values. A reader of
 * programs calls this last, having seen to it that each value is defined before it is used and that
 * each type passes type_check. On failure, *where is the op or function at fault. */
kiln_status ir_verify(ir_module *module, ir_location *where, kiln_error *err);

/* The function `name`, or for NULL: "main", or else the only public function. */
kiln_status ir_find_entry(const ir_module *module, const char *name, const ir_function **out,
                          kiln_error *err);

/* Appends text that parses, in kiln and in MLIR, to a module with the same meaning. */
kiln_status ir_print(const ir_module *module, bytes *out, kiln_error *err);

/* Stands for what `entry` computes. Names, locations and functions that it never calls do not
 * enter. */
kiln_status ir_digest(const ir_function *entry, digest *out, kiln_error *err);
