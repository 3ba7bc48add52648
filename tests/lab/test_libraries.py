"""knowledge/vendors/nvidia.toml against the libraries that really ship."""

from pathlib import Path

import pytest
import tomllib

from lab import store
from lab.environments import QUICK

ROWS = tomllib.loads((Path(__file__).parents[2] / "knowledge/vendors/nvidia.toml").read_text())["library"]


def without_a_row(paths):
    known = {stem for row in ROWS for stem in row["stems"]}
    with_parts = {stem for row in ROWS if row.get("has_parts") for stem in row["stems"]}
    stems = {path.name.split(".so")[0] for path in paths}
    assert "libcublas" in stems
    return sorted(stem for stem in stems - known if stem.split("_")[0] not in with_parts)


@pytest.mark.parametrize("name", [QUICK, "torch-cu13", "jax-cu13"])
def test_every_library_in_the_wheels_has_a_row(name):
    with store.use(name) as prefix:
        assert without_a_row(prefix.glob("lib/*/site-packages/nvidia/*/lib/lib*.so*")) == []


def test_every_library_in_the_toolkit_has_a_row():
    try:
        toolkit = store.toolkit()
    except store.Unavailable as reason:
        pytest.skip(str(reason))
    assert without_a_row(toolkit.glob("lib*/lib*.so*")) == []
