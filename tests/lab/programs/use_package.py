"""Imports one GPU package, and asks of it what the stand-in driver allows. It raises or crashes if that fails.

use_package.py NAME [launch]      # with `launch`, it also starts one of the package's own kernels
"""

import importlib
import sys
import tempfile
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
    cuda.compile_ptx_for_current_device(lambda: None, void())


def ctranslate2():
    """Runs a decoder of one layer, until it has opened cuBLAS. No kernel of that runs on the stand-in."""
    import ctranslate2
    import numpy

    spec = ctranslate2.specs.TransformerDecoderModelSpec.from_config(num_layers=1, num_heads=1)

    def fill(layer, path, value):
        name = path.rpartition("/")[2]
        if value is None:
            rows = 24 if path.endswith("self_attention/linear_0/weight") else 8
            setattr(layer, name, numpy.ones((rows, 8) if name == "weight" else 8, numpy.float32))

    ctranslate2.specs.model_spec.visit_spec(spec, fill)
    spec.register_vocabulary(["<unk>", "<s>", "</s>", *"abcde"])
    spec.validate()
    spec.optimize()
    with tempfile.TemporaryDirectory() as folder:
        spec.save(folder)
        generator = ctranslate2.Generator(folder, device="cuda")
        try:
            generator.forward_batch([["a"]])
        except RuntimeError:
            if "libcublas.so" not in Path("/proc/self/maps").read_text():
                raise


def xgboost():
    import json

    import xgboost

    booster = xgboost.train({"device": "cuda"}, xgboost.DMatrix([[0.0], [1.0]], [0, 1]), 0)
    assert json.loads(booster.save_config())["learner"]["generic_param"]["device"] == "cuda:0"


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
