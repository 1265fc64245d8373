/* Arrays whose elements lie at any distances apart. Strides are in bytes, and may be negative. */
#pragma once

#include <stdbool.h>

#include "kiln/types.h"

/* In all three, `type` is a checked one. */
void strides_row_major(kiln_type type, int64_t *out);

/* Whether the elements lie as row-major strides would put them. */
bool strides_are_row_major(kiln_type type, const int64_t *strides);

/* NULL for either list of strides means row-major. The arrays do not overlap. */
void strides_copy(kiln_type type, void *to, const int64_t *to_strides, const void *from,
                  const int64_t *from_strides);
