"""Output under `run` against the same alone, and `explain`'s speed and memory on 1 GB logs."""

from __future__ import annotations

import contextlib
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from supervision.commands import NOISE, Runs, session_members

Row = tuple[str, str, str]

_BLOCK_BYTES = 1_000_000
_BLOCKS = 1000
_FAULT = b"\nE0000 00:00:1798193164.900000 9491 cuda_platform.cc:51] failed call to cuInit: CUDA_ERROR_STUB_LIBRARY\n"
_WRITER = Path(__file__).with_name("writer.c")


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


def _speed_ratio(runs: Runs, writer: list[str], to: Path | None) -> tuple[float, float]:
    """To a file or else to a pipe that `wc` reads: the median of the rounds, and the peak memory of gpuprep."""
    with to.open("wb") if to else contextlib.nullcontext(subprocess.PIPE) as stream:
        process = runs.start(runs.line(writer), stderr=stream)
    assert process.stdin and process.stdout
    if not to:
        runs.start(["wc", "-c"], stdin=process.stderr)
    *rounds, kind = process.stdout.readline().split()
    assert kind == b"hooked"
    ours = [pid for pid in session_members(process.pid) if Path(f"/proc/{pid}/comm").read_text().startswith("gpu")]
    peak_mib = sum(map(_peak_mib, ours))
    process.stdin.close()
    assert process.wait() == 0
    return statistics.median(float(a) / float(b) for a, b in (pair.split(b"/") for pair in rounds)), peak_mib


def _filter_speed(runs: Runs, writer: list[str], file: Path, rounds: int = 201, processes: int = 9) -> list[Row]:
    """One process's median is off by up to 5%, with how its writer and its reader happen to be scheduled."""
    rows = []
    for size in (1, 16, 0, 256, 512, 1024, 4096, 65536, 1_000_000):
        command = [*writer, str(size), str(min(600, 1_000_000 // max(size, 1))), str(rounds)]
        to_pipe, to_file = (
            statistics.median(_speed_ratio(runs, command, to)[0] for _ in range(processes)) for to in (None, file)
        )
        what = f"speed under run, {f'{size:,} bytes' if size else 'a line'} a write, {processes} x {rounds} rounds"
        rows.append((what, f"{to_pipe:.0%} to a pipe, {to_file:.0%} to a file", ">= 95%"))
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
            writer = [f"{name}/writer", str(block)]
            subprocess.run(["gcc", "-O2", _WRITER, "-o", writer[0]], check=True)
            rows = _filter_speed(runs, writer, log)
            for kind, content in _blocks().items():
                block.write_bytes(content)
                with log.open("wb") as file:
                    file.writelines([content] * _BLOCKS + [_FAULT])
                speed, cpu_speed, peak_mib = max(_explain(gpuprep, log) for _ in range(3))
                filter_mib = _speed_ratio(runs, [*writer, "65536", "15000", "1"], None)[1]
                rows += [
                    (
                        f"explain, 1 GB, {kind}, best of 3",
                        f"{speed:.0f} MB/s ({cpu_speed:.0f} by CPU time)",
                        ">= 200 MB/s",
                    ),
                    (f"peak memory of explain, 1 GB, {kind}", f"{peak_mib:.1f} MiB", "< 30 MiB"),
                    (f"peak memory of run, 1 GB, {kind}", f"{filter_mib:.1f} MiB", "< 30 MiB"),
                ]
    return rows
