"""Each test runs Python in a process of its own, on a pretend host. `GPUPREP_PYTHON` names another interpreter."""

import os
import sys
import textwrap

import pytest

from library.host import host_with_fixture, plugin_fixture  # noqa: F401
from sim.machine import A100, build_dir

PYTHON = os.environ.get("GPUPREP_PYTHON", sys.executable)
PRELUDE = """
import ctypes, os, subprocess, sys
import gpuprep

def mask():
    return os.environ.get("CUDA_VISIBLE_DEVICES")

def exported():
    return sorted(subprocess.check_output(["/usr/bin/env", "-0"]).split(b"\\0"))

def start_cuda():
    driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    driver.cuInit(0)
    driver.cuDeviceGetCount(ctypes.byref(count))
    return count.value

def raised(kind, function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except kind as error:
        assert type(error) is kind, repr(error)
        return error
    raise AssertionError(f"{keywords} did not raise {kind.__name__}")
"""


class Python:
    """Runs scripts, each after PRELUDE."""

    path = PYTHON

    def __init__(self, host):
        self.host = host
        host.variables["PYTHONPATH"] = str(build_dir() / "python")

    def __call__(self, script, status=0, **variables):
        return self.host.run([PYTHON, "-c", PRELUDE + textwrap.dedent(script)], status, **variables)

    def start(self, script, **variables):
        return self.host.start([PYTHON, "-u", "-c", PRELUDE + textwrap.dedent(script)], **variables)


@pytest.fixture
def python_on(host_with):
    return lambda *gpus: Python(host_with(*gpus))


@pytest.fixture
def python(python_on):
    """On a host with four GPUs."""
    return python_on(*[A100] * 4)
