"""Cheap copies of an environment that can be broken by removing, renaming and replacing files."""

from __future__ import annotations

import functools
import os
import re
from pathlib import Path

_MATTERS = re.compile(r"\.so(\.|$)|^(ptxas|python|app|libdevice.*)$")


@functools.cache
def _real_folders(source: Path) -> frozenset[str]:
    """The folders that a copy must really have, because $ORIGIN/.. or a change may pass through them."""
    found = {str(source)}
    for folder, _, files in os.walk(source):
        if folder.endswith("conda-meta") or any(map(_MATTERS.search, files)):
            while folder not in found:
                found.add(folder)
                folder = os.path.dirname(folder)
    return frozenset(found)


def link_copy(source: Path, target: Path, whole: bool = False) -> None:
    """Copies by hard links, so a file of the copy must be replaced and never written into.

    Folders with no native code become links to the originals, which is ten times faster, unless `whole` is set, as it
    must be before an installer works on the copy.
    """
    real = _real_folders(source)

    def copy(old: str, new: str) -> None:
        os.mkdir(new)
        entries = list(os.scandir(old))
        names = {entry.name for entry in entries}
        if not whole and "__init__.py" in names and "__pycache__" not in names:  # Compile each module only once.
            os.makedirs(f"{old}/__pycache__", exist_ok=True)
            os.symlink(f"{old}/__pycache__", f"{new}/__pycache__")
        for entry in entries:
            path = f"{new}/{entry.name}"
            if entry.is_symlink():
                os.symlink(os.readlink(entry), path)
            elif not entry.is_dir():
                os.link(entry, path)
            elif whole or entry.path in real:
                copy(entry.path, path)
            else:
                os.symlink(entry, path)

    target.parent.mkdir(parents=True, exist_ok=True)
    copy(str(source), str(target))
