"""`doctor` beside ROCm's JAX itself, with the real HIP over the stand-in for the kernel's side."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from bench.timing import medians, seconds, timer
from lab import rocm, store
from lab.environments import ENVIRONMENTS
from lab.scene import staged
from sim.amd import MI210, AmdMachine

ASK = "import jax; print(jax.devices())"


def beside_jax(gpuprep: Path, environment: str, runtime: str, opened: tuple[str, ...]) -> tuple[str, str, str]:
    with store.use(environment) as prefix, store.use(runtime) as hip, tempfile.TemporaryDirectory() as scratch:
        users = [
            *prefix.glob("lib/*/site-packages/jax_plugins/*/*.so"),
            *prefix.glob("lib/*/site-packages/jax_rocm*/*.so"),
        ]
        variables = {"LD_LIBRARY_PATH": str(rocm.install(Path(scratch, "rocm"), hip, users, opened) / "lib")}
        scene = rocm.Scene(Path(scratch), AmdMachine([MI210]), variables, hip if runtime == "rocm-7" else None)
        doctor, ask = [gpuprep, "doctor", "--python", prefix], [prefix / "bin/python", "-c", ASK]
        assert "will get 1 GPU" in scene.run(doctor).stdout and "ocmDevice" in scene.run(ask).stdout
        ours, theirs = medians(scene.run(timer([doctor, ask], 11)), 2)
    return (
        f"`doctor`, {environment} on {runtime}",
        f"{ours * 1e3:.0f} ms against {theirs:.2f} s: {theirs / ours:.0f} times faster",
        "20",
    )


def without_amd(gpuprep: Path, earlier: str) -> tuple[str, str, str]:
    with staged(ENVIRONMENTS["jax-cu13"]) as scene:
        # In one cache, each would replace what the other remembers.
        builds = {"now": gpuprep, "then": earlier}
        commands = [["env", f"XDG_CACHE_HOME={scene.folder(name)}", path, "doctor"] for name, path in builds.items()]
        now, then = seconds(scene, commands, 301)
    return "`doctor` on NVIDIA's cards against GPUPREP_RELEASED", f"{now / then:.2f} times its time", "at most 1"


def measure(gpuprep: Path) -> list[tuple[str, str, str]]:
    rows = [beside_jax(gpuprep, "jax-rocm6", "hip-6.3", ("librocblas.so.4", "libhipblaslt.so.0"))]
    rows.append(beside_jax(gpuprep, "jax-rocm7", "rocm-7", ()))
    if earlier := os.environ.get("GPUPREP_RELEASED"):
        rows.append(without_amd(gpuprep, earlier))
    return rows
