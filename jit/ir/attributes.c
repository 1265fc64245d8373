#include "jit/ir/attributes.h"

#include "base/numbers.h"

#define AT(text, what, member)                                                                     \
  .name = (text), .kind = ATTRIBUTE_##what, .offset = offsetof(ir_op, member)
#define RECORD(text, prefix, members)                                                              \
  .name = (text), .kind = ATTRIBUTE_RECORD, .opening = (prefix), .fields = (members)
#define LIST_OF(...) ((const attribute[]){__VA_ARGS__, {0}})

_Static_assert(sizeof(comparison) == sizeof(int32_t), "enums are read as 32 bits");

static const char *const directions[] = {"EQ", "NE", "LT", "LE", "GT", "GE", NULL};
static const char *const compare_types[] = {"NOTYPE", "FLOAT",    "TOTALORDER",
                                            "SIGNED", "UNSIGNED", NULL};

static const char *const fft_types[] = {"FFT", "IFFT", "RFFT", "IRFFT", NULL};
static const char *const transposes[] = {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT", NULL};
static const char *const algorithms[] = {"DEFAULT", "THREE_FRY", "PHILOX", NULL};
static const char *const distributions[] = {"UNIFORM", "NORMAL", NULL};

static const attribute compare[] = {
    {AT("comparison_direction", ENUM, scalar.direction), .words = directions,
     .opening = "#stablehlo<comparison_direction "},
    {AT("compare_type", ENUM, compare_type), .words = compare_types, .optional = true,
     .opening = "#stablehlo<comparison_type "},
    {0},
};

#define BROADCAST_DIMS {AT("broadcast_dimensions", LIST, broadcast_dims), .optional = true}

static const attribute broadcasting[] = {BROADCAST_DIMS, {0}};

static const attribute broadcast_compare[] = {
    {AT("comparison_direction", ENUM, scalar.direction), .words = directions,
     .opening = "#chlo<comparison_direction "},
    {AT("compare_type", ENUM, compare_type), .words = compare_types, .optional = true,
     .opening = "#chlo<comparison_type "},
    BROADCAST_DIMS,
    {0},
};

static const attribute convolution_dimensions[] = {
    {AT("input_batch_dimension", I64, convolution.input_batch)},
    {AT("input_feature_dimension", I64, convolution.input_feature)},
    {AT("input_spatial_dimensions", LIST, convolution.input_spatial)},
    {AT("kernel_input_feature_dimension", I64, convolution.kernel_input)},
    {AT("kernel_output_feature_dimension", I64, convolution.kernel_output)},
    {AT("kernel_spatial_dimensions", LIST, convolution.kernel_spatial)},
    {AT("output_batch_dimension", I64, convolution.output_batch)},
    {AT("output_feature_dimension", I64, convolution.output_feature)},
    {AT("output_spatial_dimensions", LIST, convolution.output_spatial)},
    {0},
};

/* dynamic_conv has all but the first. */
static const attribute convolution[] = {
    {AT("padding", PADDING, convolution.window), .keyword = "pad", .optional = true},
    {RECORD("dimension_numbers", "#stablehlo.conv<raw ", convolution_dimensions),
     .keyword = "dim_numbers"},
    {AT("window_strides", LIST, convolution.window.strides), .keyword = "stride", .optional = true},
    {AT("lhs_dilation", LIST, convolution.window.base_dilations), .keyword = "lhs_dilate",
     .optional = true},
    {AT("rhs_dilation", LIST, convolution.window.window_dilations), .keyword = "rhs_dilate",
     .optional = true},
    {AT("window_reversal", FLAGS, convolution.reversal), .keyword = "reverse", .optional = true},
    {AT("feature_group_count", I64, convolution.feature_groups), .optional = true, .fallback = 1},
    {AT("batch_group_count", I64, convolution.batch_groups), .optional = true, .fallback = 1},
    {0},
};

/* dot_general has all but the first two. */
static const attribute dot_dimensions[] = {
    {AT("lhs_ragged_dimensions", LIST, dot.lhs_ragged)},
    {AT("rhs_group_dimensions", LIST, dot.rhs_group)},
    {AT("lhs_batching_dimensions", LIST, dot.lhs_batch)},
    {AT("rhs_batching_dimensions", LIST, dot.rhs_batch)},
    {AT("lhs_contracting_dimensions", LIST, dot.lhs_contracting)},
    {AT("rhs_contracting_dimensions", LIST, dot.rhs_contracting)},
    {0},
};

static const attribute gather_dimensions[] = {
    {AT("offset_dims", LIST, indexing.window_dims)},
    {AT("collapsed_slice_dims", LIST, indexing.collapsed_dims)},
    {AT("operand_batching_dims", LIST, indexing.operand_batching)},
    {AT("start_indices_batching_dims", LIST, indexing.indices_batching)},
    {AT("start_index_map", LIST, indexing.index_map)},
    {AT("index_vector_dim", I64, indexing.index_vector_dim)},
    {0},
};

/* dynamic_gather has all but the first. */
static const attribute gather[] = {
    {AT("slice_sizes", LIST, indexing.slice_sizes)},
    {RECORD("dimension_numbers", "#stablehlo.gather<", gather_dimensions)},
    {AT("indices_are_sorted", BOOL, indexing.indices_are_sorted), .optional = true},
    {0},
};

static const attribute scatter_dimensions[] = {
    {AT("update_window_dims", LIST, indexing.window_dims)},
    {AT("inserted_window_dims", LIST, indexing.collapsed_dims)},
    {AT("input_batching_dims", LIST, indexing.operand_batching)},
    {AT("scatter_indices_batching_dims", LIST, indexing.indices_batching)},
    {AT("scatter_dims_to_operand_dims", LIST, indexing.index_map)},
    {AT("index_vector_dim", I64, indexing.index_vector_dim)},
    {0},
};

static const attribute scatter[] = {
    {RECORD("scatter_dimension_numbers", "#stablehlo.scatter<", scatter_dimensions)},
    {AT("indices_are_sorted", BOOL, indexing.indices_are_sorted), .optional = true},
    {AT("unique_indices", BOOL, indexing.unique_indices), .optional = true},
    {0},
};

static const attribute pad[] = {
    {AT("edge_padding_low", LIST, padding.low), .keyword = "low"},
    {AT("edge_padding_high", LIST, padding.high), .keyword = "high"},
    {AT("interior_padding", LIST, padding.interior), .keyword = "interior"},
    {0},
};

static const attribute reduce_precision[] = {
    {AT("exponent_bits", I32, scalar.exponent_bits)},
    {AT("mantissa_bits", I32, scalar.mantissa_bits)},
    {0},
};

static const attribute reduce_window[] = {
    {AT("window_dimensions", LIST, window.sizes)},
    {AT("window_strides", LIST, window.strides), .optional = true},
    {AT("padding", PADDING, window), .optional = true},
    {AT("base_dilations", LIST, window.base_dilations), .optional = true},
    {AT("window_dilations", LIST, window.window_dilations), .optional = true},
    {0},
};

static const attribute select_and_scatter[] = {
    {AT("window_dimensions", LIST, window.sizes), .optional = true},
    {AT("window_strides", LIST, window.strides), .optional = true},
    {AT("padding", PADDING, window), .optional = true},
    {0},
};

static const attribute slice[] = {
    {AT("start_indices", LIST, slice.starts)},
    {AT("limit_indices", LIST, slice.limits)},
    {AT("strides", LIST, slice.strides)},
    {0},
};

static const attribute sort[] = {
    {AT("dimension", I64, dim), .optional = true, .fallback = -1},
    {AT("is_stable", BOOL, is_stable), .optional = true},
    {0},
};

static const attribute fft[] = {
    {AT("fft_type", ENUM, fft.type), .keyword = "type", .words = fft_types,
     .opening = "#stablehlo<fft_type "},
    {AT("fft_length", LIST, fft.lengths), .keyword = "length"},
    {0},
};

static const attribute triangular_solve[] = {
    {AT("left_side", BOOL, triangular.left_side)},
    {AT("lower", BOOL, triangular.lower)},
    {AT("unit_diagonal", BOOL, triangular.unit_diagonal)},
    {AT("transpose_a", ENUM, triangular.transpose_a), .words = transposes,
     .opening = "#stablehlo<transpose "},
    {0},
};

static const attribute rng[] = {
    {AT("rng_distribution", ENUM, distribution), .keyword = "distribution", .words = distributions,
     .opening = "#stablehlo<rng_distribution "},
    {0},
};

static const attribute rng_bit_generator[] = {
    {AT("rng_algorithm", ENUM, algorithm), .keyword = "algorithm", .words = algorithms,
     .opening = "#stablehlo<rng_algorithm "},
    {0},
};

static const attribute batch_norm[] = {
    {AT("epsilon", F32, batch_norm.epsilon)},
    {AT("feature_index", I64, batch_norm.feature_dim)},
    {0},
};

static const attribute scan[] = {
    {AT("dimension", I64, scan.dim), .keyword = "dimension"},
    {AT("is_reverse", BOOL, scan.is_reverse), .optional = true},
    {AT("is_associative", BOOL, scan.is_associative), .optional = true},
    {0},
};

static const attribute channel[] = {
    {AT("handle", I64, collective.channel)},
    {AT("type", I64, collective.channel_type)},
    {0},
};

#define CHANNEL {RECORD("channel_handle", "#stablehlo.channel_handle<", channel), .optional = true}
#define GROUPS {AT("replica_groups", MATRIX, collective.groups)}, CHANNEL
#define GLOBAL_IDS                                                                                 \
  {AT("use_global_device_ids", UNIT, collective.use_global_device_ids), .optional = true}

static const attribute all_to_all[] = {
    {AT("split_dimension", I64, collective.dim)},
    {AT("concat_dimension", I64, collective.concat_dim)},
    {AT("split_count", I64, collective.split_count)},
    GROUPS,
    {0},
};

static const attribute rooted[] = {
    GROUPS,
    {AT("has_dynamic_root", UNIT, collective.has_dynamic_root), .optional = true},
    {0},
};

static const attribute broadcast_in_dim[] = {
    {AT("broadcast_dimensions", LIST, dims), .keyword = "dims"}, {0}};
static const attribute dimension[] = {{AT("dimension", I64, dim), .keyword = "dim"}, {0}};
static const attribute iota[] = {{AT("iota_dimension", I64, dim), .keyword = "dim"}, {0}};

static const attribute *const attributes[] = {
    [OP_ALL_GATHER] = LIST_OF({AT("all_gather_dim", I64, collective.dim)}, GROUPS, GLOBAL_IDS),
    [OP_ALL_REDUCE] = LIST_OF(GROUPS, GLOBAL_IDS),
    [OP_ALL_TO_ALL] = all_to_all,
    [OP_BATCH_NORM_GRAD] = batch_norm,
    [OP_BATCH_NORM_INFERENCE] = batch_norm,
    [OP_BATCH_NORM_TRAINING] = batch_norm,
    [OP_BROADCAST_COMPARE] = broadcast_compare,
    [OP_BROADCAST_IN_DIM] = broadcast_in_dim,
    [OP_CALL] = LIST_OF({AT("callee", FUNCTION, callee)}),
    [OP_CHOLESKY] =
        LIST_OF({AT("lower", BOOL, triangular.lower), .keyword = "lower", .optional = true}),
    [OP_COLLECTIVE_BROADCAST] = rooted,
    [OP_COLLECTIVE_PERMUTE] =
        LIST_OF({AT("source_target_pairs", MATRIX, collective.groups)}, CHANNEL),
    [OP_COLLECTIVE_REDUCE] = rooted,
    [OP_COMPARE] = compare,
    [OP_CONCATENATE] = dimension,
    [OP_CONSTANT] = LIST_OF({AT("value", ELEMENTS, constant)}),
    [OP_CONSTANT_LIKE] = LIST_OF({AT("value", ELEMENT, constant)}),
    [OP_CONVOLUTION] = convolution,
    [OP_CUSTOM_CALL] = LIST_OF({AT("call_target_name", CUSTOM_CALL, custom_call)}),
    [OP_DOT_GENERAL] =
        LIST_OF({RECORD("dot_dimension_numbers", "#stablehlo.dot<", dot_dimensions + 2)}),
    [OP_DYNAMIC_BROADCAST_IN_DIM] = broadcast_in_dim,
    [OP_DYNAMIC_CONV] = convolution + 1,
    [OP_DYNAMIC_GATHER] = gather + 1,
    [OP_DYNAMIC_IOTA] = iota,
    [OP_DYNAMIC_SLICE] = LIST_OF({AT("slice_sizes", LIST, dims), .keyword = "sizes"}),
    [OP_FFT] = fft,
    [OP_GATHER] = gather,
    [OP_GET_DIMENSION_SIZE] = dimension,
    [OP_IOTA] = iota,
    [OP_MAP] = LIST_OF({AT("dimensions", LIST, dims)}),
    [OP_PAD] = pad,
    [OP_RAGGED_DOT] =
        LIST_OF({RECORD("ragged_dot_dimension_numbers", "#chlo.ragged_dot<", dot_dimensions)}),
    [OP_REDUCE] = LIST_OF({AT("dimensions", LIST, dims), .keyword = "dimensions"}),
    [OP_REDUCE_PRECISION] = reduce_precision,
    [OP_REDUCE_SCATTER] =
        LIST_OF({AT("scatter_dimension", I64, collective.dim)}, GROUPS, GLOBAL_IDS),
    [OP_REDUCE_WINDOW] = reduce_window,
    [OP_REVERSE] = LIST_OF({AT("dimensions", LIST, dims), .keyword = "dims"}),
    [OP_RNG] = rng,
    [OP_RNG_BIT_GENERATOR] = rng_bit_generator,
    [OP_SCAN] = scan,
    [OP_SCATTER] = scatter,
    [OP_SELECT_AND_SCATTER] = select_and_scatter,
    [OP_SET_DIMENSION_SIZE] = dimension,
    [OP_SLICE] = slice,
    [OP_SORT] = sort,
    [OP_TOP_K] = LIST_OF({AT("k", I64, k), .keyword = "k"}),
    [OP_TRANSPOSE] = LIST_OF({AT("permutation", LIST, dims), .keyword = "dims"}),
    [OP_TRIANGULAR_SOLVE] = triangular_solve,
};

const attribute *op_attributes(opcode code) {
  static const attribute none = {0};
  if (code < COUNT_OF(attributes) && attributes[code]) return attributes[code];
  return op_arity(code) == 2 && op_after_broadcast(code) != code ? broadcasting : &none;
}

const char *ir_dtype_name(kiln_dtype dtype) {
  static const char *const differing[] = {
      [KILN_BOOL] = "i1",
      [KILN_U2] = "ui2",
      [KILN_U4] = "ui4",
      [KILN_U8] = "ui8",
      [KILN_U16] = "ui16",
      [KILN_U32] = "ui32",
      [KILN_U64] = "ui64",
      [KILN_C64] = "complex<f32>",
      [KILN_C128] = "complex<f64>",
      [KILN_F8E3M4] = "f8E3M4",
      [KILN_F8E4M3] = "f8E4M3",
      [KILN_F8E4M3B11FNUZ] = "f8E4M3B11FNUZ",
      [KILN_F8E4M3FN] = "f8E4M3FN",
      [KILN_F8E4M3FNUZ] = "f8E4M3FNUZ",
      [KILN_F8E5M2] = "f8E5M2",
      [KILN_F8E5M2FNUZ] = "f8E5M2FNUZ",
      [KILN_F8E8M0FNU] = "f8E8M0FNU",
      [KILN_F6E2M3FN] = "f6E2M3FN",
      [KILN_F6E3M2FN] = "f6E3M2FN",
      [KILN_F4E2M1FN] = "f4E2M1FN",
  };
  return dtype < COUNT_OF(differing) && differing[dtype] ? differing[dtype]
                                                         : kiln_dtype_name(dtype);
}
