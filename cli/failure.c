#include "cli/failure.h"

#include <stdarg.h>
#include <string.h>

void describe_failure(kiln_error *err, const char *format, ...) {
  /* The old message may be one of the arguments. */
  char message[sizeof err->message];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  memcpy(err->message, message, strlen(message) + 1);
}

void print_failure(const kiln_error *err) {
  fprintf(stderr, "kiln: %s\n", err->message);
}
