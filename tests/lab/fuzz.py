"""Tries to prove the doctor wrong: holds its prediction and its repair against real frameworks in random scenes."""

from __future__ import annotations

import argparse
import collections
import concurrent.futures
import random
import sys
import time

from lab import compare, environments, judge, product, store
from lab.environments import Environment
from lab.generate import random_scene


def try_case(environment: Environment, seed: int, number: int) -> tuple[str, str]:
    """The frameworks' verdict, and an account of the disagreements if there are any."""
    with random_scene(environment, seed, number) as scene:
        answers = {name: judge.answer(scene, name) for name in environment.frameworks}
        verdict = "+".join(sorted({answer.verdict for answer in answers.values()}))
        try:
            status, report = product.doctor(scene)
        except AssertionError as error:
            found, said = [str(error)], "nothing"
        else:
            found, said = compare.prediction(scene, status, report, answers), product.summary(report)
            for name, answer in answers.items():
                found += compare.repair(scene, report, name, answer)
        lines = [
            f"{environment.name} {seed}/{number}: {', '.join(map(repr, scene.changes))}",
            *found,
            f"doctor said: {said}",
            f"replay: PYTHONPATH=tests python3 -m lab.shell {environment.name} {seed}/{number} -- COMMAND",
        ]
        return verdict, "\n  ".join(lines).replace(str(scene.root), "") if found else ""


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
        options.lab = [environment for environment in environments.select(options.lab) if environment.cuda]
    except ValueError as error:
        parser.error(str(error))
    if options.cases < 1 or options.jobs < 1 or not options.lab:
        parser.error("there must be at least one case, one job and one CUDA environment")
    return options


def main() -> int:
    options = parse_arguments()
    product.executable()
    print(f"seed {options.seed}", flush=True)
    progress, verdicts = Progress(options.cases), collections.Counter[str]()
    pool = concurrent.futures.ThreadPoolExecutor(options.jobs)
    try:
        for index, environment in enumerate(options.lab):  # One at a time, since the next may evict this one.
            share = len(range(index, options.cases, len(options.lab)))
            for future in [pool.submit(try_case, environment, options.seed, number) for number in range(share)]:
                try:
                    verdict, disagreement = future.result()
                except store.Unavailable as reason:
                    verdict, disagreement = f"skipped, as {reason}", ""
                verdicts[verdict] += 1
                progress.step(disagreement)
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"{progress.wrong} of {options.cases} cases disagree; the frameworks' verdicts: {dict(verdicts)}")
    return 1 if progress.wrong or all(verdict.startswith("skipped") for verdict in verdicts) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except FileNotFoundError as error:
        sys.exit(f"lab: {error}")
