/* redis:// and rediss://: strings in Redis or Valkey, by GET, SET and DEL. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "cache/shared/services/resp.h"

enum {
  DEFAULT_PORT = 6379,
  LARGEST_STRING = 512 << 20,
  LONGEST_PREFIX = 128,
  MOST_PAGES = 1 << 20
};

typedef struct redis_service {
  service service;
  resp_address address;
  bytes host, tls_url, ca_file, user, password, database, prefix;
  int64_t lifetime_ms; /* of entries; 0 for no limit */
} redis_service;

#define TEXTS_OF(s)                                                                                \
  {&(s)->host,     &(s)->tls_url,  &(s)->ca_file, &(s)->user,                                      \
   &(s)->password, &(s)->database, &(s)->prefix}

/* Commands */

static bool starts_with(const char *text, const char *start) {
  return !strncmp(text, start, strlen(start));
}

/* An error may repeat its command, so of one to AUTH only the first word is told. */
static service_answer blame_server(service_request *r, const char *command, const char *error) {
  static const char *const passing[] = {"LOADING", "BUSY", "TRYAGAIN", "MASTERDOWN", "ERR max"};
  service_answer answer = starts_with(error, "WRONGTYPE") ? ANSWER_UNFIT : ANSWER_REFUSED;
  for (size_t i = 0; i < COUNT_OF(passing); i++)
    if (starts_with(error, passing[i])) answer = ANSWER_FAILED;
  char last = strcmp(command, "AUTH") ? '~' : 'Z', first = last == 'Z' ? 'A' : ' ';
  int length = 0;
  while (length < 120 && error[length] >= first && error[length] <= last) length++;
  return TROUBLE(r, answer, "%s failed: %.*s", command, length, error);
}

/* Sets *out only for ANSWER_DONE, to a reply that is no error. */
static service_answer receive(resp_link *link, const char *command, service_request *r,
                              redisReply **out) {
  service_answer answer = resp_receive(link, r, out);
  if (answer != ANSWER_DONE || (*out)->type != REDIS_REPLY_ERROR) return answer;
  answer = blame_server(r, command, (*out)->str);
  resp_free(*out);
  return answer;
}

static service_answer call(resp_link *link, resp_command command, service_request *r,
                           redisReply **out) {
  service_answer answer = resp_send(link, command, r);
  return answer == ANSWER_DONE ? receive(link, command.words[0], r, out) : answer;
}

/* For a command whose reply is of this type or nil, which gives `if_nil`. A string is kept. */
static service_answer expect(resp_link *link, resp_command command, int type, service_answer if_nil,
                             service_request *r) {
  redisReply *reply;
  service_answer answer = call(link, command, r, &reply);
  if (answer != ANSWER_DONE) return answer;
  error_set(&r->trouble, KILN_IO_ERROR, "%s has an unexpected reply", command.words[0]);
  if (reply->type != type) answer = reply->type == REDIS_REPLY_NIL ? if_nil : ANSWER_FAILED;
  if (answer == ANSWER_DONE && type == REDIS_REPLY_STRING)
    bytes_append(&r->reply, reply->str, reply->len);
  resp_free(reply);
  return r->reply.failed ? TROUBLE(r, ANSWER_UNFIT, "out of memory") : answer;
}

static service_answer expect_ok(resp_link *link, resp_command command, service_request *r) {
  return expect(link, command, REDIS_REPLY_STATUS, ANSWER_FAILED, r);
}

static service_answer log_in(const redis_service *s, service_request *r, resp_link **link) {
  service_answer answer = resp_connect(&s->address, r, link);
  resp_command as_default = {.words = {"AUTH", s->password.data}};
  resp_command as_user = {.words = {"AUTH", s->user.data, s->password.data}};
  if (answer == ANSWER_DONE && (s->user.size || s->password.size))
    answer = expect_ok(*link, s->user.size ? as_user : as_default, r);
  if (answer == ANSWER_DONE && s->database.size)
    answer = expect_ok(*link, (resp_command){.words = {"SELECT", s->database.data}}, r);
  return answer;
}

static service_answer set(const redis_service *s, resp_link *link, const char *key,
                          service_request *r) {
  if (r->body.size > LARGEST_STRING) return TROUBLE(r, ANSWER_UNFIT, "Redis takes at most 512 MiB");
  int64_t lifetime_ms = r->lifetime_ms ? r->lifetime_ms : s->lifetime_ms;
  char lifetime[24];
  snprintf(lifetime, sizeof lifetime, "%" PRId64, lifetime_ms);
  resp_command command = {{"SET", key, r->body.data}, {[2] = r->body.size}};
  const char **word = &command.words[3];
  if (r->verb == VERB_CREATE) *word++ = "NX";
  if (lifetime_ms) {
    *word++ = "PX";
    *word = lifetime;
  }
  return expect(link, command, REDIS_REPLY_STATUS,
                r->verb == VERB_CREATE ? ANSWER_PRESENT : ANSWER_FAILED, r);
}

/* Counting */

static bool is_page(const redisReply *page) {
  if (page->type != REDIS_REPLY_ARRAY || page->elements != 2) return false;
  const redisReply *keys = page->element[1];
  bool is_sound = page->element[0]->type == REDIS_REPLY_STRING && keys->type == REDIS_REPLY_ARRAY;
  for (size_t i = 0; is_sound && i < keys->elements; i++)
    is_sound = keys->element[i]->type == REDIS_REPLY_STRING;
  return is_sound;
}

