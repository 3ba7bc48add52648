"""Written by `gpuprep fix`, and removed by `gpuprep fix --undo`. It needs only the standard library.

Just before a GPU package is imported, it loads the libraries that fix.json lists for that package.

Every start of Python imports this module, so at that point it imports nothing that is not loaded already. Neither does
`find_spec`, since Python holds its global import lock there, and an import could deadlock with another thread's.
"""

import _thread
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

_MODULES = ["MODULES"]
_HERE = os.path.dirname(os.path.abspath(__file__))
_XLA_FLAG = "--xla_gpu_cuda_data_dir="
_searching: "set[tuple[int, str]]" = set()


def _placed(path: str) -> str:
    return os.path.normpath(os.path.join(os.path.dirname(_HERE), path))


def _say(problem: str) -> None:
    import contextlib

    with contextlib.suppress(AttributeError, OSError, ValueError):  # The program may have no standard error.
        sys.stderr.write(f"gpuprep: {problem}; run `gpuprep fix` again\n")


def _changed_file(package: "dict[str, Any]") -> "str | None":
    """One that is no longer as it was when the fix was proven."""
    for path in map(_placed, package["records"]):
        if not os.path.exists(path):
            return path
    for file in package["preload"] + package["toolchain"]:
        path = _placed(file["path"])
        if not os.path.isfile(path) or os.path.getsize(path) != file["size"]:
            return path
    return None


def _current_packages(module: str) -> "list[dict[str, Any]]":
    import json

    current = []
    try:
        with open(os.path.join(_HERE, "fix.json"), "rb") as listing:
            packages = [one for one in json.load(listing)["packages"] if module in one["modules"]]
        for package in packages:
            if changed := _changed_file(package):
                _say(f"the fix for {module} is stale and does nothing, since {os.path.basename(changed)} has changed")
            else:
                current.append(package)
    except FileNotFoundError:
        pass  # The fix was undone while this process ran.
    except (OSError, ValueError, LookupError, TypeError):
        _say(f"the fix for {module} does nothing, since {_HERE}/fix.json cannot be read")
    return current


def _name_toolchain(package: "dict[str, Any]") -> None:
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

    for package in _current_packages(module):
        if package["after"]:
            __import__(package["after"])
        for file in package["preload"]:
            with contextlib.suppress(ImportError, OSError):  # The package's own attempt will show the fault.
                import ctypes

                ctypes.CDLL(_placed(file["path"]))
        if package["toolchain"]:
            _name_toolchain(package)


class _LoaderOfOne:
    """Stands in for a loader that serves other modules too, or for a namespace package's lack of one."""

    def __init__(self, loader: "Any") -> None:
        self.real_loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self.__dict__.get("real_loader"), name)

    def create_module(self, spec: "ModuleSpec") -> "Any":
        if spec.loader is self:  # type: ignore[comparison-overlap]
            spec.loader = self.real_loader
        return self.real_loader and self.real_loader.create_module(spec)

    def exec_module(self, module: "Any") -> None:
        if self.real_loader:
            self.real_loader.exec_module(module)


def _apply_before_creation(spec: "ModuleSpec", name: str) -> None:
    """To look for a package is not to import it, so nothing happens until its loader is asked to make the module."""
    loader: Any = spec.loader
    if loader is not None and not hasattr(loader, "create_module"):
        return
    if getattr(loader, "name", None) != name or not hasattr(loader, "__dict__"):
        loader = spec.loader = _LoaderOfOne(loader)  # type: ignore[assignment]
    create, earlier_hook = loader.create_module, loader.__dict__.get("create_module")

    def create_module(spec: "ModuleSpec") -> "Any":
        if earlier_hook:
            loader.create_module = earlier_hook
        elif loader.__dict__.get("create_module") is create_module:
            del loader.create_module
        known = sys.modules.get(name)
        _apply(name)
        if sys.modules.get(name, known) is known:
            return create(spec)
        # The package's framework was imported first, and has imported the package itself. It must not run twice.
        loader.exec_module = lambda _module: delattr(loader, "exec_module")
        return sys.modules[name]

    loader.create_module = create_module


def find_spec(name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
    """Answers for the fixed packages with what the later finders find. Those may ask every finder in turn, this too."""
    search = (_thread.get_ident(), name)
    if name not in _MODULES or search in _searching:
        return None
    finders = list(sys.meta_path)
    names = [getattr(finder, "__name__", "") for finder in finders]
    _searching.add(search)
    try:
        for finder in finders[names.index("GpuprepFix") + 1 :] if "GpuprepFix" in names else ():
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                _apply_before_creation(spec, name)
                return spec
    finally:
        _searching.discard(search)
    return None


class GpuprepFix:
    find_spec = staticmethod(find_spec)


def install() -> None:
    """Python may read a site's start-up files twice."""
    if GpuprepFix not in sys.meta_path:
        sys.meta_path.insert(0, GpuprepFix)
