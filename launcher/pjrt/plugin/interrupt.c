#include "launcher/pjrt/plugin/interrupt.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static struct sigaction earlier;
static kiln_cancellation interruption;
static int depth; /* of the main thread's executions */

static void on_interrupt(int number, siginfo_t *info, void *machine) {
  if (earlier.sa_flags & SA_SIGINFO)
    earlier.sa_sigaction(number, info, machine);
  else
    earlier.sa_handler(number);
  kiln_cancel(&interruption);
}

static void install(void) {
  if (sigaction(SIGINT, NULL, &earlier)) return;
  if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) return;
  struct sigaction ours = earlier;
  ours.sa_flags |= SA_SIGINFO;
  ours.sa_sigaction = on_interrupt;
  sigaction(SIGINT, &ours, NULL);
}

void interrupts_watch(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, install);
}

static bool is_main_thread(void) {
  static _Thread_local enum { UNKNOWN, MAIN, OTHER } role;
  if (role == UNKNOWN) role = gettid() == getpid() ? MAIN : OTHER;
  return role == MAIN;
}

const kiln_cancellation *interruptible_begin(void) {
  if (!is_main_thread()) return NULL;
  if (!depth++) atomic_store_explicit(&interruption.is_cancelled, 0, memory_order_relaxed);
  return &interruption;
}

void interruptible_end(void) {
  if (is_main_thread()) depth--;
}
