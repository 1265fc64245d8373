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

/* A message may quote a misplaced argument, and that may be a URL with a password. */
void print_failure(const kiln_error *err) {
  const char *text = err->message, *user = strstr(text, "://");
  if (user) user += strlen("://");
  const char *at = user && *user != '/' ? memrchr(user, '@', strcspn(user, " ")) : NULL;
  if (at)
    fprintf(stderr, "kiln: %.*s***%s\n", (int)(user - text), text, at);
  else
    fprintf(stderr, "kiln: %s\n", text);
}
