/* Keeping a sick service out of the way. One failure stops all requests, and only a probe in the
 * background brings them back, so an outage costs the application one deadline. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "cache/shared/tier.h"
#include "cache/waiting.h"

enum {
  BACKGROUND_TIMEOUTS = 4, /* the patience where no compile waits for the answer */
  PAUSE_TIMEOUTS = 10,     /* a breaker's first pause */
  LONGEST_FIRST_PAUSE_MS = 60000,
  PROMPT_ANSWERS_PER_TIMEOUT = 5,
  LARGEST_OTHER_REPLY = 4096,
};

void tier_warn(shared_tier *t, const char *format, ...) {
  kiln_error warning;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(warning.message, sizeof warning.message, format, arguments);
  va_end(arguments);
  warning.status = KILN_IO_ERROR;
  error_prefix(&warning, "shared cache %s", t->settings.url);
  store_warn(&t->store, &warning);
}

static bool holds_up_compile(const service_request *r) {
  return r->verb == VERB_GET || r->verb == VERB_CREATE;
}

static void report(const shared_tier *t, const service_request *r, service_answer answer,
                   size_t size, int64_t start_ns) {
  static const char *const verbs[] = {"get", "put", "create", "remove", "count"};
  static const char *const answers[] = {"done",    "absent", "present", "unfit",
                                        "refused", "failed", "late"};
  const digest *key = &r->object.key.digest;
  char text[64];
  snprintf(text, sizeof text, "%s %s: %s, %zu bytes", verbs[r->verb],
           r->object.lease ? "lease" : "entry", answers[answer], size);
  REPORT(t->events, KILN_EVENT_SHARED_REQUEST, .key = key, .message = text, .start_ns = start_ns);
  if (answer >= ANSWER_UNFIT)
    REPORT(t->events, KILN_EVENT_SHARED_ERROR, .key = key, .message = r->trouble.message);
}

static service_answer withhold(service_request *r) {
  bytes_free(&r->body);
  return TROUBLE(r, ANSWER_WITHHELD, "the request was not sent");
}

service_answer tier_send(shared_tier *t, service_request *r, const store_entry *contents) {
  if (contents) seal_object(&t->keys, r->object, contents, &r->body);
  if (r->body.failed) return withhold(r);
  if (!r->most_bytes) r->most_bytes = LARGEST_OTHER_REPLY;
  r->patience_ns =
      t->settings.timeout_ms * NS_PER_MS * (holds_up_compile(r) ? 1 : BACKGROUND_TIMEOUTS);
  size_t sent = r->body.size;
  int64_t start_ns = clock_ns();
  service_answer answer = courier_send(t->courier, r);
  if (answer == ANSWER_WITHHELD) return withhold(r);
  report(t, r, answer, sent ? sent : answer == ANSWER_DONE ? r->reply.size : 0, start_ns);
  return answer;
}

static bool trip(const shared_tier *t, breaker *b) {
  int64_t pause_ms =
      min64((int64_t)t->settings.timeout_ms * PAUSE_TIMEOUTS, LONGEST_FIRST_PAUSE_MS);
  return breaker_trip(b, pause_ms * NS_PER_MS, clock_ns());
}

/* Probes */

typedef struct probe {
  chore chore;
  shared_tier *tier;
} probe;

/* It has longer than a prompt answer, since it must connect first. */
static void run_probe(chore *self) {
  shared_tier *t = ((probe *)self)->tier;
  free(self);
  service_request r = {.verb = VERB_GET, .object = {.key = object_for_trial().key}};
  int64_t start_ns = clock_ns();
  if (tier_send(t, &r, NULL) == ANSWER_ABSENT && clock_ns() - start_ns < r.patience_ns / 2)
    t->health.is_down = false;
  bytes_free(&r.reply);
}

static void probe_if_due(shared_tier *t) {
  probe *p = trip(t, &t->health.of_all) ? malloc(sizeof *p) : NULL;
  if (!p) return;
  *p = (probe){{.run = run_probe}, t};
  outbox_post(&t->outbox, &p->chore);
}

/* Health */

/* A lease is taken only while its entry could be written, or others would wait for nothing. */
static bool is_worth_sending(shared_tier *t, const service_request *r) {
  service_health *h = &t->health;
  if (h->is_down) {
    probe_if_due(t);
    return false;
  }
  int64_t now_ns = clock_ns();
  bool writes_entry = r->verb == VERB_PUT && !r->object.lease;
  if ((writes_entry || r->verb == VERB_CREATE) && breaker_is_open(&h->of_writes, now_ns))
    return false;
  return r->verb != VERB_CREATE || !breaker_is_open(&h->of_leases, now_ns);
}

static void go_down(shared_tier *t, const char *reason) {
  trip(t, &t->health.of_all);
  t->health.is_down = true;
  tier_warn(t, "%s; compiling without it", reason);
}

/* A service that serves entries but not leases is still a cache, so that is worth no warning. */
static void learn_from_trouble(shared_tier *t, const service_request *r, service_answer answer) {
  if (answer == ANSWER_LATE || (r->verb == VERB_GET && !r->object.lease)) {
    go_down(t, r->trouble.message);
  } else if (!r->object.lease) {
    trip(t, &t->health.of_writes);
    tier_warn(t, "cannot write to it: %s", r->trouble.message);
  } else if (holds_up_compile(r)) {
    trip(t, &t->health.of_leases);
  }
}

/* A lease's polls are left out: a crowd of waiters slows them, and would then all compile. */
static void learn_from_delay(shared_tier *t, const service_request *r, int64_t start_ns) {
  if (!holds_up_compile(r) || (r->verb == VERB_GET && r->object.lease)) return;
  int64_t now_ns = clock_ns(), transfer_ns = (int64_t)r->reply.size * TRANSFER_NS_PER_BYTE;
  int64_t prompt_ns = r->patience_ns / PROMPT_ANSWERS_PER_TIMEOUT;
  int64_t excess_ns = max64(now_ns - start_ns - transfer_ns, 0) - prompt_ns;
  if (delay_debt_add(&t->health.delay, excess_ns, now_ns) > r->patience_ns)
    go_down(t, "it keeps taking over a fifth of --shared-cache-timeout-ms to answer");
}

service_answer tier_ask(shared_tier *t, service_request *r, const store_entry *contents) {
  if (!is_worth_sending(t, r)) return withhold(r);
  int64_t start_ns = clock_ns();
  service_answer answer = tier_send(t, r, contents);
  if (answer == ANSWER_WITHHELD) return answer;
  if (answer >= ANSWER_REFUSED)
    learn_from_trouble(t, r, answer);
  else
    learn_from_delay(t, r, start_ns);
  return answer;
}
