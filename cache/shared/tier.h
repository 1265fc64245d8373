/* What the parts of the shared tier have in common. */
#pragma once

#include "cache/shared.h"
#include "cache/shared/breaker.h"
#include "cache/shared/courier.h"
#include "cache/shared/outbox.h"
#include "cache/shared/seal.h"

/* What a process has learnt of the service. Each breaker also holds back what those after it do. */
typedef struct service_health {
  breaker of_all, of_writes, of_leases;
  atomic_bool is_down; /* until a probe finds otherwise */
  delay_debt delay;
} service_health;

typedef struct shared_tier {
  store store;
  shared_flags settings; /* with absolute paths, and a URL that is fit to show */
  events *events;
  service *service; /* the courier's; NULL if this build cannot reach it */
  courier *courier;

  /* Set at the first use: */
  pthread_mutex_t start_lock;
  bool has_started;
  uint32_t generation;
  kiln_error obstacle; /* KILN_OK unless it cannot be used */
  keyring keys;
  struct shared_tier *next_started;

  service_health health;
  outbox outbox;
  atomic_size_t queued_bytes;
  atomic_bool has_lost_entry, has_warned_of_forgery;
} shared_tier;

/* lifetime.c */

/* Starts it if need be, also afresh in a forked child. NULL unless something keeps it from use. */
const kiln_error *tier_obstacle(shared_tier *t);

/* requests.c */

/* Gives the store's one warning, unless it has been given. */
void tier_warn(shared_tier *t, const char *format, ...) PRINTF_LIKE(2);

/* Sends a request whatever the service's health, and reports its events. A put or a create seals
 * `contents`, unless that is NULL and the request has its body. The caller frees the reply. */
service_answer tier_send(shared_tier *t, service_request *r, const store_entry *contents);
/* The same, but withholds what the service is unlikely to serve, and learns from the answer. */
service_answer tier_ask(shared_tier *t, service_request *r, const store_entry *contents);

/* leases.c */

kiln_status tier_claim(lease *wanted, lease_view *view, kiln_error *err);
void tier_release(const lease *held);

/* entries.c */

extern const store_ops tier_ops;
