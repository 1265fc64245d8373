/* How the caller's tensors enter a walk, and how its results leave.
 *
 * The memory of a donated input is lent to the walk if it has an address, since the result must
 * end up there. Other storage is simply taken. */
#pragma once

#include "launcher/modes/slots.h"

typedef struct boundary {
  const schedule *schedule;
  const slot_set *slots;
  device *home;
  const invocation *call;
} boundary;

/* Fills the arguments' slots. A failure leaves the caller's tensors as they were. */
kiln_status boundary_enter(const boundary *b, kiln_error *err);

/* The caller's tensor that the maker of a result may write at once, or NULL. */
kiln_tensor *boundary_output(const boundary *b, int result);

/* Gives the caller the results. `results` is room for them, and all NULL before and after. */
kiln_status boundary_deliver(const boundary *b, kiln_tensor **results, kiln_error *err);

/* Follows a successful boundary_enter, whatever came between. */
void boundary_consume(const boundary *b, bool succeeded);
