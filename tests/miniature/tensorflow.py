"""The miniature's `import tensorflow`: it opens what TensorFlow opens, and has what `doctor --verify` calls."""

import contextlib
import ctypes
import os
from types import SimpleNamespace

_core = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "python/_pywrap_tensorflow_internal.so"))
_NEEDED = "cuda.so.1 cudart.so.12 cublas.so.12 cublasLt.so.12 cufft.so.11 cusolver.so.11 cusparse.so.12 cudnn.so.9"


def _gpus(kind="GPU"):
    if not all(_core.opens(f"lib{name}".encode()) for name in _NEEDED.split()):
        return []
    driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    if driver.cuInit(0) == 0:
        driver.cuDeviceGetCount(ctypes.byref(count))
    return [kind] * count.value


def _filled(value):
    return SimpleNamespace(numpy=lambda: SimpleNamespace(flat=[value]))


def matmul(left, _):
    return _filled(left[1])


config = SimpleNamespace(list_physical_devices=_gpus, set_soft_device_placement=bool)
device = contextlib.nullcontext
ones = list
nn = SimpleNamespace(conv2d=lambda _, kernel, *__: _filled(kernel[0] * kernel[1] * kernel[2]))
