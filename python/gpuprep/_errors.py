"""The exceptions. Each carries the findings that caused it, if any did."""

from __future__ import annotations

from collections.abc import Iterable

from ._values import Finding


class Error(RuntimeError):
    """The base of gpuprep's exceptions, and itself the one for a failure of the system."""

    __module__ = "gpuprep"

    def __init__(self, message: str, findings: Iterable[Finding] = ()) -> None:
        super().__init__(message)
        self.findings = tuple(findings)


class UsageError(Error, ValueError):
    """An argument is bad."""

    __module__ = "gpuprep"


class NoGpuError(Error):
    """A GPU is required, and this machine has none."""

    __module__ = "gpuprep"


class GpuUnusableError(Error):
    """The program cannot use a GPU, even after repair."""

    __module__ = "gpuprep"


class TooLateError(Error):
    """A wrong library is loaded, or CUDA has started. Nothing was changed, and the process must be restarted."""

    __module__ = "gpuprep"


class ImpossibleRequestError(Error):
    """The request names a GPU outside the grant, or asks for more than the grant holds."""

    __module__ = "gpuprep"


class BusyError(Error):
    """The GPUs are taken."""

    __module__ = "gpuprep"


class WaitTimeoutError(BusyError):
    """The GPUs were still taken when the wait ran out."""

    __module__ = "gpuprep"


KINDS: dict[str, type[Error]] = {
    "usage": UsageError,
    "no-gpu": NoGpuError,
    "unusable": GpuUnusableError,
    "too-late": TooLateError,
    "impossible": ImpossibleRequestError,
    "busy": BusyError,
    "timeout": WaitTimeoutError,
}
