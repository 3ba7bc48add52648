"""Scenes with AMD's real runtime over the stand-in for the kernel's side."""

from __future__ import annotations

import functools
import json
import os
import platform
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lab import product, store
from miniature import bundles
from sim.amd import AmdMachine
from sim.machine import scrubbed_environment
from sim.namespace import Namespace

SYSTEM_LIBRARIES = f"usr/lib/{platform.machine()}-linux-gnu"
_ROCM_NAME = re.compile(r"(lib)?(roc|hip|rccl|MIOpen|amd|hsa)")
_MATHS_SYMBOL = re.compile(r"hip(blas|fft|solver|sparse|rand)|roc|nccl|miopen|rsmi|amdsmi")


# XLA finds these with dlsym when it starts.
_LOOKED_UP = (
    "rocblas_create_handle", "rocblas_destroy_handle", "hipblasLtCreate", "miopenCreateWithStream", "miopenDestroy",
    "miopenGetVersion",
)  # fmt: skip


@functools.cache
def code_object(target: str) -> bytes:
    """A real one, with an empty kernel named `idle`."""
    with tempfile.TemporaryDirectory() as scratch:
        options = ["-x", "cl", "--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib", "-O1"]
        command = [store.tool("clang"), *options, "-o", f"{scratch}/code", "-"]
        subprocess.run(command, input=b"kernel void idle(void) {}", check=True)
        return Path(scratch, "code").read_bytes()


def real_bundle(*targets: str) -> bytes:
    return bundles.bundle({target: code_object(target) for target in targets})


def build_app(path: Path, rocm: Path, section: bytes, *options: str) -> Path:
    """programs/hip_app.c, with no RPATH."""
    source = bundles.section_source(path.with_suffix(".bundle"), section) + (store.PROGRAMS / "hip_app.c").read_text()
    link = [f"-L{rocm}/lib", f"-l:{min(rocm.glob('lib/libamdhip64.so.?')).name}", "-Wl,--allow-shlib-undefined"]
    subprocess.run(["cc", "-x", "c", "-", "-o", path, *link, *options], input=source.encode(), check=True)
    return path


def _stub_renamed_library(path: Path, symbols: Sequence[tuple[str, str]]) -> None:
    """AMD's wheels bring libnuma and libdrm under names and symbol versions of their own."""
    script = path.with_suffix(".map")
    names = {version: "".join(f"{name};" for name, of in symbols if of == version) for _, version in symbols}
    script.write_text("".join(f"{version} {{ {listed} }};" for version, listed in names.items()))
    source = "".join(f"int {name}(void) {{ return -1; }}\n" for name in dict(symbols))
    link = f"-Wl,-soname,{path.name},--version-script={script}"
    subprocess.run(["cc", "-x", "c", "-", "-shared", "-fPIC", link, "-o", path], input=source.encode(), check=True)


def install(root: Path, runtime: Path, users: Sequence[Path] = (), opened: Sequence[str] = ()) -> Path:
    """A ROCm installation with a lab environment's real libraries.

    What `users` link or is `opened`, and the environment lacks, is a stub in which every call returns 0.
    """
    lib = root / "lib"
    lib.mkdir(parents=True)
    debian = (runtime / SYSTEM_LIBRARIES).exists()
    for path in (runtime / (SYSTEM_LIBRARIES if debian else "lib")).iterdir():
        if _ROCM_NAME.match(path.name) if debian else ".so" in path.name:
            subprocess.run(["cp", "-a", "--link", "--no-dereference", path, lib], capture_output=True, check=False)
            if not os.path.lexists(lib / path.name):  # The cache is on another filesystem.
                subprocess.run(["cp", "-a", path, lib], check=True)
    if not users:
        return root
    needed = re.findall(r"NEEDED.*\[(.*)\]", subprocess.check_output(["readelf", "-d", *users], text=True))
    imports = subprocess.check_output(["nm", "-D", "--undefined-only", "--format=just-symbols", *users], text=True)
    names = {name.partition("@")[0] for name in imports.split() if _MATHS_SYMBOL.match(name)}
    names |= set(_LOOKED_UP)
    source = "".join(f"int {name}(void) {{ return 0; }}\n" for name in names)
    subprocess.run(["cc", "-x", "c", "-", "-c", "-fPIC", "-o", root / "stub.o"], input=source.encode(), check=True)
    for soname in sorted({*filter(_ROCM_NAME.match, needed), *opened}, reverse=True):
        plain = lib / (soname.partition(".so")[0] + ".so")
        if soname.startswith("librocm_sysdeps"):
            _stub_renamed_library(lib / soname, re.findall(r"(\S+)@(AMDROCM\S+)", imports))
        elif not (lib / soname).exists():
            subprocess.run(["cc", "-shared", root / "stub.o", f"-Wl,-soname,{soname}", "-o", lib / soname], check=True)
            if soname.startswith("librocblas"):
                (lib / "rocblas/library").mkdir(parents=True, exist_ok=True)
                for target in ("gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100"):
                    (lib / f"rocblas/library/TensileLibrary_lazy_{target}.dat").touch()
        if not plain.exists():
            plain.symlink_to(soname)
    return root


@dataclass
class Answer:
    verdict: str
    devices: list[list[str]]
    log: str


@dataclass
class Scene:
    """A machine, and the variables of a user on it."""

    folder: Path
    machine: AmdMachine
    variables: dict[str, str] = field(default_factory=dict)
    system: Path | None = None  # An unpacked Debian, whose glibc and other libraries replace this machine's.
    binds: Mapping[str, Path] = field(default_factory=dict)

    @functools.cached_property
    def space(self) -> Namespace:
        space = Namespace(self.folder / "stage").no_system_cuda()
        space.hide(*Path("/opt").glob("rocm*"))
        for target, source in self.binds.items():
            space.bind(source, target)
        for path in (self.system / SYSTEM_LIBRARIES).glob("*.so*") if self.system else ():
            if not _ROCM_NAME.match(path.name) and path.exists():
                space.bind(path, f"/{SYSTEM_LIBRARIES}/{path.name}")
        return self.machine.stage(space).folder("/dev/shm")  # Reservations are kept there.

    def run(self, command: Sequence[str | Path], **variables: str) -> subprocess.CompletedProcess[str]:
        own = {"HOME": str(self.folder), "XDG_CACHE_HOME": str(self.folder / "cache")}
        env = self.machine.environment(scrubbed_environment() | own | self.variables | variables)
        # Without these, a process of root's may open any file.
        drop = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
        wrapped = self.space.wrap([*drop, *command])
        return subprocess.run(wrapped, env=env, capture_output=True, text=True, cwd=self.folder, timeout=300)

    def ask(self, command: Sequence[str | Path], **variables: str) -> Answer:
        done = self.run(command, **variables)
        verdict = re.search(r"(?m)^verdict (\w+)", done.stdout)
        devices = [line.split()[1:] for line in done.stdout.splitlines() if line.startswith("device ")]
        return Answer(verdict[1] if verdict else "fails", devices, done.stderr)

    def ask_through(self, options: Sequence[str], command: Sequence[str | Path], **variables: str) -> Answer:
        return self.ask([product.executable(), "run", *options, "--", *command], **variables)

    def doctor(self, command: Sequence[str | Path], *options: str, **variables: str) -> dict[str, Any]:
        done = self.run([product.executable(), "doctor", "--json", *options, "--", *command], **variables)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)
