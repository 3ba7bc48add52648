"""The cache's eviction, on small simulated environments in a cache of their own."""

import os

import pytest

from lab import store
from lab.environments import Environment


@pytest.fixture
def installs(tmp_path, monkeypatch):
    """Names in the order installed. Each takes 1 MB, and the budget holds two."""
    done = []

    def install(environment, prefix):
        prefix.mkdir(exist_ok=True)
        (prefix / "data").write_bytes(os.urandom(1_000_000))
        done.append(environment.name)

    monkeypatch.setenv("GPUPREP_DEV_CACHE", str(tmp_path))
    monkeypatch.setenv("GPUPREP_LAB_BUDGET_GB", "0.0025")
    monkeypatch.setitem(store._INSTALLERS, "uv", install)
    for name in "abc":
        monkeypatch.setitem(store.ENVIRONMENTS, name, Environment(name, "uv", (name,)))
    return done


def use(name, time_s):
    with store.use(name) as prefix:
        os.utime(prefix / ".lab-stamp", (time_s, time_s))


def present():
    return sorted(path.name for path in store.folder("envs").iterdir())


def test_least_recently_used_is_evicted(installs):
    for time_s, name in enumerate("abac"):
        use(name, time_s)
    assert (installs, present()) == (["a", "b", "c"], ["a", "c"])


def test_environment_in_use_is_spared(installs):
    with store.use("a") as prefix:
        os.utime(prefix / ".lab-stamp", (0, 0))
        use("b", 1)
        use("c", 2)
    assert present() == ["a", "c"]
