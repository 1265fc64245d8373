/* Telling an operator whether the shared tier works, and what it holds. */
#include "base/clock.h"
#include "cache/shared/tier.h"

enum { LARGEST_PAGE = 4 << 20, TRIAL_LIFETIME_MS = 600000 };

static service_answer send_once(shared_tier *t, service_request *r) {
  bool has_body = r->verb == VERB_PUT || r->verb == VERB_CREATE;
  service_answer answer = tier_send(t, r, has_body ? &(store_entry){0} : NULL);
  bytes_free(&r->reply);
  return answer;
}

/* The second request has its connection ready. */
static kiln_status time_round_trip(shared_tier *t, double *ms, kiln_error *err) {
  for (int i = 0; i < 2; i++) {
    service_request r = {.verb = VERB_GET, .object = {.key = object_for_trial().key}};
    int64_t start_ns = clock_ns();
    if (send_once(t, &r) >= ANSWER_REFUSED)
      return FAIL(err, KILN_IO_ERROR, "%s", r.trouble.message);
    *ms = clock_ms_since(start_ns);
  }
  return KILN_OK;
}

static bool can_lease(shared_tier *t) {
  const service_request trial = {
      .verb = VERB_CREATE, .object = object_for_trial(), .lifetime_ms = TRIAL_LIFETIME_MS};
  service_request first = trial, second = trial;
  if (t->store.read_only || send_once(t, &first) != ANSWER_DONE) return false;
  bool is_exclusive = send_once(t, &second) == ANSWER_PRESENT;
  send_once(t, &(service_request){.verb = VERB_REMOVE, .object = trial.object});
  return is_exclusive;
}

static kiln_status survey(shared_tier *t, shared_survey *out, kiln_error *err) {
  const kiln_error *obstacle = tier_obstacle(t);
  if (obstacle) return FAIL(err, KILN_IO_ERROR, "%s", obstacle->message);
  out->keys = t->keys.count;
  TRY(time_round_trip(t, &out->round_trip_ms, err));
  out->can_lease = can_lease(t);
  service_request count = {.verb = VERB_COUNT, .most_bytes = LARGEST_PAGE};
  out->is_counted = send_once(t, &count) == ANSWER_DONE;
  out->entries = out->is_counted ? count.entries : 0;
  out->bytes = out->is_counted ? count.entry_bytes : 0;
  return KILN_OK;
}

kiln_status shared_examine(store *s, shared_survey *out, kiln_error *err) {
  shared_tier *t = (shared_tier *)s;
  *out = (shared_survey){0};
  kiln_status status = survey(t, out, err);
  if (status != KILN_OK) error_prefix(err, "shared cache %s", t->settings.url);
  return status;
}
