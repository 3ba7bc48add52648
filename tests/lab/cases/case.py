"""What a named case is."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal

from lab.changes import reach_libraries
from lab.scene import Change


@dataclass(frozen=True)
class Case:
    """An arrangement, what the real framework does in it, and what gpuprep must say and do."""

    name: str
    changes: tuple[Change, ...]
    verdict: str = "gpu"  # The framework's own; "cpu|fails" where releases differ.
    finding: str = ""  # The id that names the cause, or several with "|" between. Empty: there must be no error.
    # What `run` does: starts the command on its GPUs, does so after a repair, refuses, or goes on with the CPU.
    run: Literal["starts", "cures", "refuses", "cpu", "any"] = "starts"
    names: str = ""  # The file that a refusal must name.
    compiles: bool | None = None  # Whether XLA's compile step passes, in a case that is about it.

    def but(self, **changes: Any) -> Case:
        return replace(self, **changes)


def harmless(name: str, *changes: Change) -> Case:
    return Case(name, (reach_libraries(), *changes))


def reported(name: str, finding: str, *changes: Change) -> Case:
    """The framework works as far as the stand-in can tell, and gpuprep must report the finding."""
    return Case(name, (reach_libraries(), *changes), "gpu", finding, "any")


def without_xla(name: str, finding: str, *changes: Change) -> Case:
    """TensorFlow computes, but XLA cannot compile; gpuprep must warn of that, and start the command."""
    return Case(name, (reach_libraries(), *changes), "gpu", finding, "starts", compiles=False)


def repairable(name: str, finding: str, verdict: str, *changes: Change) -> Case:
    return Case(name, (reach_libraries(), *changes), verdict, finding, "cures")


def fatal(name: str, finding: str, verdict: str, *changes: Change, names: str = "") -> Case:
    return Case(name, (reach_libraries(), *changes), verdict, finding, "refuses", names)


def without_gpu(name: str, finding: str, verdict: str, *changes: Change) -> Case:
    return Case(name, (reach_libraries(), *changes), verdict, finding, "cpu")
