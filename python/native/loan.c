#include "python/native/loan.h"

#include "python/native/errors.h"
#include "python/native/numpy.h"
#include "python/native/sharing.h"
#include "python/native/visit.h"

_Static_assert(sizeof(Py_ssize_t) == sizeof(int64_t), "a buffer's shape serves as a type's");

static void release_tensor(loan *l) {
  if (l->owner)
    tensor_unclaim(l->owner);
  else
    kiln_tensor_release(l->tensor);
  l->owner = NULL;
  l->is_foreign = false;
  l->tensor = NULL;
}

void loan_end(loan *l) {
  release_tensor(l);
  if (l->view.obj) PyBuffer_Release(&l->view);
}

static bool borrow_tensor(loan *l, tensor_object *t, array_use use) {
  if (!tensor_claim(t, use == USE_WRITE || use == USE_DONATE)) return false;
  l->owner = t;
  l->tensor = t->tensor;
  return true;
}

/* The view is asked for no format, which is slow to make and which bfloat16 has not got. */
static bool open_view(loan *l, PyObject *array) {
  return PyObject_GetBuffer(array, &l->view, PyBUF_STRIDES) == 0;
}

static bool wrap_view(loan *l, const place *where) {
  kiln_type type = {numpy_dtype_of(l->view.obj), l->view.ndim, (const int64_t *)l->view.shape};
  if (!type.dtype) return false;
  kiln_device_id id = where->is_cpu ? where->id : 0;
  kiln_error err;
  return succeeded(kiln_tensor_wrap(where->context, id, type, l->view.buf, &l->tensor, &err), &err);
}

/* Python's side makes a row-major ndarray or a capsule of whatever else there is. */
static bool borrow_by_helper(loan *l, PyObject *array, const place *where, array_use use,
                             kiln_dtype number_type) {
  if (!numpy_helpers()) return false;
  PyObject *shared = use == USE_WRITE
                         ? PyObject_CallMethod(numpy_helpers(), "for_writing", "(O)", array)
                         : PyObject_CallMethod(numpy_helpers(), "for_reading", "Oz", array,
                                               numpy_name(number_type));
  if (!shared) return false;
  bool is_done = PyCapsule_CheckExact(shared) ? tensor_from_capsule(shared, where, &l->tensor)
                                              : open_view(l, shared) && wrap_view(l, where);
  Py_DECREF(shared);
  return is_done;
}

static bool borrow(loan *l, PyObject *array, const place *where, array_use use,
                   kiln_dtype number_type) {
  tensor_object *t = (tensor_object *)array;
  if (Py_IS_TYPE(array, tensor_class) && t->place.context == where->context)
    return borrow_tensor(l, t, use);
  l->is_foreign = true;
  PyTypeObject *ndarray = numpy_array_type();
  if (!ndarray) return false;
  if (Py_IS_TYPE(array, ndarray)) {
    if (!open_view(l, array)) return false;
    if (PyBuffer_IsContiguous(&l->view, 'C') && !(use == USE_WRITE && l->view.readonly))
      return wrap_view(l, where);
    PyBuffer_Release(&l->view);
  }
  return borrow_by_helper(l, array, where, use, number_type);
}

/* A kiln.Tensor on the wrong device is a mistake that kiln reports, but the host's arrays go to
 * wherever they are needed. */
static bool needs_copy(const loan *l, const place *where, array_use use) {
  if (use == USE_COPY) return true;
  if (l->owner || use == USE_WRITE) return false;
  return use == USE_DONATE || (!where->is_cpu && kiln_tensor_device(l->tensor) != where->id);
}

static bool replace_by_copy(loan *l, const place *where) {
  kiln_tensor *copy = NULL;
  visit v;
  bool is_done = VISIT(&v, kiln_tensor_copy(l->tensor, where->id, &copy, &v.err));
  release_tensor(l);
  l->tensor = copy;
  return is_done;
}

bool loan_begin(loan *l, PyObject *array, const place *where, array_use use,
                kiln_dtype number_type) {
  loan_clear(l);
  if (borrow(l, array, where, use, number_type) &&
      (!needs_copy(l, where, use) || replace_by_copy(l, where)))
    return true;
  loan_end(l);
  return false;
}
