"""The blind test's data: a framework's file as it would be if its newest three releases had not appeared."""

from __future__ import annotations

import re
from pathlib import Path

from matrix.releases import RELEASES, Release

PACKAGES = Path(__file__).resolve().parents[2] / "knowledge/packages"
_VERSIONS = re.compile(r'(\bversion|^tested) = "([^"]*)"', re.MULTILINE)


def first_unseen(framework: str) -> tuple[int, ...]:
    return sorted({release.number[:2] for release in RELEASES if release.framework == framework})[-3]


def is_unseen(release: Release) -> bool:
    return release.number >= first_unseen(release.framework)


def forget(text: str, first: tuple[int, ...]) -> str:
    """Drops the rows that begin at an unseen release, and the bounds that end others there. Rows are paragraphs."""

    def unseen(clause: str) -> bool:
        return tuple(map(int, re.findall(r"\d+", clause))) >= first

    def shorten(found: re.Match[str]) -> str:
        clauses = [clause for clause in found[2].split(",") if not unseen(clause)]
        end = ["<" + ".".join(map(str, first))] if found[1] == "tested" else []
        return f'{found[1]} = "{",".join(clauses + end)}"'

    def begins_unseen(row: str) -> bool:
        clauses = [clause for _, bounds in _VERSIONS.findall(row) for clause in bounds.split(",")]
        return any(clause.startswith((">", "==")) and unseen(clause) for clause in clauses)

    return "\n\n".join(_VERSIONS.sub(shorten, row) for row in text.split("\n\n") if not begins_unseen(row))


def write_data(framework: str, directory: Path) -> Path:
    """Makes a directory for GPUPREP_KNOWLEDGE."""
    (directory / "packages").mkdir()
    text = (PACKAGES / f"{framework}.toml").read_text()
    (directory / f"packages/{framework}.toml").write_text(forget(text, first_unseen(framework)))
    return directory
