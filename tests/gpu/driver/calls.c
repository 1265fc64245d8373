/* What all of the driver's functions share: the lock, counts, injected failures and handles. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/gpu/driver/driver.h"

pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER;

void stand_in_misuse(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("the stand-in driver was misused: ", stderr);
  vfprintf(stderr, format, arguments);
  fputs("\n", stderr);
  va_end(arguments);
  abort();
}

void *allocate_zeroed(size_t size) {
  void *block = calloc(1, size + 1);
  if (!block) abort();
  return block;
}

long setting(const char *variable, long otherwise) {
  const char *text = getenv(variable);
  return text ? strtol(text, NULL, 10) : otherwise;
}

/* Counts and failures */

static struct counter {
  const char *name;
  long calls;
} counters[128];

static struct {
  char name[64];
  int skipped;
  cu_result code;
} doom;

static struct counter *counter_of(const char *name) {
  struct counter *c = counters;
  while (c->name && c->name != name && strcmp(c->name, name) != 0) c++;
  return c;
}

cu_result call_count(const char *name) {
  struct counter *c = counter_of(name);
  *c = (struct counter){name, c->calls + 1};
  if (strcmp(name, doom.name) != 0 || doom.skipped--) return CU_OK;
  doom.name[0] = '\0';
  return doom.code;
}

cu_result stand_in_note(const char *name) {
  pthread_mutex_lock(&driver_lock);
  cu_result code = call_count(name);
  pthread_mutex_unlock(&driver_lock);
  return code;
}

void stand_in_fail(const char *name, int skipped, cu_result code) {
  pthread_mutex_lock(&driver_lock);
  snprintf(doom.name, sizeof doom.name, "%s", name ? name : "");
  doom.skipped = skipped;
  doom.code = code;
  pthread_mutex_unlock(&driver_lock);
}

bool stand_in_will_fail(void) {
  return *doom.name;
}

long stand_in_calls(const char *name) {
  pthread_mutex_lock(&driver_lock);
  long calls = counter_of(name)->calls;
  pthread_mutex_unlock(&driver_lock);
  return calls;
}

static _Atomic pid_t process; /* that started the driver */

__attribute__((constructor)) static void read_environment(void) {
  process = getpid();
  const char *text = getenv("STAND_IN_FAIL");
  if (!text) return;
  int length = (int)strcspn(text, " ");
  snprintf(doom.name, sizeof doom.name, "%.*s", length, text);
  char *rest;
  doom.skipped = (int)strtol(text + length, &rest, 10);
  doom.code = (cu_result)strtol(rest, NULL, 10);
}

__attribute__((destructor)) static void write_counts(void) {
  const char *path = getenv("STAND_IN_COUNTS");
  FILE *file = path && getpid() == process ? fopen(path, "w") : NULL;
  if (!file) return;
  for (const struct counter *c = counters; c->name; c++)
    fprintf(file, "%s %ld\n", c->name, c->calls);
  fclose(file);
}

/* Calls */

static const char *function_at_hand;

static bool lets_go(const char *name) {
  return strstr(name, "Destroy") || strstr(name, "Free") || strstr(name, "Unload");
}

/* After a fault, things may still be let go of, so that the host's memory does not leak. */
cu_result call_begin(const char *name, call_needs needs) {
  if (!is_initialised()) process = getpid();
  if (getpid() != process) stand_in_misuse("%s in a forked child", name);
  pthread_mutex_lock(&driver_lock);
  function_at_hand = name;
  cu_result code = call_count(name);
  if (needs != NEEDS_NOTHING && !is_initialised()) return NOT_INITIALISED;
  if (code || needs != NEEDS_CONTEXT) return code;
  if (!current_context()) stand_in_misuse("%s with no current context", name);
  return current_context()->fault && !lets_go(name) ? current_context()->fault : CU_OK;
}

void call_end(const cu_result *unused) {
  (void)unused;
  pthread_mutex_unlock(&driver_lock);
}

/* Handles */

static handle *handles;

void *handle_create(const char *kind, size_t size) {
  handle *h = allocate_zeroed(size);
  *h = (handle){handles, kind, current_context(), true};
  return handles = h;
}

void handle_check(const void *h, const char *kind) {
  const handle *given = h;
  if (!given || strcmp(given->kind, kind) != 0 || !given->is_live)
    stand_in_misuse("%s was not given a live %s", function_at_hand, kind);
  if (given->context != current_context())
    stand_in_misuse("%s was given a %s of another context", function_at_hand, kind);
}

void handle_destroy(void *h, const char *kind) {
  handle_check(h, kind);
  ((handle *)h)->is_live = false;
}

void handles_check_none(cu_context c) {
  for (handle *h = handles; h; h = h->next) {
    if (h->context != c || !h->is_live) continue;
    if (!c->fault) stand_in_misuse("a %s has leaked", h->kind);
    h->is_live = false;
  }
}
