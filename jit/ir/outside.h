/* What a running function needs from whoever runs it, compiled or interpreted.
 *
 * An *extern* is an op whose work is done outside: a custom call or a collective. */
#pragma once

#include <stdatomic.h>

#include "base/status.h"

struct ir_op;

typedef struct outside {
  /* `buffers` are the op's operands and then its results: row-major arrays on the host, of any
   * alignment. No result overlaps another buffer. A failure ends the run with that status. */
  kiln_status (*call)(const struct outside *self, const struct ir_op *op, void *const *buffers,
                      kiln_error *err);
  /* Never NULL. Once it is not zero, loops end and the run is KILN_CANCELLED. */
  const atomic_int *cancelled;
} outside;
