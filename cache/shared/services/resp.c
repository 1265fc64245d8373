#include "cache/shared/services/resp.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/numbers.h"
#include "cache/shared/library.h"
#include "cache/shared/services/web.h"

enum {
  CHUNK_BYTES = 65536,
  FRAMING_BYTES = 32,    /* around a string */
  LONGEST_ARRAY = 65536, /* hiredis allocates for the length that a reply claims */
  LONGEST_POLL_MS = 100, /* a deadline may be brought forward */
};

// clang-format off
#define HIREDIS_FUNCTIONS(X)                                                                       \
  X(redisConnectWithTimeout) X(redisFree) X(redisFormatCommandArgv) X(redisFreeCommand)            \
  X(redisReaderCreate) X(redisReaderFree) X(redisReaderFeed) X(redisReaderGetReply)                \
  X(freeReplyObject)
// clang-format on

static struct {
#define DECLARE(name) __typeof__(name) *(name);
  HIREDIS_FUNCTIONS(DECLARE)
} hiredis;

#ifndef KILN_HAS_CURL /* then rediss:// is refused, and no link has TLS */
#define web_load(err) KILN_OK
#define tls_connect(...) ANSWER_REFUSED
#define tls_close(stream) (void)0
#define tls_send(...) (-1)
#define tls_receive(...) (-1)
#endif

#if HIREDIS_MAJOR == 0
typedef int array_length;
#else
typedef size_t array_length;
#endif

struct resp_link {
  redisContext *plain; /* one of these two */
  tls_stream *tls;
  int fd;
  redisReader *reader;
  bool takes_arrays; /* each element costs many times its bytes */
  redisReplyObjectFunctions *makers, bounded_makers;
};

/* Releases differ in the layout of a reply, so only one like kiln's headers will do. */
kiln_status resp_load(bool with_tls, kiln_error *err) {
#define LIST(name) {#name, &hiredis.name},
#define QUOTE(version) #version
#define FILE_OF(version) "libhiredis.so." QUOTE(version)
  static const library_symbol symbols[] = {HIREDIS_FUNCTIONS(LIST){NULL, NULL}};
  static optional_library library = {
      .files = {FILE_OF(HIREDIS_SONAME), HIREDIS_MAJOR ? FILE_OF(HIREDIS_MAJOR) : NULL},
      .symbols = symbols};
  if (with_tls) TRY(web_load(err));
  return optional_library_load(&library, err);
}

/* Connecting */

static void *make_bounded_array(const redisReadTask *task, array_length length) {
  const resp_link *link = task->privdata;
  bool is_too_deep = task->parent && task->parent->parent;
  if (!link->takes_arrays || is_too_deep || length > LONGEST_ARRAY) return NULL;
  return link->makers->createArray(task, length);
}

static bool make_reader(resp_link *link) {
  link->reader = hiredis.redisReaderCreate();
  if (!link->reader) return false;
  link->makers = link->reader->fn;
  link->bounded_makers = *link->makers;
  link->bounded_makers.createArray = make_bounded_array;
  link->reader->fn = &link->bounded_makers;
  link->reader->privdata = link;
  return true;
}

static service_answer connect_plainly(resp_link *link, const resp_address *to, service_request *r) {
  int64_t ms = request_ms_left(r) + 1;
  struct timeval timeout = {ms / 1000, ms % 1000 * 1000};
  link->plain = hiredis.redisConnectWithTimeout(to->host, to->port, timeout);
  if (!link->plain || link->plain->err)
    return TROUBLE(r, ANSWER_FAILED, "cannot connect: %s",
                   link->plain ? link->plain->errstr : "out of memory");
  link->fd = link->plain->fd;
  fcntl(link->fd, F_SETFD, FD_CLOEXEC);
  return ANSWER_DONE;
}

