"""`--lab quick|all|NAME,NAME` chooses the environments; `-k` chooses among their cases."""

import contextlib

import pytest

from lab import environments, store
from lab.cases import cases_for
from lab.scene import staged


def pytest_addoption(parser):
    parser.addoption("--lab", default="quick", help="the lab's environments: quick (the default), all, or NAME,NAME")


def _chosen(config):
    try:
        return environments.select(config.getoption("--lab", "quick"))
    except ValueError as error:
        raise pytest.UsageError(str(error)) from None


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "cases(keep): the test runs on the cases for which keep(environment, case) holds"
    )
    _chosen(config)


def pytest_generate_tests(metafunc):
    if marker := metafunc.definition.get_closest_marker("cases"):
        pairs = [
            pytest.param(environment, case, id=f"{environment.name}-{case.name}")
            for environment in _chosen(metafunc.config)
            for case in cases_for(environment).values()
            if marker.kwargs["keep"](environment, case)
        ]
        metafunc.parametrize("environment, case", pairs)


def pytest_collection_modifyitems(items):
    """Finishes with one environment before the next, since installing the next may evict it."""
    order = list(environments.ENVIRONMENTS.values())
    places = [i for i, item in enumerate(items) if item.get_closest_marker("cases")]
    chosen = [items[i] for i in places]
    known = [item for item in chosen if item.callspec.params["environment"] in order]
    known.sort(key=lambda item: order.index(item.callspec.params["environment"]))
    for place, item in zip(places, known + [item for item in chosen if item not in known], strict=True):
        items[place] = item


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
