/* Types as NumPy has them. NumPy is not needed to build, and is imported with the first array. */
#pragma once

#include "python/native/python.h"

/* "float32", "bfloat16". NULL for a type that has no name there. */
const char *numpy_name(kiln_dtype dtype);

/* A tuple, with None for a `?`. */
PyObject *shape_object(kiln_type type);

/* Borrowed: the module kiln._arrays, and numpy.ndarray. NULL if importing them raises. */
PyObject *numpy_helpers(void);
PyTypeObject *numpy_array_type(void);

/* That of an ndarray's elements, or 0 if it raises. */
kiln_dtype numpy_dtype_of(PyObject *array);

/* An ndarray over the buffer of `memory`. */
PyObject *numpy_array_over(PyObject *memory, kiln_type type);
