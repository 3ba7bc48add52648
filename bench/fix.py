"""What a fix adds to the start of a Python that imports no GPU package."""

from __future__ import annotations

from pathlib import Path

from bench.timing import seconds
from lab.copies import link_copy
from lab.environments import ENVIRONMENTS
from lab.scene import staged


def measure(gpuprep: Path) -> list[tuple[str, str, str]]:
    with staged(ENVIRONMENTS["tf2.16"], whole=True) as scene:
        plain = scene.root / "bare"
        link_copy(scene.prefix, plain, whole=True)
        scene.run([gpuprep, "fix", "--yes"]).check_returncode()
        starts = [[python, "-c", "pass"] for python in (plain / "bin/python", scene.program)]
        without, with_fix = seconds(scene, starts, 1001)
    result = f"{with_fix * 1e3:.2f} ms against {without * 1e3:.2f}: {with_fix / without - 1:.1%} more"
    return [("`python -c pass` with a fix for TensorFlow 2.16", result, "under 5%")]
