"""Written by `gpuprep fix`, and removed by `gpuprep fix --undo`. It needs only the standard library.

Just before a GPU package is imported, it loads the libraries that fix.json lists for that package.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_XLA_FLAG = "--xla_gpu_cuda_data_dir="


def _placed(path: str) -> str:
    return os.path.normpath(os.path.join(os.path.dirname(_HERE), path))


def _is_current(package: dict[str, Any]) -> bool:
    files = package["preload"] + package["toolchain"]
    return all(os.path.exists(_placed(record)) for record in package["records"]) and all(
        os.path.isfile(_placed(file["path"])) and os.path.getsize(_placed(file["path"])) == file["size"]
        for file in files
    )


def _name_toolchain(package: dict[str, Any]) -> None:
    """What the user has set stays. XLA_FLAGS that does not start with a flag names a file of them."""
    directory = os.path.join(_HERE, package["name"], "cuda")
    for name in package["variables"]:
        os.environ.setdefault(name, directory)
    flags = os.environ.get("XLA_FLAGS", "").strip()
    if _XLA_FLAG not in flags and flags[:1] in ("", "-"):
        quote = '"' if len(directory.split()) > 1 else ""
        os.environ["XLA_FLAGS"] = f"{flags} {_XLA_FLAG}{quote}{directory}{quote}".lstrip()


def _apply(module: str) -> None:
    import contextlib
    import ctypes
    import json

    try:
        with open(os.path.join(_HERE, "fix.json"), "rb") as listing:
            packages = [one for one in json.load(listing)["packages"] if module in one["modules"] and _is_current(one)]
    except (OSError, ValueError, LookupError, TypeError):
        return  # `gpuprep doctor` then judges the environment without it.
    for package in packages:
        if package["after"]:
            __import__(package["after"])
        for file in package["preload"]:
            with contextlib.suppress(OSError):  # The package's own attempt will show the fault.
                ctypes.CDLL(_placed(file["path"]))
        if package["toolchain"]:
            _name_toolchain(package)


def find_spec(name: str, path: Any, target: Any) -> ModuleSpec | None:
    """That of the other finders. To look for a package is not to import it, so nothing happens until it is made."""
    finders = [one for one in sys.meta_path if getattr(one, "__name__", "") != "GpuprepFix"]
    spec = next(filter(None, (one.find_spec(name, path, target) for one in finders if hasattr(one, "find_spec"))), None)
    loader: Any = spec and spec.loader
    if not hasattr(loader, "create_module") or isinstance(loader, type):
        if spec:
            _apply(name)
        return spec
    create = loader.create_module

    def create_module(spec: ModuleSpec) -> Any:
        loader.create_module = create
        _apply(name)
        return create(spec)

    loader.create_module = create_module
    return spec
