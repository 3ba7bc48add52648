// A GPU module that uses NumPy's C interface.
#include <Python.h>
#include <dlfcn.h>
#include <numpy/arrayobject.h>

PyMODINIT_FUNC PyInit_numpy_module(void) {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "numpy_module", NULL, -1};
  dlopen("libcuda.so.1", RTLD_NOW);
  import_array();
  return PyModule_Create(&definition);
}
