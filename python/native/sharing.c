#include "python/native/sharing.h"

#include <dlpack/dlpack.h>

#include "python/native/errors.h"
#include "python/native/numpy.h"
#include "python/native/tensor.h"
#include "python/native/visit.h"

/* Distributions ship headers from before DLPack 1.0. */
#ifndef DLPACK_MAJOR_VERSION
struct DLManagedTensorVersioned {
  uint32_t version[2];
  void *manager_ctx;
  void (*deleter)(struct DLManagedTensorVersioned *self);
  uint64_t flags;
  DLTensor dl_tensor;
};
#define DLPACK_FLAG_BITMASK_IS_COPIED 2
#endif

typedef struct DLManagedTensorVersioned versioned_tensor;

/* A consumer renames the capsule, and with that takes on the deleter. */
#define VERSIONED "dltensor_versioned"
#define UNVERSIONED "dltensor"
#define USED "used_"

/* Importing */

static kiln_device_id device_for(const DLTensor *source, const place *where) {
  DLDeviceType kind = source->device.device_type;
  bool is_on_host = kind == kDLCPU || kind == kDLCUDAHost;
  return is_on_host && !where->is_cpu ? 0 : where->id;
}

bool tensor_from_capsule(PyObject *capsule, const place *where, kiln_tensor **out) {
  bool is_versioned = PyCapsule_IsValid(capsule, VERSIONED);
  void *source = PyCapsule_GetPointer(capsule, is_versioned ? VERSIONED : UNVERSIONED);
  if (!source) return false;
  kiln_device_id id = device_for(is_versioned ? &((versioned_tensor *)source)->dl_tensor
                                              : &((DLManagedTensor *)source)->dl_tensor,
                                 where);
  kiln_error err;
  kiln_status status =
      is_versioned ? kiln_tensor_from_dlpack(where->context, id, source, out, &err)
                   : kiln_tensor_from_dlpack_unversioned(where->context, id, source, out, &err);
  if (!succeeded(status, &err)) return false;
  PyCapsule_SetName(capsule, is_versioned ? USED VERSIONED : USED UNVERSIONED);
  return true;
}

/* Exporting */

enum { NO_COPY = -1 };

/* One of the two is set. */
typedef struct export {
  versioned_tensor *versioned;
  DLManagedTensor *unversioned;
}
export;

static void end_export(export e) {
  if (e.versioned) e.versioned->deleter(e.versioned);
  if (e.unversioned) e.unversioned->deleter(e.unversioned);
}

static kiln_status export_now(kiln_tensor *tensor, kiln_device_id copy_to, bool is_versioned,
                              export *out, kiln_error *err) {
  kiln_tensor *copy = NULL;
  kiln_status status = copy_to == NO_COPY ? KILN_OK : kiln_tensor_copy(tensor, copy_to, &copy, err);
  if (status != KILN_OK) return status;
  if (copy) tensor = copy;
  status = is_versioned ? kiln_tensor_to_dlpack(tensor, &out->versioned, err)
                        : kiln_tensor_to_dlpack_unversioned(tensor, &out->unversioned, err);
  if (copy && out->versioned) out->versioned->flags |= DLPACK_FLAG_BITMASK_IS_COPIED;
  kiln_tensor_release(copy);
  return status;
}

static bool begin_export(tensor_object *t, kiln_device_id copy_to, bool is_versioned, export *out) {
  *out = (export){0};
  if (!tensor_claim(t, false)) return false;
  visit v;
  bool is_done = VISIT(&v, export_now(t->tensor, copy_to, is_versioned, out, &v.err));
  tensor_unclaim(t);
  if (!is_done) end_export(*out);
  return is_done;
}

static void destroy_capsule(PyObject *capsule) {
  if (PyCapsule_IsValid(capsule, VERSIONED))
    end_export((export){.versioned = PyCapsule_GetPointer(capsule, VERSIONED)});
  else if (PyCapsule_IsValid(capsule, UNVERSIONED))
    end_export((export){.unversioned = PyCapsule_GetPointer(capsule, UNVERSIONED)});
}

