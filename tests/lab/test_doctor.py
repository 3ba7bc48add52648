"""doctor's prediction against what the real framework then does. conftest.py counts the outcomes."""

import pytest

from lab import examine, product


@pytest.mark.counted
@pytest.mark.cases(keep=lambda environment, case: True)
def test_the_framework_does_not_contradict_doctor_and_the_cause_is_named(scene, case, record_property):
    judgement, report = examine.doctor(scene)
    record_property("not_run", "; ".join(judgement.not_run))
    said = product.summary(report)
    assert not judgement.disagreements, "\n".join([*judgement.disagreements, f"doctor said: {said}"])

    causes = [finding for finding in report["findings"] if finding["id"] in case.finding.split("|")]
    errors = product.errors(report)
    if case.finding:
        assert causes, f"expected {case.finding}: {said}"
        assert all(error in causes for error in errors), f"more than the root cause: {said}"
    else:
        assert not errors, said
    if case.run == "starts":
        assert not errors, said
    if case.run == "cures":
        assert errors and all(error["repairable"] for error in errors), said
    if case.run == "refuses":
        assert errors and not all(error["repairable"] for error in errors), said
