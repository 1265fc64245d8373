/* s3://BUCKET/PREFIX, signed by libcurl with SigV4. Everything else comes from AWS's usual
 * variables, and nothing from files or a metadata service. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cache/shared/services/web.h"
#include "cache/shared/services/xml.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { MOST_PAGES = 100000 };

typedef struct s3_service {
  web_service web;
  size_t bucket_length; /* of the start of `base` that is the bucket's URL, with its slash */
  char prefix[];        /* of the objects' keys */
} s3_service;

/* Replies */

/* Only the code of an error is told, since the rest may repeat the request's headers. */
static service_answer judge(service_request *r, long status) {
  if (status == 200) return ANSWER_DONE;
  xml_text code = xml_first((xml_text){r->reply.data, r->reply.size}, "Code");
  if (status == 409 && r->verb == VERB_CREATE) return ANSWER_PRESENT; /* another is writing it */
  service_answer answer = xml_is(code, "NoSuchBucket") ? ANSWER_REFUSED : web_judge(r, status);
  if (answer < ANSWER_UNFIT || !code.data) return answer;
  size_t length = strspn(code.data, LETTERS);
  const char *hint = "";
  if (r->verb == VERB_GET && xml_is(code, "AccessDenied"))
    hint = "; reading needs s3:GetObject and s3:ListBucket";
  if (status == 301 || xml_is(code, "AuthorizationHeaderMalformed"))
    hint = "; is AWS_REGION the bucket's?";
  return TROUBLE(r, answer, "HTTP status %ld, %.*s%s", status, (int)(length < 40 ? length : 40),
                 code.data, hint);
}

/* Counting */

/* Leaves the next page's token in `token`, or nothing after the last. */
static void count_page(service_request *r, bytes *token) {
  xml_text page = {r->reply.data, r->reply.size}, next = xml_first(page, "NextContinuationToken");
  bytes_free(token);
  if (xml_is(xml_first(page, "IsTruncated"), "true")) bytes_append(token, next.data, next.size);
  for (xml_text item; (item = xml_next(&page, "Contents")).data;) {
    xml_text key = xml_first(item, "Key"), size = xml_first(item, "Size");
    if (!size.data || !object_is_entry(key.data, key.size)) continue;
    r->entries++;
    r->entry_bytes += strtoull(size.data, NULL, 10);
  }
}

/* Before 8.3, libcurl signs a query as it is written, so it is written in the canonical order. */
static service_answer list_page(const s3_service *s3, void **connection, service_request *r,
                                const bytes *token) {
  bytes address = {0};
  bytes_printf(&address, "%.*s?", (int)s3->bucket_length, s3->web.base.data);
  if (token->size) {
    bytes_printf(&address, "continuation-token=");
    url_append_escaped(&address, token->data, "");
    bytes_printf(&address, "&");
  }
  bytes_printf(&address, "delimiter=%%2F&list-type=2%s", *s3->prefix ? "&prefix=" : "");
  url_append_escaped(&address, s3->prefix, "");
  long status = 0;
  service_answer answer = address.failed
                              ? TROUBLE(r, ANSWER_FAILED, "out of memory")
                              : web_exchange(&s3->web, connection, r, "GET", address.data, &status);
  bytes_free(&address);
  return answer == ANSWER_DONE ? judge(r, status) : answer;
}

static service_answer count(const s3_service *s3, void **connection, service_request *r) {
  r->entries = r->entry_bytes = 0;
  bytes token = {0};
  service_answer answer;
  int pages = 0;
  do {
    answer = list_page(s3, connection, r, &token);
    if (answer == ANSWER_DONE) count_page(r, &token);
    request_restart(r);
  } while (answer == ANSWER_DONE && token.size && ++pages < MOST_PAGES);
  if (answer == ANSWER_DONE && (token.size || token.failed)) answer = ANSWER_ABSENT;
  bytes_free(&token);
  return answer;
}

static service_answer perform(service *s, void **connection, service_request *r) {
  const s3_service *s3 = (const s3_service *)s;
  if (r->verb == VERB_COUNT) return count(s3, connection, r);
  long status;
  service_answer answer = web_ask(&s3->web, connection, r, object_name_of(r->object).text, &status);
  return answer == ANSWER_DONE ? judge(r, status) : answer;
}

/* Settings */

static const char *variable(const char *name, const char *otherwise) {
  const char *value = secure_getenv(name);
  return value && *value ? value : otherwise;
}

