"""The committed results, the data and the manual say the same."""

import re
from pathlib import Path

import pytest
import tomllib

from matrix import blind, examine, results
from matrix.cases import Cause, cases_for
from matrix.releases import RELEASES

FRAMEWORKS = sorted({release.framework for release in RELEASES})


def test_every_case_of_every_release_has_a_result_and_none_disagreed():
    expected = {(one.framework, one.version, one.cuda, one.python, len(cases_for(one)), 0) for one in RELEASES}
    rows = results.read()
    assert {(r.framework, r.version, r.cuda, r.python, r.agreed + r.unjudged, r.disagreed) for r in rows} == expected


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_the_tested_range_is_that_of_the_results(framework):
    data = tomllib.loads((blind.PACKAGES / f"{framework}.toml").read_text())
    assert data["tested"] == results.tested_range(results.read(), framework)


def test_a_disagreement_ends_the_range():
    rows = [results.Row("acme", f"1.{minor}.2", 12, "3.11", 9, int(minor == 3), 0) for minor in range(1, 5)]
    assert results.tested_range(rows, "acme") == ">=1.1,<1.3"


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_the_manual_has_the_counts(framework):
    rows = [row for row in results.read() if row.framework == framework]
    counts = [len(rows), *(sum(getattr(row, name) for row in rows) for name in ("agreed", "disagreed", "unjudged"))]
    page = (Path(__file__).parents[2] / "docs/figures.md").read_text()
    assert re.search(rf"{re.escape(rows[-1].version)} \| " + r" \| ".join(map(str, counts)), page)


def test_the_blind_data_has_nothing_of_the_unseen_releases():
    rows = ['tested = ">=1.0,<2.5"', 'a = 1\nwhen = { version = ">=2.2" }', 'when = { version = ">=1.5,<2.3" }']
    assert blind.forget("\n\n".join(rows), (2, 2)) == 'tested = ">=1.0,<2.2"\n\nwhen = { version = ">=1.5" }'


@pytest.mark.parametrize(
    "findings, is_right",
    [
        ([("library-missing", "libcudnn.so.9"), ("gpus-hidden", "")], True),
        ([("gpus-hidden", ""), ("library-missing", "libcudnn.so.9")], False),
        ([("library-missing", "libcublas.so.12")], False),
        ([], False),
    ],
)
def test_the_first_finding_must_name_the_cause(findings, is_right):
    report = {"findings": [{"id": name, "message": message} for name, message in findings]}
    assert (examine.wrong_cause(Cause(("library-missing",), "libcudnn"), report) == []) == is_right
