"""Starts CUDA through one GPU package, and prints how many GPUs it sees.

start_cuda.py cupy|ctranslate2|vllm
"""

import importlib.util
import sys
from pathlib import Path


def cupy() -> int:
    import cupy

    assert cupy.asarray([1.0, 2.0]).get().tolist() == [1.0, 2.0]
    return cupy.cuda.runtime.getDeviceCount()


def ctranslate2() -> int:
    import ctranslate2

    assert "float16" in ctranslate2.get_supported_compute_types("cuda")  # It reads the card's compute capability.
    return ctranslate2.get_cuda_device_count()


def vllm() -> int:
    import torch

    # Importing the package would need all of its dependencies.
    spec = importlib.util.find_spec("vllm")
    assert spec and spec.origin, "vllm is not installed"
    torch.ops.load_library(Path(spec.origin).with_name("_C_stable_libtorch.abi3.so"))
    result = torch.empty(1, 8, device="cuda")
    torch.ops._C.silu_and_mul(result, torch.empty(1, 16, device="cuda"))
    result.cpu()
    return torch.cuda.device_count()


print({package.__name__: package for package in (cupy, ctranslate2, vllm)}[sys.argv[1]]())
