"""Reservations under a crowd of launches, of which a fifth are killed. It takes most of an hour."""

from __future__ import annotations

import os
from pathlib import Path

from contention.stress import stress


def measure(gpuprep: Path) -> list[tuple[str, str, str]]:
    count, at_once = 100_000, 50
    outcome = stress(gpuprep, count, at_once)
    users = "5 users" if os.geteuid() == 0 else "1 user (5 need root)"
    return [
        (f"{count:,} launches, {at_once} at once, {users}", f"{outcome.killed} killed, {outcome.seconds:.0f} s", ""),
        ("double bookings", str(outcome.double_bookings), "0"),
        ("locks left", str(outcome.leaked_locks), "0"),
        ("starved or failed requests", str(len(outcome.failures)), "0"),
        ("most later launches that overtook one", str(outcome.most_overtaken), ""),
    ]
