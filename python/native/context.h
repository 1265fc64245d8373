/* Contexts, which Python holds as capsules, and their devices. */
#pragma once

#include "python/native/python.h"

/* Where a tensor or an executable is. Either keeps the context alive. */
typedef struct place {
  kiln_context *context;
  PyObject *device; /* a kiln.Device */
  kiln_device_id id;
  bool is_cpu;
} place;

/* A converter for PyArg_ParseTuple, from (context, kiln.Device). The references are borrowed. */
int place_read(PyObject *pair, void *out);

extern PyMethodDef context_functions[];
