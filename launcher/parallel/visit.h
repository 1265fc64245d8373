/* A collective as one process sees it, and what that process needs of the others. This is all that
 * a transport knows: the venue of threads, or MPI between ranks. */
#pragma once

#include "base/hash.h"
#include "kiln/launch.h"
#include "launcher/parallel/groups.h"

typedef struct visit {
  const ir_op *op;
  process_group group;
  digest meeting;       /* the same for all members, if they came for the same collective */
  void *const *buffers; /* the operands, then the results */
  const kiln_cancellation *cancellation;
} visit;

/* Some columns of an array that is taken as a matrix. The numbers count elements. */
typedef struct band {
  int64_t rows, columns, first, width;
} band;

static inline int64_t band_elements(band b) {
  return b.rows * b.width;
}

/* The position that sends operand `index` of a broadcast, or receives that of a reduce. */
int visit_root(const visit *v, int index);

/* What the member at position `to` needs of operand `index` of the one at `from`; often nothing.
 * One of the two is the visitor. */
band visit_band(const visit *v, int index, int from, int to);

/* What `member` computes of result `index` for the whole group, as one row. It is nothing, except
 * in an all_reduce that is shared out. */
band visit_share(const visit *v, int index, int member);

typedef struct transport transport;
struct transport {
  bool packs; /* it gives a band alone, and not the matrix around it */
  /* Waits until the visitor can read its bands. Fails if they can never come, or if cancelled. */
  kiln_status (*enter)(transport *t, const visit *v, kiln_error *err);
  const char *(*find)(transport *t, const visit *v, int index, int from);
  /* Follows each successful `enter`, with the outcome of the visitor's work, which it returns
   * unless it fails itself. It hands out the shares. */
  kiln_status (*leave)(transport *t, const visit *v, kiln_status outcome, kiln_error *err);
};
