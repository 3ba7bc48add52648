"""Asks real frameworks what they get. Runs in the environment under test.

    ask.py [--setup] [--full-import] [--preallocate] FRAMEWORK...

The steps are: import, list the GPUs, copy a tensor to one, launch a built-in kernel, start cuDNN, compile with XLA.
The stand-in driver computes nothing, so only the copy's values are checked.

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

# What tf.function(tf.sin, jit_compile=True) makes. XLA takes the sine from libdevice.
XLA_FUNCTION = """
    signature { name: "compiled" input_arg { name: "x" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT } }
    node_def { name: "sine" op: "Sin" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
    ret { key: "y" value: "sine:y:0" }
    attr { key: "_XlaMustCompile" value { b: true } }
"""


def tensorflow() -> Steps:
    if "--full-import" in sys.argv:
        import tensorflow

        yield {"step": "list"}
        count = len(tensorflow.config.list_physical_devices("GPU"))
    else:
        # The native libraries are all that find GPUs. The Python API on top of them takes most of the import, so the
        # package's __init__ is left out. A test compares this with the full import.
        spec = importlib.util.find_spec("tensorflow")
        assert spec, "tensorflow is not installed"
        sys.modules["tensorflow"] = importlib.util.module_from_spec(spec)
        from tensorflow.python import pywrap_tfe

        yield {"step": "list"}
        count = sum(b":GPU:" in name for name in pywrap_tfe.TF_ListPhysicalDevices())
    yield {"gpu_count": count}
    if count:
        yield from tensorflow_on_gpu()


def tensorflow_on_gpu() -> Steps:
    from google.protobuf import text_format
    from tensorflow.core.framework import function_pb2, types_pb2
    from tensorflow.python.eager import context, execute
    from tensorflow.python.framework import constant_op

    def run(operation: str, *inputs: object, attributes: tuple[object, ...] | None = None) -> None:
        with context.device("/device:GPU:0"):
            (result,) = execute.execute(operation.encode(), 1, list(inputs), attributes, context.context())
        assert "GPU:0" in result.device
        result.numpy()

    yield {"step": "copy"}
    # There may be fewer of these: where TensorFlow has ignored a small first card, it numbers the rest wrongly.
    assert context.context().list_logical_devices("GPU")
    with context.eager_mode():
        row = constant_op.constant([1.0, 2.0])._copy(device_name="/device:GPU:0")
        assert "GPU:0" in row.device and list(row.numpy()) == [1.0, 2.0]
        image, of_floats = constant_op.constant([[[[1.0, 2.0]]]]), ("T", types_pb2.DT_FLOAT)
        yield {"step": "kernel"}
        run("BiasAdd", image, row, attributes=of_floats)
        yield {"step": "cudnn"}
        window = ("ksize", [1] * 4, "strides", [1] * 4, "padding", "VALID", "data_format", "NCHW")
        run("MaxPool", image, attributes=of_floats + window)
        # TensorFlow computes without XLA too, so this step is outside its verdict.
        yield {"finished": True, "mapped": mapped_libraries(), "step": "compile", "compiled": False}
        context.context().add_function_def(text_format.Parse(XLA_FUNCTION, function_pb2.FunctionDef()))
        run("compiled", row)
        yield {"compiled": True}


def pytorch() -> Steps:
    import torch

    yield {"step": "list"}
    # Until CUDA starts, device_count() asks NVML, so it counts GPUs that is_available() denies.
    yield {"nvml_count": torch.cuda.device_count()}
    count = torch._C._cuda_getDeviceCount() if torch.cuda.is_available() else 0
    yield {"gpu_count": count}
    if count:
        yield {"step": "copy"}
        row = torch.tensor([1.0, 2.0]).cuda()
        assert row.cpu().tolist() == [1.0, 2.0]
        yield {"step": "kernel"}
        (row + row).cpu()
        yield {"step": "cudnn"}
        assert torch.backends.cudnn.version()  # Raises if PyTorch does not accept the cuDNN that it has loaded.


def jax() -> Steps:
    import jax
    import numpy

    yield {"step": "list"}
    gpus = [device for device in jax.devices() if device.platform == "gpu"]
    yield {"gpu_count": len(gpus)}
    if gpus:
        yield {"step": "copy"}
        row = jax.device_put(numpy.ones(2, "float32"), gpus[0])
        assert list(numpy.asarray(row)) == [1.0, 1.0]
        yield {"step": "compile", "compiled": False}
        jax.lax.sin(row).block_until_ready()
        yield {"compiled": True}


def onnxruntime() -> Steps:
    import numpy
    import onnxruntime
    from onnxruntime.datasets import get_example

    yield {"step": "list"}
    session = onnxruntime.InferenceSession(get_example("mul_1.onnx"), providers=["CUDAExecutionProvider"])
    count = ctypes.c_int(0)
    if "CUDAExecutionProvider" in session.get_providers():  # It has no list of GPUs, so ask the driver that it started.
        ctypes.CDLL("libcuda.so.1").cuDeviceGetCount(ctypes.byref(count))
    yield {"gpu_count": count.value}
    if count.value:
        yield {"step": "kernel"}
        session.disable_fallback()  # It would run the model again on the CPU.
        session.run(None, {"X": numpy.ones((3, 2), "float32")})


def tell(framework: str, **facts: object) -> None:
    os.write(1, f"\nLAB {json.dumps({'framework': framework, **facts})}\n".encode())


def mapped_libraries() -> list[str]:
    with open("/proc/self/maps", errors="replace") as maps:
        paths = {line.split(maxsplit=5)[-1].rstrip("\n") for line in maps}
    return sorted(path for path in paths if re.search(r"/lib(cu(?!rl)|nv|nccl|stdc\+\+)[^/]*$", path))


def ask(framework: Callable[[], Steps]) -> None:
    name = framework.__name__
    tell(name, step="import")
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
    if "--preallocate" not in sys.argv:  # Allocating 38 GiB at once takes two seconds.
        os.environ.update(TF_FORCE_GPU_ALLOW_GROWTH="true", XLA_PYTHON_CLIENT_PREALLOCATE="false")
    frameworks = {framework.__name__: framework for framework in (tensorflow, pytorch, jax, onnxruntime)}
    for name in sys.argv[1:]:
        if not name.startswith("--"):
            ask(frameworks[name])
    os._exit(0)  # Tearing a framework down takes a while, and tells nothing.


main()
