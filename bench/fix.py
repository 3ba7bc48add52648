"""What a fix adds to the start of a Python that imports no GPU package, and how much room its journal takes."""

from __future__ import annotations

import os
from pathlib import Path

from bench.timing import seconds
from lab import fixing
from lab.copies import link_copy
from lab.environments import ENVIRONMENTS
from lab.scene import staged

_MIB = 1 << 20


def _start_of_python(gpuprep: Path) -> tuple[str, str, str]:
    with staged(ENVIRONMENTS["tf2.16"], whole=True) as scene:
        plain = scene.root / "bare"
        link_copy(scene.prefix, plain, whole=True)
        scene.run([gpuprep, "fix", "--yes"]).check_returncode()
        starts = [[python, "-c", "pass"] for python in (plain / "bin/python", scene.program)]
        without, with_fix = seconds(scene, starts, 1001)
    result = f"{with_fix * 1e3:.2f} ms against {without * 1e3:.2f}: {with_fix / without - 1:.1%} more"
    return ("`python -c pass` with a fix for TensorFlow 2.16", result, "under 5%")


def _room_by_inode(folder: Path) -> dict[int, int]:
    """The bytes on the disk of each file and directory."""
    paths = (Path(parent, name) for parent, directories, files in os.walk(folder) for name in directories + files)
    return {status.st_ino: status.st_blocks * 512 for status in map(Path.lstat, paths)}


def _room_of_journal() -> tuple[str, str, str]:
    """ONNX Runtime 1.18 needs NumPy 1, so the fix replaces NumPy 2. A data set lies in the environment's root."""
    with staged(ENVIRONMENTS["numpy-2"], whole=True) as scene:
        (scene.prefix / "dataset.tar").write_bytes(os.urandom(64 * _MIB))
        before = _room_by_inode(scene.prefix)
        assert fixing.fix(scene, "--yes")["outcome"] == "changed"
        journal = _room_by_inode(scene.prefix / ".gpuprep")
        in_use = _room_by_inode(scene.prefix / "lib") | _room_by_inode(scene.prefix / "bin")
        replaced = sum(size for inode, size in before.items() if inode not in in_use) - 64 * _MIB
        brought = sum(size for inode, size in in_use.items() if inode not in before)
    room = sum(journal.values())
    result = f"{room / _MIB:.1f} MiB, for {replaced / _MIB:.1f} MiB replaced by {brought / _MIB:.1f} MiB"
    return ("The journal of a fix that replaces NumPy 2", result, "no more than the packages that change")


def measure(gpuprep: Path) -> list[tuple[str, str, str]]:
    return [_start_of_python(gpuprep), _room_of_journal()]
