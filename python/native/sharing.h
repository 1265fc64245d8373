/* Tensors' memory, shared with other libraries through DLPack's capsules and NumPy's arrays. */
#pragma once

#include "python/native/context.h"

/* Methods of kiln.Tensor. */
PyObject *share_with_numpy(PyObject *self, PyObject *arguments);
PyObject *share_by_dlpack(PyObject *self, PyObject *arguments, PyObject *keywords);
PyObject *dlpack_device(PyObject *self, PyObject *arguments);

/* Consumes a capsule of either version. The tensor is on that device if the memory is of its kind,
 * and on the first CPU if it is the host's. */
bool tensor_from_capsule(PyObject *capsule, const place *where, kiln_tensor **out);

/* What an ndarray over a tensor has for its base. */
extern PyTypeObject *memory_class;
extern PyType_Spec memory_spec;
