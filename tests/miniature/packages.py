"""Synthetic GPU packages, of real ELF files that the real Python imports."""

from miniature.layout import library, write

C10_OLD, C10_NEW = "_ZN3c103oldEv", "_ZN3c103newEv"
_PYTORCH = """
import ctypes, os, types
ctypes.CDLL(os.path.dirname(__file__) + "/lib/libtorch_global_deps.so")
from . import _C
class Tensor(int):
    __matmul__ = lambda self, other: Tensor(8)
    flatten = lambda self: [self]
    item = lambda self: self
ones = lambda shape, device: Tensor(1)
cuda = types.SimpleNamespace(device_count=lambda: 2, is_available=lambda: True)
nn = types.SimpleNamespace(functional=types.SimpleNamespace(conv2d=lambda image, kernel: Tensor(36)))
"""


def module(path, source="", *options, needs=()):
    """An extension module, of the name that its file has."""
    name = path.name.partition(".")[0]
    start = f"""
    static struct {{ long count; void* unset[4]; const char *name, *doc; long size; void* more[5]; }} definition =
        {{1, {{0}}, "{name}", 0, -1}};
    void* PyModule_Create2(void*, int);
    void* PyInit_{name}() {{ return PyModule_Create2(&definition, 3); }}
    """
    return library(path, source + start, *options, needs=needs)


def calls(symbol):
    return f"void {symbol}(); void user() {{ {symbol}(); }}\n"


def install(env, name, code="", *requirements):
    """Gives the files in the folder of that name an `__init__.py`, a METADATA and a RECORD."""
    folder = env.site / name.partition("-")[0]
    write(folder / "__init__.py", code)
    env.record(name, *requirements)
    rows = [f"{path.relative_to(env.site)},,{path.stat().st_size}\n" for path in folder.rglob("*") if path.is_file()]
    return write(env.site / f"{name}.dist-info/RECORD", "".join(rows))


def with_extensible_pytorch(env):
    """Returns its libc10.so, which has C10_OLD and lacks C10_NEW."""
    package = env.with_pytorch().site / "torch"
    c10 = library(package / "lib/libc10.so", f"void {C10_OLD}() {{}}")
    (package / "_C.cpython.so").unlink()
    module(package / "_C.abi3.so", "", "-Wl,-rpath,$ORIGIN/lib", needs=[c10])
    write(package / "__init__.py", _PYTORCH)
    return c10
