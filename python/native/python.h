/* Python's stable ABI, so that one build serves 3.11 and all later versions. This comes before any
 * other header. */
#pragma once

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdlib.h>
#include <string.h>

#include "kiln/kiln.h"

/* For a PyMethodDef whose function takes keywords. */
#define AS_METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* Py_RETURN_NONE in later versions' headers takes no reference, which 3.11 needs. */
static inline PyObject *new_none(void) {
  return Py_NewRef(Py_None);
}

/* A new reference to `module`.`name`. */
static inline PyObject *import_name(const char *module, const char *name) {
  PyObject *imported = PyImport_ImportModule(module);
  PyObject *found = imported ? PyObject_GetAttrString(imported, name) : NULL;
  Py_XDECREF(imported);
  return found;
}

/* kiln's text may quote a file that is not UTF-8. */
static inline PyObject *text_object(const char *text) {
  return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

/* Takes over `item`, which is NULL if making it failed. */
static inline bool list_take(PyObject *list, PyObject *item) {
  bool is_added = item && PyList_Append(list, item) == 0;
  Py_XDECREF(item);
  return is_added;
}

/* The end of a tp_dealloc. */
static inline void object_free(void *object) {
  PyTypeObject *type = Py_TYPE((PyObject *)object);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
  Py_DECREF((PyObject *)type);
}
