"""Asks real frameworks what they get. Runs in the environment under test.

    ask.py [--setup] [--full-import] [--keep-memory-habit] FRAMEWORK...

Each fact is printed as soon as it is known, so that a crash leaves the earlier ones. The frameworks' own messages go
to stdout too, which leaves stderr to whatever started this program.
"""

import ctypes
import importlib.util
import json
import os
import re
import sys
from collections.abc import Callable, Iterator

Steps = Iterator[dict[str, object]]


def tensorflow() -> Steps:
    if "--full-import" in sys.argv:
        import tensorflow

        yield {"imported": True}
        count = len(tensorflow.config.list_physical_devices("GPU"))
    else:
        # The native libraries are all that find GPUs. The Python API on top of them takes most of the import, so the
        # package's __init__ is left out. A test holds this against the full import.
        spec = importlib.util.find_spec("tensorflow")
        assert spec, "tensorflow is not installed"
        sys.modules["tensorflow"] = importlib.util.module_from_spec(spec)
        from tensorflow.python import pywrap_tfe

        yield {"imported": True}
        count = sum(b":GPU:" in name for name in pywrap_tfe.TF_ListPhysicalDevices())
    yield {"gpu_count": count}
    if count:
        from tensorflow.python.eager import context
        from tensorflow.python.framework import constant_op

        # There may be fewer of these: where TensorFlow has passed over a small first card, it numbers the rest wrongly.
        assert context.context().list_logical_devices("GPU")
        with context.eager_mode():
            on_gpu = constant_op.constant([1.0, 2.0])._copy(device_name="/device:GPU:0")
        assert "GPU:0" in on_gpu.device and list(on_gpu.numpy()) == [1.0, 2.0]


def pytorch() -> Steps:
    import torch

    yield {"imported": True}
    # Until CUDA starts, device_count() asks NVML, so it counts GPUs that is_available() denies.
    yield {"nvml_count": torch.cuda.device_count()}
    count = torch._C._cuda_getDeviceCount() if torch.cuda.is_available() else 0
    yield {"gpu_count": count}
    if count:
        assert torch.tensor([1.0, 2.0]).cuda().cpu().tolist() == [1.0, 2.0]


def jax() -> Steps:
    import jax
    import numpy

    yield {"imported": True}
    gpus = [device for device in jax.devices() if device.platform == "gpu"]
    yield {"gpu_count": len(gpus)}
    if gpus:
        assert list(numpy.asarray(jax.device_put(numpy.ones(2, "float32"), gpus[0]))) == [1.0, 1.0]


def onnxruntime() -> Steps:
    import onnxruntime
    from onnxruntime.datasets import get_example

    yield {"imported": True}
    session = onnxruntime.InferenceSession(get_example("mul_1.onnx"), providers=["CUDAExecutionProvider"])
    count = ctypes.c_int(0)
    if "CUDAExecutionProvider" in session.get_providers():  # It has no list of GPUs, so ask the driver that it started.
        ctypes.CDLL("libcuda.so.1").cuDeviceGetCount(ctypes.byref(count))
    yield {"gpu_count": count.value}


def tell(framework: str, **facts: object) -> None:
    os.write(1, f"\nLAB {json.dumps({'framework': framework, **facts})}\n".encode())


def mapped_libraries() -> list[str]:
    with open("/proc/self/maps", errors="replace") as maps:
        paths = {line.split(maxsplit=5)[-1].rstrip("\n") for line in maps}
    return sorted(path for path in paths if re.search(r"/lib(cu(?!rl)|nv|nccl|stdc\+\+)[^/]*$", path))


def ask(framework: Callable[[], Steps]) -> None:
    name = framework.__name__
    tell(name, started=True)
    try:
        for facts in framework():
            tell(name, **facts)
        tell(name, finished=True)
    except Exception as error:
        tell(name, error=f"{type(error).__name__}: {error}"[:1000])
    tell(name, mapped=mapped_libraries())


def main() -> None:
    os.dup2(1, 2)
    if "--setup" in sys.argv:
        import gpuprep

        setup = gpuprep.setup()  # noqa: F841 - held until the end
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if "--keep-memory-habit" not in sys.argv:  # The book-keeping for 38 GiB taken at once costs two seconds.
        os.environ.update(TF_FORCE_GPU_ALLOW_GROWTH="true", XLA_PYTHON_CLIENT_PREALLOCATE="false")
    frameworks = {framework.__name__: framework for framework in (tensorflow, pytorch, jax, onnxruntime)}
    for name in sys.argv[1:]:
        if not name.startswith("--"):
            ask(frameworks[name])
    os._exit(0)  # Tearing a framework down takes a while, and tells nothing.


main()
