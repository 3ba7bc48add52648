"""uv resolves each command that the table of releases can give, with wheels alone. A maker's index is not asked."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import store
from sim.machine import build_dir

PLATFORMS = [(cpu, minor) for cpu in ("x86_64", "aarch64") for minor in range(9, 15)]


def unresolved(cpu, minor, every):
    lines = subprocess.check_output([build_dir() / "tests/print_advice", cpu, f"3{minor}"], text=True).splitlines()
    commands = [line.split()[1:] for line in lines if line.startswith("- ")]
    print(f"{cpu}, 3.{minor}: {len(commands)} commands, and {len(lines) - len(commands)} for a maker's index")
    assert commands
    compile_ = [store.tool("uv"), "pip", "compile", "-", "--quiet", "--only-binary", ":all:", "--no-python-downloads"]
    compile_ += ["--python-version", f"3.{minor}", "--python-platform", f"{cpu}-manylinux_2_35"]
    options = {"env": store.installer_environment(), "capture_output": True, "text": True}
    chosen = commands[::every]
    with ThreadPoolExecutor(16) as pool:  # Each waits for the index most of the time.
        runs = list(pool.map(lambda one: subprocess.run(compile_, input="\n".join(one), **options), chosen))
    return {" ".join(one): done.stderr[:400] for one, done in zip(chosen, runs, strict=True) if done.returncode}


@pytest.mark.parametrize("cpu, minor", [("x86_64", 9), ("aarch64", 14)])
def test_a_sample_resolves(cpu, minor):
    assert unresolved(cpu, minor, every=8) == {}


@pytest.mark.large
@pytest.mark.parametrize("cpu, minor", PLATFORMS)
def test_every_command_resolves(cpu, minor):
    assert unresolved(cpu, minor, every=1) == {}
