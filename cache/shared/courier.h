/* Carries requests to a service on threads of its own, and retries those that fail at once.
 *
 * A name lookup or a network file system can block for ever, and cannot be interrupted. So the
 * sender only waits until the request's deadline, and then leaves the thread to its fate. */
#pragma once

#include "cache/shared/service.h"

typedef struct courier courier;

/* Takes the service, also if it fails. */
kiln_status courier_create(service *s, courier **out, kiln_error *err);
/* Stops it. The last of its threads frees it. Accepts NULL. */
void courier_release(courier *c);

/* Consumes the request's body, and sets its deadline. The caller frees its reply. */
service_answer courier_send(courier *c, service_request *r);

/* From now on every request is withheld, those under way too. */
void courier_stop(courier *c);
/* For a forked child, which has none of the threads and must not touch their connections. */
void courier_forget_threads(courier *c);
