"""TensorFlow, set up and imported in one call.

    import gpuprep.tensorflow as gtf

    tf = gtf.initialize(gpus=1)
    with gtf.strategy().scope():
        ...

Importing this module does not import TensorFlow.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import json
import os
import sys
from collections.abc import Callable
from typing import Any

from . import _native, _options, _quiet
from ._errors import UsageError
from ._setup import Setup, setup

__all__ = ["initialize", "scale_loss_for_distribution", "strategy", "unscale_loss_for_distribution"]

# What TensorFlow logs on finding no GPU. It is dropped only where the setup gave none, and has said why.
_NO_GPU_LOGS = (
    "Could not find cuda drivers on your machine, GPU will not be used.",
    "CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected",
    "cuInit: UNKNOWN ERROR (303)",
    " cuda_diagnostics.cc:",
    "/cuda_diagnostics.cc:",
)


def initialize(
    use_gpu: bool = True,
    *,
    compat_v1: bool = False,
    configure: Callable[[Any], object] | None = None,
    verbose: bool = False,
    **options: Any,
) -> Any:
    """Calls `gpuprep.setup(**options)`, imports TensorFlow quietly, says which devices it has, and returns it.

    With no GPU it goes on with the CPU, and says so; `backend="gpu"` raises instead. `use_gpu=False` hides every GPU.
    `configure(tf)` is called before TensorFlow's runtime starts, which is the only time to set thread counts or logical
    devices. `compat_v1` returns `tensorflow.compat.v1`, with eager execution on, and makes it `tensorflow_gpu`.
    """
    _options.flag("use_gpu", use_gpu)
    if not use_gpu:
        if options.get("backend") == "gpu":
            raise UsageError('use_gpu=False does not go with backend="gpu"')
        # So that one switch turns a script over to the CPU, whatever it asks of the GPUs.
        options = {name: options[name] for name in options if name not in ("devices", "gpus", "memory", "wait")}
        options["backend"] = "cpu"
    if "tensorflow" not in sys.modules and importlib.util.find_spec("tensorflow") is None:
        raise ModuleNotFoundError(f"TensorFlow is not installed in {sys.prefix}", name="tensorflow")
    done = setup(**{"framework": "tensorflow", "verbose": verbose, **options})

    # Unchecked, the setup may have gone past a fault, of which those lines are then the evidence.
    checked = options.get("check", True)
    meant_for_cpu = done.device == "/cpu:0" and checked
    with _quiet.native_logs(_NO_GPU_LOGS if meant_for_cpu else ()):
        with _quiet.python_logs("tensorflow"):
            tf = importlib.import_module("tensorflow")
            module = _version_1() if compat_v1 else tf
            physical = tf.config.list_physical_devices("GPU")
        _configure_gpus(tf, physical, hide=options.get("backend") == "cpu")
        if configure:
            configure(tf)
        logical_count = _count_logical_gpus(tf)

    if verbose or os.environ.get("GPUPREP_VERBOSE") == "1":
        for path in _libraries_in_use(done):
            _native.say(f"gpuprep: TensorFlow uses {path}")
    if done.devices and not physical and checked and _predicts_gpu(done):
        request = [("gpu_count", "0"), *_options.target("gpu", "tensorflow", None), *_options.interpreter()]
        _native.call("check_gpu_count", request)
    counts = f"{_counted(len(physical), 'physical GPU')}, {_counted(logical_count, 'logical GPU')}"
    _native.say(f"gpuprep: TensorFlow {tf.__version__}: {counts}{'' if logical_count else '; using the CPU'}")
    return module


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _predicts_gpu(done: Setup) -> bool:
    return any(framework.verdict == "gpu" for framework in done.report.frameworks)


def _version_1() -> Any:
    module = importlib.import_module("tensorflow.compat.v1")
    if not module.executing_eagerly():
        module.enable_eager_execution()
    sys.modules["tensorflow_gpu"] = module
    return module


def _configure_gpus(tf: Any, physical: list[Any], hide: bool) -> None:
    """Tells TensorFlow's Python side what the variables have told its native side."""
    if hide and physical:  # A build for another maker's GPUs may not read CUDA's mask.
        tf.config.set_visible_devices([], "GPU")
    elif os.environ.get("TF_FORCE_GPU_ALLOW_GROWTH") == "true":
        for gpu in physical:
            # It refuses once its runtime has started, or the GPU is split. The variable holds either way.
            with contextlib.suppress(RuntimeError, ValueError):
                tf.config.experimental.set_memory_growth(gpu, True)


