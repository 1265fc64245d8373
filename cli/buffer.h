/* Growable bytes, and whole files read into them. */
#pragma once

#include "cli/failure.h"

/* Zero is empty. The owner frees `data`, also after a failure. */
typedef struct buffer {
  char *data;
  size_t size, capacity;
} buffer;

kiln_status buffer_append(buffer *b, const void *data, size_t size, kiln_error *err);

/* The path "-" is the standard input or output. */
bool is_standard_stream(const char *path);
const char *input_name(const char *path);
kiln_status read_file(const char *path, buffer *out, kiln_error *err);
