"""The distributions in the table, and where the wheels of each say what they were built for."""

from __future__ import annotations

import functools
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from releases import index, pytorch
from releases.table import Row
from releases.wheel import Wheel, architecture_names

_LINKED_RUNTIME = rb"\0libcudart\.so\.(\d+)[.0]*\0"


@dataclass(frozen=True)
class Distribution:
    name: str
    first: Version
    read: Callable[[Wheel], list[Row]] | None  # None where the index says all that matters.


def _with_toolkit_pins(requirements: list[Requirement], build: index.Build) -> list[Requirement]:
    """`cuda-toolkit` holds nothing but the versions of NVIDIA's other wheels."""
    found = list(requirements)
    for one in requirements:
        if one.name == "cuda-toolkit" and (toolkit := index.newest(one, build)):
            with Wheel(toolkit) as wheel:
                found += [pin for extra in sorted(one.extras) for pin in wheel.requirements(extra)]
    return found


def read_wheel(distribution: Distribution, build: index.Build) -> list[Row]:
    """A row for each way to install it. What bears on no other package's version is left out."""
    if not distribution.read:
        return [{}]
    with Wheel(build) as wheel:
        rows = distribution.read(wheel)
        for row in rows:
            own = [one for extra in row.get("extras") or [""] for one in wheel.requirements(extra)]
            kept = [
                str(one) for one in _with_toolkit_pins(own, build) if one.specifier or one.name.startswith("nvidia-")
            ]
            if "index" in row:  # Its CUDA wheels are others, which only that index knows.
                kept = [one for one in kept if not one.startswith(("nvidia-", "cuda-"))]
            row["requires"] = list(dict.fromkeys([*kept, *row.get("requires", [])]))
    return rows


def _value(text: str, pattern: str) -> str:
    return found[1] if (found := re.search(pattern, text)) else ""


def _with_cuda_wheels(wheel: Wheel, extras: list[str], cuda: str, cudnn: str, libraries: str) -> Row:
    """The extras that bring NVIDIA's wheels or, where a release has none that work, the wheels themselves."""
    plain = {one.name for one in wheel.requirements()}
    brought = [[one for one in wheel.requirements(extra) if one.name not in plain] for extra in extras]
    if all(group and all(index.newest(one, wheel.build) for one in group) for group in brought):
        return {"extras": extras}
    major = cuda.partition(".")[0]
    names = [f"nvidia-{name}" + (f"-cu{major}" if int(major) < 13 else "") for name in libraries.split()]
    return {"adds": [*names, f"nvidia-cudnn-cu{major}=={cudnn}.*"]}


def _tensorflow(wheel: Wheel) -> list[Row]:
    info = wheel.text("tensorflow/python/platform/build_info.py")
    if not re.search(r"is_cuda_build'?(, |: | = )True", info):
        return [{}]
    config = wheel.text("tensorflow/include/third_party/gpus/cuda/cuda_config.h")
    cuda = _value(info, r"'cuda_version', '([\d.]+)") or _value(config, r'TF_CUDA_VERSION "([\d.]+)')
    cudnn = _value(info, r"'cudnn_version', '(\d+)") or _value(config, r'TF_CUDNN_VERSION "(\d+)')
    names = re.findall(r"(?:sm|compute)_\d+", info)
    if not names:  # The header has bare numbers, of which the last comes with PTX.
        *cubins, last = re.findall(r"\d+", _value(config, r"TF_CUDA_COMPUTE_CAPABILITIES(.*)"))
        names = [*(f"sm_{number}" for number in cubins), f"compute_{last}"]
    code = architecture_names({*names, *(name.replace("compute", "sm") for name in names)})
    libraries = "cuda-runtime cublas cufft curand cusolver cusparse cuda-nvcc"
    return [{"cuda": cuda, "architectures": code} | _with_cuda_wheels(wheel, ["and-cuda"], cuda, cudnn, libraries)]


def _jax(wheel: Wheel) -> list[Row]:
    """XLA compiles for the card, so jax.toml says which cards will do."""
    majors = re.findall(r"(?m)^Provides-Extra: cuda(\d\d)$", wheel.text("jax-*.dist-info/METADATA"))
    return [{}, *({"extras": [f"cuda{major}"], "cuda": major} for major in majors)]


def _jax_plugin(wheel: Wheel) -> list[Row]:
    return [{"extras": ["with-cuda"]}]


