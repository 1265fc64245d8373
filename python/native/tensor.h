/* kiln.Tensor. */
#pragma once

#include "python/native/context.h"

typedef struct tensor_object {
  PyObject base;
  kiln_tensor *tensor;
  place place;
  int users; /* the readers, or -1 for a writer. Calls run without the GIL, so they may overlap */
} tensor_object;

extern PyTypeObject *tensor_class;
extern PyType_Spec tensor_spec;
extern PyMethodDef tensor_functions[];

/* Takes over `tensor`, even if it raises. */
PyObject *tensor_object_new(const place *where, kiln_tensor *tensor);

/* Raises rather than let a write overlap any other use. */
bool tensor_claim(tensor_object *t, bool writes);

static inline void tensor_unclaim(tensor_object *t) {
  t->users = t->users > 0 ? t->users - 1 : 0;
}
