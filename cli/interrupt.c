#include "cli/interrupt.h"

#include <signal.h>
#include <unistd.h>

enum { GRACE_SECONDS = 2 };

static kiln_cancellation *_Atomic cancellation;

static void give_up(int signal_number) {
  (void)signal_number;
  static const char message[] = "kiln: interrupted\n";
  (void)!write(STDERR_FILENO, message, sizeof message - 1);
  _exit(EXIT_INTERRUPTED);
}

static void cancel(int signal_number) {
  if (!cancellation || kiln_is_cancelled(cancellation)) give_up(signal_number);
  kiln_cancel(cancellation);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, NULL);
  alarm(GRACE_SECONDS);
}

/* A shell has its background jobs ignore the signal, and they stay that way. */
kiln_status interrupts_catch(kiln_error *err) {
  kiln_cancellation *made;
  TRY(kiln_cancellation_create(&made, err));
  cancellation = made;
  struct sigaction before;
  if (sigaction(SIGINT, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
    sigaction(SIGINT, &(struct sigaction){.sa_handler = cancel}, NULL);
  return KILN_OK;
}

void interrupts_release(void) {
  kiln_cancellation *made = cancellation;
  cancellation = NULL;
  kiln_cancellation_release(made);
}

const kiln_cancellation *interruption(void) {
  return cancellation;
}
