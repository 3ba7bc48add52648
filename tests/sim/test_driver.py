"""The stand-in does what its description says, seen through its C interface as a client sees it."""

import json
import signal
import subprocess
import sys

import pytest

from sim.machine import A100, GIB, H100, NO_PERMISSION, T4, Fault, Machine, MigInstance, Process, read_record

PRELUDE = """
import json, uuid
from ctypes import *
cuda, nvml = CDLL("libcuda.so.1"), CDLL("libnvidia-ml.so.1")

def got(call, kind, *arguments):
    out = kind()
    return call(*(byref(out) if argument is ... else argument for argument in arguments)) or out.value

def visible():
    if error := cuda.cuInit(0):
        return error
    found = []
    for ordinal in range(got(cuda.cuDeviceGetCount, c_int, ...)):
        raw = create_string_buffer(16)
        cuda.cuDeviceGetUuid_v2(raw, ordinal)
        found.append(str(uuid.UUID(bytes=raw.raw)))
    return found

def handle(index):
    nvml.nvmlInit_v2()
    return c_void_p(got(nvml.nvmlDeviceGetHandleByIndex_v2, c_void_p, index, ...))
"""
MIXED = Machine([T4, H100, A100])


def ask(env, code):
    """Runs `code`, which sets `answer`, in a process of its own."""
    script = f"{PRELUDE}\n{code}\nprint(json.dumps(answer))"
    return json.loads(subprocess.run([sys.executable, "-Sc", script], env=env, stdout=-1, check=True).stdout)


def bare(*devices):
    return [device.uuid[4:] for device in devices]