service_answer resp_connect(const resp_address *address, service_request *r, resp_link **out) {
  resp_link *link = *out = calloc(1, sizeof *link);
  if (!link || !make_reader(link)) return TROUBLE(r, ANSWER_FAILED, "out of memory");
  if (!address->tls_url) return connect_plainly(link, address, r);
  return tls_connect(address->tls_url, address->ca_file, r, &link->tls, &link->fd);
}

void resp_close(resp_link *link) {
  if (link->reader) hiredis.redisReaderFree(link->reader);
  if (link->plain) hiredis.redisFree(link->plain);
  if (link->tls) tls_close(link->tls);
  free(link);
}

/* Moving bytes */

/* After a call that moved nothing. ANSWER_DONE if it is worth making again. */
static service_answer await(const resp_link *link, ssize_t moved, short readiness,
                            service_request *r) {
  if (moved == 0) return TROUBLE(r, ANSWER_FAILED, "the server closed the connection");
  if (errno != EAGAIN && errno != EINTR)
    return TROUBLE(r, ANSWER_FAILED, "the connection failed: %m");
  int64_t ms = min64(request_ms_left(r), LONGEST_POLL_MS);
  poll(&(struct pollfd){.fd = link->fd, .events = readiness}, 1, (int)ms);
  return ms ? ANSWER_DONE : ANSWER_LATE;
}

static service_answer send_all(const resp_link *link, const char *data, size_t size,
                               service_request *r) {
  service_answer answer = ANSWER_DONE;
  for (size_t done = 0; done < size && answer == ANSWER_DONE;) {
    ssize_t moved = link->tls
                        ? tls_send(link->tls, data + done, size - done)
                        : send(link->fd, data + done, size - done, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (moved > 0)
      done += (size_t)moved;
    else
      answer = await(link, moved, POLLOUT, r);
  }
  return answer;
}

service_answer resp_send(resp_link *link, resp_command command, service_request *r) {
  int count = 0;
  for (; command.words[count]; count++)
    if (!command.sizes[count]) command.sizes[count] = strlen(command.words[count]);
  char *text;
  long long size = hiredis.redisFormatCommandArgv(&text, count, command.words, command.sizes);
  if (size < 0) return TROUBLE(r, ANSWER_FAILED, "out of memory");
  service_answer answer = send_all(link, text, (size_t)size, r);
  hiredis.redisFreeCommand(text);
  return answer;
}

/* Gives the reader more, and counts it against `room`. */
static service_answer feed(const resp_link *link, size_t *room, service_request *r) {
  char chunk[CHUNK_BYTES];
  if (!*room) return TROUBLE(r, ANSWER_UNFIT, "a reply is too large");
  size_t size = *room < sizeof chunk ? *room : sizeof chunk;
  ssize_t moved =
      link->tls ? tls_receive(link->tls, chunk, size) : recv(link->fd, chunk, size, MSG_DONTWAIT);
  if (moved <= 0) return await(link, moved, POLLIN, r);
  *room -= (size_t)moved;
  request_advance(r, (size_t)moved);
  if (hiredis.redisReaderFeed(link->reader, chunk, (size_t)moved) != REDIS_OK)
    return TROUBLE(r, ANSWER_UNFIT, "out of memory");
  return request_ms_left(r) ? ANSWER_DONE : ANSWER_LATE;
}

service_answer resp_receive(resp_link *link, service_request *r, redisReply **out) {
  link->takes_arrays = r->verb == VERB_COUNT;
  for (size_t room = r->most_bytes + FRAMING_BYTES;;) {
    void *reply = NULL;
    if (hiredis.redisReaderGetReply(link->reader, &reply) != REDIS_OK)
      return TROUBLE(r, ANSWER_FAILED, "a reply is not in Redis's protocol");
    *out = reply;
    if (reply) return ANSWER_DONE;
    service_answer answer = feed(link, &room, r);
    if (answer != ANSWER_DONE) return answer;
  }
}

void resp_free(redisReply *reply) {
  hiredis.freeReplyObject(reply);
}
