"""Times commands in turns, so that a change in the machine's load falls on all of them alike."""

from __future__ import annotations

import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lab.scene import Scene

# Runs inside the scene, so that entering its namespace is not counted.
_TIMER = """
import ast, os, sys, time
commands, rounds = ast.literal_eval(sys.argv[1])
quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
for _ in range(rounds + 1):
    for command in commands:
        start = time.perf_counter()
        os.waitpid(os.posix_spawnp(command[0], command, os.environ, file_actions=quiet), 0)
        print(time.perf_counter() - start)
"""
Command = Sequence["str | Path"]


@dataclass(frozen=True)
class Usage:
    peak_mib: float  # Of the largest process, its children included.
    output: str


def timer(commands: Sequence[Command], rounds: int) -> list[str]:
    return [sys.executable, "-c", _TIMER, repr(([list(map(str, command)) for command in commands], rounds))]


def medians(done: subprocess.CompletedProcess[str], count: int) -> list[float]:
    """In seconds, from the timer's output, without its first round."""
    times = [float(line) for line in done.stdout.split()][count:]
    return [statistics.median(times[index::count]) for index in range(count)]


def seconds(scene: Scene, commands: Sequence[Command], rounds: int) -> list[float]:
    return medians(scene.run(timer(commands, rounds)), len(commands))


def usage(scene: Scene, command: Command) -> Usage:
    record = scene.root / "peak"
    done = scene.run(["time", "-q", "-f", "%M", "-o", record, *command])
    return Usage(int(record.read_text()) / 1024, done.stdout + done.stderr)


def file_calls(scene: Scene, command: Command) -> int:
    """System calls that take a path, stat a descriptor or list a folder, in the command and all its children."""
    record = scene.root / "calls"
    scene.run(["strace", "-f", "-c", "-U", "calls", "-e", "trace=%file,%fstat,getdents64", "-o", record, *command])
    return int(record.read_text().splitlines()[-1].split()[0])
