"""The log filter against a plain pipe, and `explain`'s speed and memory on 1 GB logs."""

from __future__ import annotations

import contextlib
import json
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

from supervision.commands import NOISE, PYTHON, Runs, session_members

Row = tuple[str, str, str]

_BLOCK_BYTES = 1_000_000
_BLOCKS = 1000
_FAULT = b"\nE0000 00:00:1798193164.900000 9491 cuda_platform.cc:51] failed call to cuInit: CUDA_ERROR_STUB_LIBRARY\n"
# Writes a file to standard error again and again, in pieces of a size. It says when it is ready and done.
_WRITER = """
import os, sys
block, size, copies = open(sys.argv[1], "rb").read(), int(sys.argv[2]), int(sys.argv[3])
pieces = [block[at : at + size] for at in range(0, len(block), size)] if size else block.splitlines(keepends=True)
print(flush=True)
sys.stdin.readline()
for _ in range(copies):
    for piece in pieces:
        os.write(2, piece)
print(flush=True)
sys.stdin.readline()
"""


def _training_log() -> bytes:
    """Metrics, progress bars, and lines with a log header, of which one in a hundred is noise."""
    draw = random.Random(1).random
    lines = []
    for step in range(4200):
        lines += [
            f"Epoch {step // 99}, step {step}: loss: {draw():.4f} - accuracy: {draw():.4f} - val_loss: {draw():.4f}\n",
            f"\r{step % 100:3}%|{'#' * (step % 10):10}| {step}/4200 [00:{step % 60:02}<01:10, {draw() * 9:.2f}it/s]\n",
            f"I0000 00:00:{1798193160 + step + draw():.6f}    9491 trainer.cc:212] Saved the checkpoint of step {step} "
            f"to /data/runs/model/ckpt-{step}\n"
            if step % 100
            else NOISE,
        ]
    return "".join(lines).encode()[: _BLOCK_BYTES - 1] + b"\n"


def _blocks() -> dict[str, bytes]:
    log = _training_log()
    return {
        "a training log": log,
        "only noise": NOISE.encode() * (_BLOCK_BYTES // len(NOISE) + 1),
        "a single line": log.replace(b"\n", b" ").replace(b"\r", b" "),
        "binary": random.Random(2).randbytes(_BLOCK_BYTES),
    }


def _peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def _pass_through(runs: Runs, block: Path, piece_bytes: int, copies: int, filtered: bool) -> tuple[float, float]:
    """MB/s from the writer to a reader that discards, and the peak memory of gpuprep's processes together."""
    writer = [PYTHON, "-c", _WRITER, str(block), str(piece_bytes), str(copies)]
    process = runs.start(runs.line(writer) if filtered else writer, bufsize=0)
    assert process.stdin and process.stdout and process.stderr
    process.stdout.readline()
    reader = subprocess.Popen(["wc", "-c"], stdin=process.stderr, stdout=subprocess.PIPE)
    began = time.perf_counter()
    process.stdin.write(b"\n")
    process.stdout.readline()
    ours = [pid for pid in session_members(process.pid) if Path(f"/proc/{pid}/comm").read_text().startswith("gpu")]
    assert bool(ours) == filtered
    peak_mib = sum(map(_peak_mib, ours))
    process.stdin.close()
    received = int(reader.communicate()[0])
    seconds = time.perf_counter() - began
    sent = block.stat().st_size * copies
    assert received == sent - filtered * copies * block.read_bytes().count(NOISE.encode()) * len(NOISE)
    return sent / 1e6 / seconds, peak_mib


def _filter_speed(runs: Runs, block: Path, rounds: int = 7) -> list[Row]:
    rows = []
    for writes, piece_bytes, copies in [("a line", 0, 30), ("8 KiB", 8192, 300), ("64 KiB", 65536, 300)]:
        pairs = [
            [_pass_through(runs, block, piece_bytes, copies, filtered)[0] for filtered in (False, True)]
            for _ in range(rounds)
        ]
        plain, filtered = map(max, zip(*pairs))
        result = f"{filtered / plain:.0%} ({filtered:.0f} against {plain:.0f} MB/s)"
        rows.append((f"filter against a plain pipe, {writes} a write, best of {rounds}", result, ">= 70%"))
    return rows


def _children_cpu_seconds() -> float:
    return os.times().children_user + os.times().children_system


def _explain(gpuprep: Path, log: Path) -> tuple[float, float, float]:
    """MB/s by the clock and by CPU time, and peak memory. The fault at the end shows that all of the log was read."""
    began, cpu_before = time.perf_counter(), _children_cpu_seconds()
    peak_mib = 0.0
    with subprocess.Popen([gpuprep, "explain", "--json", log], stdout=subprocess.PIPE) as process:
        # getrusage would count this interpreter's memory too, which the child has until it execs.
        while process.poll() is None:
            with contextlib.suppress(OSError, IndexError):
                peak_mib = _peak_mib(process.pid)
            time.sleep(0.02)
        seconds = time.perf_counter() - began
        assert json.loads(process.communicate()[0])["findings"][0]["id"] == "driver-stub"
    megabytes = log.stat().st_size / 1e6
    return megabytes / seconds, megabytes / (_children_cpu_seconds() - cpu_before), peak_mib


def measure(gpuprep: Path) -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        block, log = Path(name, "block"), Path(name, "log")
        env = {"PATH": "/usr/bin:/bin", "HOME": name}
        with contextlib.closing(Runs(str(gpuprep), env, Path(name, "site"))) as runs:
            block.write_bytes(_training_log())
            rows = _filter_speed(runs, block)
            for kind, content in _blocks().items():
                block.write_bytes(content)
                with log.open("wb") as file:
                    file.writelines([content] * _BLOCKS + [_FAULT])
                speed, cpu_speed, peak_mib = max(_explain(gpuprep, log) for _ in range(3))
                filter_mib = _pass_through(runs, block, 65536, _BLOCKS, True)[1]
                rows += [
                    (
                        f"explain, 1 GB, {kind}, best of 3",
                        f"{speed:.0f} MB/s ({cpu_speed:.0f} by CPU time)",
                        ">= 200 MB/s",
                    ),
                    (f"peak memory of explain, 1 GB, {kind}", f"{peak_mib:.1f} MiB", "< 30 MiB"),
                    (f"peak memory of the filter, 1 GB, {kind}", f"{filter_mib:.1f} MiB", "< 30 MiB"),
                ]
    return rows
