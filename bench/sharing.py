"""A long queue for GPUs, the hand-over of a GPU, and `compare` on a large cluster's reports."""

from __future__ import annotations

import json
import os
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from contention.host import SharedHost, shared_host
from lab import store
from sim.machine import A100, Machine

Row = tuple[str, str, str]

_STAMPED = ("bash", "-c", 'echo "$EPOCHREALTIME"; read -r _; echo "$EPOCHREALTIME"')


def _cpu_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def _list_cpu_seconds(host: SharedHost, waiters: int) -> float:
    def once() -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        listing = host.listing()
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        assert [one["stopped"] for one in listing["waiters"]] == [False] * waiters
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return min(once() for _ in range(5))


def long_queue(gpuprep: Path, count: int = 1000, seconds: int = 120) -> list[Row]:
    """Each waiter could use any of 8 GPUs. They are watched for the longest beat."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with shared_host(gpuprep, Machine([A100] * 8)) as host:
        holder = host.hold("-n all")
        waiters = [host.queue("-n 1", command=["/bin/true"]) for _ in range(count // 4)]
        short = _list_cpu_seconds(host, len(waiters))
        waiters += [host.queue("-n 1", command=["/bin/true"]) for _ in range(count - len(waiters))]
        long = _list_cpu_seconds(host, count)
        before = sum(_cpu_seconds(waiter.pid) for waiter in waiters)
        time.sleep(seconds)
        load = (sum(_cpu_seconds(waiter.pid) for waiter in waiters) - before) / seconds
        holder.end()
        assert [waiter.end() for waiter in waiters] == [0] * count
    growth = f"{long / short:.1f} times ({long * 1000:.0f} against {short * 1000:.0f} ms)"
    return [
        (f"{count:,} idle waiters, over {seconds} s", f"{load:.1%} of a core", "< 5%"),
        (f"CPU time of list, {count:,} waiters against {count // 4}", growth, "about 4"),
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
    return [*hand_over(gpuprep), *compare(gpuprep), *long_queue(gpuprep)]
