"""Runs gpuprep and the real framework in one scene, and has compare.py judge them."""

from __future__ import annotations

from collections.abc import Sequence

from lab import compare, judge, limits, product
from lab.compare import Judgement
from lab.product import Report
from lab.scene import Scene


def doctor(scene: Scene, options: Sequence[str] = ()) -> tuple[Judgement, Report]:
    answers = {name: judge.answer(scene, name) for name in scene.environment.frameworks}
    not_run = {name: limits.steps_not_run(scene, answer) for name, answer in answers.items()}
    status, report = product.doctor(scene, options)
    return compare.prediction(status, report, answers, not_run, scene.outside), report


def run(scene: Scene, report: Report, framework: str) -> Judgement:
    before, done = judge.answer(scene, framework), product.run(scene, framework)
    after = judge.read_answer(scene, done, framework)
    not_run = limits.steps_not_run(scene, after if after.verdict == "gpu" else before)
    return compare.repair(report, before, done, after, not_run, scene.curable)
