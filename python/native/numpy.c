#include "python/native/numpy.h"

static const char *const names[] = {
    [KILN_BOOL] = "bool",
    [KILN_I2] = "int2",
    [KILN_I4] = "int4",
    [KILN_I8] = "int8",
    [KILN_I16] = "int16",
    [KILN_I32] = "int32",
    [KILN_I64] = "int64",
    [KILN_U2] = "uint2",
    [KILN_U4] = "uint4",
    [KILN_U8] = "uint8",
    [KILN_U16] = "uint16",
    [KILN_U32] = "uint32",
    [KILN_U64] = "uint64",
    [KILN_F4E2M1FN] = "float4_e2m1fn",
    [KILN_F6E2M3FN] = "float6_e2m3fn",
    [KILN_F6E3M2FN] = "float6_e3m2fn",
    [KILN_F8E3M4] = "float8_e3m4",
    [KILN_F8E4M3] = "float8_e4m3",
    [KILN_F8E4M3B11FNUZ] = "float8_e4m3b11fnuz",
    [KILN_F8E4M3FN] = "float8_e4m3fn",
    [KILN_F8E4M3FNUZ] = "float8_e4m3fnuz",
    [KILN_F8E5M2] = "float8_e5m2",
    [KILN_F8E5M2FNUZ] = "float8_e5m2fnuz",
    [KILN_F8E8M0FNU] = "float8_e8m0fnu",
    [KILN_BF16] = "bfloat16",
    [KILN_F16] = "float16",
    [KILN_F32] = "float32",
    [KILN_F64] = "float64",
    [KILN_C64] = "complex64",
    [KILN_C128] = "complex128",
};

enum { NUM_DTYPES = sizeof names / sizeof *names };

const char *numpy_name(kiln_dtype dtype) {
  return (unsigned)dtype < NUM_DTYPES ? names[dtype] : NULL;
}

PyObject *shape_object(kiln_type type) {
  PyObject *shape = PyTuple_New(type.rank);
  for (int d = 0; shape && d < type.rank; d++) {
    PyObject *size = type.dims[d] == KILN_DYNAMIC ? new_none() : PyLong_FromLongLong(type.dims[d]);
    if (!size || PyTuple_SetItem(shape, d, size) != 0) Py_CLEAR(shape);
  }
  return shape;
}

PyObject *numpy_helpers(void) {
  static PyObject *helpers;
  if (!helpers) helpers = PyImport_ImportModule("kiln._arrays");
  return helpers;
}

PyTypeObject *numpy_array_type(void) {
  static PyObject *type;
  if (!type) type = import_name("numpy", "ndarray");
  return (PyTypeObject *)type;
}

/* The numpy.dtype last seen for each type. NumPy has one such object for nearly all arrays of a
 * type, so comparing addresses usually does. */
static PyObject *descriptors[NUM_DTYPES];

/* As text, a type of the other byte order is ">f4", and so is not found. */
static kiln_dtype learn_descriptor(PyObject *descriptor) {
  PyObject *text = PyObject_Str(descriptor);
  if (!text) return 0;
  int found = NUM_DTYPES - 1;
  while (found && PyUnicode_CompareWithASCIIString(text, names[found]) != 0) found--;
  if (found) {
    PyObject *former = descriptors[found];
    descriptors[found] = Py_NewRef(descriptor);
    Py_XDECREF(former);
  } else {
    PyErr_Format(PyExc_TypeError, "kiln has no elements of NumPy's type %U", text);
  }
  Py_DECREF(text);
  return (kiln_dtype)found;
}

kiln_dtype numpy_dtype_of(PyObject *array) {
  static PyObject *attribute;
  if (!attribute) attribute = PyUnicode_InternFromString("dtype");
  PyObject *descriptor = attribute ? PyObject_GetAttr(array, attribute) : NULL;
  if (!descriptor) return 0;
  int known = KILN_BOOL;
  while (known < NUM_DTYPES && descriptors[known] != descriptor) known++;
  kiln_dtype dtype = known < NUM_DTYPES ? (kiln_dtype)known : learn_descriptor(descriptor);
  Py_DECREF(descriptor);
  return dtype;
}

PyObject *numpy_array_over(PyObject *memory, kiln_type type) {
  static PyObject *plain[NUM_DTYPES]; /* unlike those seen, these carry no one's metadata */
  if (!numpy_helpers() || !numpy_array_type()) return NULL;
  PyObject **descriptor = &plain[type.dtype];
  if (!*descriptor)
    *descriptor = PyObject_CallMethod(numpy_helpers(), "dtype_named", "s", names[type.dtype]);
  PyObject *shape = *descriptor ? shape_object(type) : NULL;
  if (!shape) return NULL;
  PyObject *array = PyObject_CallFunctionObjArgs((PyObject *)numpy_array_type(), shape, *descriptor,
                                                 memory, NULL);
  Py_DECREF(shape);
  return array;
}
