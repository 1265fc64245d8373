/* scheme "://" [user [":" password] "@"] [host [":" port]] [path] ["?" name "=" value {"&" ...}] */
#pragma once

#include "base/bytes.h"
#include "base/flags.h"

enum { URL_MOST_OPTIONS = 4 };

/* The parts have their %XX escapes decoded, and point into `storage`, so it cannot be copied. */
typedef struct url {
  const char *scheme;
  const char *user, *password; /* NULL if it is not there */
  const char *host;            /* an IPv6 address has no brackets */
  int port;                    /* 0 if it is not there */
  const char *path;            /* empty or with a leading slash, and with no trailing one */
  struct {
    const char *name, *value;
  } options[URL_MOST_OPTIONS];
  size_t num_options;
  char storage[FLAG_TEXT_BYTES + 16];
} url;

/* No message of these quotes the URL, which may hold a password. */
kiln_status url_parse(const char *text, url *out, kiln_error *err);
/* `names` are those that the service knows, with spaces between. */
kiln_status url_check_options(const url *u, const char *names, kiln_error *err);

const char *url_option(const url *u, const char *name, const char *otherwise);

/* Appends "host[:port]". `port` is for a URL that has none, and may be 0. */
void url_append_authority(bytes *out, const url *u, int port);
/* Appends the text with all but the unreserved characters of RFC 3986 and `kept` escaped. */
void url_append_escaped(bytes *out, const char *text, const char *kept);
