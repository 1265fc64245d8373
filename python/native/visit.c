#include "python/native/visit.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "python/native/errors.h"
#include "python/native/interrupt.h"

enum { NAP_NS = 200 * 1000, MOST_NAPS_AT_EXIT = 50 * 1000 };

static atomic_int visitors;
static kiln_cancellation *at_exit;
static pthread_t main_thread;
static int forks_pending; /* under the GIL */
static _Thread_local bool is_forking;

static void nap(void) {
  nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
}

/* False if a signal's handler raises. */
static bool let_others_run(void) {
  PyThreadState *thread = PyEval_SaveThread();
  nap();
  PyEval_RestoreThread(thread);
  return PyErr_CheckSignals() == 0;
}

bool visit_begin(visit *v) {
  for (;;) {
    v->cancellation = pthread_equal(pthread_self(), main_thread) ? interrupt_arm() : at_exit;
    if (!v->cancellation) return false;
    if (!forks_pending || is_forking) break;
    if (!let_others_run()) return false;
  }
  visitors++;
  v->thread = PyEval_SaveThread();
  return true;
}

bool visit_end(visit *v, kiln_status status) {
  visitors--;
  PyEval_RestoreThread(v->thread);
  if (status == KILN_CANCELLED && PyErr_CheckSignals() != 0) return false;
  return issue_warnings() && succeeded(status, &v->err);
}

static PyObject *before_fork(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(arguments)) {
  forks_pending++;
  is_forking = true;
  while (visitors)
    if (!let_others_run()) return NULL;
  return new_none();
}

static PyObject *resume_parent(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(arguments)) {
  forks_pending -= is_forking;
  is_forking = false;
  return new_none();
}

static PyObject *begin_child(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(arguments)) {
  visitors = forks_pending = 0;
  is_forking = false;
  main_thread = pthread_self();
  return new_none();
}

static bool hook_into_fork(PyMethodDef *hook) {
  PyObject *enlist = import_name("os", "register_at_fork");
  PyObject *nothing = enlist ? PyTuple_New(0) : NULL;
  PyObject *keywords =
      nothing ? Py_BuildValue("{sN}", hook->ml_name, PyCFunction_New(hook, NULL)) : NULL;
  PyObject *outcome = keywords ? PyObject_Call(enlist, nothing, keywords) : NULL;
  bool is_done = outcome != NULL;
  Py_XDECREF(outcome);
  Py_XDECREF(keywords);
  Py_XDECREF(nothing);
  Py_XDECREF(enlist);
  return is_done;
}

/* Daemon threads may still be in kiln, and LLVM's destructors are about to run. The wait is bounded
 * because a plugin's work cannot be cancelled. */
static void see_visitors_out(void) {
  kiln_cancel(at_exit);
  for (int naps = 0; visitors && naps < MOST_NAPS_AT_EXIT; naps++) nap();
}

static bool find_main_thread(void) {
  PyObject *find = import_name("threading", "main_thread");
  PyObject *thread = find ? PyObject_CallNoArgs(find) : NULL;
  PyObject *ident = thread ? PyObject_GetAttrString(thread, "ident") : NULL;
  if (ident) main_thread = PyLong_AsUnsignedLong(ident);
  Py_XDECREF(ident);
  Py_XDECREF(thread);
  Py_XDECREF(find);
  return !PyErr_Occurred();
}

bool visits_prepare(void) {
  static PyMethodDef hooks[] = {{"before", before_fork, METH_NOARGS, NULL},
                                {"after_in_parent", resume_parent, METH_NOARGS, NULL},
                                {"after_in_child", begin_child, METH_NOARGS, NULL}};
  for (size_t i = 0; i < sizeof hooks / sizeof *hooks; i++)
    if (!hook_into_fork(&hooks[i])) return false;
  Py_AtExit(see_visitors_out);
  kiln_error err;
  return find_main_thread() && succeeded(kiln_cancellation_create(&at_exit, &err), &err);
}
