"""`doctor` on vLLM's environment, beside importing the packages that it judges."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

from bench.timing import seconds, usage
from lab.environments import ENVIRONMENTS
from lab.scene import Scene, staged


def top_level_modules(scene: Scene, name: str) -> list[str]:
    (record,) = scene.site.glob(f"{name.replace('-', '_')}-*.dist-info/RECORD")
    paths = [line.partition(",")[0].split("/") for line in record.read_text().splitlines()]
    return sorted({parts[0] for parts in paths if parts[1:] == ["__init__.py"]})


def with_copies(gpuprep: Path, copies: int) -> tuple[float, float]:
    """The time of a first run and of a later one, with that many copies of torchvision."""
    with staged(ENVIRONMENTS["vllm"]) as scene:
        (record,) = scene.site.glob("torchvision-*.dist-info/RECORD")
        for number in range(copies):
            for folder in scene.site.glob("torchvision*"):
                if folder.suffix != ".dist-info":  # Links would be one file to gpuprep, which it reads once.
                    target = scene.site / folder.name.replace("torchvision", f"copy{number}")
                    shutil.copytree(folder, target, ignore=lambda _, names: [n for n in names if ".so" not in n])
            (scene.site / f"copy{number}-1.0.dist-info").mkdir()
            text = record.read_text().replace("torchvision", f"copy{number}")
            (scene.site / f"copy{number}-1.0.dist-info/RECORD").write_text(text)
        first, later = seconds(scene, [first_run(gpuprep), [gpuprep, "doctor"]], 5)
        return first, later


def first_run(gpuprep: Path) -> list[str | Path]:
    return ["sh", "-c", 'rm -rf ~/.cache/gpuprep; exec "$0" doctor', gpuprep]


def measure(gpuprep: Path) -> list[tuple[str, str, str]]:
    with staged(ENVIRONMENTS["vllm"]) as scene:
        packages = json.loads(scene.run([gpuprep, "doctor", "--json"]).stdout)["packages"]
        judged = [one["name"] for one in packages if one["verdict"] != "unknown"]
        modules = [module for name in judged for module in top_level_modules(scene, name)]
        imports = [scene.program, "-c", f"import torch, {', '.join(modules)}"]
        done = scene.run(imports)
        assert done.returncode == 0, done.stderr
        first, later, theirs = seconds(scene, [first_run(gpuprep), [gpuprep, "doctor"], imports], 5)
        peak = max(usage(scene, command).peak_mib for command in (first_run(gpuprep), [gpuprep, "doctor"]))
    (small_first, small), (big_first, big) = with_copies(gpuprep, 0), with_copies(gpuprep, 9 * len(packages))
    return [
        (
            f"`doctor`, with {len(packages)} packages",
            f"{later * 1e3:.0f} ms against {theirs:.1f} s: {theirs / later:.0f} times faster",
            "100",
        ),
        ("the first time", f"{first * 1e3:.0f} ms: {theirs / first:.0f} times faster", "10"),
        ("its memory", f"{peak:.0f} MiB", "under 40 MiB"),
        (
            "ten times the packages",
            f"{big / small:.1f} times the time; {big_first / small_first:.1f} the first time",
            "at most 10",
        ),
    ]
