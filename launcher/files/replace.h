/* Writes a file that the user named, so that a crash or a failure leaves the old one whole. */
#pragma once

#include <stdint.h>

#include "base/status.h"

/* `fd` is an empty regular file. */
typedef kiln_status file_writer(void *state, int fd, kiln_error *err);

/* Keeps the permissions of the old file, and the links that lead to it symbolically. What is not a
 * regular file cannot be replaced, and is given to file_stream. */
kiln_status file_replace(const char *path, file_writer *fill, void *state, kiln_error *err);

/* Sends the bytes to `fd`, which need not seek, once they are complete. */
kiln_status file_stream(int fd, file_writer *fill, void *state, kiln_error *err);
