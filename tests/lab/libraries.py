"""Finds a CUDA library's files in a scene by its short name, such as "cudnn"."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from lab.scene import Scene

# The folder under nvidia/ of the wheel that holds each library.
WHEELS = {
    "cudart": "cuda_runtime",
    "cublas": "cublas",
    "cublasLt": "cublas",
    "cufft": "cufft",
    "curand": "curand",
    "cusolver": "cusolver",
    "cusparse": "cusparse",
    "cudnn": "cudnn",
    "nvJitLink": "nvjitlink",
    "nccl": "nccl",
    "cupti": "cuda_cupti",
    "nvrtc": "cuda_nvrtc",
}


class Absent(LookupError):
    """The scene does not have, or no longer has, the library that a change is about."""


def is_file_of(name: str, path: Path) -> bool:
    """Whether it is the library or one of its parts, such as cuDNN's sub-libraries and NVRTC's builtins."""
    return bool(re.fullmatch(rf"lib{name}([-_][\w.]+|\.alt)?\.so(\.[\d.]+)?", path.name))


def files_in(folders: Iterable[Path], name: str) -> list[Path]:
    """A library's files and symlinks."""
    found = [path for folder in folders for path in sorted(folder.iterdir()) if is_file_of(name, path)]
    if not found:
        raise Absent(name)
    return found


def files(scene: Scene, name: str) -> list[Path]:
    return files_in([*scene.library_folders(), *scene.moved_to], name)


def soname_file(scene: Scene, name: str) -> Path:
    """The file or symlink whose name is the library's soname."""
    versioned = [path for path in files(scene, name) if path.name.startswith(f"lib{name}.so.")]
    if not versioned:
        raise Absent(name)
    return min(versioned, key=lambda path: len(path.name))


def write(path: Path, data: bytes) -> None:
    """Replaces a file without touching the other hard links to it."""
    path.unlink(missing_ok=True)
    path.write_bytes(data)


def link_into(folder: Path, paths: Iterable[Path]) -> None:
    """Puts hard links to the files in `folder`. Symbolic links among them keep pointing at their neighbours."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in sorted(paths, key=Path.is_symlink):
        target = folder / path.name
        if os.path.lexists(target) or not path.exists():
            continue
        real = path.resolve()
        if real.name != path.name and (folder / real.name).exists():
            target.symlink_to(real.name)
        else:
            os.link(real, target)


def metadata(site: Path, name: str) -> list[Path]:
    """The dist-info folders of the wheels that hold a library."""
    pattern = re.compile(rf"nvidia_{WHEELS[name]}(_cu\d+)?-.*\.dist-info")
    return [path for path in site.iterdir() if pattern.fullmatch(path.name)]


def delete(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def uninstall(scene: Scene, name: str) -> None:
    """Removes a library, and its package's record unless the package holds another that matters."""
    for path in files(scene, name):
        path.unlink()
    if name.startswith("cublas") or scene.native:
        return
    records = metadata(scene.site, name) + list(scene.prefix.glob(f"conda-meta/{name}-[0-9]*.json"))
    for record in records + list(scene.prefix.glob(f"conda-meta/lib{name.lower()}-[0-9]*.json")):
        delete(record)
