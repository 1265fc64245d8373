#include "base/strides.h"

#include <string.h>

#include "base/types.h"

void strides_row_major(kiln_type type, int64_t *out) {
  int64_t stride = (int64_t)kiln_dtype_size(type.dtype);
  for (int d = type.rank; d--; stride *= type.dims[d]) out[d] = stride;
}

bool strides_are_row_major(kiln_type type, const int64_t *strides) {
  int64_t dense[KILN_MAX_RANK];
  strides_row_major(type, dense);
  for (int d = 0; d < type.rank; d++)
    if (type.dims[d] > 1 && strides[d] != dense[d]) return !type_elements(type);
  return true;
}

/* The innermost dimensions that are dense on both sides move as one run. */
typedef struct strided_copy {
  const int64_t *dims, *to_strides, *from_strides;
  int outer_rank;
  int64_t run;
} strided_copy;

static void copy_from_dimension(const strided_copy *c, int d, char *to, const char *from) {
  if (d == c->outer_rank) {
    memcpy(to, from, (size_t)c->run);
    return;
  }
  for (int64_t i = 0; i < c->dims[d]; i++)
    copy_from_dimension(c, d + 1, to + i * c->to_strides[d], from + i * c->from_strides[d]);
}

void strides_copy(kiln_type type, void *to, const int64_t *to_strides, const void *from,
                  const int64_t *from_strides) {
  if (!type_elements(type)) return;
  int64_t dense[KILN_MAX_RANK];
  strides_row_major(type, dense);
  strided_copy c = {type.dims, to_strides ? to_strides : dense, from_strides ? from_strides : dense,
                    type.rank, (int64_t)kiln_dtype_size(type.dtype)};
  for (int d = type.rank - 1; d >= 0; d--) {
    if (c.to_strides[d] != c.run || c.from_strides[d] != c.run) break;
    c.run *= type.dims[d];
    c.outer_rank = d;
  }
  copy_from_dimension(&c, 0, to, from);
}
