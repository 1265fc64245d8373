/* What HTTP and S3 have in common, and all of kiln's use of libcurl. */
#pragma once

#include <sys/types.h>

#include "cache/shared/service.h"

/* The first member of such a service's own struct. Empty texts are not used. */
typedef struct web_service {
  service service;
  bytes base;           /* the URL that objects' names follow, with its last slash */
  bytes user, password; /* for Basic authentication, or to sign with */
  bytes signing;        /* "aws:amz:REGION:s3" */
  bytes headers[2];     /* for every request */
  bytes ca_file;
} web_service;

/* A zeroed struct of `size` bytes, with the common functions in place. NULL for want of memory. */
web_service *web_create(size_t size, const char *ca_file);
/* Whether filling it in ran out of memory. */
kiln_status web_check(const web_service *w, kiln_error *err);

/* The request's own method, on `base` followed by `name`. ANSWER_DONE if the server answered at
 * all, and then *status says how and the request's reply holds the body. */
service_answer web_ask(const web_service *w, void **connection, service_request *r,
                       const char *name, long *status);
/* The same with any method and URL. A PUT sends the request's body. */
service_answer web_exchange(const web_service *w, void **connection, service_request *r,
                            const char *method, const char *address, long *status);
/* What a status means for the request's verb. */
service_answer web_judge(service_request *r, long status);

/* A verified TLS connection that carries another protocol. */
typedef struct tls_stream tls_stream;

kiln_status web_load(kiln_error *err);
/* `address` is "https://host:port". *fd is only for polling. */
service_answer tls_connect(const char *address, const char *ca_file, service_request *r,
                           tls_stream **out, int *fd);
void tls_close(tls_stream *s);
/* As send and recv on a socket that does not block. */
ssize_t tls_send(tls_stream *s, const void *data, size_t size);
ssize_t tls_receive(tls_stream *s, void *data, size_t size);
