/* The plan's argsort routines, for one row. */
#pragma once

#include <stddef.h>

/* Writes the first `kept` of the i32 positions that put `count` keys in ascending order, equal keys
 * by position. Both arrays may have any alignment. `scratch` is aligned and holds
 * routine_scratch_bytes. */
void argsort_u32(void *positions, const void *keys, size_t count, size_t kept, void *scratch);
void argsort_u64(void *positions, const void *keys, size_t count, size_t kept, void *scratch);
