"""A real pseudo-terminal, with a program in it as the leader of its session."""

from __future__ import annotations

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time
from collections.abc import Mapping, Sequence

PATIENCE_S = 60


class Terminal:
    def __init__(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        self.master, self._slave = pty.openpty()
        self.resize(40, 132)
        self.first_modes = self.modes()
        self.shown = b""
        self._read_up_to = 0
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self._slave)
        self.process = subprocess.Popen(["setsid", "--ctty", *command], env={**env, "TERM": "xterm"}, **streams)

    def resize(self, rows: int, columns: int) -> None:
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def modes(self) -> list[object]:
        return termios.tcgetattr(self.master)

    def type(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def _read(self, seconds: float) -> bool:
        ready = bool(select.select([self.master], [], [], seconds)[0])
        if ready:
            self.shown += os.read(self.master, 65536)
        return ready

    def expect(self, pattern: str) -> re.Match[bytes]:
        """Waits for the pattern to be shown, after what was expected last."""
        deadline = time.monotonic() + PATIENCE_S
        while not (found := re.compile(pattern.encode()).search(self.shown, self._read_up_to)):
            assert time.monotonic() < deadline, f"{pattern!r} is not in {self.shown[self._read_up_to :]!r}"
            self._read(0.1)
        self._read_up_to = found.end()
        return found

    def wait(self) -> int:
        """The exit status. `shown` then holds what was written before the program ended."""
        deadline = time.monotonic() + PATIENCE_S
        while self.process.poll() is None:
            assert time.monotonic() < deadline, f"it still runs, having shown {self.shown[-500:]!r}"
            self._read(0.005)
        while self._read(0):
            pass
        return self.process.returncode

    def hang_up(self) -> None:
        if self.master >= 0:
            os.close(self.master)
            os.close(self._slave)
        self.master = -1