def _onnxruntime(wheel: Wheel) -> list[Row]:
    cuda = _value(wheel.text("onnxruntime/capi/build_and_package_info.py"), r"cuda_version = '([\d.]+)")
    provider = "onnxruntime/capi/libonnxruntime_providers_cuda.so"
    cuda = cuda or wheel.search(provider, _LINKED_RUNTIME)
    # ONNX Runtime's manual, CUDA Execution Provider: its builds for CUDA 11 on PyPI have cuDNN 8.
    cudnn = "8" if cuda.startswith("11") else "9"
    libraries = "cuda-runtime cuda-nvrtc cublas cufft curand"
    row = {"cuda": cuda, "architectures": wheel.architectures(provider)}
    return [row | _with_cuda_wheels(wheel, ["cuda", "cudnn"], cuda, cudnn, libraries)]


def _xformers(wheel: Wheel) -> list[Row]:
    info = wheel.text("xformers/cpp_lib.json")
    if not wheel.named("xformers/_C.so"):
        return [{}]
    major, minor = divmod(int(_value(info, r'"cuda": (\d+)')), 100)
    cards = re.findall(r"(\d+)\.(\da?)(\+PTX)?", _value(info, r'"TORCH_CUDA_ARCH_LIST": "(.*?)"'))
    names = {f"{kind}_{a}{b}" for a, b, ptx in cards for kind in ("sm", "compute")[: 2 if ptx else 1]}
    return [{"cuda": f"{major}.{minor}", "architectures": architecture_names(names)}]


def _vllm(wheel: Wheel) -> list[Row]:
    library = wheel.named("vllm/_C.abi3.so", "vllm/_C_stable_libtorch.abi3.so")[0]
    return [{"cuda": wheel.search(library, _LINKED_RUNTIME), "architectures": wheel.architectures(library)}]


def _bitsandbytes(wheel: Wheel) -> list[Row]:
    numbers = sorted({int(_value(name, r"cuda(\d+)")) for name in wheel.named("*/libbitsandbytes_cuda[0-9]*.so")})
    return [{"cuda": " ".join(f"{number // 10}.{number % 10}" for number in numbers)}]


def _cudnn(wheel: Wheel) -> list[Row]:
    return [{"architectures": wheel.architectures(wheel.named("*/libcudnn_cnn.so.9", "*/libcudnn_cnn_train.so.8")[0])}]


def _requirements_alone(wheel: Wheel) -> list[Row]:
    return [{}]


def _nvidia_wheels(knowledge: Path) -> list[str]:
    """Every name that gpuprep may advise."""
    data = tomllib.loads((knowledge / "vendors/nvidia.toml").read_text())
    names = [name for cuda in data["cuda"] for name in cuda["compiler_wheels"]]
    for cuda in data["cuda"]:
        for row in data["library"]:
            suffix = f"-cu{cuda['major']}" if row.get("separate") or "shared_directory" not in cuda else ""
            names += [Requirement(row["wheel"] + suffix).name] if "wheel" in row else []
    return sorted(set(names))


def distributions(knowledge: Path, written: Path) -> list[Distribution]:
    """In the order in which to read them: an extension of PyTorch needs PyTorch's table in `written`."""
    extension = functools.partial(pytorch.extension_rows, written / "torch.toml")
    readers = [
        ("torch", "2.0", pytorch.torch_rows),
        ("torchvision", "0.15", extension),
        ("torchaudio", "2.0", extension),
        ("xformers", "0.0.22", _xformers),
        ("bitsandbytes", "0.43", _bitsandbytes),
        ("vllm", "0.9", _vllm),
        ("tensorflow", "2.10", _tensorflow),
        ("tensorflow-text", "2.10", _requirements_alone),
        ("tf-keras", "2.15", _requirements_alone),
        ("jax", "0.4.28", _jax),
        ("jaxlib", "0.4.28", _requirements_alone),
        *((f"jax-cuda{major}-plugin", "0.4.28", _jax_plugin) for major in (12, 13)),
        ("onnxruntime-gpu", "1.17", _onnxruntime),
        ("numpy", "1.21", None),
        # Below 0.1 are the stand-alone files that once held a name and installed nothing.
        *((name, "0.1", _cudnn if name.startswith("nvidia-cudnn") else None) for name in _nvidia_wheels(knowledge)),
    ]
    return [Distribution(name, Version(first), read) for name, first, read in readers]
