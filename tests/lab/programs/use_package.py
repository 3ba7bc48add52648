"""Imports one GPU package, and asks of it what the stand-in driver allows. It raises or crashes if that fails.

use_package.py NAME [launch]      # with `launch`, it also starts one of the package's own kernels
"""

import importlib
import sys
from pathlib import Path

LAUNCH = sys.argv[2:] == ["launch"]


def torchvision():
    import torch
    import torchvision

    assert torchvision.extension._has_ops()
    if LAUNCH:
        torchvision.ops.roi_align(torch.empty(1, 1, 8, 8, device="cuda"), torch.empty(1, 5, device="cuda"), 2)


def torchaudio():
    import torchaudio

    assert torchaudio._extension._IS_TORCHAUDIO_EXT_AVAILABLE


def xformers():
    from xformers import _cpp_lib

    assert not _cpp_lib._cpp_library_load_exception, _cpp_lib._cpp_library_load_exception.__cause__


def bitsandbytes():
    from bitsandbytes import cextension

    assert cextension.lib is not None and cextension.lib.compiled_with_cuda is True


def flash_attn():
    import torch
    from flash_attn import flash_attn_func

    if LAUNCH:
        flash_attn_func(*[torch.empty(1, 8, 1, 64, device="cuda", dtype=torch.float16)] * 3)


def triton():
    import triton
    import triton.language as tl

    globals()["tl"] = tl

    @triton.jit
    def kernel(pointer):
        tl.store(pointer, 1)

    triton.compile(triton.compiler.ASTSource(kernel, {"pointer": "*i32"}))


def vllm():
    import torch
    from vllm.platforms import current_platform

    assert current_platform.get_device_capability(0)
    current_platform.import_kernels()
    torch.ops._C.silu_and_mul(torch.empty(1, 8, device="cuda"), torch.empty(1, 16, device="cuda"))


def cupy():
    import cupy

    assert cupy.asarray([1.0, 2.0]).get().tolist() == [1.0, 2.0]
    cupy.RawKernel('extern "C" __global__ void kernel() {}', "kernel").compile()


def numba_cuda():
    from numba import cuda, void

    assert len(cuda.gpus) == 2
    cuda.compile_ptx(lambda: None, void(), cc=(8, 0))


def ctranslate2():
    """A model's first product calls this function of its own. The stand-in runtime would answer in its place."""
    import ctypes

    import ctranslate2

    assert "float16" in ctranslate2.get_supported_compute_types("cuda")  # It reads the card's compute capability.
    (library,) = Path(ctranslate2.__file__).parents[1].glob("ctranslate2.libs/libctranslate2*")
    ctypes.CDLL(library).cublasCreate_v2(ctypes.byref(ctypes.c_void_p()))


def xgboost():
    """It takes the CPU in silence. Once it has chosen a GPU, it allocates in a way that the stand-in lacks."""
    import xgboost

    try:
        configuration = xgboost.Booster({"device": "cuda", "num_feature": 1}).save_config()
    except xgboost.core.XGBoostError as error:
        configuration = "cuda:0" if "device_vector.cuh" in str(error) else str(error)
    assert "cuda:0" in configuration, "it uses the CPU"


def tensorrt():
    import tensorrt_lean_bindings

    assert tensorrt_lean_bindings.Logger()


def llama_cpp():
    import subprocess

    done = subprocess.run([Path(sys.prefix, "bin/llama-cli"), "--list-devices"], capture_output=True, text=True)
    assert "CUDA1:" in done.stdout, done.stderr


def any_other():
    for module in ("torch", sys.argv[1]):
        importlib.import_module(module)


globals().get(sys.argv[1], any_other)()
print("works")
