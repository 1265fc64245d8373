/* Wraps a function in the transposes, slices and pads between physical and logical types. They are
 * views, so the compiler fuses them into whatever reads and writes the tensors. */
#include "jit/ir/builder.h"
#include "jit/shapes/shapes.h"

kiln_type layout_physical_type(kiln_type type, const kiln_layout *layout,
                               int64_t dims[KILN_MAX_RANK]) {
  for (int d = 0; d < type.rank; d++) dims[d] = layout->dims[layout->order[d]];
  return (kiln_type){type.dtype, type.rank, dims};
}

static bool is_padded(kiln_type type, const kiln_layout *layout) {
  return !type_same_shape(type, (kiln_type){type.dtype, type.rank, layout->dims});
}

static bool is_reordered(kiln_type type, const kiln_layout *layout) {
  for (int d = 0; d < type.rank; d++)
    if (layout->order[d] != d) return true;
  return false;
}

bool layout_is_plain(kiln_type type, const kiln_layout *layout) {
  return !is_padded(type, layout) && !is_reordered(type, layout);
}

static ir_value *emit_logical(ir_builder *b, ir_value *x, kiln_type type,
                              const kiln_layout *layout) {
  int rank = type.rank;
  int64_t places[KILN_MAX_RANK], zeros[KILN_MAX_RANK] = {0}, ones[KILN_MAX_RANK];
  for (int d = 0; d < rank; d++) {
    places[layout->order[d]] = d;
    ones[d] = 1;
  }
  if (is_reordered(type, layout))
    x = ir_emit(b, (ir_op){.code = OP_TRANSPOSE, IR_OPERANDS(x), .dims = {places, rank}});
  if (!is_padded(type, layout)) return x;
  ir_slice elements = {{zeros, rank}, {type.dims, rank}, {ones, rank}};
  return ir_emit(b, (ir_op){.code = OP_SLICE, IR_OPERANDS(x), .slice = elements});
}

static ir_value *emit_physical(ir_builder *b, ir_value *x, const kiln_layout *layout) {
  kiln_type type = x->type;
  int rank = type.rank;
  int64_t order[KILN_MAX_RANK], zeros[KILN_MAX_RANK] = {0}, high[KILN_MAX_RANK];
  for (int d = 0; d < rank; d++) {
    order[d] = layout->order[d];
    high[d] = layout->dims[d] - type.dims[d];
  }
  if (is_padded(type, layout)) {
    ir_value *zero = ir_emit_constant(b, (kiln_type){.dtype = type.dtype}, zeros, true);
    ir_padding padding = {{zeros, rank}, {high, rank}, {zeros, rank}};
    x = ir_emit(b, (ir_op){.code = OP_PAD, IR_OPERANDS(x, zero), .padding = padding});
  }
  if (!is_reordered(type, layout)) return x;
  return ir_emit(b, (ir_op){.code = OP_TRANSPOSE, IR_OPERANDS(x), .dims = {order, rank}});
}

typedef struct wrapping {
  const ir_function *source, *physical;
  const kiln_layout *layouts;
} wrapping;

static kiln_status wrap(ir_builder *b, void *state, kiln_error *err) {
  (void)err;
  wrapping *w = state;
  const ir_function *source = w->source;
  const ir_region *body = &source->body;
  const kiln_layout *of_results = w->layouts + body->num_arguments;
  ir_value **arguments = NEW_ARRAY(ir_builder_scratch(b), ir_value *, body->num_arguments);
  ir_begin_function(b, source->name, true);
  for (int i = 0; i < body->num_arguments; i++) {
    kiln_type type = body->arguments[i].type;
    int64_t dims[KILN_MAX_RANK];
    ir_value *given = ir_add_argument(b, layout_physical_type(type, &w->layouts[i], dims),
                                      source->argument_names[i]);
    arguments[i] = emit_logical(b, given, type, &w->layouts[i]);
  }
  ir_value **results = ir_inline_region(&(ir_cloner){.builder = b}, body, arguments);
  for (int i = 0; i < body->num_yields; i++)
    results[i] = emit_physical(b, results[i], &of_results[i]);
  ir_function *f = ir_end_function(b, results, body->num_yields);
  for (int i = 0; i < body->num_yields; i++) f->result_names[i] = source->result_names[i];
  for (int i = 0; i < body->num_arguments; i++) {
    int32_t alias = source->aliases[i];
    if (alias >= 0 && type_equal(f->body.arguments[i].type, results[alias]->type))
      f->aliases[i] = alias;
  }
  w->physical = f;
  return KILN_OK;
}

kiln_status ir_lay_out(const ir_function *entry, const kiln_layout *layouts, ir_module **module,
                       const ir_function **physical, kiln_error *err) {
  wrapping w = {entry, NULL, layouts};
  TRY(ir_build_module(entry->module, wrap, &w, module, err));
  *physical = w.physical;
  return KILN_OK;
}
