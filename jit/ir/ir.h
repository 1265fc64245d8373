/* StableHLO in memory: functions of regions of ops, in SSA form, as the user wrote them.
 *
 * A module lives in one arena and is immutable once verified. Every attribute that an op has is
 * then present, with defaults filled in. Tuples are flattened into their leaves, and a token is a
 * tuple of none: ops with effects keep their order instead. */
#pragma once

#include "base/arena.h"
#include "base/bytes.h"
#include "base/hash.h"
#include "base/refcount.h"
#include "jit/ir/scalar_op.h"

typedef struct int_list {
  const int64_t *items;
  int count;
} int_list;

/* How deep regions and calls may nest, counted together. Walks over the IR may thus recurse. */
enum { IR_MAX_DEPTH = 128 };
/* Ops in a text, and ops in a function once its calls are inlined, as the compiler does. A few
 * dozen functions can ask for billions. */
enum { IR_MAX_WRITTEN_OPS = 1 << 22, IR_MAX_INLINED_OPS = 1 << 24 };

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
  int_list lhs_ragged, rhs_group; /* ragged_dot alone */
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

typedef enum ir_fft_type { FFT_FFT, FFT_IFFT, FFT_RFFT, FFT_IRFFT } ir_fft_type;

typedef struct ir_fft {
  ir_fft_type type;
  int_list lengths; /* of the last one to three dimensions; the real side's for RFFT and IRFFT */
} ir_fft;

typedef enum ir_transpose { TRANSPOSE_NONE, TRANSPOSE_PLAIN, TRANSPOSE_ADJOINT } ir_transpose;

typedef struct ir_triangular {
  bool lower; /* all that cholesky has */
  bool left_side, unit_diagonal;
  ir_transpose transpose_a;
} ir_triangular;

typedef enum ir_rng_algorithm { RNG_DEFAULT, RNG_THREE_FRY, RNG_PHILOX } ir_rng_algorithm;
typedef enum ir_rng_distribution { RNG_UNIFORM, RNG_NORMAL } ir_rng_distribution;

typedef struct ir_batch_norm {
  float epsilon;
  int64_t feature_dim;
} ir_batch_norm;

/* The operands are the inputs and then the first carries. The region maps a slice of each input and
 * the carries to a slice of each output and the next carries. The results are the outputs and then
 * the last carries. */
typedef struct ir_scan {
  int64_t dim, num_inputs;
  bool is_reverse, is_associative;
} ir_scan;

typedef struct int_matrix {
  const int64_t *items; /* row-major */
  int rows, columns;
} int_matrix;

typedef struct ir_collective {
  /* replica_groups, one a row, with -1 filling the short ones; no rows means one group of all.
   * For collective_permute, source_target_pairs. */
  int_matrix groups;
  int64_t channel, channel_type; /* 0 without a channel_handle */
  bool use_global_device_ids;
  bool has_dynamic_root;           /* collective_broadcast, collective_reduce */
  int64_t dim;                     /* all_gather_dim, scatter_dimension, split_dimension */
  int64_t concat_dim, split_count; /* all_to_all */
} ir_collective;

/* A NUL follows the last byte. */
typedef struct ir_string {
  const char *data;
  size_t size;
} ir_string;

typedef struct ir_named_attribute {
  const char *name;
  const char *text;   /* the value as MLIR writes it, such as `76 : ui8` */
  const char *string; /* what the value says, if it is a string; else NULL */
  /* If the value is a number or a bool, is_number; if it is also whole, is_integer. */
  bool is_number, is_integer;
  double number;
  int64_t integer;
  bool is_config; /* it is an entry of a dictionary backend_config or mhlo.backend_config */
} ir_named_attribute;

/* Whatever its layout attributes say, operands and results are the logical, row-major arrays. */
typedef struct ir_custom_call {
  const char *target;
  bool has_side_effect; /* also if it takes or gives a token */
  ir_string config;     /* backend_config, if that is a string */
  int num_functions, num_attributes;
  struct ir_function **functions;       /* called_computations */
  const ir_named_attribute *attributes; /* all the others, sorted by name */
} ir_custom_call;

/* Some ops change the element type on the way. dot_general and convolution convert their operands
 * to the result's. reduce, reduce_window, scatter and select_and_scatter convert theirs to the type
 * that the combining region takes, which is also the result's. */
