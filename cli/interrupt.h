/* Ctrl-C cancels what is running, and the command then ends as it would after any failure. Work
 * that cannot be cancelled, such as a compile or a plugin's launch, gets a moment to finish. */
#pragma once

#include "cli/failure.h"

enum { EXIT_INTERRUPTED = 130 };

kiln_status interrupts_catch(kiln_error *err);
void interrupts_release(void);

/* For every launch to take. */
const kiln_cancellation *interruption(void);
