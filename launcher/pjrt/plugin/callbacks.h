/* Callbacks into the caller, such as JAX's into Python.
 *
 * In a program, one is a custom call to @kiln.callback or @kiln.partitioned_callback, whose
 * backend_config is a channel's number. The call sends its operands over that channel as one chunk,
 * and receives its results likewise over the next. Each array begins at a multiple of 16 bytes, and
 * 16 more end a chunk, so that none is empty. With no results, nothing is received.
 *
 * A partitioned callback runs on every device. Each operand is that device's tile, padded to the
 * whole shape, and a last one lists the tiles' sizes.
 *
 * The channels' other ends come with each execution. So neither the cache nor an executable knows
 * whose code is called. */
#pragma once

#include "launcher/pjrt/plugin/objects.h"

/* Serves one device of one execution. */
typedef struct callback_server {
  extern_server server;
  const PJRT_ExecuteOptions *options; /* may be NULL */
  size_t position;                    /* of the device */
  PJRT_Error *_Atomic *failure;       /* gets the first callback's error, of any length */
} callback_server;

/* For the first field. */
extern_server callback_server_before(const extern_server *next);
