"""gpuprep, rigsolve and `uv pip check` on the same sound and broken packages, with only loopback to talk to.

A tool raises an alarm if its exit status is not 0 and it names the package. The real package says whether it is right.
"""

from __future__ import annotations

from pathlib import Path

from bench.peers import OFFLINE, peer
from lab import addons, store
from lab import changes as c
from lab.environments import ENVIRONMENTS
from lab.scene import staged

BITSANDBYTES = addons.added("bitsandbytes==0.50.2", "packaging")
CASES = [
    ("torch-2.14", "torchvision", [addons.added("torchvision==0.28.0", "pillow")]),
    ("torch-2.14", "torchaudio", [addons.added("torchaudio==2.9.1")]),
    ("torch-2.14", "xformers", [addons.added("xformers==0.0.32.post2")]),
    ("torch-2.14", "tiny_extension", [addons.tiny_extension("torch-2.8")]),
    ("torch-cu12", "torchaudio", [addons.added("torchaudio==2.8.0")]),
    ("torch-cu12", "torchaudio", [addons.added("torchaudio==2.11.1")]),
    ("torch-cu13", "bitsandbytes", [BITSANDBYTES, c.variable("BNB_CUDA_VERSION", "124")]),
    ("torch-cu13", "triton", [addons.added("triton==3.6.0"), c.variable("CC", "absent-cc")]),
    ("cupy-13", "cupy", []),
    ("ctranslate2", "ctranslate2", []),
    ("torch-2.14", "torchvision", [addons.added("torchvision==0.29.2", "pillow")]),
    ("torch-2.14", "torchaudio", [addons.added("torchaudio==2.11.1")]),
    ("torch-cu12", "xformers", [addons.added("xformers==0.0.35")]),
    ("transformers", "bitsandbytes", []),
    ("vllm", "vllm", []),
    ("cupy", "cupy", []),
]


def measure(gpuprep: Path) -> list[tuple[str, str, str]]:
    alarms: dict[str, list[tuple[bool, bool]]] = {}
    for environment, name, changes in CASES:
        with staged(ENVIRONMENTS[environment], changes, whole=True) as scene:  # uv passes over linked folders.
            broken = not addons.use(scene, name).stdout.endswith("works\n")
            commands = {
                "`gpuprep doctor`": [gpuprep, "doctor"],
                "`rigsolve check`": [*peer(scene, "rigsolve==1.0.0"), "check"],
                "`uv pip check`": [store.tool("uv"), "pip", "check", "--python", scene.program],
            }
            for tool, command in commands.items():
                done = scene.run([*OFFLINE, *command])
                said = (done.stdout + done.stderr).lower().replace("-", "_")
                alarm = done.returncode != 0 and name in said
                alarms.setdefault(tool, []).append((broken, alarm))
    rows = []
    for tool, results in alarms.items():
        faults, sound = ([alarm for broken, alarm in results if broken == kind] for kind in (True, False))
        rows.append((tool, f"{sum(faults)} of {len(faults)} faults; {sum(sound)} false alarms in {len(sound)}", ""))
    return rows
