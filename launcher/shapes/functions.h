/* Each device's list of shape functions. */
#pragma once

#include "kiln/shapes.h"
#include "launcher/core/context.h"

/* Immutable. A list that was replaced lasts as long as the context, since launches may be using it,
 * and so its address identifies it. */
struct shape_functions {
  context_part part;
  size_t count;
  kiln_shape_functions items[];
};

/* The address of *out identifies it likewise. */
kiln_status shape_functions_at(const device_entry *entry, size_t index,
                               const kiln_shape_functions **out, kiln_error *err);

/* Asks the functions, and checks their answer. */
kiln_status determine_layout(const kiln_shape_functions *functions, kiln_type type,
                             kiln_value_role role, kiln_layout *out, kiln_error *err);
