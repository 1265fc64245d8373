#include "cache/shared/url.h"

#include <stdlib.h>
#include <string.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define FAIL_URL(err, ...) FAIL(err, KILN_INVALID_ARGUMENT, __VA_ARGS__)

typedef struct url_reader {
  const char *at;
  char *free; /* in the URL's storage */
  bool has_bad_escape;
} url_reader;

static bool consists_of(const char *text, const char *allowed) {
  return !text[strspn(text, allowed)];
}

/* Control characters have no use in a URL, and could forge a header or a line of a log. */
static char decode(url_reader *r, const char *end) {
  int c = (unsigned char)*r->at++;
  if (c == '%' && end - r->at >= 2 && strspn(r->at, "0123456789abcdefABCDEF") >= 2) {
    c = (int)strtol((char[]){r->at[0], r->at[1], '\0'}, NULL, 16);
    r->at += 2;
  } else if (c == '%') {
    r->has_bad_escape = true;
  }
  r->has_bad_escape |= c < ' ' || c == 0x7f;
  return (char)c;
}

static char *take(url_reader *r, const char *end) {
  char *part = r->free;
  while (r->at < end) *r->free++ = decode(r, end);
  *r->free++ = '\0';
  return part;
}

static char *take_until(url_reader *r, const char *stops) {
  return take(r, r->at + strcspn(r->at, stops));
}

static bool skip(url_reader *r, const char *text) {
  bool is_there = !strncmp(r->at, text, strlen(text));
  if (is_there) r->at += strlen(text);
  return is_there;
}

/* As flags_show_url does, this takes the last '@' for the end, whatever the password holds. */
static void read_user(url_reader *r, url *out) {
  const char *end = strrchr(r->at, '@');
  if (!end) return;
  const char *colon = memchr(r->at, ':', (size_t)(end - r->at));
  out->user = take(r, colon ? colon : end);
  if (skip(r, ":")) out->password = take(r, end);
  skip(r, "@");
}

static kiln_status read_host(url_reader *r, url *out, kiln_error *err) {
  bool is_bracketed = skip(r, "[");
  out->host = take_until(r, is_bracketed ? "]" : ":/?");
  if (!consists_of(out->host, is_bracketed ? "0123456789abcdefABCDEF:." : ALPHANUMERIC "-._") ||
      (is_bracketed && (!skip(r, "]") || !strchr(":/?", *r->at))))
    return FAIL_URL(err, "the URL's host is malformed");
  if (!skip(r, ":")) return KILN_OK;
  const char *digits = take_until(r, "/?");
  long port = consists_of(digits, "0123456789") ? strtol(digits, NULL, 10) : 0;
  if (port < 1 || port > UINT16_MAX)
    return FAIL_URL(err, "the URL's port is not a number from 1 to 65535");
  out->port = (int)port;
  return KILN_OK;
}

static void read_path(url_reader *r, url *out) {
  char *path = take_until(r, "?");
  for (size_t end = strlen(path); end && path[end - 1] == '/';) path[--end] = '\0';
  out->path = path;
}

static kiln_status read_options(url_reader *r, url *out, kiln_error *err) {
  for (const char *before = "?"; skip(r, before); before = "&") {
    if (out->num_options == URL_MOST_OPTIONS) return FAIL_URL(err, "the URL has too many options");
    out->options[out->num_options].name = take_until(r, "=&");
    if (!skip(r, "=")) return FAIL_URL(err, "an option in the URL has no value");
    out->options[out->num_options++].value = take_until(r, "&");
  }
  return KILN_OK;
}

kiln_status url_parse(const char *text, url *out, kiln_error *err) {
  *out = (url){0};
  if (strlen(text) >= FLAG_TEXT_BYTES) return FAIL_URL(err, "the URL is too long");
  url_reader r = {.at = text, .free = out->storage};
  out->scheme = take_until(&r, ":");
  if (!skip(&r, "://")) return FAIL_URL(err, "a URL starts with a scheme, such as file://");
  if (strncmp(text, "file:///", strlen("file:///")) != 0) read_user(&r, out);
  TRY(read_host(&r, out, err));
  read_path(&r, out);
  TRY(read_options(&r, out, err));
  if (!r.has_bad_escape) return KILN_OK;
  return FAIL_URL(err, "the URL has a control character or a bad escape; write %% as %%25");
}

static bool is_among(const char *word, const char *words) {
  for (size_t length; *words; words += length + (words[length] == ' ')) {
    length = strcspn(words, " ");
    if (length == strlen(word) && !strncmp(words, word, length)) return true;
  }
  return false;
}

kiln_status url_check_options(const url *u, const char *names, kiln_error *err) {
  for (size_t i = 0; i < u->num_options; i++)
    if (!is_among(u->options[i].name, names))
      return FAIL_URL(err, "%s:// takes %s%s", u->scheme,
                      *names ? "only these options: " : "no options", names);
  return KILN_OK;
}

const char *url_option(const url *u, const char *name, const char *otherwise) {
  for (size_t i = u->num_options; i--;)
    if (!strcmp(u->options[i].name, name)) return u->options[i].value;
  return otherwise;
}

void url_append_authority(bytes *out, const url *u, int port) {
  bytes_printf(out, strchr(u->host, ':') ? "[%s]" : "%s", u->host);
  if (u->port || port) bytes_printf(out, ":%d", u->port ? u->port : port);
}

void url_append_escaped(bytes *out, const char *text, const char *kept) {
  for (; *text; text++)
    if (strchr(ALPHANUMERIC "-._~", *text) || strchr(kept, *text))
      bytes_append(out, text, 1);
    else
      bytes_printf(out, "%%%02X", (unsigned char)*text);
}
