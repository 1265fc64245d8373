/* Counts and fails kiln's own allocations, which the linker routes here. Those made inside shared
 * libraries are not seen. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

int64_t allocations_made(void);
int64_t allocations_live(void);

/* Runs `attempt` with its first allocation failing, then its second, and so on until it gets
 * through; then again with every later one failing too. Each run must succeed or report
 * KILN_OUT_OF_MEMORY, and free all that it allocated. */
void fail_each_allocation(kiln_status (*attempt)(kiln_error *err));
