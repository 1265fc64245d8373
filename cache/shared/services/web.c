#include "cache/shared/services/web.h"

#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "cache/shared/library.h"

// clang-format off
#define CURL_FUNCTIONS(X)                                                                          \
  X(global_init) X(easy_init) X(easy_reset) X(easy_cleanup) X(easy_setopt) X(easy_perform)         \
  X(easy_getinfo) X(easy_strerror) X(easy_send) X(easy_recv)
// clang-format on

static struct {
#define DECLARE(name) __typeof__(curl_##name) *(name);
  CURL_FUNCTIONS(DECLARE)
} curl;

static bool start_curl(void) {
  return curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

kiln_status web_load(kiln_error *err) {
#define LIST(name) {"curl_" #name, &curl.name},
  static const library_symbol symbols[] = {CURL_FUNCTIONS(LIST){NULL, NULL}};
  static optional_library library = {
      .files = {"libcurl.so.4", "libcurl-gnutls.so.4"}, .symbols = symbols, .start = start_curl};
  return optional_library_load(&library, err);
}

/* The service */

static kiln_status prepare(const service *s, kiln_error *err) {
  (void)s;
  return web_load(err);
}

static void disconnect(void *connection) {
  curl.easy_cleanup(connection);
}

#define TEXTS_OF(w)                                                                                \
  {&(w)->base,       &(w)->user,       &(w)->password, &(w)->signing,                              \
   &(w)->headers[0], &(w)->headers[1], &(w)->ca_file}

static void clear(service *s) {
  bytes *texts[] = TEXTS_OF((web_service *)s);
  for (size_t i = 0; i < COUNT_OF(texts); i++) bytes_free(texts[i]);
}

web_service *web_create(size_t size, const char *ca_file) {
  web_service *w = calloc(1, size);
  if (!w) return NULL;
  w->service = (service){.prepare = prepare, .disconnect = disconnect, .clear = clear};
  bytes_printf(&w->ca_file, "%s", ca_file);
  return w;
}

kiln_status web_check(const web_service *w, kiln_error *err) {
  const bytes *texts[] = TEXTS_OF(w);
  for (size_t i = 0; i < COUNT_OF(texts); i++) TRY(bytes_check(texts[i], err));
  return KILN_OK;
}

/* Any transfer */

static int stop_if_late(void *request, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d) {
  (void)a, (void)b, (void)c, (void)d;
  return !request_ms_left(request);
}

static int keep_from_children(void *unused, curl_socket_t fd, curlsocktype purpose) {
  (void)unused, (void)purpose;
  fcntl(fd, F_SETFD, FD_CLOEXEC);
  return CURL_SOCKOPT_OK;
}

/* libcurl verifies the peer and its name, and follows no redirect, unless it is told otherwise. */
static bool aim(CURL *handle, const char *address, const char *ca_file, service_request *r) {
  curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl.easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
  curl.easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, stop_if_late);
  curl.easy_setopt(handle, CURLOPT_XFERINFODATA, r);
  curl.easy_setopt(handle, CURLOPT_SOCKOPTFUNCTION, keep_from_children);
  if (*ca_file) curl.easy_setopt(handle, CURLOPT_CAPATH, NULL);
  return (!*ca_file || curl.easy_setopt(handle, CURLOPT_CAINFO, ca_file) == CURLE_OK) &&
         curl.easy_setopt(handle, CURLOPT_URL, address) == CURLE_OK;
}

/* libcurl's fuller messages may quote a proxy's password. */
static service_answer blame_curl(service_request *r, CURLcode code) {
  if (code == CURLE_ABORTED_BY_CALLBACK) return ANSWER_LATE;
  bool lasts = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
  return TROUBLE(r, lasts ? ANSWER_REFUSED : ANSWER_FAILED, "%s", curl.easy_strerror(code));
}

/* HTTP */

/* A short count ends the transfer. */
static size_t take_reply(char *data, size_t one, size_t size, void *request) {
  (void)one;
  service_request *r = request;
  if (size > r->most_bytes - r->reply.size) return 0;
  bytes_append(&r->reply, data, size);
  request_advance(r, size);
  return r->reply.failed ? 0 : size;
}

typedef struct header_list {
  struct curl_slist lines[5];
  size_t count;
} header_list;

static void add_header(header_list *list, const char *line) {
  list->lines[list->count] = (struct curl_slist){(char *)line, NULL};
  if (list->count) list->lines[list->count - 1].next = &list->lines[list->count];
  list->count++;
}

static bool authenticate(CURL *handle, const web_service *w) {
  if (!w->user.size) return true;
  return curl.easy_setopt(handle, CURLOPT_USERNAME, w->user.data) == CURLE_OK &&
         curl.easy_setopt(handle, CURLOPT_PASSWORD, w->password.data) == CURLE_OK &&
         (!w->signing.size ||
          curl.easy_setopt(handle, CURLOPT_AWS_SIGV4, w->signing.data) == CURLE_OK);
}

