#include "jit/ir/attributes.h"

#include "base/numbers.h"

#define AT(text, what, member)                                                                     \
  .name = (text), .kind = ATTRIBUTE_##what, .offset = offsetof(ir_op, member)
#define RECORD(text, prefix, members)                                                              \
  .name = (text), .kind = ATTRIBUTE_RECORD, .opening = (prefix), .fields = (members)
#define LIST_OF(...) ((const attribute[]){__VA_ARGS__, {0}})

_Static_assert(sizeof(comparison) == sizeof(int32_t) && sizeof(ir_compare_type) == sizeof(int32_t),
               "enums are read as 32 bits");

static const char *const directions[] = {"EQ", "NE", "LT", "LE", "GT", "GE", NULL};
static const char *const compare_types[] = {"NOTYPE", "FLOAT",    "TOTALORDER",
                                            "SIGNED", "UNSIGNED", NULL};

static const attribute compare[] = {
    {AT("comparison_direction", ENUM, scalar.direction), .words = directions,
     .opening = "#stablehlo<comparison_direction "},
    {AT("compare_type", ENUM, compare_type), .words = compare_types, .optional = true,
     .opening = "#stablehlo<comparison_type "},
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

static const attribute convolution[] = {
    {RECORD("dimension_numbers", "#stablehlo.conv<raw ", convolution_dimensions),
     .keyword = "dim_numbers"},
    {AT("window_strides", LIST, convolution.window.strides), .keyword = "stride", .optional = true},
    {AT("padding", PADDING, convolution.window), .keyword = "pad", .optional = true},
    {AT("lhs_dilation", LIST, convolution.window.base_dilations), .keyword = "lhs_dilate",
     .optional = true},
    {AT("rhs_dilation", LIST, convolution.window.window_dilations), .keyword = "rhs_dilate",
     .optional = true},
    {AT("window_reversal", FLAGS, convolution.reversal), .keyword = "reverse", .optional = true},
    {AT("feature_group_count", I64, convolution.feature_groups), .optional = true, .fallback = 1},
    {AT("batch_group_count", I64, convolution.batch_groups), .optional = true, .fallback = 1},
    {0},
};

static const attribute dot_dimensions[] = {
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

static const attribute gather[] = {
    {RECORD("dimension_numbers", "#stablehlo.gather<", gather_dimensions)},
    {AT("slice_sizes", LIST, indexing.slice_sizes)},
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

static const attribute *const attributes[] = {
    [OP_COMPARE] = compare,
    [OP_REDUCE_PRECISION] = reduce_precision,
    [OP_BROADCAST_IN_DIM] = LIST_OF({AT("broadcast_dimensions", LIST, dims), .keyword = "dims"}),
    [OP_CALL] = LIST_OF({AT("callee", FUNCTION, callee)}),
    [OP_CONCATENATE] = LIST_OF({AT("dimension", I64, dim), .keyword = "dim"}),
    [OP_CONSTANT] = LIST_OF({AT("value", ELEMENTS, constant)}),
    [OP_CONVOLUTION] = convolution,
    [OP_DOT_GENERAL] =
        LIST_OF({RECORD("dot_dimension_numbers", "#stablehlo.dot<", dot_dimensions)}),
    [OP_DYNAMIC_SLICE] = LIST_OF({AT("slice_sizes", LIST, dims), .keyword = "sizes"}),
    [OP_GATHER] = gather,
    [OP_IOTA] = LIST_OF({AT("iota_dimension", I64, dim), .keyword = "dim"}),
    [OP_PAD] = pad,
    [OP_REDUCE] = LIST_OF({AT("dimensions", LIST, dims), .keyword = "dimensions"}),
    [OP_REDUCE_WINDOW] = reduce_window,
    [OP_REVERSE] = LIST_OF({AT("dimensions", LIST, dims), .keyword = "dims"}),
    [OP_SCATTER] = scatter,
    [OP_SELECT_AND_SCATTER] = select_and_scatter,
    [OP_SLICE] = slice,
    [OP_SORT] = sort,
    [OP_TOP_K] = LIST_OF({AT("k", I64, k), .keyword = "k"}),
    [OP_TRANSPOSE] = LIST_OF({AT("permutation", LIST, dims), .keyword = "dims"}),
};

const attribute *op_attributes(opcode code) {
  static const attribute none = {0};
  return code < COUNT_OF(attributes) && attributes[code] ? attributes[code] : &none;
}

const char *ir_dtype_name(kiln_dtype dtype) {
  static const char *const differing[] = {[KILN_BOOL] = "i1",
                                          [KILN_U8] = "ui8",
                                          [KILN_U16] = "ui16",
                                          [KILN_U32] = "ui32",
                                          [KILN_U64] = "ui64"};
  return dtype < COUNT_OF(differing) && differing[dtype] ? differing[dtype]
                                                         : kiln_dtype_name(dtype);
}
