/* The part of XLA's CompileOptionsProto that says where a program runs. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/bytes.h"

typedef struct placement {
  int64_t replicas, partitions;
  int64_t *devices; /* their ids, replica by replica */
} placement;

/* Each appends a message: a DeviceAssignment, options that hold one, and options for one device. */
void placement_write_assignment(const placement *p, bytes *out);
void placement_write_options(const placement *p, bytes *out);
void placement_write(int device_id, bytes *out);

/* Skips every other field. Options that say nothing mean device 0 alone. It refuses to use more
 * than `most` devices, but does not check their ids. Call it inside a run of the arena. */
kiln_status placement_read(const char *options, size_t size, int64_t most, arena *a, placement *out,
                           kiln_error *err);
