/* Ctrl-C. Python only notes the signal, to act on it when the main thread next runs its code, so
 * something else must end the launch that the thread is in. */
#pragma once

#include "python/native/python.h"

/* For the main thread, before it calls kiln: what Ctrl-C will cancel. NULL if it raises, as it does
 * for a Ctrl-C that has come already. */
const kiln_cancellation *interrupt_arm(void);
