#include "python/native/errors.h"

#include <stdatomic.h>

bool raise_status(kiln_status status, const char *message) {
  PyObject *make = import_name("kiln._errors", "of_status");
  PyObject *error = make ? PyObject_CallFunction(make, "iN", status, text_object(message)) : NULL;
  if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
  Py_XDECREF(error);
  Py_XDECREF(make);
  return false;
}

void note_position(const char *what, size_t index) {
  PyObject *type, *error, *traceback;
  PyErr_Fetch(&type, &error, &traceback);
  PyErr_NormalizeException(&type, &error, &traceback);
  Py_XDECREF(
      PyObject_CallMethod(error, "add_note", "N", PyUnicode_FromFormat("in %s %zu", what, index)));
  PyErr_Restore(type, error, traceback);
}

typedef struct warning {
  struct warning *earlier;
  char message[];
} warning;

static warning *_Atomic latest;

void keep_warning(void *state, const kiln_event_info *event) {
  (void)state;
  size_t size = strlen(event->message) + 1;
  warning *kept = malloc(sizeof *kept + size);
  if (!kept) return;
  memcpy(kept->message, event->message, size);
  kept->earlier = latest;
  while (!atomic_compare_exchange_weak(&latest, &kept->earlier, kept)) continue;
}

static bool issue_in_order(warning *last) {
  if (!last) return true;
  bool is_fine = issue_in_order(last->earlier) &&
                 PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "kiln: %s", last->message) == 0;
  free(last);
  return is_fine;
}

bool issue_warnings(void) {
  return !latest || issue_in_order(atomic_exchange(&latest, NULL));
}
