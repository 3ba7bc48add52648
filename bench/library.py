"""What the Python package costs: its import, `setup()`, and `initialize()` beside a bare import of TensorFlow."""

from __future__ import annotations

import statistics
from pathlib import Path

from lab.environments import ENVIRONMENTS
from lab.scene import Scene, staged

# CPU time, with that of the helper processes, since a busy machine distorts the clock's.
_TIMED = """
import resource, time
def used():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
start = used()
{}
print(used() - start)
"""
_BARE = "import tensorflow as tf; tf.config.list_logical_devices('GPU')"
_SETUP = "import gpuprep; gpuprep.setup()"
_INITIALIZE = "import gpuprep.tensorflow as gtf; gtf.initialize()"


def milliseconds(scene: Scene, statements: list[str], rounds: int) -> list[float]:
    """The median CPU time of each, taken in turns inside fresh interpreters. A first round writes the bytecode."""
    times: list[list[float]] = [[] for _ in statements]
    for _ in range(rounds + 1):
        for statement, taken in zip(statements, times):
            done = scene.run([scene.program, "-c", _TIMED.format(statement)])
            done.check_returncode()
            taken.append(float(done.stdout) * 1e3)
    return [statistics.median(taken[1:]) for taken in times]


def measure(gpuprep: Path) -> list[tuple[str, str, str]]:
    variables = {"PYTHONPATH": str(gpuprep.parents[1] / "python"), "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
    with staged(ENVIRONMENTS["tf2.19"]) as scene:
        scene.variables |= variables
        statements = ["import gpuprep", "import json", "from gpuprep import setup", _SETUP]
        imported, json, loaded, set_up = milliseconds(scene, statements, 21)
        bare, initialized = milliseconds(scene, [_BARE, _INITIALIZE], 5)
    return [
        ("`import gpuprep`", f"{imported:.1f} ms: {imported / json:.2f} times `import json`", "under 15 ms"),
        ("the same, and the modules that a first call imports", f"{loaded:.0f} ms", ""),
        ("both, and `setup()` on healthy TensorFlow 2.19", f"{set_up:.0f} ms: {set_up / bare:.1%} of its start", ""),
        ("`initialize()`", f"{initialized / 1e3:.2f} s: {initialized / bare:.2f} times a bare start", ""),
    ]
