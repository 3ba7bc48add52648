"""The wheel that `./dev dist` built, installed by pip and run under glibc 2.17 and Python 3.9."""

import json
import os
import platform
import subprocess
import zipfile
from pathlib import Path

import pytest

from dependencies.libraries import LIBRARIES
from miniature.fixtures import COUNT
from miniature.layout import Miniature
from sim.machine import A100, Machine
from sim.namespace import Namespace, unavailable

ROOT = Path(__file__).parents[2]
OLD = Path(os.environ["GPUPREP_OLD_GLIBC"])
(WHEEL,) = (ROOT / "dist").glob("*.whl")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run([OLD / "bin/python", "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "-q", "--no-index", WHEEL], check=True)
    return folder


@pytest.fixture
def old_machine(prefix, tmp_path, monkeypatch):
    """Runs a command where every process has the old glibc, and TensorFlow does not find its own cuFFT."""
    if reason := unavailable():
        pytest.skip(f"no mount namespace: {reason}")
    (tmp_path / "cc").symlink_to(os.environ["CC"])
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    miniature = Miniature(tmp_path / "env").with_tensorflow()
    miniature.link_core(unreached=["libcufft.so.11"])

    glibc = next(OLD.glob("*/sysroot/lib64"))
    space = (
        Namespace(tmp_path / "stage").no_system_cuda().hide("/etc/ld.so.cache").bind(glibc, Path("/lib64").resolve())
    )
    base = {"PATH": str(prefix / "bin"), "HOME": str(tmp_path), "PYTHONPATH": str(miniature.site)}
    env = Machine([A100, A100]).environment(base)

    def run(program, *arguments, status=0):
        command = space.wrap([prefix / "bin" / program, *arguments])
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    assert run("python", "-c", "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))") == "glibc 2.17\n"
    return run


def test_the_wheel_is_tagged_for_any_python_and_glibc_2_17():
    assert "-py3-none-" in WHEEL.name
    assert f"manylinux_2_17_{platform.machine()}" in WHEEL.name


def test_the_wheel_holds_no_path_of_the_machine_that_built_it():
    with zipfile.ZipFile(WHEEL) as wheel:
        assert [name for name in wheel.namelist() if bytes(OLD) in wheel.read(name)] == []


def test_the_completions_and_the_man_page_are_installed(prefix):
    assert {str(path.relative_to(prefix / "share")) for path in (prefix / "share").rglob("*") if path.is_file()} == {
        "bash-completion/completions/gpuprep",
        "fish/vendor_completions.d/gpuprep.fish",
        "man/man1/gpuprep.1",
        "zsh/site-functions/_gpuprep",
    }


def test_the_wheel_has_the_licence_of_each_library_built_into_it():
    with zipfile.ZipFile(WHEEL) as wheel:
        licences = {Path(name).parent.name for name in wheel.namelist() if name.endswith("/LICENSE")}
    assert licences >= {library.name for library in LIBRARIES}


def test_the_command_diagnoses_repairs_and_reserves(old_machine):
    report = json.loads(old_machine("gpuprep", "doctor", "--json", status=1))
    assert "library-not-on-path" in [finding["id"] for finding in report["findings"]]
    assert old_machine("python", "-c", COUNT) == "0\n"
    assert old_machine("gpuprep", "run", "--", "python", "-c", COUNT) == "2\n"
    assert old_machine("gpuprep", "run", "--memory", "1G", "--", "python", "-c", COUNT) == "1\n"


def test_the_library_diagnoses_and_repairs(old_machine):
    program = f"import gpuprep; print(gpuprep.doctor().frameworks[0].verdict); gpuprep.setup(); {COUNT}"
    assert old_machine("python", "-c", program) == "cpu\n2\n"
