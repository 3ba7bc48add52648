"""Import `host_fixture` into a test file to use it as `host`."""

import contextlib
import os
from pathlib import Path

import pytest

from contention.host import shared_host
from sim import namespace
from sim.machine import Machine

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


def require_namespaces():
    if reason := namespace.unavailable():
        pytest.skip(f"no private /dev/shm: {reason}")


@pytest.fixture(name="host")
def host_fixture(gpuprep):
    """Makes a SharedHost with the given GPUs."""
    require_namespaces()
    with contextlib.ExitStack() as stack:
        yield lambda *gpus, **more: stack.enter_context(shared_host(Path(gpuprep.path), Machine(gpus, **more)))
