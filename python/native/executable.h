/* The base of kiln.Executable. */
#pragma once

#include "python/native/context.h"

typedef struct executable_object {
  PyObject base;
  place place;
  kiln_program *program;
  kiln_executable *executable; /* NULL if the program has `?` dimensions, which each call settles */
  kiln_compile_options options;
  size_t num_results;
} executable_object;

extern PyType_Spec executable_spec;

/* Its tp_call. */
PyObject *executable_call(executable_object *e, PyObject *arguments, PyObject *keywords);
