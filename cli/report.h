/* Pieces of the JSON reports. Jansson passes a NULL on as a failure of whatever it is put in, so
 * running out of memory shows once, as a report that is NULL. */
#pragma once

#include <jansson.h>

#include "kiln/kiln.h"

static inline const char *plural(uint64_t count) {
  return count == 1 ? "" : "s";
}

/* A string from outside. If it is not UTF-8, its other bytes become '?'. */
json_t *report_text(const char *text);

/* The context's count of each kind of event. */
json_t *report_events(const kiln_context *context);

/* Where and how a program runs. The second adds what its executable is and what it cost to get. */
json_t *report_route(const kiln_context *context, const kiln_executable_info *info);
json_t *report_executable(const kiln_context *context, const kiln_executable_info *info);

/* Both take their arguments, and return the first with the second added. */
json_t *report_append(json_t *list, json_t *item);
json_t *report_merge(json_t *object, json_t *more);
