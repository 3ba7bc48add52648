"""Other systems' real glibc, in small roots in which the loader's tests can run. aarch64 runs under qemu."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lab import store
from lab.environments import ENVIRONMENTS
from loader.tiny import Parts, World, ask_model, tool
from miniature.layout import write

_KEPT = ("ld-*", "libc.so.6", "libc-*.so", "libdl*.so*", "libm.so.6", "libm-*.so", "libpthread*.so*", "librt*.so*")


@dataclass(frozen=True)
class System:
    environment: str
    version: tuple[int, int]
    folder: str  # Of its libraries.
    cpu: str = "x86_64"

    @property
    def loader(self) -> str:
        return "lib64/ld-linux-x86-64.so.2" if self.cpu == "x86_64" else "lib/ld-linux-aarch64.so.1"

    @contextlib.contextmanager
    def files(self) -> Iterator[Path]:
        with store.use(ENVIRONMENTS[self.environment]) as prefix:
            yield next(prefix.glob("*/sysroot"), prefix)

    def make_root(self, files: Path, root: Path) -> Path:
        """With its loader, the C library and `ldconfig`."""
        (root / self.folder).mkdir(parents=True)
        if self.folder.startswith("usr/"):
            (root / "lib").symlink_to("usr/lib")
        for path in (path for pattern in _KEPT for path in (files / self.folder).glob(pattern)):
            if not path.name.endswith("libdl.so") and path.exists():
                shutil.copy(path, root / self.folder, follow_symlinks=False)
        if not (root / self.loader).exists():
            (root / self.loader).parent.mkdir(exist_ok=True)
            (root / self.loader).symlink_to(f"/{self.folder}/{Path(self.loader).name}")
        write(root / "ldconfig", next(files.glob("**/sbin/ldconfig")).read_bytes(), 0o755)
        (root / "etc").mkdir()
        if self.cpu != "x86_64":
            shutil.copy(store.tool(f"qemu-{self.cpu}-static"), root / "qemu")
        return root

    def parts(self, files: Path, folder: Path) -> Parts:
        """Programs that are built for an older glibc run on a newer one, and not the reverse."""
        if self.cpu != "x86_64":
            return Parts(folder, [store.tool(f"{self.cpu}-linux-gnu-gcc")], [f"{self.cpu}-linux-gnu-ld"])
        if self.version >= World.version:
            return Parts(folder)
        search = [f"--sysroot={files}", f"-L{files}/usr/lib64", f"-L{files}/lib64"]
        return Parts(folder, ["cc", f"-B{files}/usr/lib64", *search], ["ld", *search])


SYSTEMS = {
    "2.17": System("glibc-2.17", (2, 17), "lib64"),
    "2.28": System("glibc-2.28", (2, 28), "lib64"),
    "2.41": System("glibc-2.41", (2, 41), "usr/lib/x86_64-linux-gnu"),
    "aarch64": System("debian-aarch64", (2, 36), "lib/aarch64-linux-gnu", "aarch64"),
}


class RootedWorld(World):
    """The program runs inside another system's root. The model reads that root from outside, as `--root` does, unless
    GPUPREP_INNER_MODEL names one that was built for that system. It also stands in for a `Namespace`."""

    def __init__(self, system: System, parts: Parts, template: Path, folder: Path) -> None:
        super().__init__(parts, folder / "world")
        self.root.mkdir()
        self.cpu, self.version = system.cpu, system.version
        self.is_red_hats = system.folder == "lib64"  # conda-forge's are CentOS 7's and AlmaLinux 8's.
        self.default_folder = "/usr/lib64" if self.is_red_hats else "/usr/lib"
        self.top = folder / "root"
        shutil.copytree(template, self.top, symlinks=True, copy_function=os.link)

    def _shared(self, below: str | Path) -> list[str]:
        places = (self.root, self.parts.folder)
        return [word for place in places for word in ("--bind", str(place), f"{below}{place}")]

    def _inside(self, arguments, variables) -> list[str]:
        settings = [word for name, value in variables.items() for word in ("--setenv", name, value)]
        places = ["--bind", self.top, "/", "--ro-bind", "/proc", "/proc", *self._shared(""), "--chdir", self.root]
        emulator = ["/qemu"] * (self.cpu != "x86_64")
        return [store.tool("bwrap"), "--die-with-parent", *places, "--clearenv", *settings, *emulator, *arguments]

    def run_program(self, arguments, variables, timeout):
        done = subprocess.run(self._inside(arguments, variables), capture_output=True, text=True, timeout=timeout)
        if done.returncode > 128:
            done.returncode = 128 - done.returncode
        return done

    def run_model(self, arguments, variables):
        if inner := os.environ.get("GPUPREP_INNER_MODEL"):
            if not (self.top / "model").exists():
                shutil.copy(inner, self.top / "model")
            return [line.split("\t") for line in tool(*self._inside(["/model", *arguments], variables)).splitlines()]
        outside = [store.tool("bwrap"), "--dev-bind", "/", "/", *self._shared(self.top)]
        return ask_model(*arguments, prefix=outside, env=variables | {"ROOT": str(self.top)}, cwd=self.root)

    def file(self, target: str, text: str) -> RootedWorld:
        write(self.top / target[1:], text)
        return self

    def bind(self, source: Path, target: str) -> RootedWorld:
        write(self.top / target[1:], source.read_bytes())
        return self

    def library_cache(self, folders) -> RootedWorld:
        self.file("/etc/ld.so.conf", "".join(f"{folder}\n" for folder in folders))
        tool(*self._inside(["/ldconfig", "-X"], {}))
        return self

    def wrap(self, command):
        return command
