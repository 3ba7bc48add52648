"""Runs gpuprep in a scene, as a user would."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lab import judge
from lab.scene import Scene
from sim.machine import build_dir

Report = dict[str, Any]


def executable() -> Path:
    path = Path(os.environ.get("GPUPREP_BIN") or build_dir() / "bin/gpuprep").absolute()
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: build gpuprep, or name it in GPUPREP_BIN")
    return path


def doctor(scene: Scene, options: Sequence[str] = ()) -> tuple[int, Report]:
    """The exit status and the JSON report."""
    target: list[str | Path] = ["--", scene.program] if scene.native else ["--python", scene.program]
    done = scene.run([executable(), "doctor", "--json", *options, *target])
    try:
        return done.returncode, json.loads(done.stdout)
    except ValueError:
        raise AssertionError(f"doctor gave no report; status {done.returncode}: {done.stderr}") from None


def errors(report: Report) -> list[dict[str, Any]]:
    return [finding for finding in report["findings"] if finding["severity"] == "error"]


def summary(report: Report) -> str:
    return "; ".join(f"{f['severity']}[{f['id']}] {f['message']}" for f in report["findings"]) or "no findings"


def run(scene: Scene, *frameworks: str, options: Sequence[str] = ()) -> subprocess.CompletedProcess[str]:
    """Asks the frameworks, in one process, under `gpuprep run`. Only gpuprep writes to stderr."""
    return scene.run([executable(), "run", *options, "--", *judge.question(scene, *frameworks)])


def setup(scene: Scene, *frameworks: str) -> subprocess.CompletedProcess[str]:
    """Asks the frameworks, in one process, after `gpuprep.setup()`."""
    path = ":".join(filter(None, [scene.variables.get("PYTHONPATH"), str(build_dir() / "python")]))
    return scene.run(judge.question(scene, "--setup", *frameworks), PYTHONPATH=path)
