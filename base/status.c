#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *kiln_version(void) {
  return KILN_VERSION;
}

void error_set(kiln_error *err, kiln_status status, const char *format, ...) {
  if (!err) return;
  va_list args;
  va_start(args, format);
  err->status = status;
  vsnprintf(err->message, sizeof err->message, format, args);
  va_end(args);
}

void error_prefix(kiln_error *err, const char *format, ...) {
  if (!err) return;
  char context[sizeof err->message / 2];
  va_list args;
  va_start(args, format);
  vsnprintf(context, sizeof context, format, args);
  va_end(args);
  kiln_error cause = *err;
  error_set(err, cause.status, "%s: %s", context, cause.message);
}
