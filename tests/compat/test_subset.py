"""The comparison on which the other tests rest lets additions pass, and nothing else."""

import pytest

from compat.subset import losses

FINDING = {"id": "no-gpu", "repairable": False, "framework": None, "message": "old", "help": ["old"]}


@pytest.mark.parametrize("change", [{"remedies": []}, {"framework": "jax"}, {"message": "new"}, {"help": ["a", "b"]}])
def test_additions_and_new_wording_pass(change):
    assert losses({"findings": [FINDING]}, {"findings": [{"id": "mig"}, FINDING | change]}) == []


@pytest.mark.parametrize(
    ("findings", "loss"),
    [
        ([FINDING | {"id": "gpu-absent"}], ".findings.id: 'no-gpu' became 'gpu-absent'"),
        ([FINDING | {"repairable": 0}], ".findings.repairable: False became 0"),
        ([FINDING | {"message": None}], ".findings.message: 'old' became None"),
        ([FINDING | {"help": [{}]}], ".findings.help: an item became {}"),
        ([{key: FINDING[key] for key in FINDING if key != "framework"}], ".findings.framework is gone"),
        ([], f".findings: {FINDING!r} is gone"),
    ],
)
def test_a_loss_is_named(findings, loss):
    assert losses({"findings": [FINDING]}, {"findings": findings}) == [loss]
