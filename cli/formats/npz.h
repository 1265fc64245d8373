/* NumPy's format for several arrays: a zip archive of arr_0.npy, arr_1.npy and so on. */
#pragma once

#include "cli/array.h"
#include "cli/buffer.h"

bool is_npz(const buffer *file);

/* Takes the array's data, also if it fails. */
typedef kiln_status array_consumer(void *state, const char *name, array *a, kiln_error *err);

/* Passes on the members in numeric order, stored or compressed. Refuses other names. */
kiln_status npz_decode(const buffer *file, array_consumer *consume, void *state, kiln_error *err);

/* Appends an uncompressed archive, whose bytes depend on the arrays alone. */
kiln_status npz_encode(const array *arrays, size_t count, buffer *file, kiln_error *err);
