"""What the real framework does in a scene. It is the judge of every prediction."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import json
import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from lab import store
from lab.scene import Scene
from sim.machine import read_record, sim_path

_ROOT = "{scene}"  # Stands for the scene's folder in a saved answer.
_FATAL_LOG_LINE = re.compile(r"^(F\d{4} |\S+ \S+: F ).*", re.MULTILINE)


@dataclass
class Answer:
    step: str = ""  # The last one that began; programs/ask.py lists them. Empty if the program did not start.
    finished: bool = False  # Every step that counts toward the verdict passed.
    compiled: bool | None = None  # Whether XLA's compile step passed, if it was reached.
    gpu_count: int = 0
    nvml_count: int | None = None
    error: str = ""
    mapped: list[str] = field(default_factory=list)  # The CUDA libraries in the process at the end.
    modules: list[list[str]] = field(
        default_factory=list
    )  # What the driver loaded: "cubin" or "ptx", and on which UUID.
    refused: bool = False  # The driver was given GPU code, and loaded none of it.

    @property
    def verdict(self) -> str:
        return "fails" if not self.finished else "gpu" if self.gpu_count else "cpu"

    def __str__(self) -> str:
        return f"{self.verdict} with {self.gpu_count} GPUs" + (
            f" (step `{self.step}`: {self.error})" if self.error else ""
        )


def question(scene: Scene, *arguments: str) -> list[str | Path]:
    """The command that asks. See programs/ask.py for the arguments."""
    return [scene.program] if scene.native else [scene.program, store.PROGRAMS / "ask.py", *arguments]


def read_answer(scene: Scene, done: subprocess.CompletedProcess[str], framework: str) -> Answer:
    answer = Answer()
    for line in done.stdout.splitlines():
        facts = json.loads(line[4:]) if line.startswith("LAB {") else {}
        if facts.pop("framework", None) == framework:
            answer = dataclasses.replace(answer, **facts)
    answer.mapped = [scene.outside(path) for path in answer.mapped]
    if (not answer.finished or answer.compiled is False) and not answer.error:
        output = (done.stderr or done.stdout).strip()
        fatal = _FATAL_LOG_LINE.search(done.stdout)
        answer.error = f"status {done.returncode}: {fatal[0][:500] if fatal else output[-300:]}"
    events = read_record(scene.record)
    answer.modules = [list(pair) for pair in sorted({(e.kind, e.uuid) for e in events if e.kind in ("cubin", "ptx")})]
    answer.refused = not answer.modules and any(event.kind == "refused" for event in events)
    return answer


def ask(scene: Scene, framework: str, *options: str) -> Answer:
    return read_answer(scene, scene.run(question(scene, *options, framework)), framework)


@functools.cache
def _lab_digest() -> str:
    """A digest of the stand-in and of all the code that makes or judges a scene."""
    here = Path(__file__).resolve().parent
    names = ("changes", "copies", "fakes", "judge", "libraries", "scene", "toolkit_changes", "programs/ask")
    paths = [here / f"{name}.py" for name in names]
    paths += [here.parent / "sim/machine.py", here.parent / "sim/namespace.py", *sorted(sim_path(".").glob("*/*.so*"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]


def answer(scene: Scene, framework: str) -> Answer:
    """The answer without gpuprep, asked once and then kept on disk."""
    # The packages' names hold their versions, which an environment such as the nightly leaves open.
    packages = sorted(path.name for path in scene.source.glob("lib/python3.*/site-packages/*.dist-info"))
    key = repr((_lab_digest(), scene.environment, store.recipe(scene.environment), packages, framework, scene.changes))
    path = store.folder("answers") / hashlib.sha256(key.encode()).hexdigest()[:24]
    if path.exists():
        return Answer(**json.loads(path.read_text().replace(_ROOT, str(scene.root))))
    fresh = ask(scene, framework)
    if not fresh.error.startswith("status -9"):  # Killed from outside, for memory perhaps.
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(dataclasses.asdict(fresh)).replace(str(scene.root), _ROOT))
        draft.replace(path)
    return fresh
