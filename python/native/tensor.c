#include "python/native/tensor.h"

#include "python/native/errors.h"
#include "python/native/loan.h"
#include "python/native/numpy.h"
#include "python/native/sharing.h"
#include "python/native/visit.h"

PyTypeObject *tensor_class;

PyObject *tensor_object_new(const place *where, kiln_tensor *tensor) {
  tensor_object *t = PyObject_New(tensor_object, tensor_class);
  if (!t) {
    kiln_tensor_release(tensor);
    return NULL;
  }
  t->tensor = tensor;
  t->place = *where;
  t->users = 0;
  Py_INCREF(where->device);
  return &t->base;
}

static void destroy(tensor_object *t) {
  kiln_tensor_release(t->tensor);
  Py_DECREF(t->place.device);
  object_free(t);
}

bool tensor_claim(tensor_object *t, bool writes) {
  if (t->users < 0 || (writes && t->users))
    return raise_status(KILN_FAILED_PRECONDITION,
                        "a tensor that is donated or written can have no other use at that time, "
                        "in this call or on another thread");
  t->users = writes ? -1 : t->users + 1;
  return true;
}

static PyObject *get_shape(PyObject *self, void *Py_UNUSED(closure)) {
  return shape_object(kiln_tensor_type(((tensor_object *)self)->tensor));
}

static PyObject *get_dtype(PyObject *self, void *Py_UNUSED(closure)) {
  return PyUnicode_FromString(numpy_name(kiln_tensor_type(((tensor_object *)self)->tensor).dtype));
}

static PyObject *get_device(PyObject *self, void *Py_UNUSED(closure)) {
  return Py_NewRef(((tensor_object *)self)->place.device);
}

static PyObject *represent(tensor_object *t) {
  if (!tensor_claim(t, false)) return NULL;
  char text[2048];
  visit v;
  bool is_done = VISIT(&v, (kiln_tensor_format(t->tensor, text, sizeof text), KILN_OK));
  tensor_unclaim(t);
  return is_done ? text_object(text) : NULL;
}

static PyObject *wait_until_ready(PyObject *self, PyObject *Py_UNUSED(arguments)) {
  tensor_object *t = (tensor_object *)self;
  if (!tensor_claim(t, false)) return NULL;
  visit v;
  bool is_ready = VISIT(&v, kiln_tensor_wait(t->tensor, &v.err));
  tensor_unclaim(t);
  return is_ready ? Py_NewRef(self) : NULL;
}

static PyObject *as_array(PyObject *self, PyObject *arguments, PyObject *keywords) {
  PyObject *dtype = Py_None, *copy = Py_None;
  if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|OO:__array__",
                                   (char *[]){"dtype", "copy", NULL}, &dtype, &copy))
    return NULL;
  if (dtype == Py_None && copy == Py_None) return share_with_numpy(self, NULL);
  if (!numpy_helpers()) return NULL;
  return PyObject_CallMethod(numpy_helpers(), "convert", "OOO", self, dtype, copy);
}

/* Python's conversions, by NumPy's rules. */
static PyObject *convert(PyObject *self, PyObject *(*conversion)(PyObject *array)) {
  PyObject *array = share_with_numpy(self, NULL);
  PyObject *converted = array ? conversion(array) : NULL;
  Py_XDECREF(array);
  return converted;
}

static PyObject *as_float(PyObject *self) {
  return convert(self, PyNumber_Float);
}

static PyObject *as_int(PyObject *self) {
  return convert(self, PyNumber_Long);
}

static int as_bool(PyObject *self) {
  PyObject *array = share_with_numpy(self, NULL);
  int truth = array ? PyObject_IsTrue(array) : -1;
  Py_XDECREF(array);
  return truth;
}

static PyObject *reduce(PyObject *self, PyObject *Py_UNUSED(arguments)) {
  PyObject *array = share_with_numpy(self, NULL);
  return array ? Py_BuildValue("N(N)", import_name("kiln", "tensor"), array) : NULL;
}

static PyGetSetDef attributes[] = {
    {"shape", get_shape, NULL, "The size of each dimension.", NULL},
    {"dtype", get_dtype, NULL, "NumPy's name for the elements' type, such as 'float32'.", NULL},
    {"device", get_device, NULL, "The device that holds it.", NULL},
    {0},
};

static PyMethodDef methods[] = {
    {"numpy", share_with_numpy, METH_NOARGS,
     "numpy($self, /)\n--\n\nAn array over the tensor's memory, or a copy if that is not a CPU's."},
    {"wait", wait_until_ready, METH_NOARGS,
     "wait($self, /)\n--\n\nReturns the tensor once its device has finished writing it."},
    {"__array__", AS_METHOD(as_array), METH_VARARGS | METH_KEYWORDS, NULL},
    {"__dlpack__", AS_METHOD(share_by_dlpack), METH_VARARGS | METH_KEYWORDS, NULL},
    {"__dlpack_device__", dlpack_device, METH_NOARGS, NULL},
    {"__reduce__", reduce, METH_NOARGS, NULL},
    {0},
};

PyType_Spec tensor_spec = {
    .name = "kiln.Tensor",
    .basicsize = sizeof(tensor_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){{Py_tp_doc, "An array on a device, from a call or kiln.tensor."},
                             {Py_tp_dealloc, destroy},
                             {Py_tp_repr, represent},
                             {Py_tp_getset, attributes},
                             {Py_tp_methods, methods},
                             {Py_nb_float, as_float},
                             {Py_nb_int, as_int},
                             {Py_nb_bool, as_bool},
                             {0}},
};

static PyObject *copy_to(PyObject *Py_UNUSED(module), PyObject *arguments) {
  place where;
  PyObject *array;
  loan source;
  if (!PyArg_ParseTuple(arguments, "O&O", place_read, &where, &array) ||
      !loan_begin(&source, array, &where, USE_COPY, 0))
    return NULL;
  kiln_tensor *copy = source.tensor;
  source.tensor = NULL;
  loan_end(&source);
  return tensor_object_new(&where, copy);
}

PyMethodDef tensor_functions[] = {{"copy_to", copy_to, METH_VARARGS, NULL}, {0}};
