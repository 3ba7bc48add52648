"""Stages one case of one release, and judges what gpuprep says and does in it."""

from __future__ import annotations

import json
from dataclasses import dataclass

from lab import compare, examine, judge, limits, product
from lab.scene import Scene, staged
from matrix import blind
from matrix.cases import Case, Cause
from matrix.releases import Release


@dataclass(frozen=True)
class Result:
    case: str
    outcome: str
    details: str = ""
    repaired: bool | None = None  # In the blind test, for a case that paths can cure.


def _result(scene: Scene, case: Case, judgement: compare.Judgement, said: str, repaired: bool | None = None) -> Result:
    lines = [*judgement.disagreements, said] if judgement.disagreements or repaired is False else judgement.not_run
    return Result(case.name, judgement.outcome, "\n".join(lines).replace(str(scene.root), ""), repaired)


def wrong_cause(cause: Cause, report: product.Report) -> list[str]:
    """Judges the finding that a user reads first."""
    first = report["findings"][0] if report["findings"] else {"id": "nothing"}
    if first["id"] not in cause.ids:
        return [f"doctor names {first['id']} as the cause, but it is {' or '.join(cause.ids)}"]
    return [] if cause.subject in json.dumps(first) else [f"doctor's {first['id']} does not name {cause.subject}"]


def predict(release: Release, case: Case) -> Result:
    """Judges `doctor`, and `run` where something is or should be repairable."""
    with staged(release.environment, case.changes) as scene:
        answer = judge.answer(scene, release.framework)
        judgement, report = examine.doctor(scene, () if release.alone else ("--framework", release.framework))
        if case.name == "healthy" and (answer.verdict != "gpu" or answer.compiled is False):
            judgement.disagreements.append(f"the healthy case is not healthy: {answer}")
        # The usual question leaves out TensorFlow's Python API, whose import can fail by itself.
        if case.name == "healthy" and release.framework == "tensorflow":
            whole = judge.ask(scene, "tensorflow", "--full-import")
            judgement.disagreements += [f"its whole import gives {whole}"] * (whole.verdict != "gpu")
        if case.cause and (answer.verdict != "gpu" or answer.compiled is False):
            judgement.disagreements += wrong_cause(case.cause, report)
        if case.finding and case.finding not in (finding["id"] for finding in report["findings"]):
            judgement.disagreements.append(f"doctor does not report {case.finding}")
        repairable = any(finding["repairable"] for finding in report["findings"])
        if repairable or (scene.curable and not case.finding and answer.verdict != "gpu"):
            judgement += examine.run(scene, report, release.framework)
        return _result(scene, case, judgement, f"doctor said: {product.summary(report)}")


def run_blind(release: Release, case: Case) -> Result:
    """Judges `run --backend gpu` with data that ends before this release."""
    with staged(release.environment, case.changes) as scene:
        name = release.framework
        before = judge.answer(scene, name)
        scene.variables["GPUPREP_KNOWLEDGE"] = str(blind.write_data(name, scene.folder("knowledge")))
        (entry,) = product.doctor(scene)[1]["frameworks"]
        assert entry["basis"] == "untested", entry
        done = product.run(scene, name, options=("--backend", "gpu"))
        after = judge.read_answer(scene, done, name)
        judgement = compare.required_gpu(before, after, limits.steps_not_run(scene, before))
        repaired = after.verdict == "gpu" if scene.curable and not case.finding and before.verdict != "gpu" else None
        return _result(scene, case, judgement, f"run said: {done.stderr.strip()}", repaired)
