"""The cases that each release meets. The framework's own answer is the only expectation."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from lab import changes as lab
from lab import toolkit_changes as changes
from lab.scene import Change
from matrix.releases import Release


@dataclass(frozen=True)
class Cause:
    """What doctor's first finding must be where the framework then gets no GPU."""

    ids: tuple[str, ...]
    subject: str = ""  # The finding must name it.


OUT_OF_REACH = Cause(("library-not-on-path",))
NO_CODE = Cause(("gpu-arch-unsupported",))
NO_COMPILER = Cause(("xla-toolchain-missing",))
# A library of an earlier toolkit comes before the one that was installed.
SHADOWED = Cause(("library-shadowed", "ptxas-shadowed"))


def _missing(library: str) -> Cause:
    return Cause(("library-missing",), library)


@dataclass(frozen=True)
class Case:
    name: str
    changes: tuple[Change, ...]
    cause: Cause | None
    finding: str = ""  # An id that doctor must report, for a fault that no path cures.


def _case(release: Release, name: str, cause: Cause | None, *steps: Change, finding: str = "") -> Case:
    """A case that starts from a healthy installation."""
    compiler = [changes.name_compiler()] if release.framework == "tensorflow" and release.number < (2, 14) else []
    return Case(name, (lab.reach_libraries(), *compiler, *steps), cause, finding)


def _common(release: Release) -> Iterator[Case]:
    yield _case(release, "healthy", None)
    if release.supplied:
        yield Case("plain", (changes.remove_nvidia_wheels(),), _missing("libcu"))
    if release.finds_wheels:
        yield _case(release, "cudnn-elsewhere", Cause(OUT_OF_REACH.ids, "libcudnn"), lab.move("cudnn", "cuda-home"))
    else:
        yield Case("wheels-off-path", (), OUT_OF_REACH)
    yield _case(release, "old-driver", Cause(("driver-too-old",)), lab.old_driver())
    yield _case(release, "new-card", NO_CODE, lab.cards("RTX5090"))
    yield _case(release, "old-card", NO_CODE, lab.cards("K80"))
    yield _case(release, "no-cudnn", _missing("libcudnn"), lab.remove("cudnn"))
    yield _case(release, "other-cuda", SHADOWED, changes.load_toolkit(release.cuda))
    yield _case(release, "empty-mask", Cause(("gpus-hidden",), "CUDA_VISIBLE_DEVICES"), lab.mask(""))
    yield _case(release, "bad-mask", Cause(("visible-devices-invalid",), "CUDA_VISIBLE_DEVICES"), lab.mask("7"))


def _pytorch(release: Release) -> Iterator[Case]:
    if release.cuda == 11:
        yield _case(release, "h100", NO_CODE, lab.cards("H100"), finding="gpu-arch-unsupported")
    elif release.number >= (2, 5):
        shadow = changes.shadow_from_toolkit("nvJitLink", release.cuda)
        yield _case(release, "other-nvjitlink", Cause(SHADOWED.ids, "libnvJitLink"), shadow)


def _jax(release: Release) -> Iterator[Case]:
    yield _case(release, "no-cupti", _missing("libcupti"), lab.remove("cupti"))
    yield _case(release, "no-compiler", NO_COMPILER, changes.remove_compiler_wheels())
    platforms = Cause(("variable-invalid",), "JAX_PLATFORMS")
    yield _case(release, "platforms-gpu", platforms, lab.variable("JAX_PLATFORMS", "gpu"))
    if release.cuda == 12 and release.number >= (0, 7):
        left = (changes.leave_cuda_13_compiler(), lab.driver("575.57.08"))
        yield _case(release, "cuda-13-compiler-left", Cause(("ptxas-shadowed",)), *left)
    if release.number >= (0, 7):
        yield _case(release, "no-ptxas", NO_COMPILER, lab.remove_files("ptxas"))
    if older := {"0.5.3": "0.5.1", "0.6.2": "0.6.1", "0.10.2": "0.10.1"}.get(release.version):
        misfit, downgrade = Cause(("extension-mismatch",)), changes.downgrade_jax(older)
        yield _case(release, "plugin-newer-than-jaxlib", misfit, downgrade, finding="extension-mismatch")
    if release.version == "0.9.2":
        yield _case(release, "v100", NO_CODE, lab.cards("V100"), finding="gpu-arch-unsupported")


def cases_for(release: Release) -> list[Case]:
    own = {"pytorch": _pytorch, "jax": _jax}.get(release.framework)
    return [*_common(release), *(own(release) if own else ())]
