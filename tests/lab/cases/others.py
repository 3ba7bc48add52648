"""Cases for PyTorch, JAX, ONNX Runtime, a native program, and TensorFlow beside PyTorch."""

from __future__ import annotations

from lab import changes as c
from lab.cases import common
from lab.cases.case import Case, fatal, harmless, repairable, reported
from lab.environments import Environment

_ELSEWHERE = "library-not-on-path"
_MISSING = "library-missing"
_SHADOWED = "library-shadowed"


def pytorch(environment: Environment) -> list[Case]:
    found = [common.as_installed(environment), *common.layouts(), *common.masks(), *common.drivers()]
    found += [
        *(
            fatal(f"no-{name}", _MISSING, "fails", c.remove(name), names=f"lib{name}.so")
            for name in ("cudart", "cublasLt", "cudnn", "nccl", "nvJitLink")
        ),
        repairable("cudnn-in-cuda-home", _ELSEWHERE, "fails", c.move("cudnn", "cuda-home")),
        repairable("nccl-in-toolkit", _ELSEWHERE, "fails", c.move("nccl", "toolkit")),
        harmless("cudnn-on-library-path", c.move("cudnn", "library-path")),
        harmless("cudnn-behind-text", c.shadow("cudnn", "text")),  # DT_RPATH beats LD_LIBRARY_PATH.
        fatal("cufft-empty", "library-corrupt", "fails", c.truncate("cufft", 0), names="libcufft.so"),
        fatal("cudnn-other-major", "library-wrong-major", "fails", c.other_major("cudnn", False), names="libcudnn.so"),
        fatal("card-without-kernels", "gpu-arch-unsupported", "fails", c.cards("K80")),
    ]
    if environment.installer == "conda":
        return [*found, harmless("old-libstdcxx", c.old_libstdcxx())]
    found += [
        harmless("cudnn-in-other-site", c.move("cudnn", "other-site")),  # PyTorch searches sys.path itself.
        fatal("old-libstdcxx", "libstdcxx-too-old", "fails", c.old_libstdcxx()).but(run="any"),
        harmless("nccl-behind-old", c.shadow_with_old("nccl")),
    ]
    if environment.cuda == 13:
        return [
            *found,
            harmless("cuda-12-on-library-path", c.shadow_with_old("cublasLt"), c.shadow_with_old("nvJitLink")),
            fatal("nccl-of-cuda-12", "mixed-cuda-packages", "fails", c.install_over("nccl", "old-wheels")),
        ]
    return [
        *found,
        # PyTorch loads its wheels' files by their full paths, and stops at the first that is missing. After that,
        # LD_LIBRARY_PATH chooses what NVIDIA's libraries depend on.
        harmless("nvJitLink-behind-old", c.shadow_with_old("nvJitLink")),
        harmless("cublasLt-behind-old", c.shadow_with_old("cublasLt")),
        harmless("no-nvrtc", c.remove("nvrtc")),
        repairable("preload-cut-short", _SHADOWED, "fails", c.remove("nvrtc"), c.shadow_with_old("nvJitLink")),
        fatal("cudnn-old", "cudnn-too-old", "fails", c.install_over("cudnn", "old-wheels")),
        fatal(
            "cudnn-old-still-checked",
            "cudnn-too-old",
            "fails",
            c.install_over("cudnn", "old-wheels"),
            c.variable("PYTORCH_SKIP_CUDNN_COMPATIBILITY_CHECK", "0"),
        ),
        harmless(
            "cudnn-old-unchecked",
            c.install_over("cudnn", "old-wheels"),
            c.variable("PYTORCH_SKIP_CUDNN_COMPATIBILITY_CHECK", "1"),
        ),
        fatal("nccl-downgraded", f"{_SHADOWED}|frameworks-conflict", "fails", c.install_over("nccl", "old-wheels")),
        reported("cudnn-of-cuda-13", "mixed-cuda-packages", c.install_over("cudnn", "cu13-wheels")),
    ]


