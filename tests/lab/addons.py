"""Adds single packages to a scene, without their dependencies, as `pip install --no-deps` would, and asks them."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from lab import store
from lab.copies import link_copy
from lab.environments import alone
from lab.scene import Scene, change
from miniature.layout import gpu_code


@change
def added(scene: Scene, *requirements: str) -> None:
    """Each replaces any other release of itself."""
    for requirement in requirements:
        for entry in scene.site_of(alone(requirement, python=scene.environment.python)).iterdir():
            if entry.name.startswith(("_virtualenv", "__pycache__")):
                continue
            stale = [scene.site / entry.name]
            if entry.suffix == ".dist-info":
                stale = list(scene.site.glob(entry.name.partition("-")[0] + "-*.dist-info"))
            for path in stale:
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
            if entry.is_dir():
                link_copy(entry, scene.site / entry.name)
            else:
                (scene.site / entry.name).hardlink_to(entry)


@change
def added_from_conda(scene: Scene, environment: str) -> None:
    """The files and the record of an environment that holds one conda package."""
    site = scene.site_of(environment)
    for entry in site.iterdir():
        link_copy(entry, scene.site / entry.name) if entry.is_dir() else (scene.site / entry.name).hardlink_to(entry)
    shutil.copytree(site.parents[2] / "conda-meta", scene.prefix / "conda-meta")


def python_headers(scene: Scene) -> str:
    question = "import sysconfig; print(sysconfig.get_path('include'), end='')"
    return subprocess.check_output([scene.program, "-c", question], text=True)


def _record(scene: Scene, name: str) -> None:
    folder = scene.site / f"{name}-1.0.dist-info"
    folder.mkdir()
    (folder / "RECORD").write_text(f"{name}.so,,\n")


@change
def tiny_extension(scene: Scene, compiled_in: str) -> None:
    """Installs programs/tiny_extension.cpp, compiled against the PyTorch of that environment, with sm_80 code."""
    source = store.PROGRAMS / "tiny_extension.cpp"
    torch = scene.site_of(compiled_in) / "torch"
    kernels = gpu_code("sm_80").encode()
    key = hashlib.sha256(source.read_bytes() + kernels + (torch / "version.py").read_bytes()).hexdigest()[:16]
    built = store.folder("fakes") / f"tiny-extension-{key}.so"
    if not built.exists():
        draft = built.with_suffix(f".{os.getpid()}")
        options = [
            "-std=c++20",
            "-shared",
            "-fPIC",
            f"-I{torch}/include",
            f"-I{python_headers(scene)}",
            f"-L{torch}/lib",
        ]
        command = [store.tool("c++"), *options, source, "-xc++", "-", "-ltorch_cpu", "-lc10", "-o", draft]
        subprocess.run(command, input=kernels, check=True)
        draft.replace(built)
    (scene.site / "tiny_extension.so").hardlink_to(built)
    _record(scene, "tiny_extension")


@change
def numpy_module(scene: Scene, numpy: str) -> None:
    """Installs programs/numpy_module.c, compiled against that requirement's headers."""
    (headers,) = scene.site_of(alone(numpy)).glob("numpy/*core/include")
    options = ["-shared", "-fPIC", "-w", f"-I{headers}", f"-I{python_headers(scene)}"]
    source, built = store.PROGRAMS / "numpy_module.c", scene.site / "numpy_module.so"
    subprocess.run([store.tool("cc"), *options, source, "-o", built], check=True)
    _record(scene, "numpy_module")


def use(scene: Scene, *arguments: str, prefix: Sequence[str | Path] = ()) -> subprocess.CompletedProcess[str]:
    """Runs programs/use_package.py."""
    return scene.run([*prefix, scene.program, store.PROGRAMS / "use_package.py", *arguments])
