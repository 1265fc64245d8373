/* A VHLO op's properties are its attributes sorted by name, with none left out and no names. This
 * file has the names, and turns the values into StableHLO's. */
#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "jit/bytecode/decoder.h"

/* In `names`, a mark before a name says what becomes of it:
 *   -  nothing that kiln reads     .  a field of the op's record     @  a symbol, or several
 *   ?  present if it is true       #  the handle of a channel        =  never a list */
typedef struct vhlo_op {
  const char *name, *names, *record;
} vhlo_op;

#define CONVOLUTION(padding)                                                                       \
  "batch_group_count feature_group_count .input_batch_dimension .input_feature_dimension "         \
  ".input_spatial_dimensions .kernel_input_feature_dimension .kernel_output_feature_dimension "    \
  ".kernel_spatial_dimensions lhs_dilation .output_batch_dimension .output_feature_dimension "     \
  ".output_spatial_dimensions " padding "-precision_config rhs_dilation window_reversal "          \
  "window_strides",                                                                                \
      "dimension_numbers = #stablehlo.conv<raw "
#define CUSTOM_CALL                                                                                \
  "api_version backend_config call_target_name @called_computations has_side_effect "              \
  "operand_layouts -output_operand_aliases result_layouts"
#define GATHER(batching, sizes, indices_batching)                                                  \
  ".collapsed_slice_dims .index_vector_dim indices_are_sorted .offset_dims " batching sizes        \
  ".start_index_map" indices_batching,                                                             \
      "dimension_numbers = #stablehlo.gather<"
#define BATCHED_GATHER(sizes)                                                                      \
  GATHER(".operand_batching_dims ", sizes, " .start_indices_batching_dims")
#define DOT_RECORD "dot_dimension_numbers = #stablehlo.dot<"
#define SCATTER_RECORD "scatter_dimension_numbers = #stablehlo.scatter<"
#define PLAIN(op, list) {(op), (list), NULL}
#define TWO_VERSIONS(op, list) PLAIN(op "_v1", list), PLAIN(op "_v2", list)

static const vhlo_op ops[] = {
    TWO_VERSIONS("all_gather", "all_gather_dim #channel_id replica_groups ?use_global_device_ids"),
    TWO_VERSIONS("all_reduce", "#channel_id replica_groups ?use_global_device_ids"),
    TWO_VERSIONS("all_to_all",
                 "#channel_id concat_dimension replica_groups split_count split_dimension"),
    PLAIN("batch_norm_grad_v1", "epsilon feature_index"),
    PLAIN("batch_norm_inference_v1", "epsilon feature_index"),
    PLAIN("batch_norm_training_v1", "epsilon feature_index"),
    PLAIN("broadcast_in_dim_v1", "broadcast_dimensions"),
    PLAIN("broadcast_v1", "broadcast_sizes"),
    PLAIN("call_v1", "@callee"),
    PLAIN("cholesky_v1", "lower"),
    PLAIN("collective_broadcast_v1", "#channel_id replica_groups"),
    PLAIN("collective_broadcast_v2", "#channel_id ?has_dynamic_root replica_groups"),
    PLAIN("collective_permute_v1", "#channel_id source_target_pairs"),
    PLAIN("collective_reduce_v1",
          "#channel_id ?has_dynamic_root replica_groups ?use_global_device_ids"),
    PLAIN("compare_v1", "compare_type comparison_direction"),
    TWO_VERSIONS("composite", "composite_attributes @decomposition name version"),
    PLAIN("concatenate_v1", "dimension"),
    PLAIN("constant_v1", "=value"),
    {"convolution_v1", CONVOLUTION("padding ")},
    PLAIN("cross-replica-sum_v1", "replica_groups"),
    PLAIN("custom_call_v1", CUSTOM_CALL),
    PLAIN("custom_call_v2", CUSTOM_CALL " -result_tilings"),
    {"dot_general_v1",
     ".lhs_batching_dimensions .lhs_contracting_dimensions -precision_config "
     ".rhs_batching_dimensions .rhs_contracting_dimensions",
     DOT_RECORD},
    {"dot_general_v2",
     "-accumulation_type -allow_imprecise_accumulation .lhs_batching_dimensions "
     "-lhs_component_count .lhs_contracting_dimensions -lhs_precision_type "
     "-num_primitive_operations "
     "-precision_config .rhs_batching_dimensions -rhs_component_count .rhs_contracting_dimensions "
     "-rhs_precision_type",
     DOT_RECORD},
    PLAIN("dot_v1", "-precision_config"),
    PLAIN("dynamic_broadcast_in_dim_v1",
          "broadcast_dimensions -known_expanding_dimensions -known_nonexpanding_dimensions"),
    {"dynamic_conv_v1", CONVOLUTION("-padding ")},
    {"dynamic_conv_v2", CONVOLUTION("")},
    {"dynamic_gather_v1", GATHER("", "", "")},
    {"dynamic_gather_v2", BATCHED_GATHER("")},
    PLAIN("dynamic_iota_v1", "iota_dimension"),
    PLAIN("dynamic_slice_v1", "slice_sizes"),
    PLAIN("einsum_v1", "einsum_config"),
    PLAIN("fft_v1", "fft_length fft_type"),
    {"gather_v1", GATHER("", "slice_sizes ", "")},
    {"gather_v2", BATCHED_GATHER("slice_sizes ")},
    PLAIN("get_dimension_size_v1", "dimension"),
    PLAIN("get_tuple_element_v1", "index"),
    PLAIN("iota_v1", "iota_dimension"),
    PLAIN("map_v1", "dimensions"),
    PLAIN("pad_v1", "edge_padding_high edge_padding_low interior_padding"),
    PLAIN("reduce_precision_v1", "exponent_bits mantissa_bits"),
    PLAIN("reduce_scatter_v1",
          "#channel_id replica_groups scatter_dimension ?use_global_device_ids"),
    PLAIN("reduce_v1", "dimensions"),
    PLAIN("reduce_window_v1",
          "base_dilations padding window_dilations window_dimensions window_strides"),
    PLAIN("reverse_v1", "dimensions"),
    PLAIN("rng_bit_generator_v1", "rng_algorithm"),
    PLAIN("rng_v1", "rng_distribution"),
    {"scatter_v1",
     ".index_vector_dim indices_are_sorted .inserted_window_dims "
     ".scatter_dims_to_operand_dims unique_indices .update_window_dims",
     SCATTER_RECORD},
    {"scatter_v2",
     ".index_vector_dim indices_are_sorted .input_batching_dims .inserted_window_dims "
     ".scatter_dims_to_operand_dims .scatter_indices_batching_dims unique_indices "
     ".update_window_dims",
     SCATTER_RECORD},
    PLAIN("select_and_scatter_v1", "padding window_dimensions window_strides"),
    PLAIN("set_dimension_size_v1", "dimension"),
    PLAIN("slice_v1", "limit_indices start_indices strides"),
    PLAIN("sort_v1", "dimension is_stable"),
    PLAIN("torch_index_select_v1", "batch_dims dim"),
    PLAIN("transpose_v1", "permutation"),
    PLAIN("triangular_solve_v1", "left_side lower transpose_a unit_diagonal"),
    PLAIN("unary_einsum_v1", "einsum_config"),

    /* Shardy's ops have no versions, and keep their properties alike. */
    PLAIN("manual_computation", "in_shardings manual_axes out_shardings"),
    PLAIN("mesh", "mesh sym_name"),
    PLAIN("reshard", "sharding"),
    PLAIN("sharding_constraint", "sharding"),
};

