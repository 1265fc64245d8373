/* kiln's failures and warnings, as Python's. */
#pragma once

#include "python/native/python.h"

/* Raises the exception of that status, and returns false. */
bool raise_status(kiln_status status, const char *message);

static inline bool succeeded(kiln_status status, const kiln_error *err) {
  return status == KILN_OK || raise_status(status, err->message);
}

/* Says where the exception that is being raised arose: "in `what` `index`". */
void note_position(const char *what, size_t index);

/* Hears a context's warnings on any thread, and keeps them until they can be issued. */
kiln_listener keep_warning;

/* False if a filter made one an exception. */
bool issue_warnings(void);
