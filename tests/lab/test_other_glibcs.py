"""The faults that come with another glibc, judged by real programs under it."""

import json
import shutil
import subprocess

import pytest

from lab import product, store
from lab.environments import ENVIRONMENTS
from lab.systems import SYSTEMS
from lab.test_images import APP, MACHINE, what_it_does
from loader.tiny import tool
from miniature.layout import gpu_code, library
from sim.machine import build_dir

IMPORT = "import ctranslate2"


@pytest.fixture
def scene(stage):
    """CTranslate2 4.4's library asks for an executable stack."""
    return stage(ENVIRONMENTS["ctranslate2-4.4"])


def under_glibc_2_41(scene):
    system = SYSTEMS["2.41"]
    files = scene.held.enter_context(system.files()) / system.folder
    for name in ("ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1"):
        scene.mounts[f"/{system.folder}/{name}"] = files / name


def refusals(scene):
    return [one for one in product.doctor(scene)[1]["findings"] if one["id"] == "execstack-refused"]


def test_an_older_glibc_gives_an_executable_stack(scene):
    assert scene.run([scene.program, "-c", IMPORT]).returncode == 0
    assert refusals(scene) == []


def test_the_refusal_of_an_executable_stack_is_foreseen_and_repaired(scene):
    under_glibc_2_41(scene)
    command = [scene.program, "-c", IMPORT]
    assert "cannot enable executable stack" in scene.run(command).stderr
    (finding,) = refusals(scene)
    assert (finding["severity"], finding["repairable"], finding["fixable"]) == ("error", True, False)
    scene.variables["GLIBC_TUNABLES"] = "glibc.malloc.check=0"
    done = scene.run([product.executable(), "run", "--", *command])
    assert (done.returncode, "=glibc.malloc.check=0:glibc.rtld.execstack=2" in done.stderr) == (0, True), done.stderr
    scene.variables["GLIBC_TUNABLES"] = "glibc.rtld.execstack=2"
    assert refusals(scene) == []


@pytest.mark.parametrize("tunables, refused", [("", True), ("glibc.rtld.execstack=2", False)])
def test_a_running_process_is_judged_by_the_stack_that_it_has(scene, tunables, refused):
    under_glibc_2_41(scene)
    code = "import os, gpuprep; os.environ['GLIBC_TUNABLES'] = ''; print(gpuprep.doctor().to_json());" + IMPORT
    done = scene.run([scene.program, "-c", code], GLIBC_TUNABLES=tunables, PYTHONPATH=str(build_dir() / "python"))
    assert ("execstack-refused" in done.stdout, done.returncode) == (refused, refused), done.stderr


def test_the_printed_command_clears_the_request(scene):
    under_glibc_2_41(scene)
    (command,) = (one["command"] for one in refusals(scene)[0]["remedies"] if "patchelf" in one.get("command", ()))
    for path in command[2:]:  # They are links to the lab's own files.
        shutil.move(shutil.copy(path, scene.root / "copy"), path)
    subprocess.run([scene.held.enter_context(store.use("patchelf")) / "bin/patchelf", *command[1:]], check=True)
    assert (scene.run([scene.program, "-c", IMPORT]).returncode, refusals(scene)) == (0, [])


@pytest.mark.parametrize("name, verdict", [("2.28", "fails"), ("2.41", "gpu")])
def test_a_glibc_that_is_too_old_for_the_hosts_driver(tmp_path, name, verdict):
    """The stand-in is built for this system's glibc."""
    system = SYSTEMS[name]
    with system.files() as files:
        root = system.make_root(files, tmp_path / "root")
        cc = system.parts(files, tmp_path).cc
        linked = library(tmp_path / "libcuda.so.1", "int cuInit, cuDeviceGetCount;", "-nostdlib")
        tool(*cc, "-xc", "-", "-xnone", linked, "-o", root / "app", input=gpu_code("sm_80") + APP)
    command = [product.executable(), "doctor", "--json", "--root", root, "--", "/app"]
    report = json.loads(subprocess.run(command, env=MACHINE.environment(), capture_output=True).stdout)
    assert what_it_does(root, {"LD_LIBRARY_PATH": "/usr/lib"}, ["/app"]) == verdict
    assert report["frameworks"][0]["verdict"] == verdict, product.summary(report)
    assert [one["id"] for one in product.errors(report)] == ["glibc-too-old"] * (verdict == "fails")
