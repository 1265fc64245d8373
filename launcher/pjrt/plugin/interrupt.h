/* Ctrl-C. An interpreter such as Python only notes the signal, and acts on it between two of its
 * own steps; so an execution on its main thread has to end first. */
#pragma once

#include "launcher/core/invocation.h"

/* Puts a handler in front of the one that SIGINT has, if it has one, once in a process. Whoever
 * installs another later has the signal to themselves. */
void interrupts_watch(void);

/* Between these, SIGINT cancels what the first gives. On all threads but the main one, that is
 * NULL. They nest. */
const kiln_cancellation *interruptible_begin(void);
void interruptible_end(void);
