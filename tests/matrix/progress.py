"""The results of finished releases, kept so that a run can be resumed."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

from lab import product, store
from matrix.examine import Result
from sim.machine import sim_path


def _inputs() -> list[Path]:
    """The files that can change a result: gpuprep with its data, the stand-in and the judge."""
    tests = Path(__file__).resolve().parents[1]
    code = [path for name in ("lab", "matrix", "sim") for path in sorted((tests / name).glob("**/*.py"))]
    built = [product.executable(), *sorted(sim_path(".").glob("*/*.so*"))]
    return built + [path for path in code if not path.name.startswith("test_")]


class Progress:
    def __init__(self, pattern: str) -> None:
        digest = hashlib.sha256(pattern.encode() + b"".join(path.read_bytes() for path in _inputs()))
        self._folder = store.folder(f"progress/{digest.hexdigest()[:16]}")

    def find(self, name: str) -> list[Result] | None:
        path = self._folder / name
        return [Result(**fields) for fields in json.loads(path.read_text())] if path.exists() else None

    def keep(self, name: str, results: Sequence[Result]) -> None:
        draft = self._folder / f"{name}.{os.getpid()}"
        draft.write_text(json.dumps([dataclasses.asdict(result) for result in results]))
        draft.replace(self._folder / name)
