/* The extension for layouts. kiln's are all row-major. */
#include <stdlib.h>

#include "launcher/pjrt/plugin/executable.h"

/* A rank says all that there is to say, so it is the handle. */
PJRT_Layouts_MemoryLayout *layout_of_rank(size_t rank) {
  return (PJRT_Layouts_MemoryLayout *)(rank + 1);
}

static PJRT_Error *destroy(PJRT_Layouts_Destroy_Args *args) {
  (void)args;
  return NULL;
}

/* As XLA prints one: the dimensions from minor to major. */
static PJRT_Error *serialize(PJRT_Layouts_Serialize_Args *args) {
  kiln_error err;
  bytes text = {0};
  bytes_printf(&text, "{");
  for (size_t left = (size_t)args->layout - 1; left; left--)
    bytes_printf(&text, "%zu%s", left - 1, left > 1 ? "," : "");
  bytes_printf(&text, "}");
  kiln_status status = bytes_check(&text, &err);
  if (status != KILN_OK) bytes_free(&text);
  args->serialized_bytes = args->serialized_layout = text.data;
  args->serialized_bytes_size = text.size;
  args->serialized_layout_deleter = free;
  return own_error(status, &err);
}

static PJRT_Error *default_layout(PJRT_Layouts_Default_Args *args) {
  args->layout = layout_of_rank(args->num_dims);
  return NULL;
}

static PJRT_Error *of_buffer(PJRT_Layouts_OfBuffer_Args *args) {
  const PJRT_Buffer *buffer = args->buffer;
  args->layout = layout_of_rank(buffer->is_token ? 0 : (size_t)buffer->tensor->type.rank);
  return NULL;
}

static PJRT_Error *of_side(PJRT_Layouts_OfExecutable_Args *args, const boundary_side *side) {
  args->count = side->count;
  args->layouts = side->layouts;
  return NULL;
}

static PJRT_Error *of_outputs(PJRT_Layouts_OfExecutable_Args *args) {
  return of_side(args, &args->executable->outputs);
}

static PJRT_Error *of_parameters(PJRT_Layouts_OfExecutable_Args *args) {
  return of_side(args, &args->executable->parameters);
}

PJRT_Layouts_Extension own_layouts = {
    {sizeof own_layouts, PJRT_Extension_Type_Layouts, &own_shardings.base},
    destroy,
    serialize,
    default_layout,
    of_buffer,
    default_layout,
    of_outputs,
    of_parameters};
