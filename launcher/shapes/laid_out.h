/* A laid-out tensor keeps its elements in a second, *physical* tensor: a row-major one whose type
 * has the dimensions in their order in memory, with their padding. Code only ever sees that one. */
#pragma once

#include "kiln/shapes.h"
#include "launcher/core/tensor.h"

/* Row-major, with no padding. */
kiln_layout layout_plain(kiln_type type);
bool layout_equal(int rank, const kiln_layout *a, const kiln_layout *b);

/* The physical tensor of `t` if that has this layout, or else NULL. In the plain layout, a tensor
 * is its own. */
kiln_tensor *physical_in(kiln_tensor *t, const kiln_layout *layout);

/* A new physical tensor with the row-major elements at `host`, which may be NULL. Padding is 0. */
kiln_status physical_create(kiln_context *context, device *d, kiln_type type,
                            const kiln_layout *layout, const void *host, kiln_tensor **out,
                            kiln_error *err);
/* The same, with the elements of `source`. */
kiln_status physical_copy(const kiln_tensor *source, device *d, const kiln_layout *layout,
                          kiln_tensor **out, kiln_error *err);

/* The tensor of `type` that `physical` holds. It takes that, also if it fails. */
kiln_status tensor_over_physical(kiln_tensor *physical, kiln_type type, const kiln_layout *layout,
                                 kiln_tensor **out, kiln_error *err);
