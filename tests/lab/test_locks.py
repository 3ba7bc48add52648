"""`doctor --lock` on files that uv and Poetry wrote, against `doctor` on what they install."""

import json
import subprocess

import pytest

from lab import product, store
from lab.environments import ENVIRONMENTS, QUICK

MACHINES = [("H100", "580"), ("A100", "535"), ("RTX 5090", "570"), ("P100", "470")]
NAMES = [QUICK, "torch-cu13", "jax-cu13", "ort"]
MORE = ["tf2.16", "tf2.21", "torch-cu12", "jax-cu12", "tf-cpu", "numpy-2-tf"]
PROJECT = '[project]\nname = "work"\nversion = "0"\nrequires-python = ">=3.11,<3.12"\ndependencies = {}\n'
PROJECT += "[tool.uv]\nenvironments = [\"sys_platform != 'win32'\"]\n"  # tensorflow-cpu 2.19 has no release there.


def lock(scene, kind):
    """A lock file for exactly what is installed."""
    folder, uv = scene.folder(kind), store.tool("uv")
    options = {"cwd": folder, "env": store.installer_environment(), "text": True, "check": True, "capture_output": True}
    pins = sorted(path.stem.replace("-", "==") for path in scene.site.glob("*.dist-info"))
    (folder / ".python-version").write_text("3.11\n")
    (folder / "pyproject.toml").write_text(PROJECT.format(json.dumps(pins)))
    if kind == "uv.lock":
        subprocess.run([uv, "lock", "--python", scene.program], **options)
    elif kind == "poetry.lock":
        options["env"] |= {"POETRY_VIRTUALENVS_CREATE": "false", "POETRY_CACHE_DIR": str(store.folder("poetry"))}
        subprocess.run([scene.held.enter_context(store.use("runners")) / "bin/poetry", "lock"], **options)
    else:
        compile_ = [uv, "pip", "compile", "pyproject.toml", "--generate-hashes", "--python", scene.program, "-o", kind]
        subprocess.run(compile_, **options)
    return folder / kind


def contradictions(scene, path):
    """Where the lock file gives a verdict, it is the doctor's, and each error that it names is one of the doctor's.

    It must give one wherever the doctor does, unless it leaves the framework's CUDA libraries to the machine.
    """
    found, pins_cuda = [], any(scene.site.glob("nvidia_*.dist-info"))
    for card, driver in MACHINES:
        machine = ["--against-gpu", card, "--against-driver", driver]
        installed = product.doctor(scene, machine)[1]
        locked = json.loads(scene.run([product.executable(), "doctor", "--json", "--lock", path, *machine]).stdout)
        real = {one["name"]: one["verdict"] for one in installed["frameworks"]}
        said = {one["name"]: one["verdict"] for one in locked["frameworks"]}
        allowed = {name: {verdict} if pins_cuda else {verdict, "unknown"} for name, verdict in real.items()}
        wrong = said.keys() != real.keys() or any(verdict not in allowed[name] for name, verdict in said.items())
        if wrong or not {one["id"] for one in product.errors(locked)} <= {
            one["id"] for one in product.errors(installed)
        }:
            found.append(f"{card}: {said}, {product.summary(locked)}; but {real}, {product.summary(installed)}")
    return found


@pytest.mark.parametrize("kind", ["requirements.txt", "pylock.toml", "uv.lock"])
@pytest.mark.parametrize("name", [*NAMES, *(pytest.param(name, marks=pytest.mark.large) for name in MORE)])
def test_it_decides_as_the_doctor_does(stage, name, kind):
    scene = stage(ENVIRONMENTS[name])
    assert contradictions(scene, lock(scene, kind)) == []


@pytest.mark.large
@pytest.mark.parametrize("name", ["jax-cu13", "ort"])
def test_so_it_does_for_poetry(stage, name):
    scene = stage(ENVIRONMENTS[name])
    assert contradictions(scene, lock(scene, "poetry.lock")) == []
