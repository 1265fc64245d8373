/* Growable bytes, and whole files read into them or written from them. */
#pragma once

#include "cli/failure.h"

/* Zero is empty. The owner frees `data`, also after a failure. */
typedef struct buffer {
  char *data;
  size_t size, capacity;
} buffer;

kiln_status buffer_append(buffer *b, const void *data, size_t size, kiln_error *err);

/* Reads up to `capacity` bytes and says how many came: none at the end. */
typedef kiln_status reader(void *source, void *data, size_t capacity, size_t *size,
                           kiln_error *err);

/* Appends all that `source` holds. Memory grows with what really arrives, never with a size that a
 * file claims. */
kiln_status buffer_fill(buffer *b, reader *read, void *source, kiln_error *err);

/* The path "-" is the standard input or output. */
bool is_standard_stream(const char *path);
const char *input_name(const char *path);
kiln_status read_file(const char *path, buffer *out, kiln_error *err);
kiln_status write_file(const char *path, const buffer *contents, kiln_error *err);
