"""Builds what the tests of the libraries need: an installed gpuprep, programs against it, and a tiny CUDA plug-in."""

from __future__ import annotations

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from sim.machine import build_dir

ROOT = Path(__file__).resolve().parents[2]


def tool(*command: object, source: str | None = None) -> str:
    done = subprocess.run(list(map(str, command)), input=source, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder: Path) -> Path:
    """Installs the build, and then moves the prefix: nothing in it may depend on where it was put."""
    tool("cmake", "--install", build_dir(), "--prefix", folder / "staged")
    return (folder / "staged").rename(folder / "moved prefix")


def build_project(source: Path, folder: Path, prefix: Path, *options: str) -> Path:
    """Builds a copy of a CMake project, outside the checkout, against an installed prefix. Gives the build folder."""
    copy = shutil.copytree(source, folder / "source")
    tool("cmake", "-S", copy, "-B", folder / "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", *options)
    tool("cmake", "--build", folder / "build")
    return folder / "build"


@dataclass(frozen=True)
class Plugin:
    """A library whose `answer()` calls into a libcudart that lies where the loader does not look."""

    path: Path
    toolkit: Path  # For CUDA_HOME.

    @staticmethod
    def build(folder: Path) -> Plugin:
        runtime = folder / "toolkit/lib64/libcudart.so.12"
        runtime.parent.mkdir(parents=True)
        cc = ("cc", "-shared", "-fPIC", "-xc", "-", "-xnone")
        tool(*cc, f"-Wl,-soname,{runtime.name}", "-o", runtime, source="int cudaAnswer(void) { return 42; }")
        source = "int cudaAnswer(void); int answer(void) { return cudaAnswer(); }"
        tool(*cc, runtime, "-o", folder / "libplugin.so", source=source)
        return Plugin(folder / "libplugin.so", folder / "toolkit")
