/* A connection that speaks Redis's protocol, and all of kiln's use of hiredis. hiredis connects,
 * formats and parses; the bytes move here, so that each reply is bounded in size and time. */
#pragma once

#include <hiredis.h>

#include "cache/shared/service.h"

typedef struct resp_link resp_link;

typedef struct resp_address {
  const char *host;
  int port;
  const char *tls_url; /* "https://host:port", or NULL for plain TCP */
  const char *ca_file;
} resp_address;

kiln_status resp_load(bool with_tls, kiln_error *err);

/* Sets *out as soon as there is something to close, even if it then fails. */
service_answer resp_connect(const resp_address *address, service_request *r, resp_link **out);
void resp_close(resp_link *link);

enum { RESP_MOST_WORDS = 6 };

typedef struct resp_command {
  const char *words[RESP_MOST_WORDS + 1]; /* NULL after the last */
  size_t sizes[RESP_MOST_WORDS];          /* 0 for a word that ends at its NUL */
} resp_command;

/* Several commands may be sent before their replies are read. */
service_answer resp_send(resp_link *link, resp_command command, service_request *r);
/* Sets *out only for ANSWER_DONE; the server's errors are replies like any other. */
service_answer resp_receive(resp_link *link, service_request *r, redisReply **out);
void resp_free(redisReply *reply);