static bool is_one_word(const char *text) {
  for (; *text; text++)
    if (*text <= ' ' || *text > '~') return false;
  return true;
}

/* The seal protects the body, so the signature need not. With no key, requests are anonymous. */
static kiln_status set_credentials(web_service *w, const char *region, kiln_error *err) {
  const char *id = variable("AWS_ACCESS_KEY_ID", ""), *token = variable("AWS_SESSION_TOKEN", "");
  const char *secret = variable("AWS_SECRET_ACCESS_KEY", "");
  if (!*id != !*secret)
    return FAIL(err, KILN_INVALID_ARGUMENT,
                "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");
  if (!is_one_word(id) || !is_one_word(token))
    return FAIL(err, KILN_INVALID_ARGUMENT,
                "AWS_ACCESS_KEY_ID or AWS_SESSION_TOKEN has white space or is not ASCII");
  if (!*id) return KILN_OK;
  bytes_printf(&w->user, "%s", id);
  bytes_printf(&w->password, "%s", secret);
  bytes_printf(&w->signing, "aws:amz:%s:s3", region);
  bytes_printf(&w->headers[0], "x-amz-content-sha256: UNSIGNED-PAYLOAD");
  if (*token) bytes_printf(&w->headers[1], "x-amz-security-token: %s", token);
  return KILN_OK;
}

/* `otherwise` is AWS's own for the region. */
static kiln_status read_endpoint(const char *otherwise, url *out, bool *is_given, kiln_error *err) {
  const char *given = variable("AWS_ENDPOINT_URL_S3", variable("AWS_ENDPOINT_URL", NULL));
  *is_given = given;
  if (url_parse(given ? given : otherwise, out, NULL) == KILN_OK && *out->host && !out->user &&
      !out->num_options && (!strcmp(out->scheme, "http") || !strcmp(out->scheme, "https")))
    return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT, "AWS_ENDPOINT_URL must be like https://host:port");
}

/* Other servers seldom have a name for each bucket, and AWS's certificates cover none with a dot.
 */
static kiln_status locate_bucket(bytes *out, const url *u, const char *region, kiln_error *err) {
  char aws[128];
  snprintf(aws, sizeof aws, "https://s3.%s.amazonaws.com%s", region,
           strncmp(region, "cn-", 3) ? "" : ".cn");
  url endpoint;
  bool is_given;
  TRY(read_endpoint(aws, &endpoint, &is_given, err));
  const char *style = url_option(u, "style", is_given || strchr(u->host, '.') ? "path" : "host");
  bool is_in_host = !strcmp(style, "host");
  if (!is_in_host && strcmp(style, "path") != 0)
    return FAIL(err, KILN_INVALID_ARGUMENT, "the style must be path or host");
  bytes_printf(out, "%s://", endpoint.scheme);
  if (is_in_host) bytes_printf(out, "%s.", u->host);
  url_append_authority(out, &endpoint, 0);
  url_append_escaped(out, endpoint.path, "/");
  if (!is_in_host) bytes_printf(out, "/%s", u->host);
  bytes_printf(out, "/");
  return KILN_OK;
}

kiln_status s3_service_create(const service_options *options, service **out, kiln_error *err) {
  const url *u = options->url;
  TRY(url_check_options(u, "region style", err));
  if (!*u->host || u->user || u->port)
    return FAIL(err, KILN_INVALID_ARGUMENT,
                "write s3://BUCKET/PREFIX; the endpoint and credentials come from AWS's variables");
  const char *region =
      url_option(u, "region", variable("AWS_REGION", variable("AWS_DEFAULT_REGION", "us-east-1")));
  if (!*region || strlen(region) > 63 || region[strspn(region, LETTERS "0123456789-_")])
    return FAIL(err, KILN_INVALID_ARGUMENT, "the region is malformed");
  size_t prefix_size = strlen(u->path) + 1;
  const char *ca_file = *options->ca_file ? options->ca_file : variable("AWS_CA_BUNDLE", "");
  s3_service *s3 = (s3_service *)web_create(sizeof *s3 + prefix_size, ca_file);
  if (!s3) return FAIL_NO_MEMORY(err);
  web_service *w = &s3->web;
  *out = &w->service;
  w->service.perform = perform;
  if (*u->path) snprintf(s3->prefix, prefix_size, "%s/", u->path + 1);
  TRY(locate_bucket(&w->base, u, region, err));
  s3->bucket_length = w->base.size;
  url_append_escaped(&w->base, s3->prefix, "/");
  TRY(set_credentials(w, region, err));
  return web_check(w, err);
}
