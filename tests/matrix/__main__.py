"""Installs each release of the frameworks in turn, and compares gpuprep's predictions and repairs with what it does."""

from __future__ import annotations

import argparse
import collections
import contextlib
import fnmatch
import sys
import textwrap
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from lab import store
from lab.tally import OUTCOMES
from matrix import blind, examine, results
from matrix.cases import Case, cases_for
from matrix.examine import Result
from matrix.progress import Progress
from matrix.releases import RELEASES, Release
from sim import namespace

Judge = Callable[[Release, Case], Result]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev matrix", description=__doc__)
    parser.add_argument("releases", nargs="*", metavar="RELEASE", help="the start of a name, such as jax or jax-0.6")
    parser.add_argument("--case", default="*", help="only the cases that match this pattern; nothing is recorded")
    parser.add_argument("--no-blind", action="store_true", help="leave out the blind test of the newest releases")
    parser.add_argument("--jobs", type=int, default=2, help="cases at a time (default 2)")
    options = parser.parse_args()
    for start in options.releases:
        if not any(release.name.startswith(start) for release in RELEASES):
            parser.error(f"no release is named {start}; there are {' '.join(release.name for release in RELEASES)}")
    if options.jobs < 1:
        parser.error("there must be at least one job")
    return options


def installed_in_turn(releases: Sequence[Release]) -> Iterator[Release]:
    """Yields each release when it is installed, and meanwhile fetches the next."""

    def hold(release: Release) -> contextlib.ExitStack:
        stack = contextlib.ExitStack()
        stack.enter_context(store.use(release.environment))
        return stack

    with ThreadPoolExecutor(1) as installer:
        ahead: Future[contextlib.ExitStack] | None = None
        for index, release in enumerate(releases):
            with ahead.result() if ahead else hold(release):
                ahead = installer.submit(hold, releases[index + 1]) if index + 1 < len(releases) else None
                yield release


def judge_release(judge: Judge, release: Release, options: argparse.Namespace) -> list[Result]:
    cases = [case for case in cases_for(release) if fnmatch.fnmatch(case.name, options.case)]

    def judge_case(case: Case) -> Result:
        try:
            return judge(release, case)
        except Exception:  # One case must not end a run of an hour.
            return Result(case.name, "disagreed", traceback.format_exc(limit=-2))

    first = list(map(judge_case, cases[:1]))  # Alone, since the first import compiles the modules.
    with ThreadPoolExecutor(options.jobs) as pool:
        return first + list(pool.map(judge_case, cases[1:]))


def summary(found: Sequence[Result]) -> str:
    counts = collections.Counter(result.outcome for result in found)
    repairs = [result.repaired for result in found if result.repaired is not None]
    repaired = f"; {sum(repairs)} of {len(repairs)} repaired" if repairs else ""
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in OUTCOMES) + repaired


def show(heading: str, found: Sequence[Result]) -> None:
    print(f"{heading}: {summary(found)}")
    for result in found:
        if result.details:
            print(f"  {result.outcome}: {result.case}\n{textwrap.indent(result.details, '    ')}")
    sys.stdout.flush()


def main() -> int:
    options = parse_arguments()
    if reason := namespace.unavailable():
        raise store.Unavailable(reason)
    releases = [release for release in RELEASES if release.name.startswith(tuple(options.releases or [""]))]
    progress, start = Progress(options.case), time.monotonic()

    def steps(release: Release) -> dict[str, Judge]:
        unseen = blind.is_unseen(release) and not options.no_blind
        return {release.name: examine.predict} | ({f"{release.name}, blind": examine.run_blind} if unseen else {})

    unfinished = [release for release in releases if any(progress.find(name) is None for name in steps(release))]
    installed = installed_in_turn(unfinished)
    totals: dict[Judge, list[Result]] = {examine.predict: [], examine.run_blind: []}
    for number, release in enumerate(releases, 1):
        if release in unfinished:
            next(installed)
        for name, judge in steps(release).items():
            found = progress.find(name) or judge_release(judge, release, options)
            progress.keep(name, found)
            show(f"[{number}/{len(releases)}, {time.monotonic() - start:.0f} s] {name}", found)
            totals[judge] += found
            if judge is examine.predict and options.case == "*":
                counts = (sum(result.outcome == outcome for result in found) for outcome in OUTCOMES)
                results.update(results.Row(release.framework, release.version, release.cuda, release.python, *counts))
    predicted, unseen = totals.values()
    print(f"total: {summary(predicted)}\nblind: {summary(unseen)}")
    repairs = [result.repaired for result in unseen if result.repaired is not None]
    disagreed = any(result.outcome == "disagreed" for result in predicted + unseen)
    return int(not predicted or disagreed or sum(repairs) < 0.9 * len(repairs))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (store.Unavailable, FileNotFoundError, RuntimeError) as error:
        sys.exit(f"matrix: {error}")
