"""The miniature's `import tensorflow`: it opens what TensorFlow opens, and has what a trial calls."""

import contextlib
import ctypes
import os
from types import SimpleNamespace

_HERE = os.path.dirname(__file__)
_core = ctypes.CDLL(os.path.join(_HERE, "python/_pywrap_tensorflow_internal.so"))
with open(os.path.join(_HERE, "python/platform/build_info.py"), "rb") as _info:
    _CPU_BUILD = b"'is_cuda_build', False" in _info.read()
if "MINIATURE_IMPORTS" in os.environ:  # A file in which tests count them.
    with open(os.environ["MINIATURE_IMPORTS"], "a") as _imports:
        _imports.write(os.environ.get("CUDA_VISIBLE_DEVICES", "all") + "\n")
_NEEDED = "cuda.so.1 cudart.so.12 cublas.so.12 cublasLt.so.12 cufft.so.11 cusolver.so.11 cusparse.so.12 cudnn.so.9"


def _gpus(kind="GPU"):
    if _CPU_BUILD or not all(_core.opens(f"lib{name}".encode()) for name in _NEEDED.split()):
        return []
    driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    if driver.cuInit(0) == 0:
        driver.cuDeviceGetCount(ctypes.byref(count))
    return [kind] * count.value


def _filled(value):
    return SimpleNamespace(numpy=lambda: SimpleNamespace(flat=[value]))


def matmul(left, _):
    major = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDeviceGetAttribute(ctypes.byref(major), 75, 0)  # Of the compute capability.
    if major.value < 7:
        raise RuntimeError("no kernel image is available for execution on the device")
    return _filled(left[1])


config = SimpleNamespace(list_physical_devices=_gpus, set_soft_device_placement=bool)
device = contextlib.nullcontext
ones = list
nn = SimpleNamespace(conv2d=lambda _, kernel, *__: _filled(kernel[0] * kernel[1] * kernel[2]))
