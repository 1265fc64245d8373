/* A call of an executable: borrow the arrays, launch without the GIL, and hand back the results. */
#include "python/native/executable.h"

#include "python/native/errors.h"
#include "python/native/loan.h"
#include "python/native/visit.h"

enum { VALUES_ON_STACK = 16 };

/* The counts are the caller's. kiln checks them against the program's. */
typedef struct frame {
  const executable_object *e;
  PyObject *arguments, *out; /* tuples; `out` is NULL if new tensors are wanted */
  size_t num_inputs, num_outputs;
  kiln_tensor **tensors; /* the inputs, then the outputs */
  loan *loans;           /* in the same order */
  size_t num_loans;
} frame;

static Py_ssize_t position_in(PyObject *tuple, const PyObject *item) {
  Py_ssize_t at = tuple ? PyTuple_Size(tuple) - 1 : -1;
  while (at >= 0 && PyTuple_GetItem(tuple, at) != item) at--;
  return at;
}

static bool is_donated(const executable_object *e, size_t argument) {
  for (size_t i = 0; i < e->options.num_donated; i++)
    if (e->options.donated[i] == argument) return true;
  return false;
}

static bool lend(frame *f, PyObject *array, array_use use, kiln_dtype number_type) {
  loan *l = &f->loans[f->num_loans];
  if (!loan_begin(l, array, &f->e->place, use, number_type)) return false;
  f->tensors[f->num_loans++] = l->tensor;
  return true;
}

static bool lend_input(frame *f, size_t index) {
  PyObject *array = PyTuple_GetItem(f->arguments, (Py_ssize_t)index);
  array_use use = USE_READ;
  if (is_donated(f->e, index)) use = position_in(f->out, array) < 0 ? USE_DONATE : USE_WRITE;
  const kiln_value_info *expected = kiln_program_argument(f->e->program, index);
  return lend(f, array, use, expected ? expected->type.dtype : 0);
}

/* An array that is an input too is the same tensor, which is how an update in place is asked for.
 */
static bool lend_output(frame *f, size_t index) {
  PyObject *array = PyTuple_GetItem(f->out, (Py_ssize_t)index);
  Py_ssize_t input = f->e->options.num_donated ? position_in(f->arguments, array) : -1;
  if (input < 0 || !is_donated(f->e, (size_t)input)) return lend(f, array, USE_WRITE, 0);
  loan_clear(&f->loans[f->num_loans]);
  f->tensors[f->num_loans++] = f->tensors[input];
  return true;
}

static bool lend_each(frame *f, size_t count, bool (*lend_one)(frame *f, size_t index),
                      const char *what) {
  for (size_t i = 0; i < count; i++) {
    if (lend_one(f, i)) continue;
    note_position(what, i);
    return false;
  }
  return true;
}

/* Another library cannot wait for kiln's device, so a launch on its memory must have finished. */
static bool must_wait(const frame *f) {
  for (size_t i = 0; !f->e->place.is_cpu && i < f->num_loans; i++)
    if (f->loans[i].is_foreign) return true;
  return false;
}

static kiln_status launch(const frame *f, visit *v) {
  const executable_object *e = f->e;
  kiln_call call = {.struct_size = sizeof call,
                    .inputs = f->tensors,
                    .num_inputs = f->num_inputs,
                    .outputs = f->tensors + f->num_inputs,
                    .num_outputs = f->num_outputs,
                    .cancellation = v->cancellation};
  kiln_status status = e->executable ? kiln_launch(e->executable, &call, &v->err)
                                     : kiln_run(e->program, &e->options, &call, &v->err);
  if (!must_wait(f)) return status;
  for (size_t i = 0; i < f->num_outputs && status == KILN_OK; i++)
    status = kiln_tensor_wait(call.outputs[i], &v->err);
  return status;
}

/* Takes over the new outputs, even if the launch has raised. */
static PyObject *wrap_outputs(const frame *f, bool has_succeeded) {
  PyObject *results = has_succeeded ? PyTuple_New((Py_ssize_t)f->num_outputs) : NULL;
  for (size_t i = 0; i < f->num_outputs; i++) {
    kiln_tensor *output = f->tensors[f->num_inputs + i];
    if (!results) {
      kiln_tensor_release(output);
      continue;
    }
    PyObject *result = tensor_object_new(&f->e->place, output);
    if (!result || PyTuple_SetItem(results, (Py_ssize_t)i, result) != 0) Py_CLEAR(results);
  }
  return results;
}

static PyObject *lend_and_launch(frame *f) {
  visit v;
  if (!lend_each(f, f->num_inputs, lend_input, "argument")) return NULL;
  if (f->out) {
    bool is_done = lend_each(f, f->num_outputs, lend_output, "output") && VISIT(&v, launch(f, &v));
    return is_done ? Py_NewRef(f->out) : NULL;
  }
  for (size_t i = 0; i < f->num_outputs; i++) f->tensors[f->num_inputs + i] = NULL;
  return wrap_outputs(f, VISIT(&v, launch(f, &v)));
}

static PyObject *call_in_frame(const executable_object *e, PyObject *arguments, PyObject *out) {
  kiln_tensor *few_tensors[VALUES_ON_STACK];
  loan few_loans[VALUES_ON_STACK];
  frame f = {.e = e,
             .arguments = arguments,
             .out = out,
             .num_inputs = (size_t)PyTuple_Size(arguments),
             .num_outputs = out ? (size_t)PyTuple_Size(out) : e->num_results,
             .tensors = few_tensors,
             .loans = few_loans};
  size_t count = f.num_inputs + f.num_outputs;
  if (count > VALUES_ON_STACK) {
    f.loans = PyMem_Malloc(count * (sizeof *f.loans + sizeof *f.tensors));
    if (!f.loans) return PyErr_NoMemory();
    f.tensors = (kiln_tensor **)(f.loans + count);
  }
  PyObject *results = lend_and_launch(&f);
  for (size_t i = 0; i < f.num_loans; i++) loan_end(&f.loans[i]);
  if (f.loans != few_loans) PyMem_Free(f.loans);
  return results;
}

/* *out becomes a new tuple, or stays NULL. An array is refused, since it would pass for a sequence
 * of its rows. */
static bool read_out(PyObject *keywords, PyObject **out) {
  PyObject *name, *value;
  for (Py_ssize_t at = 0; keywords && PyDict_Next(keywords, &at, &name, &value);) {
    if (PyUnicode_CompareWithASCIIString(name, "out") != 0) {
      PyErr_Format(PyExc_TypeError, "arrays are passed by position, and %R is no option", name);
      return false;
    }
    if (value == Py_None) continue;
    if (!PyTuple_Check(value) && !PyList_Check(value)) {
      PyErr_SetString(PyExc_TypeError,
                      "out takes a tuple or a list, with an array for each result");
      return false;
    }
    *out = PySequence_Tuple(value);
    if (!*out) return false;
  }
  return true;
}

PyObject *executable_call(executable_object *e, PyObject *arguments, PyObject *keywords) {
  PyObject *out = NULL;
  PyObject *results = read_out(keywords, &out) ? call_in_frame(e, arguments, out) : NULL;
  Py_XDECREF(out);
  return results;
}
