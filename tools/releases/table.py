"""The files in knowledge/releases/. docs/knowledge.md describes each key."""

from __future__ import annotations

import datetime
import json
import math
import tomllib
from pathlib import Path
from typing import Any

from releases.index import Build

Row = dict[str, Any]
_KEYS = ("version", "cpus", "python", "abis", "glibc", "index", "extras", "cuda", "architectures", "adds", "requires")
_MEBIBYTE = 1 << 20


# Requirements that cannot be met on every Python that a release has wheels for. tests/lab/test_advice_resolves.py finds
# them. These need cuda-tile, whose wheels for 3.14 need another CUDA than PyTorch pins.
_NARROWING = {"flashinfer-python==0.6.12": "<3.14", "flashinfer-python==0.6.13": "<3.14"}


def read(path: Path) -> list[Row]:
    return tomllib.loads(path.read_text())["releases"] if path.exists() else []


def is_of(row: Row, build: Build) -> bool:
    """Whether it describes that build, or one that its maker made from the same source."""
    return row["version"].partition("+")[0] == str(build.version) and build.cpu in row["cpus"]


def placed(row: Row, build: Build) -> Row:
    """With what the index says of the build."""
    bounds = [bound for requirement, bound in _NARROWING.items() if requirement in row.get("requires", ())]
    listed = {
        "python": ",".join(filter(None, [build.python, *bounds])),
        "abis": " ".join(build.abis),
        "glibc": build.glibc.removeprefix("0"),
        # PyPI does not know the size of a build on another index.
        "mebibytes": str(math.ceil(build.size_bytes / _MEBIBYTE)) if build.size_bytes and "index" not in row else "",
    }
    return {"version": str(build.version), **row, "cpus": [build.cpu], **listed}


def write(path: Path, rows: list[Row]) -> None:
    """Rows that differ only in their CPU and their size become one."""
    merged: dict[str, Row] = {}
    for row in rows:
        rest = json.dumps([row.get(key) or None for key in _KEYS if key != "cpus"])
        earlier = merged.get(rest, {"cpus": [], "mebibytes": ""})
        sizes = f"{earlier['mebibytes']} {row['mebibytes']}".strip()
        merged[rest] = row | {"cpus": earlier["cpus"] + row["cpus"], "mebibytes": sizes}
    lines = [
        "# Written by `./dev releases`. Do not edit.",
        f'generated = "{datetime.date.today()}"',
        'source = "The wheels on PyPI"',
        "releases = [",
        *(
            "  { " + ", ".join(f"{k} = {json.dumps(row[k])}" for k in (*_KEYS, "mebibytes") if row.get(k)) + " },"
            for row in merged.values()
        ),
        "]",
    ]
    path.write_text("\n".join(lines) + "\n")
