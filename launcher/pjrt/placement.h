/* The part of XLA's CompileOptionsProto that says where a program runs. */
#pragma once

#include <stdint.h>

#include "base/bytes.h"

typedef struct placement {
  int64_t replicas, partitions;
  int64_t device; /* the id of the one that runs the first replica's first partition */
} placement;

/* Appends the options for one replica on one device. */
void placement_write(int device_id, bytes *out);

/* Changes those parts of *out that the options set, and skips every other field. */
kiln_status placement_read(const char *options, size_t size, placement *out, kiln_error *err);
