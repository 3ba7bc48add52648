"""Synthetic GPU packages, of real ELF files that the real Python imports."""

import shutil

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
backends = types.SimpleNamespace(cudnn=types.SimpleNamespace(version=lambda: 91002))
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


def opener(name):
    """C for a function `opens`, which says whether `dlopen` finds that name."""
    return f'#include <dlfcn.h>\nint opens() {{ return dlopen("{name}", RTLD_NOW) != 0; }}\n'


def text_constant(*texts):
    """C that puts these strings among a library's constants."""
    return "".join(f'const char* text_{text.encode().hex()} = "{text}";\n' for text in texts)


def install(env, name, code="", *requirements, folder=None):
    """Gives the files in the folder, by default that of the name, an `__init__.py`, a METADATA and a RECORD."""
    folder = env.site / (folder or name.partition("-")[0])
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


def without_frameworks(site):
    for path in site.env.site.glob("tensorflow*"):
        shutil.rmtree(path)


def verdicts(report):
    return {entry["name"]: entry["verdict"] for entry in report["packages"]}


def found(report):
    return [(one["id"], one["severity"], one["package"]) for one in report["findings"]]