@pytest.mark.parametrize(
    "mask, expected",
    [
        ("2,1", [2, 1]),
        ("0,2,-1,1", [0, 2]),
        ("0, 1", [0, 1]),
        ("1gpu2,2ampere", [1, 2]),
        ("0,,1", [0]),
        ("0,3,1", [0]),
        ("{1:.12}", [1]),
        ("{2},{0}", [2, 0]),
        ("0,{1}", [0]),
        ("{1},0", [1]),
        ("all", []),
        ("", []),
        ("GPU-", []),
    ],
)
def test_mask_is_read_as_documented(mask, expected):
    mask = mask.format(*(gpu.uuid for gpu in MIXED.gpus))
    env = MIXED.environment() | {"CUDA_VISIBLE_DEVICES": mask, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    assert ask(env, "answer = visible()") == (bare(*(MIXED.gpus[i] for i in expected)) or 100)


# What cuInit returned on one H200 under driver 580.178.04, for each mask. U stands for the card's UUID.
MEASURED = {
    0: ["0", "0,1", "0,-1", "0,", " 0", "0 ", "+0", "00", "0x", "0.5", "0;1", "0,1,0", "{U}", "{U:.12}", "{U:.5}",
        "{UPPER}", "{UNBROKEN}", "{U},0", "0,{U}"],
    100: ["", "-1", "1", "1,0", ",0", "all", "none", "NoDevFiles", "GPU-", "{LOWER}", "{DIGITS}", " {U}", "'0'"],
    101: ["0,0", "{U},{U}"],
}  # fmt: skip


@pytest.mark.parametrize("code", MEASURED)
def test_mask_is_read_as_a_real_driver_reads_it(code):
    uuid = Machine().gpus[0].uuid
    forms = {"U": uuid, "UPPER": uuid.upper(), "LOWER": uuid.lower(), "DIGITS": uuid[4:]}
    for mask in MEASURED[code]:
        value = mask.format(**forms, UNBROKEN="GPU-" + uuid[4:].replace("-", ""))
        answer = ask(Machine().environment() | {"CUDA_VISIBLE_DEVICES": value}, "answer = visible()")
        assert answer == (code or bare(*Machine().gpus)), mask


def test_fastest_card_comes_first_by_default():
    t4, h100, a100 = MIXED.gpus
    assert ask(MIXED.environment(), "answer = visible()") == bare(h100, a100, t4)


def test_large_machine_with_a_gpu_that_only_nvml_sees():
    machine = Machine([A100.but(nvml_only=True)] + [A100] * 159)
    code = "handle(0); answer = [got(nvml.nvmlDeviceGetCount_v2, c_uint, ...), visible()]"
    assert ask(machine.environment(), code) == [160, bare(*machine.gpus[1:])]


@pytest.mark.parametrize("driver, sees_all", [("535.183.01", False), ("570.86.15", True)])
def test_mig_shows_one_instance_before_r570(driver, sees_all):
    machine = Machine([A100.but(mig=[MigInstance()] * 2), A100], driver)
    everything = bare(*machine.gpus[0].mig, machine.gpus[1])
    assert ask(machine.environment(), "answer = visible()") == (everything if sees_all else everything[:1])


def test_allocations_lower_free_memory_and_are_recorded(tmp_path):
    machine = Machine([A100, A100.but(used_bytes=10 * GIB)])
    code = """
visible()
cuda.cuCtxSetCurrent(c_void_p(got(cuda.cuDevicePrimaryCtxRetain, c_void_p, ..., 1)))
free = lambda: got(cuda.cuMemGetInfo_v2, c_size_t, ..., byref(c_size_t()))
allocate = lambda gib: cuda.cuMemAlloc_v2(byref(c_void_p()), c_size_t(gib << 30))
answer = [free(), allocate(25), free(), allocate(6)]
"""
    assert ask(machine.environment(record=tmp_path / "record"), code) == [30 * GIB, 0, 5 * GIB, 2]
    events = [(event.kind, event.uuid, event.bytes) for event in read_record(tmp_path / "record")]
    assert events == [("init", "-", 0), ("context", machine.gpus[1].uuid, 0), ("alloc", machine.gpus[1].uuid, 25 * GIB)]


def test_nvml_lists_processes_and_plays_errors():
    busy = A100.but(processes=[Process(7, GIB), Process(8, None), Process(9, graphics=True)], errors={"mode": 3})
    code = """
count, rows = c_uint(0), (c_uint64 * 6)()
sizing = nvml.nvmlDeviceGetComputeRunningProcesses_v3(handle(0), byref(count), None)
nvml.nvmlDeviceGetComputeRunningProcesses_v3(handle(0), byref(count), rows)
answer = [sizing, count.value, rows[0] & 0xffffffff, rows[1], rows[4],
          got(nvml.nvmlDeviceGetComputeMode, c_uint, handle(0), ...), handle(1).value]
"""
    machine = Machine([busy, A100.but(errors={"handle": NO_PERMISSION})])
    assert ask(machine.environment(), code) == [7, 2, 7, GIB, 2**64 - 1, 3, NO_PERMISSION]


def test_saved_machine_is_read_again(tmp_path):
    Machine([A100] * 3).save(tmp_path / "next")
    code = f"""
import os
def count():
    handle(0)
    return got(nvml.nvmlDeviceGetCount_v2, c_uint, ...), nvml.nvmlShutdown()
before = count()
os.replace({str(tmp_path / "next")!r}, os.environ["SIM_FILE"])
answer = [before[0], count()[0]]
"""
    assert ask(Machine().environment(file=tmp_path / "machine"), code) == [1, 3]


def test_faults():
    assert ask(Machine(cuda_fault=Fault(803)).environment(), "answer = visible()") == 803
    with pytest.raises(subprocess.CalledProcessError) as crash:
        ask(Machine(nvml_fault=Fault(then="crash")).environment(), "answer = nvml.nvmlInit_v2()")
    assert crash.value.returncode == -signal.SIGSEGV


@pytest.mark.parametrize("driver, present", [("driver", True), ("minimal", False)])
def test_minimal_driver_lacks_optional_symbols(driver, present):
    code = "answer = [hasattr(cuda, 'cuDeviceGetUuid_v2'), hasattr(nvml, 'nvmlDeviceGetMemoryInfo_v2')]"
    assert ask(Machine(driver=driver).environment(), code) == [present, present]


def test_preloaded_runtime_does_not_stand_in_for_a_missing_file():
    code = """
import os
answer = [got(CDLL(None).cudaGetDeviceCount, c_int, ...)]
for major in ("11.0", "12", "13"):
    try:
        answer.append(CDLL(f"libcudart.so.{major}", os.RTLD_NOLOAD)._name)
    except OSError:
        pass
"""
    assert ask(MIXED.environment(runtime=True), code) == [3]
