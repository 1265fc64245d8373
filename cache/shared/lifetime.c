/* Opening the shared tier, its first use, and the ways in which it ends: a close, the process's
 * exit, or a fork. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fork.h"
#include "cache/shared/library.h"
#include "cache/shared/tier.h"
#include "cache/waiting.h"

/* Opening */

static void report_warning(void *state, const char *message) {
  REPORT(((shared_tier *)state)->events, KILN_EVENT_WARNING, .message = message);
}

/* This has a warning of its own, since it is no passing trouble and must not hide one. */
static void report_forgery(void *state, store_key key) {
  shared_tier *t = state;
  kiln_error e;
  error_set(
      &e, KILN_IO_ERROR,
      "shared cache %.400s: an entry is damaged, too large or signed with an unknown key, and "
      "is not loaded",
      t->settings.url);
  REPORT(t->events, KILN_EVENT_DAMAGE, .key = &key.digest, .message = e.message);
  if (!atomic_exchange(&t->has_warned_of_forgery, true)) report_warning(t, e.message);
}

/* A later chdir must not change which file is meant. */
static void make_absolute(char path[FLAG_TEXT_BYTES]) {
  char folder[PATH_MAX], whole[FLAG_TEXT_BYTES];
  if (!*path || *path == '/' || !getcwd(folder, sizeof folder)) return;
  if (snprintf(whole, sizeof whole, "%s/%s", folder, path) < FLAG_TEXT_BYTES)
    memcpy(path, whole, sizeof whole);
}

static kiln_status find_service(shared_tier *t, const char *text, kiln_error *err) {
  url parsed;
  service_options options = {&parsed, t->settings.ca_file, t->settings.read_only};
  kiln_error failure;
  kiln_status status = url_parse(text, &parsed, &failure);
  if (status == KILN_OK) status = service_create(&options, &t->service, &failure);
  if (status == KILN_OK) return courier_create(t->service, &t->courier, err);
  if (status != KILN_UNSUPPORTED) return FAIL(err, status, "--shared-cache: %s", failure.message);
  t->obstacle = failure;
  return KILN_OK;
}

kiln_status shared_open(const shared_flags *settings, events *hub, store **out, kiln_error *err) {
  shared_tier *t = calloc(1, sizeof *t);
  if (!t) return FAIL_NO_MEMORY(err);
  t->store = (store){.ops = &tier_ops,
                     .observer = {.warn = report_warning, .damaged = report_forgery, .state = t},
                     .read_only = settings->read_only,
                     .is_remote = true,
                     .lease_timeout_ms = settings->lease_ms,
                     .longest_wait_ms = settings->wait_ms};
  t->settings = *settings;
  flags_show_url(settings->url, t->settings.url, sizeof t->settings.url);
  make_absolute(t->settings.key_file);
  make_absolute(t->settings.ca_file);
  t->events = hub;
  t->outbox = EMPTY_OUTBOX;
  t->generation = fork_generation();
  pthread_mutex_init(&t->start_lock, NULL);
  kiln_status status = find_service(t, settings->url, err);
  if (status == KILN_OK)
    *out = &t->store;
  else
    free(t);
  return status;
}

/* The process's exit, which may come without a close */

static pthread_mutex_t started_lock = PTHREAD_MUTEX_INITIALIZER;
static shared_tier *started;

/* Leaves no thread that could still report an event. */
static void finish(shared_tier *t) {
  shared_flush(&t->store);
  courier_stop(t->courier);
  outbox_drain(&t->outbox, INT64_MAX);
}

static void finish_all(void) {
  pthread_mutex_lock(&started_lock);
  for (; started; started = started->next_started) finish(started);
  pthread_mutex_unlock(&started_lock);
}

/* Exit handlers run latest first, and this one must run before those of the libraries. */
static void remember(shared_tier *t) {
  static int libraries_covered = -1;
  pthread_mutex_lock(&started_lock);
  int libraries = optional_libraries_loaded();
  if (libraries != libraries_covered && atexit(finish_all) == 0) libraries_covered = libraries;
  t->next_started = started;
  started = t;
  pthread_mutex_unlock(&started_lock);
}

/* False if it never started, or the exit has finished it. */
static bool forget(shared_tier *t) {
  pthread_mutex_lock(&started_lock);
  shared_tier **link = &started;
  while (*link && *link != t) link = &(*link)->next_started;
  bool was_there = *link;
  if (was_there) *link = t->next_started;
  pthread_mutex_unlock(&started_lock);
  return was_there;
}

/* The first use */

static kiln_status start(shared_tier *t, kiln_error *err) {
  if (*t->settings.key_file)
    TRY(keyring_read(t->settings.key_file, &t->keys, err));
  else if (!t->settings.trust)
    return FAIL(err, KILN_INVALID_ARGUMENT,
                "refused, since its entries are machine code and there is no "
                "--shared-cache-key-file to check them with (--shared-cache-trust does without)");
  return t->service->prepare ? t->service->prepare(t->service, err) : KILN_OK;
}

/* The parent finishes its own writes, and keeps its connections. */
static void notice_fork(shared_tier *t) {
  if (t->generation == fork_generation()) return;
  t->generation = fork_generation();
  t->outbox = EMPTY_OUTBOX;
  t->queued_bytes = 0;
  if (t->courier) courier_forget_threads(t->courier);
}

const kiln_error *tier_obstacle(shared_tier *t) {
  pthread_mutex_lock(&t->start_lock);
  notice_fork(t);
  bool is_new = !t->has_started && t->service && start(t, &t->obstacle) == KILN_OK;
  t->has_started = true;
  pthread_mutex_unlock(&t->start_lock);
  if (is_new) remember(t);
  return t->obstacle.status == KILN_OK ? NULL : &t->obstacle;
}

/* Ending */

bool shared_flush(store *s) {
  shared_tier *t = (shared_tier *)s;
  pthread_mutex_lock(&t->start_lock);
  notice_fork(t);
  pthread_mutex_unlock(&t->start_lock);
  int64_t patience_ms = t->health.is_down ? 0 : t->settings.flush_ms;
  outbox_drain(&t->outbox, clock_ns() + patience_ms * NS_PER_MS);
  bool is_behind = t->queued_bytes;
  if (is_behind) tier_warn(t, "not every entry was written within --shared-cache-flush-ms");
  return !atomic_exchange(&t->has_lost_entry, false) && !is_behind;
}

void shared_close(store *s) {
  shared_tier *t = (shared_tier *)s;
  notice_fork(t);
  if (forget(t)) finish(t);
  outbox_drain(&t->outbox, INT64_MAX);
  courier_release(t->courier);
  explicit_bzero(&t->keys, sizeof t->keys);
  pthread_mutex_destroy(&t->start_lock);
  free(t);
}
