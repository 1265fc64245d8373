#include "base/fork.h"

#include <pthread.h>

/* Written only while the child has one thread. */
static uint32_t generation;

static void begin_generation(void) {
  generation++;
}

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, begin_generation);
}

uint32_t fork_generation(void) {
  return generation;
}
