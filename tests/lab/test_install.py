"""Each kind of install command that doctor prints is run on a copy, after which the real framework has its GPUs."""

import re
import subprocess

import pytest

from lab import fixing, judge, libraries, product, store
from lab.environments import QUICK

# One case for each kind of command, by environment. Each of these fetches packages, so the quick lab has a small one.
CURED_BY_INSTALL = {
    QUICK: ["no-cudart"],
    "tf2.15": ["cudnn-other-major", "cudnn-old", "cufft-empty", "no-ptxas", "half-installed"],
    "tf-cpu": ["as-installed"],
    "tf-conda": ["no-cudnn"],
    "torch-cu12": ["no-nccl", "cudnn-of-cuda-13"],
    "torch-cu13": ["old-driver"],
    "jax-cu12": ["no-plugin"],
    "ort": ["no-curand"],
}


@pytest.fixture(scope="module", autouse=True)
def tidy_cache():
    yield
    store.drop_downloads()


def shell(scene, command):
    env = store.installer_environment() | {"PIP_NO_CACHE_DIR": "1"}
    env |= {"MAMBA_ALWAYS_YES": "true", "CONDA_ALWAYS_YES": "true"}  # micromamba reads these as YAML, and refuses 1.
    env["PATH"] = f"{scene.program.parent}:{store.tool('uv').rpartition('/')[0]}:{env['PATH']}"
    env["CONDA_OVERRIDE_CUDA"] = "13.0"
    done = subprocess.run(command, shell=True, env=env, cwd=scene.root, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0, f"{command}\n{done.stderr.decode(errors='replace')[-3000:]}"


def hand_over_to_pip(scene):
    """Makes the copy look as `python -m venv` and pip would have left it."""
    shell(scene, f"uv pip install --python '{scene.program}' pip")
    settings = scene.prefix / "pyvenv.cfg"
    libraries.write(settings, re.sub(rb"(?m)^uv = .*\n", b"", settings.read_bytes()))
    for installer in scene.site.glob("*.dist-info/INSTALLER"):
        libraries.write(installer, b"pip\n")


def follow_the_help(scene):
    for history in scene.prefix.glob("conda-meta/history"):  # The one file that an installer writes in place.
        libraries.write(history, history.read_bytes())
    _, report = product.doctor(scene)
    causes = product.errors(report) or report["findings"]
    # A maker's index cannot be counted on here. The best command for the default index is printed beside it.
    commands = [one for one in fixing.printed_commands({"findings": causes}) if "--find-links" not in one]
    assert commands, f"no install command in {[cause['help'] for cause in causes]}"
    for command in commands:
        assert str(scene.prefix) in command, f"it does not name this environment: {command}"
        shell(scene, command)
        if not product.errors(product.doctor(scene)[1]):
            break
    (name,) = scene.environment.frameworks
    answer = judge.ask(scene, name, "--full-import")
    assert (answer.verdict, answer.gpu_count) == ("gpu", 2), f"{answer} after {commands}"
    report = product.doctor(scene)[1]
    assert not product.errors(report), product.summary(report)
    assert not {cause["id"] for cause in causes} & {left["id"] for left in report["findings"]}, product.summary(report)


def cured_by_install(environment, case):
    return case.name in CURED_BY_INSTALL.get(environment.name, ())


@pytest.mark.cases(keep=cured_by_install)
def test_command_for_the_installer_that_made_the_environment(stage, environment, case):
    follow_the_help(stage(environment, case.changes, whole=True))


@pytest.mark.cases(keep=lambda environment, case: cured_by_install(environment, case) and environment.name == QUICK)
def test_command_for_pip(stage, environment, case):
    scene = stage(environment, case.changes, whole=True)
    hand_over_to_pip(scene)
    follow_the_help(scene)