static bool compose(CURL *handle, const web_service *w, service_request *r, const char *method,
                    header_list *headers) {
  for (size_t i = 0; i < COUNT_OF(w->headers); i++)
    if (w->headers[i].size) add_header(headers, w->headers[i].data);
  if (!strcmp(method, "PUT")) {
    add_header(headers, "Content-Type: application/octet-stream");
    if (r->verb == VERB_CREATE) add_header(headers, "If-None-Match: *");
    curl.easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)r->body.size);
    curl.easy_setopt(handle, CURLOPT_POSTFIELDS, r->body.data);
  }
  if (r->verb == VERB_GET && r->object.lease) add_header(headers, "Cache-Control: no-cache");
  curl.easy_setopt(handle, CURLOPT_HTTPHEADER, headers->count ? headers->lines : NULL);
  curl.easy_setopt(handle, CURLOPT_USERAGENT, "kiln");
  curl.easy_setopt(handle, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)r->most_bytes);
  curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_reply);
  curl.easy_setopt(handle, CURLOPT_WRITEDATA, r);
  return curl.easy_setopt(handle, CURLOPT_CUSTOMREQUEST, method) == CURLE_OK;
}

service_answer web_exchange(const web_service *w, void **connection, service_request *r,
                            const char *method, const char *address, long *status) {
  if (!*connection) *connection = curl.easy_init();
  CURL *handle = *connection;
  if (!handle) return blame_curl(r, CURLE_OUT_OF_MEMORY);
  curl.easy_reset(handle);
  header_list headers = {0};
  if (!aim(handle, address, w->ca_file.data, r) || !authenticate(handle, w) ||
      !compose(handle, w, r, method, &headers))
    return TROUBLE(r, ANSWER_REFUSED, "libcurl is too old, or out of memory");
  bytes_free(&r->reply);
  CURLcode code = curl.easy_perform(handle);
  curl.easy_getinfo(handle, CURLINFO_RESPONSE_CODE, status);
  if (code != CURLE_WRITE_ERROR && code != CURLE_FILESIZE_EXCEEDED)
    return code == CURLE_OK ? ANSWER_DONE : blame_curl(r, code);
  bool needs_body = *status == 200 && !strcmp(method, "GET");
  return needs_body ? TROUBLE(r, ANSWER_UNFIT, "a reply is too large") : ANSWER_DONE;
}

service_answer web_ask(const web_service *w, void **connection, service_request *r,
                       const char *name, long *status) {
  static const char *const methods[] = {
      [VERB_GET] = "GET", [VERB_PUT] = "PUT", [VERB_CREATE] = "PUT", [VERB_REMOVE] = "DELETE"};
  bytes address = {0};
  bytes_printf(&address, "%s%s", w->base.data, name);
  service_answer answer =
      address.failed ? blame_curl(r, CURLE_OUT_OF_MEMORY)
                     : web_exchange(w, connection, r, methods[r->verb], address.data, status);
  bytes_free(&address);
  return answer;
}

service_answer web_judge(service_request *r, long status) {
  bool reads = r->verb == VERB_GET || r->verb == VERB_COUNT;
  bool is_missing = status == 404 || status == 410;
  if (reads ? status == 200 : status / 100 == 2) return ANSWER_DONE;
  if (is_missing && r->verb == VERB_GET) return ANSWER_ABSENT;
  if (is_missing && r->verb == VERB_REMOVE) return ANSWER_DONE;
  if (status == 412 && r->verb == VERB_CREATE) return ANSWER_PRESENT;
  bool may_pass =
      status == 408 || status == 429 || (status >= 500 && status != 501 && status != 507);
  service_answer answer = status == 413 ? ANSWER_UNFIT : may_pass ? ANSWER_FAILED : ANSWER_REFUSED;
  return TROUBLE(r, answer, "HTTP status %ld", status);
}

/* TLS alone */

service_answer tls_connect(const char *address, const char *ca_file, service_request *r,
                           tls_stream **out, int *fd) {
  CURL *handle = curl.easy_init();
  *out = handle;
  if (!handle || !aim(handle, address, ca_file, r) ||
      curl.easy_setopt(handle, CURLOPT_PROXY, "") != CURLE_OK)
    return blame_curl(r, CURLE_OUT_OF_MEMORY);
  curl.easy_setopt(handle, CURLOPT_CONNECT_ONLY, 1L);
  curl.easy_setopt(handle, CURLOPT_SSL_ENABLE_ALPN, 0L);
  CURLcode code = curl.easy_perform(handle);
  if (code == CURLE_OK) code = curl.easy_getinfo(handle, CURLINFO_ACTIVESOCKET, fd);
  return code == CURLE_OK ? ANSWER_DONE : blame_curl(r, code);
}

void tls_close(tls_stream *s) {
  curl.easy_cleanup(s);
}

static ssize_t as_system_call(CURLcode code, size_t moved) {
  if (code == CURLE_OK) return (ssize_t)moved;
  errno = code == CURLE_AGAIN ? EAGAIN : ECONNRESET;
  return -1;
}

ssize_t tls_send(tls_stream *s, const void *data, size_t size) {
  size_t moved = 0;
  CURLcode code = curl.easy_send(s, data, size, &moved);
  return as_system_call(code, moved);
}

ssize_t tls_receive(tls_stream *s, void *data, size_t size) {
  size_t moved = 0;
  CURLcode code = curl.easy_recv(s, data, size, &moved);
  return as_system_call(code, moved);
}
