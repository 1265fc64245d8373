/* NumPy's format for one array. */
#pragma once

#include "cli/array.h"
#include "cli/buffer.h"

bool is_npy(const buffer *file);

/* Reads versions 1 to 3, in either byte order and either axis order. Allocates only on success. */
kiln_status npy_decode(const buffer *file, array *out, kiln_error *err);

/* Appends the array in version 1. */
kiln_status npy_encode(const array *a, buffer *file, kiln_error *err);
