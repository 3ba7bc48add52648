"""`doctor --verify` on the real frameworks. The stand-in computes nothing, so each computation is tried on the CPU."""

import json
from pathlib import Path

import pytest
import tomllib

from lab import product

PACKAGES = Path(__file__).parents[2] / "knowledge/packages"


def single_python_framework(environment):
    return len(environment.frameworks) == 1 and environment.installer == "uv" and environment.cuda


@pytest.mark.cases(keep=lambda environment, case: single_python_framework(environment) and case.name == "mask-empty")
def test_the_prediction_of_the_cpu_holds(stage, environment, case):
    scene = stage(environment, case.changes, whole=True)
    done = scene.run([product.executable(), "doctor", "--verify", "--json"])
    (framework,) = json.loads(done.stdout)["frameworks"]
    assert (framework["trial"]["verdict"], framework["trial"]["held"]) == (framework["verdict"], True), framework[
        "trial"
    ]


@pytest.mark.cases(keep=lambda environment, case: single_python_framework(environment) and case.name == "mask-empty")
def test_the_computation_gives_what_verify_expects(stage, environment, case):
    scene = stage(environment, case.changes, whole=True)
    trial = tomllib.loads((PACKAGES / f"{environment.frameworks[0]}.toml").read_text())["trial"]
    on_cpu = trial.replace("/GPU:0", "/CPU:0").replace('device="cuda"', 'device="cpu"')
    done = scene.run([scene.program, "-c", f"{on_cpu}\nusable()\nprint(*map(float, compute()))"])
    assert done.stdout.splitlines()[-1:] == ["8.0 36.0"], done.stderr
