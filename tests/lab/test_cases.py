"""The lab itself: each case does to the real framework what its row says. gpuprep takes no part."""

import pytest

from lab import judge

WORST_FIRST = ("fails", "cpu", "gpu")


@pytest.mark.cases(keep=lambda environment, case: True)
def test_framework_behaves_as_the_table_says(scene, case):
    answers = [judge.answer(scene, name) for name in scene.environment.frameworks]
    worst = min(answers, key=lambda answer: WORST_FIRST.index(answer.verdict))
    assert worst.verdict in case.verdict.split("|"), str(worst)
    assert case.compiles in (None, worst.compiled), str(worst)


@pytest.mark.cases(
    keep=lambda environment, case: "tensorflow" in environment.frameworks and case.name in ("as-installed", "no-cudnn")
)
def test_light_import_of_tensorflow_gives_what_the_full_one_does(scene):
    light, full = judge.answer(scene, "tensorflow"), judge.ask(scene, "tensorflow", "--full-import")
    assert light == full, str(full)
