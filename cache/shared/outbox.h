/* Work that nobody waits for, done in order on one thread, which ends when there is none left. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* The first member of a piece of work's own struct. */
typedef struct chore {
  void (*run)(struct chore *self); /* and frees it */
  struct chore *next;
} chore;

typedef struct outbox {
  pthread_mutex_t lock;
  pthread_cond_t emptied;
  chore *first, *last;
  bool is_working, needs_joining;
  pthread_t thread;
} outbox;

#define EMPTY_OUTBOX ((outbox){PTHREAD_MUTEX_INITIALIZER, .emptied = PTHREAD_COND_INITIALIZER})

/* If no thread can be had, the caller does the work. */
void outbox_post(outbox *o, chore *c);
/* False if the deadline came before all the work was done. */
bool outbox_drain(outbox *o, int64_t deadline_ns);
