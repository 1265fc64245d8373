/* http:// and https://: GET, PUT and DELETE, as the HTTP caches of ccache and Bazel take them. */
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "cache/shared/services/web.h"

typedef enum http_layout { LAYOUT_FLAT, LAYOUT_SUBDIRS, LAYOUT_BAZEL } http_layout;
static const char *const layouts[] = {"flat", "subdirs", "bazel"};

/* Whether the status of a PUT tells a new object from a replaced one. */
typedef enum candour { CANDOUR_UNKNOWN, CANDOUR_TELLS, CANDOUR_NONE } candour;

typedef struct http_service {
  web_service web;
  http_layout layout;
  _Atomic candour candour;
} http_service;

typedef struct http_path {
  char text[sizeof(object_name) + 4];
} http_path;

static http_path path_of(const http_service *h, object_id id) {
  http_path path;
  object_name name = h->layout == LAYOUT_BAZEL ? object_digits_of(id) : object_name_of(id);
  if (h->layout == LAYOUT_SUBDIRS)
    snprintf(path.text, sizeof path.text, "%.2s/%s", name.text, name.text + 2);
  else
    snprintf(path.text, sizeof path.text, "%s%s", h->layout == LAYOUT_BAZEL ? "ac/" : "",
             name.text);
  return path;
}

/* WebDAV makes one folder at a time. False unless it made any. */
static bool make_folders(const http_service *h, void **connection, service_request *r,
                         const char *path) {
  bytes address = {0};
  bytes_printf(&address, "%s%s", h->web.base.data, path);
  bool has_made = false;
  char *slash = address.failed ? NULL : strchr(strstr(address.data, "://") + 3, '/');
  while (slash && (slash = strchr(slash + 1, '/'))) {
    char next = slash[1];
    slash[1] = '\0';
    long status;
    if (web_exchange(&h->web, connection, r, "MKCOL", address.data, &status) != ANSWER_DONE) break;
    has_made = status == 201 || status == 405; /* the latter if another rank just did */
    slash[1] = next;
  }
  bytes_free(&address);
  return has_made;
}

/* For a missing folder WebDAV says 409, and nginx 500. */
static service_answer ask(const http_service *h, void **connection, service_request *r,
                          object_id id, long *status) {
  http_path path = path_of(h, id);
  service_answer answer = web_ask(&h->web, connection, r, path.text, status);
  bool lacks_folder = answer == ANSWER_DONE && r->body.size && (*status == 409 || *status == 500);
  if (lacks_folder && make_folders(h, connection, r, path.text))
    answer = web_ask(&h->web, connection, r, path.text, status);
  return answer == ANSWER_DONE ? web_judge(r, *status) : answer;
}

/* nginx ignores If-None-Match, but it says 201 for a new file and 204 for one that it replaced, so
 * the winner of a lease is still known. Other servers say 204 to everything; one trial tells. */
static bool has_replaced(http_service *h, void **connection, service_request *r) {
  if (h->candour == CANDOUR_UNKNOWN) {
    object_id trial = object_for_trial();
    long status;
    if (ask(h, connection, r, trial, &status) != ANSWER_DONE) return false;
    h->candour = status == 201 ? CANDOUR_TELLS : CANDOUR_NONE;
    service_request removal = {.verb = VERB_REMOVE, .most_bytes = r->most_bytes};
    removal.deadline_ns = r->deadline_ns;
    ask(h, connection, &removal, trial, &status);
    bytes_free(&removal.reply);
  }
  return h->candour == CANDOUR_TELLS;
}

static service_answer perform(service *s, void **connection, service_request *r) {
  http_service *h = (http_service *)s;
  if (r->verb == VERB_COUNT) return ANSWER_ABSENT;
  long status;
  service_answer answer = ask(h, connection, r, r->object, &status);
  bool may_have_replaced = answer == ANSWER_DONE && r->verb == VERB_CREATE && status == 204;
  return may_have_replaced && has_replaced(h, connection, r) ? ANSWER_PRESENT : answer;
}

/* A password without a user is a token. */
static void set_credentials(web_service *w, const url *u) {
  const char *password = u->password ? u->password : "";
  if (u->user && *u->user) {
    bytes_printf(&w->user, "%s", u->user);
    bytes_printf(&w->password, "%s", password);
  } else if (*password) {
    bytes_printf(&w->headers[0], "Authorization: Bearer %s", password);
  }
}

kiln_status http_service_create(const service_options *options, service **out, kiln_error *err) {
  const url *u = options->url;
  TRY(url_check_options(u, "layout", err));
  if (!*u->host) return FAIL(err, KILN_INVALID_ARGUMENT, "the URL has no host");
  size_t layout = 0;
  while (strcmp(layouts[layout], url_option(u, "layout", layouts[0])) != 0)
    if (++layout == COUNT_OF(layouts))
      return FAIL(err, KILN_INVALID_ARGUMENT, "the layout must be flat, subdirs or bazel");
  http_service *h = (http_service *)web_create(sizeof *h, options->ca_file);
  if (!h) return FAIL_NO_MEMORY(err);
  web_service *w = &h->web;
  *out = &w->service;
  w->service.perform = perform;
  w->service.may_overwrite = true;
  h->layout = (http_layout)layout;
  bytes_printf(&w->base, "%s://", u->scheme);
  url_append_authority(&w->base, u, 0);
  url_append_escaped(&w->base, u->path, "/:@");
  bytes_printf(&w->base, "/");
  set_credentials(w, u);
  return web_check(w, err);
}
