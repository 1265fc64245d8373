#include "python/native/executable.h"

#include "python/native/numpy.h"
#include "python/native/visit.h"

static int read_mode(PyObject *name, kiln_mode *out) {
  for (*out = 0; PyUnicode_Check(name) && kiln_mode_name(*out); ++*out)
    if (!PyUnicode_CompareWithASCIIString(name, kiln_mode_name(*out))) return true;
  PyErr_Format(PyExc_ValueError, "mode is 'launch', 'on_demand' or 'auto_jit', not %R", name);
  return false;
}

static bool read_donated(PyObject *positions, kiln_compile_options *options) {
  size_t count = options->num_donated = (size_t)PyTuple_Size(positions);
  size_t *donated = PyMem_Calloc(count, sizeof *donated);
  options->donated = donated;
  if (!donated) return PyErr_NoMemory() != NULL;
  for (size_t i = 0; i < count && !PyErr_Occurred(); i++)
    donated[i] = PyLong_AsSize_t(PyTuple_GetItem(positions, (Py_ssize_t)i));
  return !PyErr_Occurred();
}

static bool has_static_arguments(const kiln_program *program) {
  const kiln_value_info *argument;
  for (size_t i = 0; (argument = kiln_program_argument(program, i)); i++)
    for (int d = 0; d < argument->type.rank; d++)
      if (argument->type.dims[d] == KILN_DYNAMIC) return false;
  return true;
}

static kiln_status compile(executable_object *e, const char *source, size_t size,
                           const kiln_program_options *options, kiln_error *err) {
  kiln_status status =
      kiln_program_create(e->place.context, source, size, options, &e->program, err);
  if (status != KILN_OK) return status;
  e->num_results = kiln_program_num_results(e->program);
  if (!has_static_arguments(e->program)) return KILN_OK;
  return kiln_compile(e->program, &e->options, &e->executable, err);
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
  place where;
  const char *source;
  Py_ssize_t size;
  kiln_program_options reading = {.struct_size = sizeof reading};
  PyObject *donated;
  kiln_mode mode;
  if (!PyArg_ParseTuple(arguments, "O&s#zzO!O&", place_read, &where, &source, &size,
                        &reading.file_name, &reading.entry, &PyTuple_Type, &donated, read_mode,
                        &mode))
    return NULL;
  executable_object *e = (executable_object *)PyType_GenericAlloc(type, 0);
  if (!e) return NULL;
  e->place = where;
  Py_INCREF(where.device);
  e->options =
      (kiln_compile_options){.struct_size = sizeof e->options, .device = where.id, .mode = mode};
  visit v;
  if (read_donated(donated, &e->options) && VISIT(&v, compile(e, source, size, &reading, &v.err)))
    return &e->base;
  Py_DECREF(&e->base);
  return NULL;
}

static void destroy(executable_object *e) {
  kiln_executable_release(e->executable);
  kiln_program_release(e->program);
  PyMem_Free((void *)e->options.donated);
  Py_DECREF(e->place.device);
  object_free(e);
}

static PyObject *list_values(const kiln_program *program,
                             const kiln_value_info *(*value_at)(const kiln_program *, size_t)) {
  PyObject *list = PyList_New(0);
  const kiln_value_info *value;
  for (size_t i = 0; list && (value = value_at(program, i)); i++)
    if (!list_take(list, Py_BuildValue("NsN", text_object(value->name),
                                       numpy_name(value->type.dtype), shape_object(value->type))))
      Py_CLEAR(list);
  return list;
}

static PyObject *get_name(PyObject *self, void *Py_UNUSED(closure)) {
  return text_object(kiln_program_entry(((executable_object *)self)->program));
}

static PyObject *get_device(PyObject *self, void *Py_UNUSED(closure)) {
  return Py_NewRef(((executable_object *)self)->place.device);
}

static PyObject *get_arguments(PyObject *self, void *Py_UNUSED(closure)) {
  return list_values(((executable_object *)self)->program, kiln_program_argument);
}

static PyObject *get_results(PyObject *self, void *Py_UNUSED(closure)) {
  return list_values(((executable_object *)self)->program, kiln_program_result);
}

static PyObject *get_info(PyObject *self, void *Py_UNUSED(closure)) {
  const kiln_executable_info *info =
      kiln_executable_describe(((executable_object *)self)->executable);
  if (!info) return new_none();
  return Py_BuildValue("ssnnnndd", info->cache, info->path, info->clusters, info->kernels,
                       info->temporary_bytes, info->scratch_bytes, info->compile_ms, info->load_ms);
}

static PyGetSetDef attributes[] = {
    {"name", get_name, NULL, "The name of the entry function.", NULL},
    {"device", get_device, NULL, "The device that it runs on.", NULL},
    {"_arguments", get_arguments, NULL, NULL, NULL},
    {"_results", get_results, NULL, NULL, NULL},
    {"_info", get_info, NULL, NULL, NULL},
    {0},
};

PyType_Spec executable_spec = {
    .name = "kiln._native.Executable",
    .basicsize = sizeof(executable_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_BASETYPE,
    .slots = (PyType_Slot[]){{Py_tp_new, create},
                             {Py_tp_dealloc, destroy},
                             {Py_tp_call, executable_call},
                             {Py_tp_getset, attributes},
                             {0}},
};
