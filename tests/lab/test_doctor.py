"""doctor's prediction against what the real framework then does."""

import pytest

from lab import compare, judge, product


@pytest.mark.cases(keep=lambda environment, case: True)
def test_doctor_agrees_with_the_framework_and_names_the_cause(scene, case):
    answers = {name: judge.answer(scene, name) for name in scene.environment.frameworks}
    status, report = product.doctor(scene)
    said = product.summary(report)
    if case.finding:  # A row that expects a finding has shown that it is no false alarm.
        scene.beyond_stand_in |= case.run == "any"
    assert not compare.prediction(scene, status, report, answers), said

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
