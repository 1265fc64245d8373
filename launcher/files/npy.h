/* NumPy's format for one array. */
#pragma once

#include "base/bytes.h"
#include "base/types.h"

/* The bytes of one .npy file, in order. */
typedef struct npy_source {
  /* Gives exactly `size` more. It is never asked for more than remain. */
  kiln_status (*read)(struct npy_source *self, void *data, size_t size, kiln_error *err);
  uint64_t size;
} npy_source;

typedef struct npy_header {
  kiln_dtype dtype;
  bool is_untyped, is_swapped, is_fortran_order;
  int32_t rank;
  int64_t dims[KILN_MAX_RANK];
} npy_header;

static inline kiln_type npy_type(const npy_header *h) {
  return (kiln_type){h->dtype, h->rank, h->dims};
}

enum { NPY_MAGIC_SIZE = 6 };
bool npy_has_magic(const void *start, size_t size);

/* Whether a header can name the type. */
bool npy_has_dtype(kiln_dtype dtype);

/* Reads versions 1 to 3. On success the type is a checked one, and just its elements remain. */
kiln_status npy_read_header(npy_source *source, npy_header *out, kiln_error *err);
/* Leaves them row-major, and in the host's byte order. */
kiln_status npy_read_elements(npy_source *source, const npy_header *h, void *data, kiln_error *err);

/* Appends all that comes before the row-major elements, in version 1. */
void npy_write_header(kiln_type type, bytes *out);
