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
void flag_cut_url(char *text) {
  char *rest = strstr(text, "://");
  if (rest) memcpy(rest, "...", sizeof "...");
}

kiln_status flag_hide_urls(kiln_status status, kiln_error *err) {
  if (status != KILN_OK && err) flag_cut_url(err->message);
  return status;
}
