"""The committed results, and the ranges of releases that they vouch for."""

from __future__ import annotations

import csv
from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields
from pathlib import Path

PATH = Path(__file__).resolve().parent / "results.csv"


@dataclass(frozen=True)
class Row:
    framework: str
    version: str
    cuda: int
    python: str
    agreed: int
    disagreed: int
    unjudged: int

    @property
    def key(self) -> tuple[str, tuple[int, ...], int]:
        return self.framework, tuple(map(int, self.version.split("."))), self.cuda


def read() -> list[Row]:
    with PATH.open(newline="") as file:
        _, *lines = csv.reader(file)
    return [Row(name, version, int(cuda), python, *map(int, counts)) for name, version, cuda, python, *counts in lines]


def update(row: Row) -> None:
    rows = {old.key: old for old in (read() if PATH.exists() else ())} | {row.key: row}
    with PATH.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(field.name for field in fields(Row))
        writer.writerows(astuple(rows[key]) for key in sorted(rows))


def tested_range(rows: Iterable[Row], framework: str) -> str:
    """From the oldest release to the end of the newest one's minor version. One that disagreed ends it sooner."""
    numbers = []
    for row in sorted(rows, key=lambda row: (row.key[:2], not row.disagreed)):
        if row.framework == framework:
            if row.disagreed or not row.agreed:
                break
            numbers.append(row.key[1])
    if not numbers:
        raise ValueError(f"no release of {framework} has agreed")
    # Below 1.0, patch releases differ as much as minor ones do later.
    first = numbers[0] if numbers[0][0] == 0 else numbers[0][:2]
    return f">={'.'.join(map(str, first))},<{numbers[-1][0]}.{numbers[-1][1] + 1}"
