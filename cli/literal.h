/* Arrays as text: 2.5, true, [[1, 2], [3, 4]]. */
#pragma once

#include "cli/array.h"

/* Whether a word of the command line is meant as a literal rather than as a file's name. */
bool is_literal(const char *text);

/* Reads an array of the given type. A lone element fills it, and lists give the size of a `?`. */
kiln_status literal_parse(kiln_context *context, const char *text, kiln_type type, array *out,
                          kiln_error *err);

/* Reads dimensions: 8,64 or 8x64, or f32[8,64] as `kiln inspect` would print them. */
kiln_status shape_parse(const char *text, int64_t dims[KILN_MAX_RANK], int32_t *rank,
                        kiln_error *err);

/* Prints floats with the fewest digits that read back exactly, and only the edges of a large array.
 * Ends without a newline. */
void literal_print(const array *a, FILE *stream);
