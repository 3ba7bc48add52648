"""`--lab quick|all|NAME,NAME` chooses the environments; `-k` chooses among their cases."""

import collections
import contextlib

import pytest

from lab import environments, selection, store
from lab.scene import staged
from lab.tally import Tally


def pytest_addoption(parser):
    parser.addoption("--lab", default="quick", help="the lab's environments: quick (the default), all, or NAME,NAME")


def _chosen(config):
    try:
        return selection.cases(config.getoption("--lab", "quick"))
    except ValueError as error:
        raise pytest.UsageError(str(error)) from None


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "cases(keep): the test runs on the cases for which keep(environment, case) holds"
    )
    config.addinivalue_line("markers", "counted: the test's outcome is counted as agreed, disagreed or unjudged")
    config.addinivalue_line("markers", "large: the test installs gigabytes of its own, and is left to `--lab all`")
    _chosen(config)


def pytest_generate_tests(metafunc):
    if marker := metafunc.definition.get_closest_marker("cases"):
        pairs = [
            pytest.param(environment, case, id=f"{environment.name}-{case.name}")
            for environment, case in _chosen(metafunc.config)
            if marker.kwargs["keep"](environment, case)
        ]
        metafunc.parametrize("environment, case", pairs)


def pytest_collection_modifyitems(config, items):
    """Finishes with one environment before the next, since installing the next may evict it."""
    if config.getoption("--lab", "quick") != "all":
        items[:] = [item for item in items if not item.get_closest_marker("large")]
    order = list(environments.ENVIRONMENTS.values())
    places = [i for i, item in enumerate(items) if item.get_closest_marker("cases")]
    chosen = [items[i] for i in places]
    known = [item for item in chosen if item.callspec.params["environment"] in order]
    known.sort(key=lambda item: order.index(item.callspec.params["environment"]))
    for place, item in zip(places, known + [item for item in chosen if item not in known], strict=True):
        items[place] = item


def pytest_itemcollected(item):
    if item.get_closest_marker("counted"):
        item.user_properties.append(("environment", item.callspec.params["environment"].name))


def pytest_terminal_summary(terminalreporter):
    """The three counts. A case whose test fails for any reason, such as a wrong cause, has disagreed."""
    tally, unjudged, pairings = Tally(), [], collections.Counter()
    for status in ("passed", "failed"):
        for report in terminalreporter.getreports(status):
            properties = dict(getattr(report, "user_properties", ()))
            if "pairing" in properties:
                pairings[f"{properties['pairing']} and {'disagreed' if report.failed else 'agreed'}"] += 1
            if "environment" not in properties:
                continue
            outcome = "disagreed" if report.failed else "unjudged" if properties["not_run"] else "agreed"
            tally.add(properties["environment"], outcome)
            if outcome == "unjudged":
                unjudged.append(f"unjudged: {report.nodeid.partition('[')[2][:-1]}: {properties['not_run']}")
    if pairings:
        terminalreporter.write_line("pairings: " + ", ".join(f"{n} {kind}" for kind, n in sorted(pairings.items())))
    if tally.total():
        terminalreporter.section("doctor against the real frameworks")
        terminalreporter.write_line("\n".join([*unjudged, tally.table()]))


@pytest.fixture
def stage():
    """Stages scenes that last until the test ends, and skips if this machine cannot."""
    with contextlib.ExitStack() as stack:

        def enter(*arguments, **options):
            try:
                return stack.enter_context(staged(*arguments, **options))
            except store.Unavailable as reason:
                pytest.skip(str(reason))

        yield enter


@pytest.fixture
def scene(stage, environment, case):
    return stage(environment, case.changes)
