"""A private machine for servers: its own processes, loopback, /dev/shm and Debian packages.

The packages are unpacked into the lab's cache and laid over /usr and /etc inside it, so the real machine gains no
service, account or file. Everything in it ends when it does.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from lab import store
from sim.machine import scrubbed_environment

HOST_NAME = "sandbox"

# Runs as the first process, which must reap orphans. It ends when its input does.
_SET_UP = """
set -e
mount -t overlay -o "lowerdir=$1/usr:/usr" packages /usr
mount -t overlay -o "lowerdir=$2/etc:$1/etc:/etc" packages /etc
mount -t tmpfs -o mode=1777 shm /dev/shm
hostname "$3"
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # Without a second address, AI_ADDRCONFIG makes every look-up fail.
echo ready
read -r _ || true
"""


def _download(packages: Sequence[str], folder: str) -> None:
    """Fetches the packages and what they need, less what the machine already has."""
    options: dict[str, Any] = {"check": True, "capture_output": True, "text": True, "cwd": folder}
    plan = subprocess.run([store.tool("apt-get"), "install", "-s", "--no-install-recommends", *packages], **options)
    if absent := [line.split()[1] for line in plan.stdout.splitlines() if line.startswith("Inst ")]:
        subprocess.run(["apt-get", "download", *absent], **options)


def unpacked(packages: Sequence[str]) -> Path:
    # What is fetched depends on what is installed.
    installed = subprocess.run([store.tool("dpkg-query"), "-W"], check=True, capture_output=True).stdout
    stamp = hashlib.sha256(" ".join(packages).encode() + installed).hexdigest()[:16]
    tree = store.folder("debian") / f"{packages[0]}-{stamp}"
    if tree.exists():
        return tree
    with tempfile.TemporaryDirectory(dir=tree.parent) as scratch:
        try:
            _download(packages, scratch)
        except subprocess.CalledProcessError:
            subprocess.run(["apt-get", "update", "-qq"], check=True)
            _download(packages, scratch)
        draft = Path(scratch, "tree")
        for name in ("etc", "usr/bin", "usr/sbin", "usr/lib"):
            (draft / name).mkdir(parents=True)
        for name in ("bin", "sbin", "lib"):
            (draft / name).symlink_to(f"usr/{name}")
        for package in Path(scratch).glob("*.deb"):
            archive = subprocess.run(["dpkg-deb", "--fsys-tarfile", package], check=True, capture_output=True).stdout
            subprocess.run(["tar", "-x", "--keep-directory-symlink", "-C", draft], input=archive, check=True)
        for program in list(draft.glob("usr/sbin/*-wlm")):  # What Slurm's packages do with update-alternatives.
            program.with_name(program.name.removesuffix("-wlm")).symlink_to(program.name)
        for outdated in tree.parent.glob(f"{packages[0]}-*"):
            if outdated.stat().st_mtime < time.time() - 24 * 3600:
                shutil.rmtree(outdated, ignore_errors=True)
        with contextlib.suppress(OSError):  # Another run was quicker.
            draft.rename(tree)
    return tree


class Sandbox:
    def __init__(self, pid: int, folder: Path) -> None:
        self.folder = folder  # Every user may read it, inside and outside.
        self.variables = scrubbed_environment() | {"PATH": "/usr/bin:/usr/sbin", "HOME": str(folder)}
        self._pid = pid
        self.servers: list[subprocess.Popen[bytes]] = []

    def wrap(self, command: Sequence[str | Path]) -> list[str]:
        spaces = ["--mount", "--net", "--uts", "--ipc", f"--pid=/proc/{self._pid}/ns/pid_for_children"]
        return ["nsenter", f"--target={self._pid}", *spaces, f"--wd={self.folder}", *map(str, command)]

    def run(
        self, command: Sequence[str | Path], env: Mapping[str, str] | None = None, timeout: float = 300
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            self.wrap(command),
            env=self.variables | dict(env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )

    def serve(self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> None:
        """Starts a server, whose output goes to NAME.log."""
        with open(self.folder / f"{name}.log", "wb") as log:
            variables = self.variables | dict(env or {})
            server = subprocess.Popen(
                self.wrap(command), env=variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self.servers.append(server)

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 120
        while not ready():
            if time.monotonic() > deadline or any(server.poll() is not None for server in self.servers):
                logs = (f"{log.name}:\n{log.read_text()[-1500:]}" for log in self.folder.glob("*.log"))
                raise RuntimeError("the servers did not start\n" + "\n".join(logs))
            time.sleep(0.1)


@contextlib.contextmanager
def sandbox(packages: Sequence[str], hosts: Sequence[str] = ()) -> Iterator[Sandbox]:
    """`hosts` are further names for the loopback address. Raises store.Unavailable if it cannot be had here."""
    if os.geteuid() != 0:
        raise store.Unavailable("the lab's servers need root, for their namespaces")
    tree = unpacked([*packages, "iproute2", "hostname"])
    with tempfile.TemporaryDirectory(prefix="gpuprep-") as scratch:
        folder = Path(scratch)
        (folder / "etc").mkdir()
        for path in (folder, folder / "etc"):
            path.chmod(0o755)
        (folder / "etc/hosts").write_text(f"127.0.0.1 localhost {HOST_NAME} {' '.join(hosts)}\n")
        spaces = ["--mount", "--net", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"]
        command = [store.tool("unshare"), *spaces, "bash", "-c", _SET_UP, "bash", str(tree), scratch, HOST_NAME]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, env={"PATH": "/usr/bin:/usr/sbin"}, text=True, **pipes) as first:
            assert first.stdin and first.stdout
            if (answer := first.stdout.readline()) != "ready\n":
                raise store.Unavailable(f"cannot make the servers' namespaces: {answer.strip()}")
            box = Sandbox(first.pid, folder)
            try:
                yield box
            finally:
                first.stdin.close()
                for server in box.servers:
                    server.wait()
