"""Commands that `run` takes for TensorFlow programs, and so supervises."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import textwrap
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from miniature.layout import library
from supervision.terminal import PATIENCE_S, Terminal

PYTHON = "/usr/bin/python3"
NOISE = (
    "E0000 00:00:1798193160.171550    9491 cuda_dnn.cc:8579] Unable to register cuDNN factory: Attempting to register "
    "factory for plugin cuDNN when one has already been registered\n"
)


def install_noisy_package(site: Path) -> None:
    """As much of a CPU build of TensorFlow as identifies it. Importing it prints a harmless error."""
    (site / "tensorflow/python/platform").mkdir(parents=True)
    (site / "tensorflow/python/platform/build_info.py").write_text("build_info = {'is_cuda_build': False}\n")
    library(site / "tensorflow/python/_pywrap_tfe.so")
    (site / "tensorflow/__init__.py").write_text(f"import os\nos.write(2, {NOISE.encode()!r})\n")


def python(program: str) -> list[str]:
    """Every program starts with the noise, so that output without it shows that the filter was there."""
    return [PYTHON, "-B", "-u", "-c", "import os, signal, sys, time, tensorflow\n" + textwrap.dedent(program)]


def state_of(pid: int) -> str:
    """As `ps` gives it, and "Z" for one that has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "Z"


def has_pending_signals(pid: int) -> bool:
    return int(Path(f"/proc/{pid}/status").read_text().partition("ShdPnd:")[2].split()[0], 16) != 0


def session_members(leader: int) -> list[int]:
    members = []
    for pid in sorted(int(name) for name in os.listdir("/proc") if name.isdigit()):
        with contextlib.suppress(OSError):
            if os.getsid(pid) == leader and state_of(pid) != "Z":
                members.append(pid)
    return members


def eventually(holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not holds():
        assert time.monotonic() < deadline, "it did not come to pass"
        time.sleep(0.005)


class Runs:
    """Starts each command in a session of its own, and in the end kills what is left of those sessions."""

    def __init__(self, gpuprep: str, env: Mapping[str, str], site: Path) -> None:
        install_noisy_package(site)
        self.gpuprep = gpuprep
        self.env = {**env, "PYTHONPATH": str(site)}
        self._stack = contextlib.ExitStack()

    def line(self, command: list[str], *options: str) -> list[str]:
        return [self.gpuprep, "run", "--python", PYTHON, "--backend", "cpu", *options, "--", *command]

    def start(self, line: list[str], **options: Any) -> subprocess.Popen[bytes]:
        options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | options
        process = self._stack.enter_context(subprocess.Popen(line, env=self.env, start_new_session=True, **options))
        self._stack.callback(self._end, process)
        return process

    def piped(self, program: str, *run_options: str, **options: Any) -> subprocess.Popen[bytes]:
        return self.start(self.line(python(program), *run_options), **options)

    def terminal(self, line: list[str]) -> Terminal:
        terminal = Terminal(line, self.env)
        self._stack.callback(terminal.hang_up)
        self._stack.callback(self._end, terminal.process)
        return terminal

    def on_terminal(self, program: str) -> Terminal:
        return self.terminal(self.line(python(program)))

    def shell(self) -> Terminal:
        """An interactive shell, at its prompt."""
        terminal = self.terminal(["env", "PS1=shell> ", "bash", "--norc", "--noprofile", "+o", "history", "-i"])
        terminal.expect("shell> ")
        return terminal

    @staticmethod
    def _end(process: subprocess.Popen[bytes]) -> None:
        for pid in session_members(process.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        process.kill()
        process.wait()

    def close(self) -> None:
        self._stack.close()