const vhlo_op *find_vhlo_op(const char *name) {
  for (size_t i = 0; i < COUNT_OF(ops); i++)
    if (*ops[i].name == *name && !strcmp(ops[i].name, name)) return &ops[i];
  return NULL;
}

typedef struct property {
  char mark; /* ' ' for none */
  const char *name;
  size_t length;
  const encoded *value;
} property;

static bool take_property(decoder *d, const char **names, stream *values, property *out) {
  const char *name = *names + strspn(*names, " ");
  if (!*name) return false;
  char mark = (char)(strchr("-.@?#=", *name) ? *name++ : ' ');
  *out = (property){mark, name, strcspn(name, " "), TAKE(d, values, attributes)};
  *names = name + out->length;
  return true;
}

/* VHLO writes out what StableHLO would leave out. */
static bool is_unset(decoder *d, property p) {
  stream rest;
  attribute_form form = form_of(d, p.value, &rest);
  if (p.mark == '#') return integer_of(d, p.value) == 0;
  return (form == FORM_ARRAY || (form == FORM_BOOL && p.mark == '?')) && !take_varint(d, &rest);
}

static void emit_property(decoder *d, property p) {
  if (p.mark == '#') {
    EMIT(d, "channel_handle = #stablehlo.channel_handle<handle = %" PRId64 ", type = 0>",
         integer_of(d, p.value));
    return;
  }
  bytes_append(d->out, p.name, p.length);
  if (p.mark != '?') emit_text(d, " = ");
  if (p.mark == '@')
    emit_symbols(d, p.value);
  else if (p.mark == '=' || (p.mark == ' ' && !emit_if_list(d, p.value, false)))
    emit_attribute(d, p.value);
}

static void emit_record(decoder *d, const vhlo_op *op, stream values) {
  const char *names = op->names, *separator = op->record;
  for (property p; take_property(d, &names, &values, &p);) {
    if (p.mark != '.') continue;
    emit_text(d, separator);
    bytes_append(d->out, p.name, p.length);
    emit_text(d, " = ");
    separator = ", ";
    if (!emit_if_list(d, p.value, true)) emit_integer(d, integer_of(d, p.value));
  }
  emit_text(d, ">");
}

/* An accuracy asks for no more than kiln's maths gives. Anything else might matter. */
static void check_unlisted(decoder *d, const op_spelling *op, stream values) {
  for (stream rest; values.at < values.end;)
    if (form_of(d, TAKE(d, &values, attributes), &rest) != FORM_ACCURACY)
      decoder_fail(d, KILN_UNSUPPORTED, "the op vhlo.%.100s is not supported", op->name);
}

void emit_properties(decoder *d, const op_spelling *op, stream properties, const char **separator) {
  if (!op->properties) {
    check_unlisted(d, op, properties);
    return;
  }
  const char *names = op->properties->names;
  stream values = properties;
  for (property p; take_property(d, &names, &values, &p);) {
    if (p.mark == '-' || p.mark == '.' || is_unset(d, p)) continue;
    emit_text(d, *separator);
    *separator = ", ";
    emit_property(d, p);
  }
  if (!op->properties->record) return;
  emit_text(d, *separator);
  *separator = ", ";
  emit_record(d, op->properties, properties);
}