def jax(environment: Environment) -> list[Case]:
    found = [common.as_installed(environment), *common.layouts(), *common.masks()]
    found += common.drivers(old_driver_verdict="cpu|fails")
    found += [
        *(
            fatal(f"no-{name}", _MISSING, "cpu", c.remove(name), names=f"lib{name}.so")
            for name in ("cudart", "cublas", "cufft", "cusparse", "cupti", "cudnn")
        ),
        repairable("cudnn-in-cuda-home", _ELSEWHERE, "cpu", c.move("cudnn", "cuda-home")),
        repairable("all-in-toolkit", _ELSEWHERE, "cpu", c.move_all("toolkit")),
        harmless("cudnn-on-library-path", c.move("cudnn", "library-path")),
        harmless("cudnn-behind-text", c.shadow("cudnn", "text")),  # JAX loads the wheel's file by its full path.
        fatal("cufft-empty", "library-corrupt", "cpu", c.truncate("cufft", 0), names="libcufft.so"),
        fatal("cudnn-other-major", "library-wrong-major", "cpu", c.other_major("cudnn", False), names="libcudnn.so"),
        fatal("cudnn-old-one-gpu", "cudnn-too-old", "fails", c.old_cudnn(), c.mask("0")),
        fatal("no-ptxas", "xla-toolchain-missing", "fails", c.remove_files("ptxas")),
        fatal("no-libdevice", "xla-toolchain-missing", "fails", c.remove_files("libdevice*.bc")),
        harmless("ptxas-behind-old", c.old_ptxas()).but(compiles=True),
        fatal("card-without-kernels", "gpu-arch-unsupported", "fails", c.cards("K80")),
        Case("no-plugin", (c.uninstall_jax_plugin(),), "cpu", "cpu-only-build", "cpu"),
    ]
    if environment.cuda == 13:  # At start-up JAX refuses cuDNN before 9.10.1 with cuBLAS from 12.9 and several GPUs.
        found.append(fatal("cudnn-old", "cudnn-too-old", "cpu", c.old_cudnn()))
    else:
        found += [
            fatal("cudnn-old", "cudnn-too-old", "fails", c.old_cudnn()),
            repairable("nvJitLink-behind-old", _SHADOWED, "cpu", c.shadow_with_old("nvJitLink")),
            reported("cudnn-of-cuda-13", "mixed-cuda-packages", c.install_over("cudnn", "cu13-wheels")),
        ]
    return found


def onnxruntime(environment: Environment) -> list[Case]:
    return [
        common.as_installed(environment),
        *common.layouts(),
        *common.masks(),
        *common.drivers(),
        *(
            fatal(f"no-{name}", _MISSING, "cpu", c.remove(name), names=f"lib{name}.so")
            for name in ("cudart", "cublasLt", "curand")
        ),
        repairable("curand-in-cuda-home", _ELSEWHERE, "cpu", c.move("curand", "cuda-home")),
        repairable("cublas-behind-text", "library-corrupt", "cpu", c.shadow("cublas", "text")),
        fatal("cublas-other-major", "library-wrong-major", "cpu", c.other_major("cublas", False), names="libcublas.so"),
        fatal("card-without-kernels", "gpu-arch-unsupported", "fails", c.cards("K80")),
        harmless("all-in-ld-cache", c.move_all("ld-cache")),
    ]


def native(environment: Environment) -> list[Case]:
    return [
        common.as_installed(environment, "fails"),
        *common.layouts(),
        *common.masks("fails"),
        *common.drivers("fails", "fails"),
        fatal("no-cudart", _MISSING, "fails", c.remove("cudart"), names="libcudart.so"),
        repairable("curand-in-toolkit", _ELSEWHERE, "fails", c.move("curand", "toolkit")),
        repairable("curand-behind-text", "library-corrupt", "fails", c.shadow("curand", "text")),
        fatal("cudart-other-major", "library-wrong-major", "fails", c.other_major("cudart", False), names="libcudart"),
        fatal("card-without-kernels", "gpu-arch-unsupported", "fails", c.cards("K80")),
        harmless("all-in-ld-cache", c.move_all("ld-cache")),
    ]


def tensorflow_and_pytorch(environment: Environment) -> list[Case]:
    """A verdict here is the worst of the two, so "fails" where PyTorch cannot be imported."""
    return [
        common.as_installed(environment),
        harmless("mask-one", c.mask("1")),
        repairable("driver-stub", "driver-stub", "cpu", c.stubs("libcuda.so.1")),
        repairable("cudnn-in-cuda-home", _ELSEWHERE, "fails", c.move("cudnn", "cuda-home")),
        repairable("cudnn-in-other-site", _ELSEWHERE, "cpu", c.move("cudnn", "other-site")),  # PyTorch finds it.
        repairable("cudnn-behind-text", "library-corrupt", "cpu", c.shadow("cudnn", "text")),  # PyTorch ignores it.
        repairable("nvJitLink-behind-old", _SHADOWED, "cpu", c.shadow_with_old("nvJitLink")),  # For TensorFlow only.
        fatal("no-cudnn", _MISSING, "fails", c.remove("cudnn"), names="libcudnn.so.9"),
        # TensorFlow still works, and one broken framework beside a working one never blocks.
        Case("no-nccl", (c.remove("nccl"),), "fails", _MISSING, "any"),
        Case(
            "nccl-downgraded",
            (c.install_over("nccl", "old-wheels"),),
            "fails",
            f"frameworks-conflict|{_SHADOWED}",
            "any",
        ),
    ]
