/* Events as a file in Chrome's trace format, which Perfetto and chrome://tracing open. */
#pragma once

#include "base/status.h"
#include "kiln/events.h"

typedef struct trace trace;

kiln_status trace_open(const char *path, trace **out, kiln_error *err);
/* Accepts NULL. */
void trace_close(trace *t);

/* Threads may write together. Only the first write that fails says so; later ones do nothing. */
kiln_status trace_write(trace *t, const kiln_event_info *event, kiln_error *err);
