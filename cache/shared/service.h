/* The one interface to the services that operators run. A service moves the bytes of named objects,
 * and knows nothing of seals, leases, retries or threads. */
#pragma once

#include "base/bytes.h"
#include "cache/shared/object.h"
#include "cache/shared/url.h"

typedef enum request_verb {
  VERB_GET,
  VERB_PUT,
  VERB_CREATE, /* a put, unless the object exists */
  VERB_REMOVE,
  VERB_COUNT, /* the entries */
} request_verb;

typedef enum service_answer {
  ANSWER_DONE,
  ANSWER_ABSENT,  /* to a get; or to a count, from a service that cannot list */
  ANSWER_PRESENT, /* to a create */
  /* These also describe the request's trouble: */
  ANSWER_UNFIT,   /* the object is too large, or of the wrong sort */
  ANSWER_REFUSED, /* and would be again */
  ANSWER_FAILED,  /* in a way that may pass */
  ANSWER_LATE,
  ANSWER_WITHHELD, /* kiln did not send it, or no longer wants the answer */
} service_answer;

typedef struct service_request {
  request_verb verb;
  object_id object;
  bytes body;          /* of a put or a create */
  int64_t lifetime_ms; /* after which the service may drop that; 0 to leave it to the service */
  size_t most_bytes;   /* of a reply */
  int64_t patience_ns; /* for silence */
  _Atomic int64_t deadline_ns;
  /* What the service writes: */
  bytes reply;
  uint64_t entries, entry_bytes;
  kiln_error trouble;
} service_request;

/* Describes a request's trouble, and yields its answer. No secret may enter the description. */
#define TROUBLE(request, answer, ...)                                                              \
  (error_set(&(request)->trouble, KILN_IO_ERROR, __VA_ARGS__), answer)

/* A transfer is given this long for each byte, which makes a megabyte a second the slowest. */
enum { TRANSFER_NS_PER_BYTE = 1000 };

/* Puts the deadline off for bytes that arrived, though never by more than the patience. */
void request_advance(service_request *r, size_t size);
/* Starts the patience afresh, for the next step of a count. */
void request_restart(service_request *r);
/* Once this is 0 nobody waits for the answer, and the service should give up. */
int64_t request_ms_left(const service_request *r);

typedef struct service service;

/* The first member of a service's own struct, which does not change once it is made. */
struct service {
  /* Loads its libraries, before any request. May be NULL. */
  kiln_status (*prepare)(const service *s, kiln_error *err);
  /* Runs on a thread that may block and takes no signals. *connection is that thread's: NULL at
   * first, and then whatever this left there. */
  service_answer (*perform)(service *s, void **connection, service_request *r);
  void (*disconnect)(void *connection);
  /* Frees what the struct points to. May be NULL. */
  void (*clear)(service *s);
  bool may_overwrite; /* in a create that it answers with ANSWER_PRESENT */
};

typedef struct service_options {
  const url *url;
  const char *ca_file; /* absolute, or "" for the system's certificates */
  bool read_only;
} service_options;

/* Chooses by the scheme, and contacts nothing. KILN_UNSUPPORTED if the build lacks a library. */
kiln_status service_create(const service_options *options, service **out, kiln_error *err);
/* Accepts NULL. */
void service_free(service *s);

/* Each sets *out as soon as there is something to free, even if it then fails. */
typedef kiln_status service_maker(const service_options *options, service **out, kiln_error *err);
service_maker file_service_create, redis_service_create, http_service_create, s3_service_create;
