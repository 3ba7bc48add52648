"""The table of named cases."""

from __future__ import annotations

from lab.cases import others, tensorflow
from lab.cases.case import Case
from lab.environments import Environment

_TABLES = {
    ("tensorflow",): tensorflow.cases,
    ("pytorch",): others.pytorch,
    ("jax",): others.jax,
    ("onnxruntime",): others.onnxruntime,
    ("native",): others.native,
    ("tensorflow", "pytorch"): others.tensorflow_and_pytorch,
}


def cases_for(environment: Environment) -> dict[str, Case]:
    cases = _TABLES[environment.frameworks](environment)
    by_name = {case.name: case for case in cases}
    assert len(by_name) == len(cases), f"{environment.name} has two cases of one name"
    return by_name
