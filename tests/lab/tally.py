"""Counts agreed, disagreed and unjudged cases, by environment."""

from __future__ import annotations

import collections

OUTCOMES = ("agreed", "disagreed", "unjudged")


class Tally:
    def __init__(self) -> None:
        self.by_environment: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)

    def add(self, environment: str, outcome: str) -> None:
        self.by_environment[environment][outcome] += 1

    def total(self) -> collections.Counter[str]:
        return sum(self.by_environment.values(), collections.Counter())

    def table(self) -> str:
        rows = [("", *OUTCOMES)]
        for name, counts in [*self.by_environment.items(), ("total", self.total())]:
            rows.append((name, *(str(counts[outcome]) for outcome in OUTCOMES)))
        return "\n".join(f"{name:<12}" + "".join(f"{cell:>11}" for cell in cells) for name, *cells in rows)
