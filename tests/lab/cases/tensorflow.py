"""TensorFlow opens seven libraries by name, and drops every GPU if one of them fails."""

from __future__ import annotations

from lab import changes as c
from lab.cases import common
from lab.cases.case import Case, fatal, harmless, repairable, without_gpu, without_xla
from lab.environments import Environment

REQUIRED = ("cudart", "cublas", "cublasLt", "cufft", "cusolver", "cusparse", "cudnn")
_ELSEWHERE = "library-not-on-path"


def _moved(environment: Environment) -> list[Case]:
    without_all = "fails" if environment.installer == "conda" else "cpu"  # conda-forge's build links NCCL.
    places = (*c.HIDDEN_PLACES, *c.HIDDEN_PLACES)
    return [
        *(
            repairable(f"{name}-in-{place}", _ELSEWHERE, "cpu", c.move(name, place))
            for name, place in zip(REQUIRED, places, strict=False)
        ),
        repairable("all-in-other-site", _ELSEWHERE, without_all, c.move_all("other-site")),
        repairable("all-in-cuda-home", _ELSEWHERE, without_all, c.move_all("cuda-home")),
        repairable("cudnn-in-toolkit", _ELSEWHERE, "cpu", c.move("cudnn", "toolkit")),
        repairable("two-places", _ELSEWHERE, "cpu", c.move("cudnn", "module"), c.move("cufft", "other-site")),
        Case(
            "moved-with-spaces",
            (c.rename_prefix("my env"), c.reach_libraries(), c.move("cudnn", "cuda-home")),
            "cpu",
            _ELSEWHERE,
            "cures",
        ),
        harmless("cudnn-on-library-path", c.move("cudnn", "library-path")),
        harmless("all-in-ld-cache", c.move_all("ld-cache")),
        harmless("spare-copy", c.copy_to("cudnn", "cuda-home")),
    ]


def _damaged() -> list[Case]:
    return [
        *(fatal(f"no-{name}", "library-missing", "cpu", c.remove(name), names=f"lib{name}.so") for name in REQUIRED),
        fatal("cudnn-dangling", "library-missing|library-corrupt", "cpu", c.dangle("cudnn"), names="libcudnn.so"),
        fatal("cudnn-other-major", "library-wrong-major", "cpu", c.other_major("cudnn", False), names="libcudnn.so"),
        fatal("cufft-other-major", "library-wrong-major", "cpu", c.other_major("cufft", False), names="libcufft.so"),
        fatal("cufft-empty", "library-corrupt", "cpu", c.truncate("cufft", 0), names="libcufft.so"),
        fatal("cufft-truncated", "library-corrupt", "fails", c.truncate("cufft", 1 << 20), names="libcufft.so"),
        fatal("cudnn-mislinked", "library-wrong-major", "fails", c.other_major("cudnn", True)),
        fatal("cudnn-old", "cudnn-too-old", "fails", c.old_cudnn()),
        harmless("no-curand", c.remove("curand")),
        harmless("no-cupti", c.remove("cupti")),
        harmless("cudnn-behind-32-bit", c.shadow("cudnn", "32-bit")),
        harmless("cufft-behind-other-machine", c.shadow("cufft", "other-machine")),
        harmless("cublas-behind-dangling-link", c.shadow("cublas", "dangling")),
    ]


def _half_installed(environment: Environment) -> list[Case]:
    internal = c.remove_files("_pywrap_tensorflow_internal.so")
    if environment.name not in ("tf2.21", "tf2.22", "tf-nightly"):
        return [fatal("half-installed", "installation-broken", "fails", internal)]
    return [
        fatal("half-installed", "installation-broken", "fails", c.remove_files("lib_pywrap_tensorflow_common.so")),
        harmless("unused-module-missing", internal),  # These releases ship it, but do not import it.
    ]


def _cards() -> list[Case]:
    return [
        fatal("card-too-old", "gpu-arch-unsupported", "cpu", c.cards("K10")),
        Case("card-newer-than-build", (c.reach_libraries(), c.cards("RTX5090")), "gpu", run="any"),
        Case("small-card-beside-large", (c.reach_libraries(), c.cards("T400", "A100")), "gpu"),
        harmless("small-card-alone", c.cards("T400")),
        harmless("sm-floor-lowered", c.cards("T400", "A100"), c.variable("TF_MIN_GPU_MULTIPROCESSOR_COUNT", "4")),
    ]


def _wheels_only(environment: Environment) -> list[Case]:
    """These rest on DT_RUNPATH, which LD_LIBRARY_PATH beats, or on CUDA 12's wheels."""
    guide = Case("linked-as-the-guide-says", (c.link_beside_tensorflow(),))
    if environment.name == "tf2.21":  # Its DT_RUNPATH no longer holds $ORIGIN itself.
        guide = guide.but(verdict="cpu", finding=_ELSEWHERE, run="cures")
    first_part = "libcudnn_ops_infer.so.8" if environment.name in ("tf2.15", "tf2.16") else "libcudnn_graph.so.9"
    return [
        guide,
        fatal("no-cudnn-part", "library-missing", "fails", c.remove_files(first_part), names=first_part),
        repairable("nvJitLink-behind-old", "library-shadowed", "cpu", c.shadow_with_old("nvJitLink")),
        repairable("cudnn-behind-text", "library-corrupt", "cpu", c.shadow("cudnn", "text")),
        repairable("cublas-behind-empty-file", "library-corrupt", "cpu", c.shadow("cublas", "empty")),
        repairable("nvJitLink-in-cuda-home", _ELSEWHERE, "cpu", c.move("nvJitLink", "cuda-home")),
        fatal("no-nvJitLink", "library-missing", "cpu", c.remove("nvJitLink"), names="libnvJitLink.so.12"),
        fatal("old-libstdcxx", "libstdcxx-too-old", "fails", c.old_libstdcxx()).but(run="any"),
        fatal("card-without-kernels", "gpu-arch-unsupported", "fails", c.cards("K80")),
    ]


def _toolchain(environment: Environment) -> list[Case]:
    missing = "xla-toolchain-missing"
    no_ptxas = without_xla("no-ptxas", missing, c.remove_files("ptxas"))
    too_old = without_xla("ptxas-older-than-card", "ptxas-shadowed", c.old_ptxas(), c.cards("RTX5090"))
    found = [
        without_xla("no-libdevice", missing, c.remove_files("libdevice*.bc")),
        without_xla("toolchain-elsewhere", missing, c.move_toolchain()),
        harmless("ptxas-behind-old", c.old_ptxas()).but(compiles=True),
    ]
    if environment.name == "tf-nightly":  # Its XLA compiles with nvJitLink.
        return found + [case.but(finding="", compiles=True) for case in (no_ptxas, too_old)]
    if environment.name in ("tf2.21", "tf2.22"):  # Their own ptxas knows the card.
        found.append(too_old)
    return [*found, no_ptxas]


def cases(environment: Environment) -> list[Case]:
    if not environment.cuda:
        return [
            without_gpu("as-installed", "cpu-only-build", "cpu"),
            without_gpu("no-gpu", "no-gpu|cpu-only-build", "cpu", c.cards(), c.no_driver()),
        ]
    found = [common.as_installed(environment), *common.layouts(), *common.masks()]
    found += common.drivers(old_driver_verdict="fails") + _moved(environment) + _damaged()
    found += _half_installed(environment) + _cards()
    if environment.installer == "conda":  # DT_RPATH beats LD_LIBRARY_PATH.
        return [*found, harmless("cudnn-behind-text", c.shadow("cudnn", "text"))]
    return found + _wheels_only(environment) + _toolchain(environment)
