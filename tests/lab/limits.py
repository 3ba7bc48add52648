"""The steps of a real computation that the stand-in cannot run in a scene where the framework worked.

They are decided from the files that the framework loaded and from the card that it used, never from gpuprep's report
or from a case's row. The stand-in never runs the code of NVIDIA's libraries. That is no limit where they are the
files that the framework was installed with, on a card that they support.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from lab import libraries
from lab.judge import Answer
from lab.scene import Scene

PTX_COMPILATION = "the driver's compilation of PTX"
_NEEDED_BY = {"cublas": "a matrix product", "cublasLt": "a matrix product", "cudnn": "a convolution"}


@functools.cache
def _installed_inodes(source: Path) -> frozenset[int]:
    paths = (Path(folder, name) for folder, _, names in os.walk(source) for name in names if ".so" in name)
    return frozenset(path.lstat().st_ino for path in paths)


def _loaded(answer: Answer, name: str) -> list[Path]:
    return [path for path in map(Path, answer.mapped) if libraries.is_file_of(name, path)]


def _replaced_libraries(scene: Scene, answer: Answer) -> Iterator[str]:
    for name in libraries.WHEELS:
        if any(path.stat().st_ino not in _installed_inodes(scene.source) for path in _loaded(answer, name)):
            yield f"calls into lib{name}, which is not the release that was installed"


def _libraries_not_loaded(scene: Scene, answer: Answer) -> Iterator[str]:
    for name, operation in _NEEDED_BY.items():
        if not scene.native and not _loaded(answer, name):
            yield f"{operation}, which would need lib{name}; it was not loaded"


def _cudnn_version(source: Path) -> tuple[int, ...]:
    records = [*source.glob("lib/python3.*/site-packages/nvidia_cudnn*"), *source.glob("conda-meta/cudnn-[0-9]*")]
    found = re.search(r"-(\d+)\.(\d+)", records[0].name) if records else None
    return tuple(map(int, found.groups())) if found else ()


def _cards(scene: Scene, answer: Answer) -> Iterator[str]:
    if answer.refused:  # PyTorch 1.13 loses the error of a launch.
        yield "a kernel that the driver refused, although nothing was raised"
    for kind, uuid in answer.modules:
        card = next(gpu for gpu in scene.machine.gpus if gpu.uuid == uuid)
        if kind == "ptx":
            yield f"{PTX_COMPILATION} for the {card.name}"
        # From cuDNN's support matrix.
        if float(card.capability) < 7.5 and _cudnn_version(scene.source) >= (9, 11):
            yield f"cuDNN's own kernels on the {card.name}, which NVIDIA no longer lists for it"


def steps_not_run(scene: Scene, answer: Answer) -> list[str]:
    """Empty if the answer decides the case."""
    if answer.verdict != "gpu":
        return []
    return sorted({*_replaced_libraries(scene, answer), *_libraries_not_loaded(scene, answer), *_cards(scene, answer)})