static service_answer measure(resp_link *link, const redisReply *keys, service_request *r) {
  service_answer answer = ANSWER_DONE;
  for (size_t i = 0; i < keys->elements && answer == ANSWER_DONE; i++)
    answer = resp_send(link, (resp_command){.words = {"STRLEN", keys->element[i]->str}}, r);
  for (size_t i = 0; i < keys->elements && answer == ANSWER_DONE; i++) {
    redisReply *size;
    answer = receive(link, "STRLEN", r, &size);
    if (answer != ANSWER_DONE) break;
    r->entries += size->integer > 0;
    r->entry_bytes += (uint64_t)max64(size->integer, 0);
    resp_free(size);
  }
  return answer;
}

static service_answer count(const redis_service *s, resp_link *link, service_request *r) {
  char cursor[24] = "0", pattern[LONGEST_PREFIX + sizeof "*" ENTRY_OBJECT_SUFFIX];
  snprintf(pattern, sizeof pattern, "%s*" ENTRY_OBJECT_SUFFIX, s->prefix.data);
  resp_command scan = {.words = {"SCAN", cursor, "MATCH", pattern, "COUNT", "1000"}};
  r->entries = r->entry_bytes = 0;
  for (int pages = 0; pages < MOST_PAGES; pages++, request_restart(r)) {
    redisReply *page;
    service_answer answer = call(link, scan, r, &page);
    if (answer != ANSWER_DONE) return answer;
    answer = is_page(page) ? measure(link, page->element[1], r)
                           : TROUBLE(r, ANSWER_REFUSED, "SCAN has an unexpected reply");
    if (answer == ANSWER_DONE) snprintf(cursor, sizeof cursor, "%s", page->element[0]->str);
    resp_free(page);
    if (answer != ANSWER_DONE || !strcmp(cursor, "0")) return answer;
  }
  return ANSWER_ABSENT;
}

/* The service */

static service_answer perform(service *base, void **connection, service_request *r) {
  const redis_service *s = (const redis_service *)base;
  resp_link *link = *connection;
  service_answer answer = link ? ANSWER_DONE : log_in(s, r, &link);
  *connection = link;
  if (answer != ANSWER_DONE) return answer;
  char key[LONGEST_PREFIX + sizeof(object_name)];
  snprintf(key, sizeof key, "%s%s", s->prefix.data, object_name_of(r->object).text);
  switch (r->verb) {
  case VERB_GET:
    return expect(link, (resp_command){.words = {"GET", key}}, REDIS_REPLY_STRING, ANSWER_ABSENT,
                  r);
  case VERB_REMOVE:
    return expect(link, (resp_command){.words = {"DEL", key}}, REDIS_REPLY_INTEGER, ANSWER_FAILED,
                  r);
  case VERB_COUNT: return count(s, link, r);
  case VERB_PUT:
  case VERB_CREATE: break;
  }
  return set(s, link, key, r);
}

static kiln_status prepare(const service *s, kiln_error *err) {
  return resp_load(((const redis_service *)s)->address.tls_url, err);
}

static void disconnect(void *connection) {
  resp_close(connection);
}

static void clear(service *s) {
  bytes *texts[] = TEXTS_OF((redis_service *)s);
  for (size_t i = 0; i < COUNT_OF(texts); i++) bytes_free(texts[i]);
}

static bool is_small_number(const char *text) {
  return *text && strlen(text) < 10 && !text[strspn(text, "0123456789")];
}

static kiln_status check(const url *u, const char *prefix, const char *ttl, kiln_error *err) {
  TRY(url_check_options(u, "prefix ttl", err));
  if (!*u->host) return FAIL(err, KILN_INVALID_ARGUMENT, "the URL has no host");
  if (*u->path && !is_small_number(u->path + 1))
    return FAIL(err, KILN_INVALID_ARGUMENT, "the URL's path must be a database's number");
  if (!is_small_number(ttl)) return FAIL(err, KILN_INVALID_ARGUMENT, "ttl is in whole seconds");
  if (strlen(prefix) <= LONGEST_PREFIX && !strpbrk(prefix, "*?[\\")) return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT, "the prefix is too long, or has one of *?[\\");
}

/* As with ccache and redis-cli, one word before the '@' is a password. */
static void copy_texts(redis_service *s, const service_options *options, const char *prefix) {
  const url *u = options->url;
  const char *password = u->password ? u->password : u->user;
  bytes_printf(&s->host, "%s", u->host);
  bytes_printf(&s->ca_file, "%s", options->ca_file);
  bytes_printf(&s->prefix, "%s", prefix);
  if (password) bytes_printf(&s->password, "%s", password);
  if (u->password) bytes_printf(&s->user, "%s", u->user);
  if (*u->path && strcmp(u->path, "/0") != 0) bytes_printf(&s->database, "%s", u->path + 1);
  if (strcmp(u->scheme, "rediss") != 0) return;
  bytes_printf(&s->tls_url, "https://");
  url_append_authority(&s->tls_url, u, DEFAULT_PORT);
}

kiln_status redis_service_create(const service_options *options, service **out, kiln_error *err) {
  const url *u = options->url;
  const char *prefix = url_option(u, "prefix", "kiln:"), *ttl = url_option(u, "ttl", "0");
  TRY(check(u, prefix, ttl, err));
  redis_service *s = calloc(1, sizeof *s);
  if (!s) return FAIL_NO_MEMORY(err);
  *out = &s->service;
  s->service = (service){prepare, perform, disconnect, clear, .may_overwrite = false};
  s->lifetime_ms = strtoll(ttl, NULL, 10) * 1000;
  copy_texts(s, options, prefix);
  s->address = (resp_address){s->host.data, u->port ? u->port : DEFAULT_PORT, s->tls_url.data,
                              s->ca_file.data};
  const bytes *texts[] = TEXTS_OF(s);
  for (size_t i = 0; i < COUNT_OF(texts); i++) TRY(bytes_check(texts[i], err));
  return KILN_OK;
}
