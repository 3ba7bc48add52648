"""Random programs for actor.py, and the other side of their streams."""

from __future__ import annotations

import os
import random
import re
import select
import signal
import subprocess
import time
from pathlib import Path
from typing import Any

from supervision.commands import NOISE, PYTHON, Runs
from supervision.terminal import PATIENCE_S

Steps = list[tuple[Any, ...]]

SETTINGS = ("files", "one file", "pipes", "one pipe", "terminal")
_REQUEST = re.compile(rb"<ask>|<(process|group) (\d+)>")
_NOISE = NOISE.encode()
_NEAR_MISSES = (_NOISE[:-1] + b" Killed\n", b"F" + _NOISE[1:], _NOISE[:90] + b"\n", _NOISE[60:])


def _output(draw: random.Random) -> tuple[Any, ...]:
    how, stream = draw.choice(["write", "fwrite", "fprintf"]), draw.choice([1, 2, 2])
    if draw.random() < 0.3:
        lines = [draw.choice([_NOISE, _NOISE, b"a line\n"]) for _ in range(draw.randint(1, 3))]
        return "put", how, stream, b"".join(lines), 1
    junk = bytes(byte for byte in draw.randbytes(draw.randint(1, 60)) if byte not in b"<\0")
    data = draw.choice([junk, junk + b"\n", b"\r 10%|#  |", b"100% [done]\r\n", b"", draw.choice(_NEAR_MISSES)])
    return "put", how, stream, data, draw.choice([1, 1, 1, 1, 100, 2000])


def random_program(draw: random.Random, depth: int = 0) -> Steps:
    """Only the first process gets signals, so that none ends its parent."""
    steps: Steps = []
    for _ in range(draw.randint(2, 9)):
        kind = draw.choices(
            ["output", "prompt", "describe", "signal", "child"], [9, 2, 1, 2 * (depth == 0), 2 * (depth < 2)]
        )[0]
        if kind == "output":
            steps.append(_output(draw))
        elif kind == "prompt":
            steps.append((kind, draw.choice(["plain", "hidden", "getpass"])))
        elif kind == "signal":
            number = draw.choice([signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
            steps.append((kind, draw.choice(["process", "group"]), int(number)))
        else:
            steps.append(
                (kind, draw.choice(["fork", "spawn", "system"]), random_program(draw, depth + 1))
                if kind == "child"
                else (kind,)
            )
    if depth == 0 and draw.random() < 0.2:
        return [*steps, ("exec", random_program(draw))]
    death = draw.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGPIPE, signal.SIGUSR2])
    return [*steps, draw.choice([("exit", 0), ("exit", draw.randrange(256)), ("die", int(death))])]


def without_noise(steps: Steps) -> Steps:
    """The same program, had it never written a harmless message to standard error."""

    def cleaned(step: tuple[Any, ...]) -> tuple[Any, ...]:
        if step[0] == "put" and step[2] == 2:
            kept = b"".join(line for line in step[3].splitlines(keepends=True) if line != _NOISE)
            return *step[:3], kept, step[4]
        return (*step[:-1], without_noise(step[-1])) if step[0] in ("child", "exec") else step

    return [cleaned(step) for step in steps]


def actor(steps: Steps) -> list[str]:
    return [PYTHON, "-S", str(Path(__file__).with_name("actor.py")), repr(steps)]


def _start(runs: Runs, line: list[str], setting: str, folder: Path) -> tuple[subprocess.Popen[bytes], int, list[int]]:
    """The process, where to type, and descriptors of the caller's own from which to read its streams."""
    if setting == "terminal":
        terminal = runs.terminal(line)
        return terminal.process, terminal.master, [os.dup(terminal.master)]
    ends = []
    for number in range(1 if setting.startswith("one") else 2):
        if "file" in setting:
            writer = os.open(folder / f"stream{number}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
            ends.append((os.open(folder / f"stream{number}", os.O_RDONLY), writer))
        else:
            ends.append(os.pipe())
    process = runs.start(line, stdout=ends[0][1], stderr=ends[-1][1])
    for _, writer in ends:
        os.close(writer)
    assert process.stdin
    return process, process.stdin.fileno(), [reader for reader, _ in ends]


def observe(runs: Runs, line: list[str], setting: str, folder: Path) -> tuple[int, list[bytes]]:
    """Answers the program's prompts and sends the signals that it asks for. Gives its status and its streams."""
    process, keyboard, readers = _start(runs, line, setting, folder)
    streams = dict.fromkeys(readers, b"")
    answered, deadline = 0, time.monotonic() + PATIENCE_S
    while True:
        ended = process.poll() is not None
        chunks = {reader: os.read(reader, 1 << 20) for reader in select.select(readers, [], [], 0.002)[0]}
        for reader, chunk in chunks.items():
            streams[reader] += chunk
        if not any(chunks.values()):
            if ended:
                break
            assert time.monotonic() < deadline, f"it hangs after {streams[readers[-1]][-200:]!r}"
            time.sleep(0.001)
        if request := _REQUEST.search(streams[readers[-1]], answered):
            answered = request.end()
            if request[1]:
                (os.kill if request[1] == b"process" else os.killpg)(process.pid, int(request[2]))
            else:
                os.write(keyboard, b"an answer\n")
    for reader in readers:
        os.close(reader)
    return process.returncode, list(streams.values())
