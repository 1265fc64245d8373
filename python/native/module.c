/* kiln._native: the part of the package that must be fast, or must speak C. */
#include "python/native/executable.h"
#include "python/native/sharing.h"
#include "python/native/tensor.h"
#include "python/native/visit.h"

/* Classes last as long as the process. */
static PyTypeObject *add_class(PyObject *module, PyType_Spec *spec) {
  PyObject *made = PyType_FromSpec(spec);
  return made && PyModule_AddType(module, (PyTypeObject *)made) == 0 ? (PyTypeObject *)made : NULL;
}

static bool fill(PyObject *module) {
  tensor_class = add_class(module, &tensor_spec);
  memory_class = tensor_class ? add_class(module, &memory_spec) : NULL;
  return memory_class && add_class(module, &executable_spec) &&
         PyModule_AddFunctions(module, context_functions) == 0 &&
         PyModule_AddFunctions(module, tensor_functions) == 0 &&
         PyModule_AddStringConstant(module, "version", kiln_version()) == 0 && visits_prepare();
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "kiln._native", .m_size = -1};
  PyObject *module = PyModule_Create(&definition);
  if (module && !fill(module)) Py_CLEAR(module);
  return module;
}
