#include "python/native/context.h"

#include "python/native/errors.h"
#include "python/native/visit.h"

#define CAPSULE_NAME "kiln.context"

static int context_read(PyObject *capsule, kiln_context **out) {
  *out = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
  return *out != NULL;
}

int place_read(PyObject *pair, void *out) {
  place *p = out;
  if (!PyArg_ParseTuple(pair, "O&O", context_read, &p->context, &p->device)) return false;
  PyObject *id = PyObject_GetAttrString(p->device, "id");
  bool has_id = id && PyArg_Parse(id, "i", &p->id);
  Py_XDECREF(id);
  if (!has_id) return false;
  const kiln_device_info *info = kiln_device_at(p->context, p->id);
  if (!info) return raise_status(KILN_NOT_FOUND, "the context has no such device");
  p->is_cpu = !strcmp(info->type, "CPU");
  return true;
}

static void release_context(PyObject *capsule) {
  kiln_context_release(PyCapsule_GetPointer(capsule, CAPSULE_NAME));
}

static kiln_status create_and_listen(const char *const *flags, size_t count, kiln_context **out,
                                     kiln_error *err) {
  kiln_context_options options = {
      .struct_size = sizeof options, .flags = flags, .num_flags = count};
  kiln_status status = kiln_context_create(&options, out, err);
  if (status != KILN_OK) return status;
  return kiln_listen(*out, KILN_EVENT_BIT(KILN_EVENT_WARNING), keep_warning, NULL, err);
}

static PyObject *open_context(PyObject *Py_UNUSED(module), PyObject *words) {
  Py_ssize_t count = PyTuple_Size(words), parsed = 0;
  const char **flags = PyMem_Calloc(count, sizeof *flags);
  if (!flags) return PyErr_NoMemory();
  while (parsed < count && PyArg_Parse(PyTuple_GetItem(words, parsed), "y", &flags[parsed]))
    parsed++;
  kiln_context *context = NULL;
  visit v;
  bool is_open = parsed == count && VISIT(&v, create_and_listen(flags, count, &context, &v.err));
  PyObject *capsule = is_open ? PyCapsule_New(context, CAPSULE_NAME, release_context) : NULL;
  if (!capsule) kiln_context_release(context);
  PyMem_Free(flags);
  return capsule;
}

/* Describes one of a context's things. Past the last it gives None. */
typedef PyObject *describer(kiln_context *context, size_t index);

static PyObject *list_all(PyObject *capsule, describer *describe) {
  kiln_context *context;
  PyObject *list = context_read(capsule, &context) ? PyList_New(0) : NULL;
  for (size_t i = 0; list; i++) {
    PyObject *item = describe(context, i);
    if (item == Py_None) {
      Py_DECREF(item);
      break;
    }
    if (!list_take(list, item)) Py_CLEAR(list);
  }
  return list;
}

static PyObject *describe_device(kiln_context *context, size_t index) {
  const kiln_device_info *d = kiln_device_at(context, (kiln_device_id)index);
  if (!d) return new_none();
  return Py_BuildValue("isisNsi", d->id, d->type, d->ordinal, d->name, text_object(d->description),
                       d->target, d->threads);
}

static PyObject *describe_flag(kiln_context *context, size_t index) {
  const kiln_flag_info *flag = kiln_flag_at(index);
  if (!flag) return new_none();
  size_t size = kiln_flag_value(context, index, NULL, NULL, 0) + 1;
  char *value = PyMem_Malloc(size);
  if (!value) return PyErr_NoMemory();
  kiln_flag_value(context, index, NULL, value, size);
  PyObject *pair = Py_BuildValue("sN", flag->name, PyUnicode_DecodeFSDefault(value));
  PyMem_Free(value);
  return pair;
}

static PyObject *describe_event(kiln_context *context, size_t index) {
  const char *name = kiln_event_name((kiln_event_kind)index);
  if (!name) return new_none();
  return Py_BuildValue("sK", name, kiln_event_count(context, (kiln_event_kind)index));
}

static PyObject *list_devices(PyObject *Py_UNUSED(module), PyObject *capsule) {
  return list_all(capsule, describe_device);
}

static PyObject *list_flags(PyObject *Py_UNUSED(module), PyObject *capsule) {
  return list_all(capsule, describe_flag);
}

static PyObject *count_events(PyObject *Py_UNUSED(module), PyObject *capsule) {
  return list_all(capsule, describe_event);
}

static PyObject *find_device(PyObject *Py_UNUSED(module), PyObject *arguments) {
  kiln_context *context;
  const char *name;
  if (!PyArg_ParseTuple(arguments, "O&s", context_read, &context, &name)) return NULL;
  kiln_device_id id;
  kiln_error err;
  return succeeded(kiln_device_find(context, name, &id, &err), &err) ? PyLong_FromLong(id) : NULL;
}

static PyObject *measure_cache(PyObject *Py_UNUSED(module), PyObject *capsule) {
  kiln_context *context;
  if (!context_read(capsule, &context)) return NULL;
  const char *directory = kiln_cache_directory(context);
  kiln_cache_usage used = {0};
  visit v;
  if (directory && !VISIT(&v, kiln_cache_measure(context, &used, NULL, &v.err))) return NULL;
  return Py_BuildValue("yKK", directory, used.entries, used.bytes);
}

static PyObject *flush_cache(PyObject *Py_UNUSED(module), PyObject *capsule) {
  kiln_context *context;
  visit v;
  if (!context_read(capsule, &context) || !visit_begin(&v)) return NULL;
  bool is_complete = kiln_cache_flush(context);
  return visit_end(&v, KILN_OK) ? PyBool_FromLong(is_complete) : NULL;
}

PyMethodDef context_functions[] = {
    {"open_context", open_context, METH_VARARGS, NULL},
    {"list_devices", list_devices, METH_O, NULL},
    {"list_flags", list_flags, METH_O, NULL},
    {"count_events", count_events, METH_O, NULL},
    {"find_device", find_device, METH_VARARGS, NULL},
    {"measure_cache", measure_cache, METH_O, NULL},
    {"flush_cache", flush_cache, METH_O, NULL},
    {0},
};
