#include "python/native/interrupt.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#include "python/native/errors.h"

static kiln_cancellation *_Atomic armed;
static void (*pythons_handler)(int signal_number);
static void (*librarys_handler)(int signal_number, siginfo_t *info, void *machine);

static void follow_python(int signal_number) {
  pythons_handler(signal_number);
  kiln_cancel(armed);
}

/* A library may be in front of Python's handler, as kiln's plugin is once JAX has started. */
static void follow_library(int signal_number, siginfo_t *info, void *machine) {
  librarys_handler(signal_number, info, machine);
  kiln_cancel(armed);
}

/* An application's own handler may want the launch to finish, so only the default one counts. */
static bool ask_if_ctrl_c_raises(bool *out) {
  PyObject *module = PyImport_ImportModule("signal");
  PyObject *usual = module ? PyObject_GetAttrString(module, "default_int_handler") : NULL;
  PyObject *current = usual ? PyObject_CallMethod(module, "getsignal", "i", SIGINT) : NULL;
  bool is_known = current != NULL;
  *out = current == usual;
  Py_XDECREF(current);
  Py_XDECREF(usual);
  Py_XDECREF(module);
  return is_known;
}

/* Each of the two above only ever follows one handler, since a second may pass the signal to it. */
static bool may_follow(const struct sigaction *action) {
  if (action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN) return false;
  if (action->sa_flags & SA_SIGINFO) return !librarys_handler;
  return !pythons_handler || action->sa_handler == pythons_handler;
}

static bool take_signal(void) {
  struct sigaction action;
  sigaction(SIGINT, NULL, &action);
  if (!may_follow(&action)) return true;
  bool raises;
  if (!ask_if_ctrl_c_raises(&raises)) return false;
  if (!raises) return true;
  if (action.sa_flags & SA_SIGINFO) {
    librarys_handler = action.sa_sigaction;
    action.sa_sigaction = follow_library;
  } else {
    pythons_handler = action.sa_handler;
    action.sa_handler = follow_python;
  }
  sigaction(SIGINT, &action, NULL);
  return true;
}

/* Each signal.signal, such as a notebook makes for each cell, takes the signal back. A system call
 * would be much of a small launch, so that is checked only once in a tick of the clock. */
static bool keep_signal(void) {
  static struct timespec checked;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  if (now.tv_nsec == checked.tv_nsec && now.tv_sec == checked.tv_sec) return true;
  checked = now;
  return take_signal();
}

/* The handler may be running on another thread, so a spent one is freed only the time after. */
static bool renew(void) {
  static kiln_cancellation *spent;
  kiln_cancellation *fresh;
  kiln_error err;
  if (!succeeded(kiln_cancellation_create(&fresh, &err), &err)) return false;
  kiln_cancellation_release(spent);
  spent = atomic_exchange(&armed, fresh);
  return true;
}

const kiln_cancellation *interrupt_arm(void) {
  if (!keep_signal()) return NULL;
  while (!armed || kiln_is_cancelled(armed))
    if (!renew() || PyErr_CheckSignals() != 0) return NULL;
  return armed;
}
