"""`doctor --verify` on the real frameworks. The stand-in runs no kernels, so each computation is tried on the CPU."""

import json
import re
from pathlib import Path

import pytest

from lab import product

SOURCES = Path(__file__).parents[2] / "src/frameworks"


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
    (trial,) = re.findall(
        r'_trial = R"\((.*?)\n\)";', (SOURCES / f"{environment.frameworks[0]}.cpp").read_text(), re.DOTALL
    )
    on_cpu = trial.replace("/GPU:0", "/CPU:0").replace('device="cuda"', 'device="cpu"')
    done = scene.run([scene.program, "-c", f"{on_cpu}\nprint(*map(float, compute()))"])
    assert done.stdout.splitlines()[-1:] == ["8.0 36.0"], done.stderr
