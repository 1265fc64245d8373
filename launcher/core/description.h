/* A description says what a signature's key was made of, so that entries can be listed and misses
 * explained. It is stored beside the artifact, and never decides a hit. */
#pragma once

#include "base/bytes.h"
#include "launcher/core/signature.h"

/* Appends lines of "field\tvalue\n". `entry` is the program's, parsed. */
kiln_status description_write(const signature *s, const ir_function *entry, bytes *out,
                              kiln_error *err);
