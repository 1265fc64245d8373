#include "cache/shared/courier.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/thread.h"
#include "cache/waiting.h"

enum {
  MOST_RETRIES = 2,
  FIRST_RETRY_MS = 10,
  IDLE_MS = 3000, /* then a thread ends, so a running job holds none of the server's connections */
  MOST_STUCK_THREADS = 8,
  FAREWELL_MS = 400,
};

/* A request on its way. It is the sender's to free, or if abandoned its thread's. */
typedef struct parcel {
  struct parcel *next;
  service_request request;
  service_answer answer;
  bool is_answered, is_abandoned;
} parcel;

struct courier {
  service *service;
  pthread_mutex_t lock;
  pthread_cond_t has_work, has_news;
  parcel *waiting;
  int threads;
  int spare;     /* threads without a parcel, less the parcels that wait for one */
  int abandoned; /* parcels that are still under way */
  /* The last to end, which nobody has joined. It joins the one before. */
  pthread_t ended;
  bool has_ended;
  bool is_stopped, is_released;
};

void courier_forget_threads(courier *c) {
  *c = (courier){c->service, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                 .has_news = PTHREAD_COND_INITIALIZER};
}

kiln_status courier_create(service *s, courier **out, kiln_error *err) {
  *out = malloc(sizeof **out);
  if (!*out) {
    service_free(s);
    return FAIL_NO_MEMORY(err);
  }
  (*out)->service = s;
  courier_forget_threads(*out);
  return KILN_OK;
}

static void unlock_and_free_if_unused(courier *c) {
  bool is_unused = c->is_released && !c->threads;
  pthread_mutex_unlock(&c->lock);
  if (!is_unused) return;
  if (c->has_ended) pthread_detach(c->ended);
  service_free(c->service);
  pthread_mutex_destroy(&c->lock);
  free(c);
}

/* The threads */

static void hang_up(service *s, void **connection) {
  if (*connection) s->disconnect(*connection);
  *connection = NULL;
}

static service_answer deliver(service *s, void **connection, service_request *r) {
  for (int retries = 0; request_ms_left(r); retries++) {
    service_answer answer = s->perform(s, connection, r);
    if (answer < ANSWER_UNFIT) return answer;
    hang_up(s, connection); /* it may be in the middle of a reply */
    bytes_free(&r->reply);
    int64_t pause_ns = with_jitter((FIRST_RETRY_MS * NS_PER_MS) << retries);
    if (answer != ANSWER_FAILED || retries == MOST_RETRIES ||
        pause_ns >= request_ms_left(r) * NS_PER_MS)
      return answer;
    sleep_ns(pause_ns);
  }
  return ANSWER_LATE;
}

/* NULL once the thread is not needed. */
static parcel *next_parcel(courier *c) {
  int64_t until_ns = clock_ns() + IDLE_MS * NS_PER_MS;
  while (!c->waiting && !c->is_stopped && wait_until(&c->has_work, &c->lock, until_ns)) continue;
  parcel *p = c->waiting;
  if (p)
    c->waiting = p->next;
  else
    c->spare--;
  return p;
}

static void hand_back(courier *c, parcel *p) {
  c->spare++;
  p->is_answered = true;
  pthread_cond_broadcast(&c->has_news);
  if (!p->is_abandoned) return;
  c->abandoned--;
  bytes_free(&p->request.reply);
  free(p);
}

static void end_thread(courier *c) {
  pthread_mutex_lock(&c->lock);
  pthread_t earlier = c->ended;
  bool has_earlier = c->has_ended;
  c->ended = pthread_self();
  c->has_ended = true;
  c->threads--;
  pthread_cond_broadcast(&c->has_news);
  unlock_and_free_if_unused(c);
  if (has_earlier) pthread_join(earlier, NULL);
}

static void *run(void *state) {
  courier *c = state;
  void *connection = NULL;
  pthread_mutex_lock(&c->lock);
  for (parcel *p; (p = next_parcel(c)); hand_back(c, p)) {
    pthread_mutex_unlock(&c->lock);
    p->answer = deliver(c->service, &connection, &p->request);
    bytes_free(&p->request.body);
    pthread_mutex_lock(&c->lock);
  }
  pthread_mutex_unlock(&c->lock);
  hang_up(c->service, &connection);
  end_thread(c);
  return NULL;
}

/* The senders */

/* No parcel waits behind another, since that would count against the service. */
static bool dispatch(courier *c, parcel *p) {
  if (c->spare) {
    c->spare--;
  } else {
    pthread_t thread;
    if (c->abandoned >= MOST_STUCK_THREADS || !thread_start(&thread, "kiln courier", run, c))
      return false;
    c->threads++;
  }
  p->next = c->waiting;
  c->waiting = p;
  pthread_cond_signal(&c->has_work);
  return true;
}

/* False if it had to abandon the parcel. */
static bool await(courier *c, parcel *p) {
  while (!p->is_answered && !c->is_stopped && request_ms_left(&p->request))
    wait_until(&c->has_news, &c->lock, p->request.deadline_ns);
  if (p->is_answered) return true;
  p->request.deadline_ns = 0;
  p->is_abandoned = true;
  c->abandoned++;
  pthread_cond_broadcast(&c->has_news);
  return false;
}

static service_answer send_locked(courier *c, service_request *r) {
  if (c->is_stopped) return ANSWER_WITHHELD;
  parcel *p = malloc(sizeof *p);
  if (p) *p = (parcel){.request = *r};
  if (!p || !dispatch(c, p)) {
    free(p);
    return TROUBLE(r, ANSWER_FAILED, "there is no thread for a request");
  }
  r->body = (bytes){0};
  if (!await(c, p)) return c->is_stopped ? ANSWER_WITHHELD : ANSWER_LATE;
  *r = p->request;
  service_answer answer = p->answer;
  free(p);
  return answer;
}

service_answer courier_send(courier *c, service_request *r) {
  int64_t start_ns = clock_ns();
  r->deadline_ns = start_ns + r->patience_ns + (int64_t)r->body.size * TRANSFER_NS_PER_BYTE;
  pthread_mutex_lock(&c->lock);
  service_answer answer = send_locked(c, r);
  pthread_mutex_unlock(&c->lock);
  bytes_free(&r->body);
  if (answer != ANSWER_LATE) return answer;
  return TROUBLE(r, answer, "no answer in %" PRId64 " ms", (clock_ns() - start_ns) / NS_PER_MS);
}

/* Idle threads are seen out, since a TLS library cleans up both as they end and at the exit. */
void courier_stop(courier *c) {
  int64_t until_ns = clock_ns() + FAREWELL_MS * NS_PER_MS;
  pthread_mutex_lock(&c->lock);
  c->is_stopped = true;
  pthread_cond_broadcast(&c->has_work);
  pthread_cond_broadcast(&c->has_news);
  while (c->threads > c->abandoned && wait_until(&c->has_news, &c->lock, until_ns)) continue;
  pthread_t last = c->ended;
  bool must_join = c->has_ended;
  c->has_ended = false;
  pthread_mutex_unlock(&c->lock);
  if (must_join) pthread_join(last, NULL);
}

void courier_release(courier *c) {
  if (!c) return;
  courier_stop(c);
  pthread_mutex_lock(&c->lock);
  c->is_released = true;
  unlock_and_free_if_unused(c);
}
