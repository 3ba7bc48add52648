"""Compares doctor's prediction and run's repair with real frameworks in random scenes."""

from __future__ import annotations

import argparse
import concurrent.futures
import random
import sys
import time

from lab import examine, product, selection, store
from lab.compare import Judgement
from lab.environments import Environment
from lab.generate import random_scene
from lab.tally import Tally


def try_case(environment: Environment, seed: int, number: int) -> tuple[str, str]:
    """The outcome, and an account of the disagreements if there are any."""
    with random_scene(environment, seed, number) as scene:
        try:
            judgement, report = examine.doctor(scene)
        except AssertionError as error:
            judgement, said = Judgement([str(error)]), "nothing"
        else:
            said = product.summary(report)
            for name in environment.frameworks:
                judgement += examine.run(scene, report, name)
        lines = [
            f"{environment.name} {seed}/{number}: {', '.join(map(repr, scene.changes))}",
            *judgement.disagreements,
            f"doctor said: {said}",
            f"replay: PYTHONPATH=tests python3 -m lab.shell {environment.name} {seed}/{number} -- COMMAND",
        ]
        return judgement.outcome, "\n  ".join(lines).replace(str(scene.root), "") if judgement.disagreements else ""


class Progress:
    """A bar on a terminal; elsewhere a line for each tenth."""

    def __init__(self, total: int) -> None:
        self.total, self.done, self.wrong, self.start = total, 0, 0, time.monotonic()

    def step(self, disagreement: str) -> None:
        self.done += 1
        self.wrong += bool(disagreement)
        terminal = sys.stderr.isatty()
        if terminal:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
        if disagreement:
            print(disagreement, flush=True)
        if terminal or self.done * 10 // self.total > (self.done - 1) * 10 // self.total:
            left_s = (time.monotonic() - self.start) / self.done * (self.total - self.done)
            bar = f"[{'#' * (30 * self.done // self.total):<30}] {self.done}/{self.total}"
            end = "" if terminal and self.done < self.total else "\n"
            print(f"{bar}, {self.wrong} disagree, {left_s:.0f} s left", end=end, file=sys.stderr, flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m lab.fuzz", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: a fresh one")
    parser.add_argument("--cases", type=int, default=50, help="in all, shared among the environments (default 50)")
    parser.add_argument("--lab", default="quick", help="quick (the default), all, or NAME,NAME")
    parser.add_argument("--jobs", type=int, default=1, help="cases at a time (default 1)")
    options = parser.parse_args()
    try:
        options.lab = [environment for environment in selection.environments(options.lab) if environment.cuda]
    except ValueError as error:
        parser.error(str(error))
    if options.cases < 1 or options.jobs < 1 or not options.lab:
        parser.error("there must be at least one case, one job and one CUDA environment")
    return options


def main() -> int:
    options = parse_arguments()
    product.executable()
    print(f"seed {options.seed}", flush=True)
    progress, tally, skipped = Progress(options.cases), Tally(), set()
    pool = concurrent.futures.ThreadPoolExecutor(options.jobs)
    try:
        for index, environment in enumerate(options.lab):  # One at a time, since the next may evict this one.
            share = len(range(index, options.cases, len(options.lab)))
            for future in [pool.submit(try_case, environment, options.seed, number) for number in range(share)]:
                try:
                    outcome, disagreement = future.result()
                    tally.add(environment.name, outcome)
                except store.Unavailable as reason:
                    skipped.add(f"skipped {environment.name}: {reason}")
                    disagreement = ""
                progress.step(disagreement)
    finally:
        pool.shutdown(cancel_futures=True)
    print(*sorted(skipped), tally.table(), sep="\n")
    return 1 if progress.wrong or not tally.total() else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except FileNotFoundError as error:
        sys.exit(f"lab: {error}")
