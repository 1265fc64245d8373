/* What all stores share: turning trouble into one warning, and waiting for a lease. */
#include "cache/store.h"

#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "cache/waiting.h"

enum {
  SIGNING_MS = 2000, /* a record that stays unsigned this long lost its maker */
  LONGEST_PAUSE_MS = 50,
  FIRST_REMOTE_PAUSE_MS = 10,
  LONGEST_RENEWAL_GAP_MS = 250,
};

void store_entry_free(store_entry *entry) {
  memory_free(entry->description, entry->description_size);
  memory_free(entry->payload, entry->payload_size);
  *entry = (store_entry){0};
}

void store_warn(store *s, const kiln_error *trouble) {
  if (!atomic_exchange(&s->has_warned, true) && s->observer.warn)
    s->observer.warn(s->observer.state, trouble->message);
}

uint64_t store_unique_number(void) {
  static _Atomic uint64_t drawn;
  uint64_t number;
  if (getrandom(&number, sizeof number, GRND_NONBLOCK) != sizeof number)
    number = hash_mix(hash_mix((uint64_t)clock_ns(), (uint64_t)getpid()), drawn++);
  return number | 1;
}

static bool succeeds(store *s, kiln_status status, const kiln_error *err) {
  if (status != KILN_OK) store_warn(s, err);
  return status == KILN_OK;
}

static store_answer look_up(store *s, store_key key, store_entry *out) {
  kiln_error err;
  store_answer answer;
  return succeeds(s, s->ops->get(s, key, out, &answer, &err), &err) ? answer : STORE_MISS;
}

bool store_get(store *s, store_key key, store_entry *out) {
  *out = (store_entry){0};
  if (!s) return false;
  store_answer answer = look_up(s, key, out);
  if (answer == STORE_DAMAGED && s->observer.damaged) s->observer.damaged(s->observer.state, key);
  return answer == STORE_HIT;
}

bool store_put(store *s, store_key key, const store_entry *entry) {
  kiln_error err;
  return s && !s->read_only && succeeds(s, s->ops->put(s, key, entry, &err), &err);
}

/* One waiter's knowledge of one turn. Silence is timed on the waiter's own monotonic clock. */
typedef struct watch {
  lease_view view;
  uint64_t first_holder;
  int64_t changed_ns;
} watch;

typedef enum claim_outcome { CLAIM_WON, CLAIM_WAIT, CLAIM_NEXT_TURN, CLAIM_GIVE_UP } claim_outcome;

static claim_outcome claim(lease *wanted, watch *w) {
  store *s = wanted->store;
  lease_view before = w->view, *view = &w->view;
  kiln_error err;
  if (!succeeds(s, s->ops->claim(wanted, view, &err), &err)) return CLAIM_GIVE_UP;
  if (view->won) return CLAIM_WON;
  if (view->is_unavailable) return CLAIM_GIVE_UP;
  if (view->is_dead || (view->holder && view->holder == wanted->replaced)) return CLAIM_NEXT_TURN;
  /* The first holder let go. If it left no entry, then this one is unlikely to, and queueing for
   * the same failure one at a time would only multiply the wait. */
  if (!w->first_holder) w->first_holder = view->holder;
  if (view->holder && view->holder != w->first_holder) return CLAIM_GIVE_UP;
  if (view->holder != before.holder || view->progress != before.progress)
    w->changed_ns = clock_ns();
  bool is_signed = view->holder || view->is_alive;
  int64_t patience_ms = min64(s->lease_timeout_ms, is_signed ? INT64_MAX : SIGNING_MS);
  return clock_ms_since(w->changed_ns) > (double)patience_ms ? CLAIM_NEXT_TURN : CLAIM_WAIT;
}

/* In proportion to the wait so far, which it therefore lengthens by little. */
static int64_t pause_ns(const store *s, int64_t waited_ms) {
  if (!s->is_remote) return min64(1 + waited_ms / 16, LONGEST_PAUSE_MS) * NS_PER_MS;
  int64_t ms = min64(FIRST_REMOTE_PAUSE_MS + waited_ms / 4, 1 + s->lease_timeout_ms / 4);
  return with_jitter(ms * NS_PER_MS);
}

/* False once the wait has lasted too long. */
static bool pause_after(store *s, int64_t start_ns, lease *outer) {
  int64_t waited_ms = (int64_t)clock_ms_since(start_ns);
  if (s->longest_wait_ms && waited_ms >= s->longest_wait_ms) {
    store_warn(s, &(kiln_error){KILN_IO_ERROR, "gave up waiting for another host's compile"});
    return false;
  }
  for (; outer; outer = outer->outer) lease_renew(outer);
  sleep_ns(pause_ns(s, waited_ms));
  return true;
}

/* A holder puts before it releases, so only a look after the claim is conclusive. A remote store is
 * spared the looks that can hardly hit. */
static bool is_worth_a_look(const lease *wanted, claim_outcome outcome, const lease_view *view) {
  if (view->is_unavailable) return wanted->has_waited;
  return !(wanted->store->is_remote && outcome == CLAIM_WAIT && view->is_alive);
}

bool store_get_or_lease(store *s, store_key key, lease *outer, store_entry *out, lease *held) {
  *held = (lease){.outer = outer};
  if (store_get(s, key, out)) return true;
  if (!s || s->read_only) return false;
  int64_t start_ns = clock_ns();
  lease wanted = {.store = s, .key = key, .holder = store_unique_number(), .outer = outer};
  if (outer && outer->store == s) {
    wanted.holder = outer->holder;
    wanted.replaced = outer->replaced;
  }
  for (watch w = {.changed_ns = start_ns};;) {
    claim_outcome outcome = claim(&wanted, &w);
    if (is_worth_a_look(&wanted, outcome, &w.view) && look_up(s, key, out) == STORE_HIT) {
      if (outcome == CLAIM_WON) lease_release(&wanted);
      return true;
    }
    switch (outcome) {
    case CLAIM_WON: *held = wanted; return false;
    case CLAIM_GIVE_UP: return false;
    case CLAIM_WAIT:
      held->has_waited = wanted.has_waited = true;
      if (!pause_after(s, start_ns, outer)) return false;
      break;
    case CLAIM_NEXT_TURN:
      wanted.turn++;
      wanted.replaced = w.view.holder;
      w = (watch){.changed_ns = clock_ns()};
      break;
    }
  }
}

void lease_renew(lease *held) {
  store *s = held->store;
  if (!s || !s->ops->renew) return;
  int64_t now_ns = clock_ns(), last_ns = held->renewed_ns;
  int64_t gap_ms = min64(s->lease_timeout_ms / 8, LONGEST_RENEWAL_GAP_MS);
  if (now_ns - last_ns >= gap_ms * NS_PER_MS &&
      atomic_compare_exchange_strong(&held->renewed_ns, &last_ns, now_ns))
    s->ops->renew(held, (uint64_t)now_ns);
}

void lease_release(lease *held) {
  if (held->store) held->store->ops->release(held);
  *held = (lease){0};
}
