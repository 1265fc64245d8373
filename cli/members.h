/* Which array of a file is for which argument. */
#pragma once

#include "cli/failure.h"

#define NO_MEMBER SIZE_MAX

size_t count_members(const kiln_array_file *file);

/* If the file is one array, or its members are arr_0, arr_1 and so on, writes their places in the
 * file in that order. */
bool order_by_position(const kiln_array_file *file, size_t *order);

size_t first_missing_position(const kiln_array_file *file);

/* The member with an argument's name. Failing that, the only one that differs in punctuation alone,
 * as params/w does from params['w']. */
size_t member_named(const kiln_array_file *file, const char *name);
