"""How `doctor` grows with ten times the packages, path entries and GPUs, with a repair to prove."""

from __future__ import annotations

from pathlib import Path

from bench.timing import seconds, usage
from lab import changes
from lab.environments import ENVIRONMENTS, QUICK
from lab.scene import staged


def at_size(gpuprep: Path, factor: int) -> tuple[float, float]:
    arrangement = [changes.cards(*["A100"] * 8 * factor), changes.move("cudnn", "cuda-home")]
    with staged(ENVIRONMENTS[QUICK], arrangement) as scene:
        for number in range(300 * factor):
            (scene.site / f"package{number}-1.0.dist-info").mkdir()
        scene.library_path += [str(scene.folder(f"lib{number}")) for number in range(20 * factor)]
        scene.variables["PYTHONPATH"] = ":".join(scene.library_path[: 5 * factor])
        measured = usage(scene, [gpuprep, "doctor"])
        assert f"0-{8 * factor - 1}:" in measured.output and "gpuprep run" in measured.output, measured.output
        return seconds(scene, [[gpuprep, "doctor"]], 15)[0], measured.peak_mib


def measure(gpuprep: Path) -> list[tuple[str, str, str]]:
    (time, peak), (big_time, big_peak) = at_size(gpuprep, 1), at_size(gpuprep, 10)
    what = "3,000 packages, 200 path entries and 80 GPUs against a tenth of each"
    return [(what, f"{big_time / time:.1f} times the time, {big_peak / peak:.1f} times the memory", "at most 10")]
