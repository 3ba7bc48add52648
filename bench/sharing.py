"""Reservations under a crowd, the hand-over of a GPU, and `compare` on a large cluster's reports."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from contention.host import shared_host
from contention.stress import stress
from lab import store
from sim.machine import A100, Machine

Row = tuple[str, str, str]

_STAMPED = ("bash", "-c", 'echo "$EPOCHREALTIME"; read -r _; echo "$EPOCHREALTIME"')


def crowd(gpuprep: Path) -> list[Row]:
    outcome = stress(gpuprep, count=2000, at_once=200)
    users = "5 users" if os.geteuid() == 0 else "1 user (5 need root)"
    return [
        (f"2,000 launches, 200 at once, {users}", f"{outcome.killed} killed, {outcome.seconds:.0f} s", ""),
        ("double bookings", str(outcome.double_bookings), "0"),
        ("locks left", str(outcome.leaked_locks), "0"),
        ("starved or failed requests", str(len(outcome.failures)), "0"),
        ("most later launches that overtook one", str(outcome.most_overtaken), ""),
    ]


def hand_over(gpuprep: Path, rounds: int = 50) -> list[Row]:
    """From one job's last instruction to the first of the job that waited for its GPU."""
    gaps_ms = []
    with shared_host(gpuprep, Machine([A100])) as host:
        holder = host.hold("-n 1", command=_STAMPED)
        for turn in range(rounds):
            waiter = host.queue("-n 1", command=_STAMPED)
            time.sleep(0.3 + turn / 5000)  # As after any real wait, the driver must be asked again.
            ended = float(holder.process.communicate("\n")[0])
            gaps_ms.append((float(waiter.line()) - ended) * 1000)
            holder = waiter
    return [("hand-over, median", f"{statistics.median(gaps_ms):.1f} ms (longest {max(gaps_ms):.0f})", "< 25 ms")]


def compare(gpuprep: Path, count: int = 10000) -> list[Row]:
    with store.use("tf2.19") as prefix:
        doctor: list[str | Path] = [gpuprep, "doctor", "--json", "--python", prefix]
        machines = (Machine([A100] * 8), Machine([A100] * 8, driver_version="535.183.01"))
        usual, odd = (
            json.loads(subprocess.run(doctor, env=m.environment(), capture_output=True).stdout) for m in machines
        )
    with tempfile.NamedTemporaryFile("w") as file:
        for node in range(count):
            report = usual if node % 100 else odd
            report["host"]["name"] = f"n{node:05}"
            print(json.dumps(report, separators=(",", ":")), file=file)
        file.flush()
        seconds, cpu_seconds = [], []
        for _ in range(5):
            began, before = time.perf_counter(), os.times()
            done = subprocess.run([gpuprep, "compare", "--json", file.name], capture_output=True)
            seconds.append(time.perf_counter() - began)
            after = os.times()
            cpu_seconds.append(
                after.children_user + after.children_system - before.children_user - before.children_system
            )
        megabytes = file.tell() / 1e6
    assert [group["count"] for group in json.loads(done.stdout)["groups"]] == [count * 99 // 100, count // 100]
    result = f"{min(seconds):.2f} s, {min(cpu_seconds):.2f} s of CPU"
    return [(f"compare, {count:,} reports ({megabytes:.0f} MB), best of 5", result, "< 2 s")]


def measure(gpuprep: Path) -> list[Row]:
    return [*hand_over(gpuprep), *compare(gpuprep), *crowd(gpuprep)]
