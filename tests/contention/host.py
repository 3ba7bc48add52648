"""A pretend host that several users share, with a /dev/shm of its own."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import shutil
import signal
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sim.machine import Machine, sim_path
from sim.namespace import Namespace

FIRST_UID = 61001  # No account has these numbers.
# Prints its mask, and then runs until its input ends.
HOLD = ("sh", "-c", 'echo "$CUDA_VISIBLE_DEVICES"; read -r _ || true')
SHOW = ("sh", "-c", 'echo "$CUDA_VISIBLE_DEVICES"')

# As a container runtime does, this makes a root with its own /dev/shm, and binds the driver's files one by one.
_CONTAINER = """
set -e
host=$1 nvml=$2; shift 2
mount -t tmpfs image "$host/root"; cd "$host/root"
mkdir -p dev/shm proc driver tmp ".$host"
for name in bin sbin lib lib64 usr etc; do
  if [ -L /$name ]; then cp -P /$name .; elif [ -d /$name ]; then mkdir $name; mount --rbind /$name $name; fi
done
touch .dockerenv dev/null
cp "$host"/driver/*.so.1 driver
[ "$nvml" = copied ] || mount --bind -o ro "$host/driver/libnvidia-ml.so.1" driver/libnvidia-ml.so.1
mount --bind /dev/null dev/null
mount -t tmpfs -o size=64m shm dev/shm
mount -t proc proc proc
mount --rbind "$host" ".$host"
LD_LIBRARY_PATH=/driver exec /usr/sbin/chroot . "$@"
"""

_FLOCK = struct.Struct("hhqqi4x")


def eventually(condition: Callable[[], Any], seconds: float = 60) -> Any:
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return answer


class Job:
    """A started gpuprep, in a process group of its own."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.pid = process.pid

    def line(self) -> str:
        """Waits for the command's next line: for HOLD, the mask."""
        assert self.process.stdout and self.process.stderr
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return line.rstrip("\n")

    def said(self) -> str:
        """Waits for gpuprep to say that it waits."""
        assert self.process.stderr
        return next(line for line in self.process.stderr if "waiting for" in line)

    def end(self) -> int:
        self.process.communicate(timeout=60)
        return self.process.returncode

    def kill_all(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)


class SharedHost:
    def __init__(self, folder: Path, gpuprep: Path, machine: Machine) -> None:
        # Other users may be unable to reach the build folder.
        self.folder = folder
        self.shm = folder / "shm"
        self.shm.mkdir()
        shutil.copy(gpuprep, folder / "gpuprep")
        shutil.copytree(sim_path("driver"), folder / "driver")
        self.variables = machine.but(driver=None).environment(file=folder / "machine")
        self.variables |= {"PATH": f"{folder}:/usr/bin:/bin", "LD_LIBRARY_PATH": str(folder / "driver")}
        self.variables["HOME"] = str(folder / "home")
        self._namespace = Namespace(folder / "stage").bind(self.shm, "/dev/shm")
        # Where the tests themselves run in a container, a driver that is a mount of its own passes for the host's.
        self._namespace.bind(folder / "driver", folder / "driver")
        self.nvml = folder / "driver/libnvidia-ml.so.1"
        (folder / "root").mkdir()
        self._jobs: list[Job] = []
        subprocess.run(["chmod", "-R", "a+rX", folder], check=True)

    def become(self, machine: Machine) -> None:
        machine.save(self.folder / "machine")
        (self.folder / "machine").chmod(0o644)

    def container(self, nvml: str = "bound", rootless: bool = False) -> list[str]:
        """The words that start a command in a new container. The host's NVML is "bound" into it, or "copied"."""
        users = ["--user", "--map-root-user"] if rootless or os.geteuid() != 0 else []
        spaces = [*users, "--mount", "--pid", "--ipc", "--net", "--fork", "--kill-child"]
        return ["unshare", *spaces, "sh", "-c", _CONTAINER, "container", str(self.folder), nvml]

    def popen(
        self,
        command: Sequence[object],
        user: int | None = None,
        env: Mapping[str, str] | None = None,
        inside: Sequence[str] = (),
    ) -> subprocess.Popen[str]:
        """`user` counts from 0, and needs root. `inside` comes from `container`."""
        ids = [f"--{kind}={FIRST_UID + (user or 0)}" for kind in ("reuid", "regid")]
        prefix = [] if user is None else ["setpriv", *ids, "--clear-groups"]
        return subprocess.Popen(
            self._namespace.wrap([*prefix, *inside, *map(str, command)]),
            env=self.variables | dict(env or {}),
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="surrogateescape",
            start_new_session=True,
        )

    def launch(self, command: Sequence[object], **how: Any) -> Job:
        self._jobs.append(Job(self.popen(command, **how)))
        return self._jobs[-1]

    def start(self, options: str, command: Sequence[object] = HOLD, **how: Any) -> Job:
        return self.launch(["gpuprep", "run", *options.split(), "--", *command], **how)

    def hold(self, options: str, **how: Any) -> Job:
        """A job that has its GPUs."""
        job = self.start(options, **how)
        job.line()
        return job

    def queue(self, options: str, **how: Any) -> Job:
        """A job that is waiting."""
        job = self.start(f"--wait {options}", **how)
        job.said()
        return job

    def call(self, *command: object, **how: Any) -> subprocess.CompletedProcess[str]:
        job = self.launch(command, **how)
        output, errors = job.process.communicate(timeout=120)
        return subprocess.CompletedProcess(job.process.args, job.process.returncode, output, errors)

    def run(self, options: str, command: Sequence[object] = SHOW, **how: Any) -> subprocess.CompletedProcess[str]:
        """Runs to the end, and until its reservation is gone."""
        before = self.lock_count()
        done = self.call("gpuprep", "run", *options.split(), "--", *command, **how)
        eventually(lambda: self.lock_count() <= before)
        return done

    def listing(self, **how: Any) -> Any:
        return json.loads(self.call("gpuprep", "list", "--json", **how).stdout)

    def locks(self, file: Path | None = None) -> list[int]:
        """The offset of every lock on this host's /dev/shm, or on a file, straight from the kernel."""
        found, ranges = [], [(0, 2**63 - 1)]
        with self.opened(file=file) as descriptor:
            while ranges:
                first, last = ranges.pop()
                question = _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, first, last - first, 0)
                kind, _, start, length, _ = _FLOCK.unpack(fcntl.fcntl(descriptor, fcntl.F_OFD_GETLK, question))
                if kind != fcntl.F_UNLCK:
                    found.append(start)
                    ranges += [(a, b) for a, b in ((first, start), (start + (length or last), last)) if a < b]
        return sorted(found)

    def lock_count(self) -> int:
        """Leaves out heartbeats, of which a waiter has two for a moment."""
        return sum((offset >> 57, offset >> 41 & 15) != (8, 3) for offset in self.locks())

    @contextlib.contextmanager
    def opened(self, *offsets: int, length: int = 1, file: Path | None = None) -> Iterator[int]:
        """A descriptor of this host's /dev/shm or of a file, with read locks as another program might take them."""
        descriptor = os.open(file or self.shm, os.O_RDONLY)
        try:
            for offset in offsets:
                fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _FLOCK.pack(fcntl.F_RDLCK, os.SEEK_SET, offset, length, 0))
            yield descriptor
        finally:
            os.close(descriptor)

    def close(self) -> None:
        for job in self._jobs:
            if job.process.returncode is None:
                job.kill_all()
            job.process.__exit__(None, None, None)


@contextlib.contextmanager
def shared_host(gpuprep: Path, machine: Machine) -> Iterator[SharedHost]:
    with (
        tempfile.TemporaryDirectory(prefix="gpuprep-") as folder,
        contextlib.closing(SharedHost(Path(folder), gpuprep, machine)) as host,
    ):
        yield host
