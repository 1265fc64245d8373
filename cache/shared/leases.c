/* The records of leases, in a service. cache/store.c has the waiter's side of the protocol. */
#include <stdlib.h>

#include "cache/disk/files.h"
#include "cache/shared/tier.h"
#include "cache/ticker.h"
#include "cache/waiting.h"

enum {
  MOST_TURNS = 8,          /* past these the service is to blame, not the holders */
  LIFETIME_IN_LEASES = 60, /* expiry only clears away: waiters replace a holder long before */
};

enum { AT_HOLDER = 0, AT_PROGRESS = 8, RECORD_BYTES = 16 };

/* Progress counts renewals, but for these two values. The first is for a service whose losers may
 * overwrite the winner's record: only the winner goes on to confirm it. */
#define UNCONFIRMED 0
#define SUPERSEDED UINT64_MAX

typedef struct lease_record {
  uint64_t holder, progress;
} lease_record;

/* One lease that this process holds. */
typedef struct tenure {
  chore ending;
  shared_tier *tier;
  store_key key;
  uint32_t turn;
  lease_record record;
  int64_t written_ns;
  bool is_fresh, is_lost;
  ticker ticker;
} tenure;

/* Records */

static service_answer write_record(const tenure *n, request_verb verb, uint32_t turn,
                                   uint64_t progress) {
  uint8_t fields[RECORD_BYTES];
  field_store(fields + AT_HOLDER, 8, n->record.holder);
  field_store(fields + AT_PROGRESS, 8, progress);
  service_request r = {.verb = verb,
                       .object = {n->key, turn + 1},
                       .lifetime_ms = n->tier->store.lease_timeout_ms * LIFETIME_IN_LEASES};
  store_entry contents = {.payload = fields, .payload_size = sizeof fields};
  service_answer answer = tier_ask(n->tier, &r, verb == VERB_REMOVE ? NULL : &contents);
  bytes_free(&r.reply);
  return answer;
}

/* A record that no key vouches for holds nobody up, and an empty one is still being written. */
static service_answer read_record(shared_tier *t, store_key key, uint32_t turn, lease_record *out) {
  service_request r = {.verb = VERB_GET, .object = {key, turn + 1}};
  service_answer answer = tier_ask(t, &r, NULL);
  store_entry contents;
  *out =
      (lease_record){.progress = answer == ANSWER_DONE && !r.reply.size ? UNCONFIRMED : SUPERSEDED};
  if (answer == ANSWER_DONE && seal_open(&t->keys, r.object, &r.reply, &contents) &&
      contents.payload_size == RECORD_BYTES) {
    const uint8_t *fields = contents.payload;
    *out = (lease_record){field_load(fields + AT_HOLDER, 8), field_load(fields + AT_PROGRESS, 8)};
  }
  bytes_free(&r.reply);
  return answer == ANSWER_UNFIT ? ANSWER_DONE : answer;
}

/* The holder */

/* After a silence that a waiter could have timed, such as a stop, the record may be another's. */
static bool is_still_held(tenure *n) {
  if (n->is_lost) return false;
  if (clock_ns() - n->written_ns < n->tier->store.lease_timeout_ms * NS_PER_MS / 2) return true;
  lease_record found;
  service_answer answer = read_record(n->tier, n->key, n->turn, &found);
  if (answer > ANSWER_ABSENT) return false;
  n->is_lost = found.holder != n->record.holder && found.progress != UNCONFIRMED;
  return !n->is_lost;
}

/* The earlier turns are marked, so that latecomers do not time their silence again. */
static void renew(void *state) {
  tenure *n = state;
  if (!is_still_held(n)) return;
  int64_t start_ns = clock_ns();
  if (!n->is_fresh && write_record(n, VERB_PUT, n->turn, ++n->record.progress) == ANSWER_DONE)
    n->written_ns = start_ns;
  n->is_fresh = false;
  for (uint32_t turn = 0; turn < n->turn; turn++) write_record(n, VERB_PUT, turn, SUPERSEDED);
}

static void end_tenure(chore *ending) {
  tenure *n = (tenure *)ending;
  ticker_stop(&n->ticker);
  bool is_held = is_still_held(n);
  for (uint32_t turn = 0; is_held && turn <= n->turn; turn++)
    if (write_record(n, VERB_REMOVE, turn, 0) == ANSWER_REFUSED)
      write_record(n, VERB_PUT, turn, SUPERSEDED);
  free(n);
}

/* It queues behind the entry, so those who see the record go will find that. */
void tier_release(const lease *held) {
  tenure *n = (tenure *)held->handle;
  outbox_post(&n->tier->outbox, &n->ending);
}

static service_answer try_to_hold(shared_tier *t, lease *wanted) {
  tenure *n = malloc(sizeof *n);
  if (!n) return ANSWER_WITHHELD;
  bool is_confirmed = !t->service->may_overwrite;
  *n = (tenure){.ending.run = end_tenure,
                .tier = t,
                .key = wanted->key,
                .turn = wanted->turn,
                .record = {wanted->holder, is_confirmed ? 1 : UNCONFIRMED},
                .written_ns = clock_ns(),
                .is_fresh = is_confirmed};
  service_answer answer = write_record(n, VERB_CREATE, n->turn, n->record.progress);
  if (answer != ANSWER_DONE) {
    free(n);
    return answer;
  }
  wanted->handle = (intptr_t)n;
  ticker_start(&n->ticker, t->store.lease_timeout_ms, renew, n);
  return answer;
}

/* The waiter */

/* Updates the view if the record is there. */
static service_answer watch_record(shared_tier *t, const lease *wanted, lease_view *view) {
  lease_record found;
  service_answer answer = read_record(t, wanted->key, wanted->turn, &found);
  if (answer != ANSWER_DONE) return answer;
  /* A create whose answer was lost, and which was sent again, finds its own record. */
  bool is_own = found.holder == wanted->holder && found.progress != UNCONFIRMED;
  view->is_dead = is_own || found.progress == SUPERSEDED;
  view->is_alive = !view->is_dead;
  /* A superseded record names the successor, who must not be taken for the one replaced. */
  if (view->is_dead || found.progress == UNCONFIRMED) return answer;
  view->holder = found.holder;
  view->progress = found.progress;
  return answer;
}

/* One who knows that the lease is held only reads its record, and when that goes, looks for the
 * entry before trying again. So a crowd of waiters does not end in a crowd of writes. */
static bool claim_or_watch(shared_tier *t, lease *wanted, lease_view *view) {
  bool was_held = view->is_alive;
  if (was_held || t->service->may_overwrite) {
    service_answer answer = watch_record(t, wanted, view);
    if (answer != ANSWER_ABSENT) return answer == ANSWER_DONE;
    *view = (lease_view){0};
    if (was_held) return true;
  }
  service_answer answer = try_to_hold(t, wanted);
  *view = (lease_view){.won = answer == ANSWER_DONE, .is_alive = answer == ANSWER_PRESENT};
  return view->won || view->is_alive;
}

kiln_status tier_claim(lease *wanted, lease_view *view, kiln_error *err) {
  (void)err;
  shared_tier *t = (shared_tier *)wanted->store;
  if (tier_obstacle(t) || wanted->turn == MOST_TURNS || !claim_or_watch(t, wanted, view))
    *view = (lease_view){.is_unavailable = true};
  return KILN_OK;
}