static bool locate(const place *where, DLDevice *out) {
  const kiln_device_info *info = kiln_device_at(where->context, where->id);
  *out = where->is_cpu ? (DLDevice){kDLCPU, 0} : (DLDevice){kDLCUDA, info->ordinal};
  if (where->is_cpu || !strcmp(info->type, "GPU")) return true;
  PyErr_Format(PyExc_BufferError, "DLPack has no name for %s", info->name);
  return false;
}

PyObject *dlpack_device(PyObject *self, PyObject *Py_UNUSED(arguments)) {
  DLDevice device;
  if (!locate(&((tensor_object *)self)->place, &device)) return NULL;
  return Py_BuildValue("ii", device.device_type, device.device_id);
}

static bool read_pair(PyObject *pair, int *first, int *second) {
  return pair == Py_None || PyArg_Parse(pair, "(ii)", first, second);
}

/* A consumer may ask for the tensor where it is, or on the host. */
static bool choose_copy(const place *where, PyObject *device, PyObject *copy, kiln_device_id *out) {
  DLDevice own;
  if (!locate(where, &own)) return false;
  int kind = own.device_type, ordinal = own.device_id;
  if (!read_pair(device, &kind, &ordinal)) return false;
  bool stays = kind == (int)own.device_type && ordinal == own.device_id;
  if (!stays && (kind != kDLCPU || ordinal || copy == Py_False)) {
    PyErr_Format(PyExc_BufferError, "the tensor cannot be shared on DLPack's device %R", device);
    return false;
  }
  *out = !stays ? 0 : copy == Py_True ? where->id : NO_COPY;
  return true;
}

/* An export waits for the tensor, so it is ready on any stream. */
PyObject *share_by_dlpack(PyObject *self, PyObject *arguments, PyObject *keywords) {
  tensor_object *t = (tensor_object *)self;
  PyObject *stream, *version = Py_None, *device = Py_None, *copy = Py_None;
  int major = 0, minor = 0;
  kiln_device_id copy_to;
  export e;
  if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|$OOOO:__dlpack__",
                                   (char *[]){"stream", "max_version", "dl_device", "copy", NULL},
                                   &stream, &version, &device, &copy) ||
      !read_pair(version, &major, &minor) || !choose_copy(&t->place, device, copy, &copy_to) ||
      !begin_export(t, copy_to, major >= 1, &e))
    return NULL;
  PyObject *capsule = e.versioned ? PyCapsule_New(e.versioned, VERSIONED, destroy_capsule)
                                  : PyCapsule_New(e.unversioned, UNVERSIONED, destroy_capsule);
  if (!capsule) end_export(e);
  return capsule;
}

/* NumPy's own DLPack lacks bfloat16 and the narrower types, so it is given plain bytes. */

typedef struct memory_object {
  PyObject base;
  export export;
  size_t size;
} memory_object;

PyTypeObject *memory_class;

static int get_buffer(memory_object *memory, Py_buffer *view, int flags) {
  const DLTensor *shared = &memory->export.versioned->dl_tensor;
  return PyBuffer_FillInfo(view, &memory->base, (char *)shared->data + shared->byte_offset,
                           (Py_ssize_t)memory->size, false, flags);
}

static void destroy_memory(memory_object *memory) {
  end_export(memory->export);
  object_free(memory);
}

PyType_Spec memory_spec = {
    .name = "kiln._native.Memory",
    .basicsize = sizeof(memory_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){{Py_tp_dealloc, destroy_memory}, {Py_bf_getbuffer, get_buffer}, {0}},
};

PyObject *share_with_numpy(PyObject *self, PyObject *Py_UNUSED(arguments)) {
  tensor_object *t = (tensor_object *)self;
  export e;
  if (!begin_export(t, t->place.is_cpu ? NO_COPY : 0, true, &e)) return NULL;
  memory_object *memory = PyObject_New(memory_object, memory_class);
  if (!memory) {
    end_export(e);
    return NULL;
  }
  memory->export = e;
  memory->size = kiln_tensor_size(t->tensor);
  PyObject *array = numpy_array_over(&memory->base, kiln_tensor_type(t->tensor));
  Py_DECREF(&memory->base);
  return array;
}
