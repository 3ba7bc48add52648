"""Staged files are seen by the command, and by nothing else."""

import subprocess
import sys
from pathlib import Path

import pytest

from sim import namespace
from sim.machine import A100, Machine, scrubbed_environment


@pytest.fixture
def space(tmp_path):
    if reason := namespace.unavailable():
        pytest.skip(reason)
    return namespace.Namespace(tmp_path / "stage")


def output(space, script):
    done = subprocess.run(space.wrap(["sh", "-ec", script]), env=scrubbed_environment(), stdout=-1, text=True)
    assert done.returncode == 0
    return done.stdout


def test_host_is_staged(space):
    machine = Machine([A100, A100], "570.86.15")
    script = "test -c /dev/nvidia1; test ! -e /.dockerenv; ls /sys/bus/pci/devices; cat /sys/module/nvidia/version"
    assert output(space.host(machine), script).split() == [*(gpu.bus_id for gpu in machine.gpus), "570.86.15"]


def test_changes_stay_inside(space, tmp_path):
    folder = tmp_path / "folder"
    (folder / "hidden").mkdir(parents=True)
    (folder / "kept").write_text("kept\n")
    space.hide(folder / "hidden").file(f"{folder}/new/file", "new\n").file("/staged-in-root", "root\n")
    assert output(space, f"cd '{folder}'; ls; cat kept new/file /staged-in-root") == "kept\nnew\nkept\nnew\nroot\n"
    assert sorted(path.name for path in folder.iterdir()) == ["hidden", "kept"]
    assert not Path("/staged-in-root").exists()


def test_loader_finds_the_driver_through_the_staged_cache(space, tmp_path):
    folder = namespace.install_driver(tmp_path / "driver", Machine())
    space.no_system_cuda().library_cache([folder])
    script = "import ctypes; ctypes.CDLL('libcuda.so.1'); print(open('/proc/self/maps').read())"
    assert str(folder / "libcuda.so.580.65.06") in output(space, f'{sys.executable} -Sc "{script}"')


def test_run_script_describes_the_cards_and_keeps_the_status():
    script = Path(namespace.__file__).with_name("run.py")
    command = [sys.executable, script, "--gpus", "2xH100,t4", "--", "sh", "-c", 'echo "$SIM_GPU_2"; exit 7']
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split(";")[0]) == (7, "name=Tesla T4")