def _count_logical_gpus(tf: Any) -> int:
    if _worker_count() < 2:
        return len(tf.config.list_logical_devices("GPU"))
    # Listing them would start the runtime, after which a multi-worker strategy can no longer be made.
    visible = tf.config.get_visible_devices("GPU")
    return sum(len(tf.config.get_logical_device_configuration(gpu) or [gpu]) for gpu in visible)


def _libraries_in_use(done: Setup) -> list[str]:
    """The files in this process that stand for a library that TensorFlow asks for."""
    sonames = [library.soname for framework in done.report.frameworks for library in framework.libraries]
    stems = {soname.partition(".so")[0] for soname in sonames}
    try:
        with open("/proc/self/maps", errors="backslashreplace") as maps:
            paths = {line.split(maxsplit=5)[-1].rstrip("\n") for line in maps}
    except OSError:
        return []
    return sorted(path for path in paths if os.path.basename(path).partition(".so")[0] in stems)


def _worker_count() -> int:
    """How many chiefs and workers `TF_CONFIG` names."""
    text = os.environ.get("TF_CONFIG") or "{}"
    try:
        cluster = json.loads(text).get("cluster", {})
        return len(cluster.get("chief", ())) + len(cluster.get("worker", ()))
    except (ValueError, AttributeError, TypeError) as error:
        raise UsageError(f"TF_CONFIG is not a JSON object with a cluster of jobs: {error}") from None


def _tensorflow() -> Any:
    if "tensorflow" not in sys.modules:
        with _quiet.native_logs(), _quiet.python_logs("tensorflow"):
            importlib.import_module("tensorflow")
    return sys.modules["tensorflow"]


@functools.cache
def strategy() -> Any:
    """The `tf.distribute` strategy that the setup implies, the same one at each call.

    It is multi-worker where `TF_CONFIG` names several workers, and must then be made before the first operation.
    Otherwise it mirrors the logical GPUs or, with none, the logical CPUs, or uses the one device that there is.
    """
    tf = _tensorflow()
    if _worker_count() > 1:
        return tf.distribute.MultiWorkerMirroredStrategy()
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if len(devices) == 1:
        return tf.distribute.OneDeviceStrategy(devices[0].name)
    return tf.distribute.MirroredStrategy([device.name for device in devices])


def _by_replicas(loss: Any, strategy: Any, divide: bool) -> Any:
    tf = _tensorflow()
    replicas = (strategy or tf.distribute.get_strategy()).num_replicas_in_sync
    if replicas == 1:
        return loss
    loss = tf.convert_to_tensor(float(loss) if isinstance(loss, int) else loss)
    if divide and loss.dtype.is_integer:
        raise UsageError(f"a loss of dtype {loss.dtype.name} cannot be divided and keep its dtype: cast it to a float")
    factor = tf.cast(replicas, loss.dtype)
    return loss / factor if divide else loss * factor


def scale_loss_for_distribution(loss: Any, strategy: Any = None) -> Any:
    """Divides a replica's loss by the replicas in sync, so that summed gradients are those of the mean.

    The dtype is kept, and with one replica the loss is returned as it is. The strategy is by default the current one.
    """
    return _by_replicas(loss, strategy, divide=True)


def unscale_loss_for_distribution(loss: Any, strategy: Any = None) -> Any:
    """The inverse of `scale_loss_for_distribution`, for a loss that is to be reported."""
    return _by_replicas(loss, strategy, divide=False)
