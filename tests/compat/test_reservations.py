"""The release and today's gpuprep share a host. Most tests run twice, with their parts exchanged.

released/peer.py plays the release, unless GPUPREP_RELEASED names the released executable itself.
"""

import os
import sys

import pytest

from compat.commands import RELEASED
from contention.host import eventually
from miniature.layout import write
from sim.machine import A100, GIB, Machine

REFUSED = 125
SHOW_TOKEN = ("sh", "-c", 'echo "$GPUPREP_RESERVATION"; echo "$CUDA_VISIBLE_DEVICES"; read -r _ || true')


@pytest.fixture
def shared(host):
    return host(A100, A100, A100)


@pytest.fixture
def released(shared):
    """The variables under which `gpuprep` is the release."""
    real = os.environ.get("GPUPREP_RELEASED")
    command = f"'{os.path.abspath(real)}'" if real else f"'{sys.executable}' -IS '{RELEASED}/peer.py'"
    script = write(shared.folder / "released/gpuprep", f'#!/bin/sh\nexec {command} "$@"\n', 0o755)
    return {"PATH": f"{script.parent}:/usr/bin:/bin"}


@pytest.fixture(params=["released-first", "today-first"])
def versions(request, released):
    """For each of the two, the variables under which `gpuprep` is that version."""
    both = [released, {}]
    return both if request.param == "released-first" else both[::-1]


def entry(job, memory_bytes=None):
    return {"pid": job.pid, "uid": os.getuid(), "memory_bytes": memory_bytes}


def assert_same(entries, expected):
    assert [{key: found[key] for key in expected[0]} for found in entries] == expected
    assert all(0 <= found["age_seconds"] < 600 for found in entries)


def test_whole_gpus_are_seen_respected_and_taken_over(shared, versions):
    first, second = versions
    holder = shared.hold("-n 2 --devices 0,2", env=first)
    gpus = shared.listing(env=second)["host"]["gpus"]
    assert [len(gpu["holders"]) for gpu in gpus] == [1, 0, 1]
    assert_same(gpus[2]["holders"], [entry(holder)])
    assert shared.run("-n 1", env=second).stdout == "1\n"
    assert shared.run("-n 2", env=second).returncode == REFUSED
    assert shared.run("--memory 1G --devices 0", env=second).returncode == REFUSED
    waiter = shared.queue("-n 3", env=second)
    holder.kill_all()
    assert waiter.line() == "0,1,2"


def test_a_container_and_the_release_each_see_what_todays_host_holds(shared, released):
    shared.hold("-n 1 --devices 0")
    shared.hold("-n 1 --devices 1", env=released)
    shared.hold("-n 1 --devices 2", inside=shared.container())

    def held(**how):
        return [len(gpu["holders"]) for gpu in shared.listing(**how)["host"]["gpus"]]

    assert held() == [1, 1, 1]
    # The release neither reads nor writes the mirror.
    assert held(env=released) == [1, 1, 0]
    assert held(inside=shared.container()) == [1, 0, 1]
    assert shared.run("-n 1").returncode == REFUSED


def test_shares_add_up(shared, versions):
    first, second = versions
    holder = shared.hold("--memory 25G --devices 1", env=first)
    assert_same(shared.listing(env=second)["host"]["gpus"][1]["holders"], [entry(holder, 25 * GIB)])
    assert shared.run("-n 1 --devices 1", env=second).returncode == REFUSED
    assert shared.run("--memory 16G --devices 1", env=second).returncode == REFUSED
    assert shared.start("--memory 14G --devices 1", env=second).line() == "1"
    assert shared.run("--memory 2G --devices 1", env=first).returncode == REFUSED


@pytest.mark.parametrize(("share", "memory_bytes"), [("", None), ("--memory 30G", 30 * GIB)], ids=["whole", "share"])
def test_a_waiter_is_seen_and_keeps_its_place(shared, versions, share, memory_bytes):
    first, second = versions
    holder = shared.hold("-n 1 --devices 0", env=second)
    waiter = shared.queue(f"-n 2 --devices 0,1 {share}", env=first)
    assert shared.run("-n 1 --devices 1", env=second).returncode == REFUSED
    assert shared.run("-n 1", env=second).stdout == "2\n"
    later = shared.queue("-n 1 --devices 0", env=second)
    among = [gpu.uuid for gpu in Machine([A100] * 3).gpus]
    for version in versions:
        expected = [
            entry(waiter, memory_bytes) | {"gpu_count": 2, "among": among[:2], "stopped": False},
            entry(later) | {"gpu_count": 1, "among": among[:1], "stopped": False},
        ]
        assert_same(shared.listing(env=version)["waiters"], expected)
    holder.end()
    assert waiter.line() == "0,1"
    waiter.end()
    assert later.line() == "0"


def test_nested_requests_divide_their_parents_gpus_and_outlast_it(shared, versions):
    first, second = versions
    parent = shared.start("-n 2 --devices 1,2", SHOW_TOKEN, env=first)
    inside = {"GPUPREP_RESERVATION": parent.line(), "CUDA_VISIBLE_DEVICES": parent.line()}
    sibling = shared.start("-n 1", env=first | inside)
    masks = {sibling.line(), shared.start("-n 1", env=second | inside).line()}
    assert masks == {"1", "2"}
    before = shared.lock_count()
    parent.end()
    sibling.end()
    eventually(lambda: shared.lock_count() < before)
    assert shared.run("-n 2", env=first).returncode == REFUSED
