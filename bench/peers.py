"""gpuprep, TensorFlow itself, env-doctor and PyTorch's collect_env on the same faults, with only loopback to talk to.

A tool has found a fault if it prints a line that names the culprit, which it does not print for the sound environment.
"""

from __future__ import annotations

import re
import subprocess
from pathlib import Path

from bench.doctor import ASK
from bench.timing import seconds, usage
from lab import changes as c
from lab import store
from lab.environments import ENVIRONMENTS
from lab.scene import Scene, staged

ENV_DOCTOR = "env-doctor==0.3.5"
OFFLINE = ["unshare", "--net", "sh", "-c", 'ip link set lo up; exec "$@"', "sh"]
FAULTS = {
    "cuDNN missing": (c.remove("cudnn"), r"cudnn"),
    "cuFFT out of reach": (c.move("cufft", "cuda-home"), r"cufft"),
    "cuSOLVER damaged": (c.truncate("cusolver", 0), r"cusolver"),
    "an old nvJitLink wins": (c.shadow_with_old("nvJitLink"), r"nvjitlink"),
    "driver stub": (c.stubs("libcuda.so.1"), r"stub"),
    "driver too old": (c.old_driver(), r"too old|cannot run|insufficient|incompatib|upgrade|supports (up to|cuda)"),
    "driver upgraded": (c.driver_fails(803, 18, "570.86.15"), r"mismatch|different versions|combination"),
    "GPUs hidden": (c.mask(""), r"CUDA_VISIBLE_DEVICES"),
}


def peer(scene: Scene, requirement: str) -> list[str | Path]:
    """The command of a tool from PyPI, run by the scene's Python without being installed there."""
    folder = store.folder("peers") / requirement
    if not folder.exists():
        install = [store.tool("uv"), "pip", "install", "-q", "--python", str(scene.program), "--target", str(folder)]
        subprocess.run([*install, requirement], env=store.installer_environment(), check=True)
    return ["env", f"PYTHONPATH={folder}", scene.program, folder / "bin" / requirement.partition("==")[0]]


def tools(gpuprep: Path, scene: Scene) -> dict[str, list[str | Path]]:
    commands: dict[str, list[str | Path]] = {
        "`gpuprep doctor`": [gpuprep, "doctor"],
        "TensorFlow itself": [scene.program, "-c", ASK],
        "`env-doctor check`": [*peer(scene, ENV_DOCTOR), "check"],
        "`torch.utils.collect_env`": [scene.program, "-m", "torch.utils.collect_env"],
    }
    return {name: [*OFFLINE, *command] for name, command in commands.items()}


def lines_of(scene: Scene, output: str) -> set[str]:
    return set(re.sub(r"\d+", "", output.replace(str(scene.root), "")).splitlines())


def measure(gpuprep: Path) -> list[tuple[str, str, str]]:
    environment = ENVIRONMENTS["tf-torch"]
    with staged(environment, whole=True) as scene:
        commands = tools(gpuprep, scene)
        times = seconds(scene, list(commands.values()), 3)
        sound = {name: usage(scene, command) for name, command in commands.items()}
        usual = {name: lines_of(scene, measured.output) for name, measured in sound.items()}
    found: dict[str, list[str]] = {name: [] for name in commands}
    for fault, (change, culprit) in FAULTS.items():
        with staged(environment, [change], whole=True) as scene:
            for name, command in tools(gpuprep, scene).items():
                new = lines_of(scene, usage(scene, command).output) - usual[name]
                if any(re.search(culprit, line, re.IGNORECASE) for line in new):
                    found[name].append(fault)
    faults = {name: f"{len(hits)} of {len(FAULTS)} faults ({', '.join(hits)})" for name, hits in found.items()}
    return [
        (name, f"{time:.2f} s, {sound[name].peak_mib:.0f} MiB, {faults[name]}", "")
        for name, time in zip(commands, times, strict=True)
    ]
