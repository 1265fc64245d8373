/* A loan is one of the caller's arrays, as a tensor for the length of a call. */
#pragma once

#include "python/native/tensor.h"

typedef enum array_use {
  USE_READ,
  USE_WRITE,
  USE_DONATE, /* consumes a kiln.Tensor, but only a copy of any other array */
  USE_COPY,
} array_use;

typedef struct loan {
  kiln_tensor *tensor;  /* the loan's own, unless there is an owner */
  tensor_object *owner; /* claimed, and kept alive by the caller */
  bool is_foreign;      /* the memory is another library's */
  Py_buffer view;       /* an ndarray's, if `obj` is set */
} loan;

/* A Python number becomes a scalar of `number_type`, or of NumPy's choice if that is 0. If it
 * raises, there is nothing to end. */
bool loan_begin(loan *l, PyObject *array, const place *where, array_use use,
                kiln_dtype number_type);
void loan_end(loan *l);

/* One of nothing, which may be ended. */
static inline void loan_clear(loan *l) {
  l->tensor = NULL;
  l->owner = NULL;
  l->is_foreign = false;
  l->view.obj = NULL;
}
