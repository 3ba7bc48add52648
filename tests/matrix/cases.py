"""The cases that each release meets. The framework's own answer is the only expectation."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from lab import changes as lab
from lab import toolkit_changes as changes
from lab.scene import Change
from matrix.releases import Release


@dataclass(frozen=True)
class Case:
    name: str
    changes: tuple[Change, ...]
    finding: str = ""  # An id that doctor must report, for a fault that no path cures.


def _case(release: Release, name: str, *steps: Change, finding: str = "") -> Case:
    """A case that starts from a healthy installation."""
    compiler = [changes.name_compiler()] if release.framework == "tensorflow" and release.number < (2, 14) else []
    return Case(name, (lab.reach_libraries(), *compiler, *steps), finding)


def _common(release: Release) -> Iterator[Case]:
    yield _case(release, "healthy")
    if release.supplied:
        yield Case("plain", (changes.remove_nvidia_wheels(),))
    if release.finds_wheels:
        yield _case(release, "cudnn-elsewhere", lab.move("cudnn", "cuda-home"))
    else:
        yield Case("wheels-off-path", ())
    yield _case(release, "old-driver", lab.old_driver())
    yield _case(release, "new-card", lab.cards("RTX5090"))
    yield _case(release, "old-card", lab.cards("K80"))
    yield _case(release, "no-cudnn", lab.remove("cudnn"))
    yield _case(release, "other-cuda", changes.load_toolkit(release.cuda))
    yield _case(release, "empty-mask", lab.mask(""))
    yield _case(release, "bad-mask", lab.mask("7"))


def _pytorch(release: Release) -> Iterator[Case]:
    if release.cuda == 11:
        yield _case(release, "h100", lab.cards("H100"), finding="gpu-arch-unsupported")
    elif release.number >= (2, 5):
        yield _case(release, "other-nvjitlink", changes.shadow_from_toolkit("nvJitLink", release.cuda))


def _jax(release: Release) -> Iterator[Case]:
    yield _case(release, "no-cupti", lab.remove("cupti"))
    yield _case(release, "no-compiler", changes.remove_compiler_wheels())
    yield _case(release, "platforms-gpu", lab.variable("JAX_PLATFORMS", "gpu"))
    if release.cuda == 12 and release.number >= (0, 7):
        yield _case(release, "cuda-13-compiler-left", changes.leave_cuda_13_compiler(), lab.driver("575.57.08"))
    if release.number >= (0, 7):
        yield _case(release, "no-ptxas", lab.remove_files("ptxas"))
    if older := {"0.5.3": "0.5.1", "0.6.2": "0.6.1", "0.10.2": "0.10.1"}.get(release.version):
        yield _case(release, "plugin-newer-than-jaxlib", changes.downgrade_jax(older), finding="extension-mismatch")
    if release.version == "0.9.2":
        yield _case(release, "v100", lab.cards("V100"), finding="gpu-arch-unsupported")


def cases_for(release: Release) -> list[Case]:
    own = {"pytorch": _pytorch, "jax": _jax}.get(release.framework)
    return [*_common(release), *(own(release) if own else ())]
