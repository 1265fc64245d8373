/* Keeping passwords out of what is shown. A password may hold any character, so it is taken to end
 * at the last '@'. */
#include <stdio.h>
#include <string.h>

#include "base/flags/flag.h"

size_t flags_show_url(const char *url, char *text, size_t capacity) {
  const char *end = strrchr(url, '@');
  if (!end || !strncmp(url, "file:///", strlen("file:///")))
    return (size_t)snprintf(text, capacity, "%s", url);
  size_t scheme = strspn(url, "abcdefghijklmnopqrstuvwxyz3");
  size_t shown = strncmp(url + scheme, "://", 3) ? 0 : scheme + 3;
  return (size_t)snprintf(text, capacity, "%.*s***%s", (int)shown, url, end);
}

/* A message may quote a URL cut short, so nothing after the scheme is safe. */
kiln_status flag_hide_urls(kiln_status status, kiln_error *err) {
  char *rest = status != KILN_OK && err ? strstr(err->message, "://") : NULL;
  if (rest) snprintf(rest, sizeof err->message - (size_t)(rest - err->message), "://...");
  return status;
}
