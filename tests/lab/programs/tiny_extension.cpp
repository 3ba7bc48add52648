// An extension of PyTorch that no data file knows.
#include <ATen/core/Tensor.h>
#include <Python.h>
#include <torch/library.h>

namespace {

at::Tensor twice(const at::Tensor& tensor) {
  TORCH_CHECK(tensor.dim() > 0, "it takes no scalar");
  return tensor.add(tensor).sum(at::IntArrayRef{0}).contiguous();
}

}  // namespace

TORCH_LIBRARY(tiny_extension, library) { library.def("twice", twice); }

PyMODINIT_FUNC PyInit_tiny_extension() {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tiny_extension", nullptr, -1};
  return PyModule_Create(&definition);
}
