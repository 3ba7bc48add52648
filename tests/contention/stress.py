"""Launches a crowd of jobs, kills some, and judges by what the jobs themselves wrote down."""

from __future__ import annotations

import bisect
import contextlib
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from contention.host import Job, shared_host
from sim.machine import A100, Machine

GPUS = 8
GPU_GIB = 40

# Says where it runs, and then the time every 5 ms: proof that it was alive then, however it ends.
_JOB = """
echo "$$ $CUDA_VISIBLE_DEVICES $EPOCHREALTIME"
for ((i = 0; i < $1; ++i)); do read -rt 0.005 _; echo "$EPOCHREALTIME"; done
"""


@dataclass
class Launch:
    user: int | None
    gpus: int
    gib: int  # Of each.
    ticks: int
    victim: str  # "", "waiter", "job", "gpuprep" or "all".
    delay: float
    launched: float = 0
    cards: list[str] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    status: int | None = None
    errors: str = ""


@dataclass
class Outcome:
    ran: int
    killed: int
    double_bookings: int
    leaked_locks: int
    failures: list[str]  # Of those that nobody killed.
    most_overtaken: int  # By requests that were launched later.
    seconds: float


def _plan(generator: random.Random, user: int | None) -> Launch:
    gpus, gib = generator.choice([(1, 40)] * 6 + [(2, 40)] * 3 + [(4, 40), (8, 40), (1, 8), (1, 8), (1, 25), (2, 16)])
    victim = generator.choice(["waiter", "job", "gpuprep", "all"]) if generator.random() < 0.2 else ""
    return Launch(user, gpus, gib, generator.randint(2, 10), victim, generator.random() * 0.5)


def _see_through(launch: Launch, job: Job) -> None:
    process = job.process
    assert process.stdout and process.stderr
    with process:
        if launch.victim == "waiter":
            time.sleep(launch.delay)
            job.kill_all()
        if first := process.stdout.readline().split():
            launch.cards, launch.times = first[1].split(","), [float(first[2])]
            targets = {"job": int(first[0]), "gpuprep": job.pid, "all": -job.pid}
            with contextlib.suppress(ProcessLookupError):
                if launch.victim in targets and os.getsid(abs(targets[launch.victim])) == job.pid:
                    os.kill(targets[launch.victim], signal.SIGKILL)
        launch.times += map(float, process.stdout)
        launch.errors = process.stderr.read()
    launch.status = process.returncode


def double_bookings(launches: list[Launch]) -> int:
    """How often a job started on a card that had no room for it."""
    events = []
    for launch in launches:
        for card in launch.cards:
            events += [(launch.times[0], 0, card, launch.gib), (launch.times[-1], 1, card, -launch.gib)]
    used: dict[str, int] = {}
    count = 0
    for _, _, card, gib in sorted(events):
        used[card] = used.get(card, 0) + gib
        count += gib > 0 and used[card] > GPU_GIB
    return count


def _most_overtaken(launches: list[Launch]) -> int:
    most, earlier_starts = 0, list[float]()
    for launch in sorted((launch for launch in launches if launch.times), key=lambda launch: launch.times[0]):
        most = max(most, len(earlier_starts) - bisect.bisect(earlier_starts, launch.launched))
        bisect.insort(earlier_starts, launch.launched)
    return most


def stress(gpuprep: Path, count: int, at_once: int, users: int = 5, seed: int = 1, containers: bool = False) -> Outcome:
    """Without root, every job is this user's. With `containers`, two jobs in three each have one of their own."""
    generator = random.Random(seed)
    launches = [_plan(generator, i % users if os.geteuid() == 0 else None) for i in range(count)]
    began = time.monotonic()
    with shared_host(gpuprep, Machine([A100] * GPUS)) as host:

        def launch_one(number: int, launch: Launch) -> None:
            inside = host.container(rootless=True) if containers and number % 3 else []
            if inside and launch.victim == "job":  # The pid that it prints is not the host's.
                launch.victim = "all"
            size = [] if launch.gib == GPU_GIB else ["--memory", f"{launch.gib}G"]
            options = ["--wait=10m", "-n", launch.gpus, *size]
            command = ["gpuprep", "run", *options, "--", "bash", "-c", _JOB, "job", launch.ticks]
            launch.launched = time.time()
            _see_through(launch, Job(host.popen(command, user=launch.user, inside=inside)))

        with ThreadPoolExecutor(at_once) as pool:
            list(pool.map(launch_one, range(count), launches))
        deadline = time.monotonic() + 10
        while (leaked := len(host.locks() + host.locks(host.nvml))) and time.monotonic() < deadline:
            time.sleep(0.05)
    spared = [launch for launch in launches if not launch.victim]
    return Outcome(
        ran=sum(bool(launch.times) for launch in launches),
        killed=sum(launch.status != 0 for launch in launches if launch.victim),
        double_bookings=double_bookings(launches),
        leaked_locks=leaked,
        failures=[repr(launch) for launch in spared if launch.status != 0 or len(set(launch.cards)) != launch.gpus],
        most_overtaken=_most_overtaken(launches),
        seconds=time.monotonic() - began,
    )
