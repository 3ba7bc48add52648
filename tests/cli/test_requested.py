"""Which installers' records show that the user asked for a distribution. In each case `app` has brought `helper`."""

from pathlib import Path

import pytest

from miniature.shop import with_tools
from readers.ask import ask

PREFIXES = Path(__file__).parents[1] / "readers/prefixes"


def requested(records):
    return {Path(path).name.partition("-")[0]: answer for path, answer in ask("requested", records).items()}


@with_tools("pip", "uv", "project", "poetry")
def test_of_the_installers_of_wheels_only_pip_tells(shop):
    shop.offer("helper", "1.0", {"helper.py": b""})
    shop.offer("app", "1.0", {"app.py": b""}, ["helper"])
    shop.install("app")
    site = shop.site.env.site
    marked = {path.parent.name.partition("-")[0] for path in site.glob("*.dist-info/REQUESTED")}
    assert marked == {"pip": {"app"}, "poetry": set()}.get(shop.tool, {"app", "helper"})
    assert requested(site.glob("*.dist-info")) == {"app": shop.tool == "pip", "helper": False}


@pytest.mark.parametrize(
    "prefix, tells",
    [("conda", True), ("micromamba", True), ("conda-explicit", False), ("micromamba-explicit", False), ("pixi", False)],
)
def test_conda_records_tell_unless_every_package_was_listed(prefix, tells):
    """conda 26.7, micromamba 2.9 and pixi 0.69 wrote these records, by name or from an @EXPLICIT file."""
    assert requested((PREFIXES / prefix).glob("conda-meta/*.json")) == {"app": tells, "helper": False}
