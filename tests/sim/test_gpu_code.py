"""The stand-in loads a module only if it has code for the card. The modules are made by the real nvcc."""

import shutil
import subprocess
import sys

import pytest

from sim.machine import A100, B200, H100, RTX4090, T4, Machine, read_record

NVCC = shutil.which("nvcc")
pytestmark = pytest.mark.skipif(not NVCC, reason="nvcc is not installed")

NO_BINARY, UNSUPPORTED_PTX = 209, 222
LOAD = """
import sys
from ctypes import *
cuda, context, module = CDLL("libcuda.so.1"), c_void_p(), c_void_p()
assert cuda.cuInit(0) == cuda.cuCtxCreate_v2(byref(context), 0, 0) == 0
print(cuda.cuModuleLoadData(byref(module), open(sys.argv[1], "rb").read()))
"""


def load(image, card, driver_version="595.45.04"):
    """The error, or the kind of code that was loaded."""
    record = image.with_name("record")
    env = Machine([card], driver_version).environment(record=record)
    error = int(subprocess.check_output([sys.executable, "-Sc", LOAD, image], env=env))
    return error or read_record(record)[-1].kind


def compiled(folder, *options):
    (folder / "kernel.cu").write_text("__global__ void kernel(int* out) { *out = 1; }\n")
    subprocess.run([NVCC, *options, "kernel.cu", "-o", "image"], cwd=folder, check=True)
    return folder / "image"


@pytest.mark.parametrize(
    "options, expected",
    [
        ("-cubin -arch=sm_80", [NO_BINARY, "cubin", "cubin", NO_BINARY, NO_BINARY]),
        ("-ptx -arch=compute_89", [NO_BINARY, NO_BINARY, "ptx", "ptx", "ptx"]),
        ("-fatbin -arch=compute_80 -code=compute_80,sm_86", [NO_BINARY, "ptx", "cubin", "ptx", "ptx"]),
        ("-fatbin -arch=compute_90a -code=compute_90a", [NO_BINARY, NO_BINARY, NO_BINARY, "ptx", NO_BINARY]),
    ],
)
def test_each_card_takes_the_code_that_suits_it(tmp_path, options, expected):
    image = compiled(tmp_path, *options.split())
    assert [load(image, card) for card in (T4, A100, RTX4090, H100, B200)] == expected


@pytest.mark.parametrize("form", ["-ptx", "-fatbin"])
def test_a_driver_refuses_ptx_from_a_newer_toolkit(tmp_path, form):
    assert load(compiled(tmp_path, form, "-arch=compute_80"), A100, "470.256.02") == UNSUPPORTED_PTX