typedef struct ir_op {
  opcode code;
  bool has_effects; /* it, or an op in its regions or callees, is a collective or has_side_effect */
  ir_location location;
  const char *device; /* its `device` attribute, or NULL */
  int num_operands, num_results, num_regions;
  ir_value **operands;
  ir_value *results;
  struct ir_region *regions;
  union {
    struct {
      scalar_op scalar;             /* every element-wise op */
      ir_compare_type compare_type; /* compare; `scalar` already reflects it */
      int_list broadcast_dims;      /* broadcasting ops: where the lower-ranked operand's go */
    };
    ir_constant constant; /* constant; constant_like, always a splat */
    /* (dynamic_)broadcast_in_dim, transpose, reverse, reduce, map; dynamic_slice's sizes */
    int_list dims;
    struct {
      int64_t
          dim; /* concatenate, (dynamic_)iota, sort, get_ and set_dimension_size; never negative */
      bool is_stable;
    };
    int64_t k;                        /* top_k */
    ir_slice slice;                   /* slice */
    ir_padding padding;               /* pad */
    ir_dot dot;                       /* dot_general, ragged_dot */
    ir_convolution convolution;       /* convolution; dynamic_conv, whose padding is an operand */
    ir_window window;                 /* reduce_window, select_and_scatter */
    ir_indexing indexing;             /* (dynamic_)gather, scatter */
    struct ir_function *callee;       /* call; the call graph has no cycles */
    ir_fft fft;                       /* fft */
    ir_triangular triangular;         /* cholesky, triangular_solve */
    ir_rng_algorithm algorithm;       /* rng_bit_generator */
    ir_rng_distribution distribution; /* rng */
    ir_batch_norm batch_norm;         /* batch_norm_grad, _inference and _training */
    ir_scan scan;                     /* scan */
    ir_collective collective;         /* every collective */
    ir_custom_call custom_call;       /* custom_call */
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
  /* For each argument, its jax.global_constant: IR_PLATFORM_INDEX, the name of a dimension
   * variable, or else NULL. */
  const char **global_constants;
  /* Where the signature had tokens, counted among the tensors. */
  int_list token_arguments, token_results;

  /* These cover its regions and the functions that it calls. */
  bool has_effects, has_externs;
  bool is_static;           /* no `?`, and no op for which ir_op_is_dynamic holds */
  bool needs_decomposition; /* ir_op_is_decomposed holds for some op */
} ir_function;

#define IR_PLATFORM_INDEX "_platform_index"

typedef struct ir_module {
  arena arena;
  const char *file_name;
  VEC(ir_function *) functions;
  int64_t num_replicas, num_partitions; /* 1 unless the program says otherwise */
  refcount references;
  VEC(struct ir_module *) lenders; /* kept alive, because this one borrows from them */
} ir_module;

/* Parses and verifies. The module keeps no pointer into `text`. */
kiln_status ir_read(const char *text, size_t size, const char *file_name, ir_module **out,
                    kiln_error *err);
/* The same, and then ir_decompose. */
kiln_status ir_parse(const char *text, size_t size, const char *file_name, ir_module **out,
                     kiln_error *err);
/* An empty module, for a reader or the builder to fill. NULL if memory ran out. */
ir_module *ir_module_create(void);
/* Any thread may take or drop a reference. ir_module_free drops one, and accepts NULL. */
ir_module *ir_module_retain(const ir_module *module);
void ir_module_free(ir_module *module);

/* Checks each op against the specification, fills in defaults and numbers the values. A reader of
 * programs calls this last, having seen to it that each value is defined before it is used and that
 * each type passes type_check. On failure, *where is the op or function at fault. */
kiln_status ir_verify(ir_module *module, ir_location *where, kiln_error *err);

/* The function `name`, or for NULL: "main", or else the only public function. */
kiln_status ir_find_entry(const ir_module *module, const char *name, const ir_function **out,
                          kiln_error *err);

/* A dynamic op, or a custom call that shape refinement removes or rewrites: shape_assertion,
 * stablehlo.dynamic_*, and any with indices_of_shape_operands. */
bool ir_op_is_dynamic(const ir_op *op);
/* A decomposed op, or the custom call ApproxTopK, AllocateBuffer or cpu_csr_sparse_dense_ffi. */
bool ir_op_is_decomposed(const ir_op *op);

/* A call's callee, or a custom call's functions. Any other op has none. */
ir_function *const *ir_callees(const ir_op *op, int *count);

/* A custom call's attribute, or NULL. */
const ir_named_attribute *ir_find_attribute(const ir_op *op, const char *name);
/* False, with *out untouched, unless the custom call has such a number. A bool is 0 or 1. */
bool ir_integer_attribute(const ir_op *op, const char *name, int64_t *out);
bool ir_float_attribute(const ir_op *op, const char *name, double *out);

/* Every extern that running `entry` can reach, each once. Functions with equal digests list theirs
 * in the same order. The caller frees *out, which is NULL if there are none. */
kiln_status ir_list_externs(const ir_function *entry, const ir_op ***out, size_t *count,
                            kiln_error *err);

/* Appends text that parses, in kiln and in MLIR, to a module with the same meaning. */
kiln_status ir_print(const ir_module *module, bytes *out, kiln_error *err);

/* Stands for what `entry` computes. Names, locations and functions that it never calls do not
 * enter. */
kiln_status ir_digest(const ir_function *entry, digest *out, kiln_error *err);
