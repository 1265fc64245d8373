#include "launcher/shapes/layouts.h"

#include "jit/shapes/shapes.h"
#include "launcher/shapes/functions.h"
#include "launcher/shapes/key.h"
#include "launcher/shapes/shapes.h"

typedef struct layout_order {
  const kiln_program *program;
  const kiln_shape_functions *functions;
} layout_order;

static kiln_status make_physical(void *state, ir_module **module, const ir_function **entry,
                                 kiln_error *err) {
  const boundary *b = state;
  const ir_function *logical;
  TRY(program_function(b->outer, &logical, err));
  return ir_lay_out(logical, b->layouts, module, entry, err);
}

/* Even a program whose layouts are all plain has a boundary, for callers' tensors that are not. */
static kiln_status make_layouts(const void *state, boundary *b, kiln_error *err) {
  const layout_order *order = state;
  const kiln_program *program = order->program;
  b->next = STAGE_MODES;
  TRY(boundary_set_outer(b, program_retain(program), err));
  shape_key key;
  shape_key_begin(&key, KEY_PHYSICAL, program);
  bool is_plain = true;
  for (size_t i = 0; i < program_num_values(program); i++) {
    kiln_type type = program->values[i].type;
    kiln_value_role role = i < program->num_arguments ? KILN_ROLE_ARGUMENT : KILN_ROLE_RESULT;
    kiln_layout *layout = &b->layouts[i];
    TRY(determine_layout(order->functions, type, role, layout, err));
    is_plain &= layout_is_plain(type, layout);
    for (int d = 0; d < type.rank; d++)
      shape_key_add(&key, (uint64_t)layout->dims[d] * KILN_MAX_RANK + layout->order[d]);
  }
  kiln_program *physical = is_plain ? program_retain(program) : NULL;
  if (!physical)
    TRY(program_derive(program->context, shape_key_end(&key), make_physical, b, &physical, err));
  boundary_set_inner(b, physical);
  return KILN_OK;
}

kiln_status layouts_acquire(const kiln_program *program, const kiln_compile_options *options,
                            bool is_brief, cache_hold *out, kiln_error *err) {
  kiln_context *context = program->context;
  layout_order order = {program, NULL};
  TRY(shape_functions_at(&context->manager.entries[options->device], options->shape_function,
                         &order.functions, err));
  shape_key key;
  shape_key_begin(&key, KEY_LAYOUTS, program);
  shape_key_add(&key, (uintptr_t)order.functions);
  return boundary_acquire(context, shape_key_end(&key), is_brief, make_layouts, &order, out, err);
}

kiln_status layouts_compile(const kiln_program *program, const kiln_compile_options *options,
                            kiln_executable **out, kiln_error *err) {
  cache_hold hold;
  TRY(layouts_acquire(program, options, false, &hold, err));
  return boundary_compile(&hold, options, out, err);
}

kiln_status layouts_run(const kiln_program *program, const kiln_compile_options *options,
                        const invocation *call, kiln_error *err) {
  cache_hold hold;
  TRY(layouts_acquire(program, options, true, &hold, err));
  return boundary_run(&hold, options, call, err);
}
