from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from . import _native, _options
from ._errors import Error, UsageError
from ._options import Path


@dataclass(frozen=True)
class Fix:
    """What `fix` did. A running process keeps what it has loaded, so restart it to get the cure."""

    outcome: str  # "unchanged", "planned", "changed" or "undone".
    ok: bool  # The doctor now finds no error or, for an undo, the undo succeeded.
    commands: tuple[tuple[str, ...], ...]  # The commands that it ran, or would run.
    document: dict[str, Any] = field(repr=False)  # What `gpuprep fix --json` prints.


def fix(
    python: Path | None = None,
    *,
    framework: str | Iterable[str] | None = None,
    against: Path | None = None,
    yes: bool = False,
    install: bool = True,
    pypi_only: bool = False,
    dry_run: bool = False,
    undo: bool = False,
) -> Fix:
    """Cures this interpreter's environment, or another, for good. Without `yes` it only shows the plan.

    The keywords are the options of `gpuprep fix`. The plan and the installer's progress go to `sys.stderr`.
    """
    command = [_native.executable(), "fix", "--json", f"--python={_options.path('python', python or sys.executable)}"]
    command += [f"--framework={_options.text('framework', name, 'a name')}" for name in _options.several(framework)]
    command += [] if against is None else [f"--against={_options.path('against', against)}"]
    flags = {"yes": yes, "no-install": not install, "pypi-only": pypi_only, "undo": undo}
    flags["dry-run"] = dry_run or not (yes or undo)
    command += [f"--{name}" for name, given in map(_options.flag, flags, flags.values()) if given == "1"]
    # In a notebook only sys.stderr reaches the cell. Every line but the JSON document is passed on there.
    document, last = None, ""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
        for line in child.stdout or ():
            if line.startswith(b'{"schema":'):
                document = json.loads(line)
            else:
                _native.say(last := line.decode(errors="replace").rstrip("\n"))
    if document is None:
        raise (UsageError if child.returncode == 2 else Error)(last.removeprefix("gpuprep: error: "))
    if document["error"]:
        raise Error(document["error"])
    commands = tuple(tuple(remedy["command"]) for step in document["steps"] for remedy in step["remedies"])
    return Fix(document["outcome"], child.returncode == 0, commands, document)
