"""Which environments and cases a value of `--lab` stands for.

PYTHONPATH=tests python3 -m lab.selection quick      # installs the environments ahead of the tests
"""

from __future__ import annotations

import sys

from lab import store
from lab.cases import cases_for
from lab.cases.case import Case
from lab.environments import ENVIRONMENTS, QUICK, Environment

_COMMON = ("as-installed", "sound", "mask-empty", "old-driver", "driver-stub")
# The quick lab has every case of QUICK, and these. The three environments share their NVIDIA wheels.
_QUICK_CASES = {
    "torch-cu13": (*_COMMON, "no-cudnn", "cudnn-in-cuda-home", "card-without-kernels"),
    "jax-cu13": (*_COMMON, "no-cudnn", "cudnn-in-cuda-home", "cudnn-old-one-gpu", "cufft-empty"),
    "ort": (*_COMMON, "no-cublasLt", "curand-in-cuda-home", "cublas-behind-text", "card-without-kernels"),
}
_QUICK_ROCM = ("hip-6.3", "jax-rocm6")  # For test_rocm.py.


def environments(text: str) -> list[Environment]:
    """Reads "quick", "all" or names with commas between them."""
    judged = [name for name, environment in ENVIRONMENTS.items() if environment.frameworks]
    names = {"quick": [QUICK, *_QUICK_CASES], "all": judged}.get(text) or text.split(",")
    if unknown := [name for name in names if name not in judged]:
        raise ValueError(f"no environment `{unknown[0]}`; there are quick, all, {', '.join(judged)}")
    return [ENVIRONMENTS[name] for name in names]


def cases(text: str) -> list[tuple[Environment, Case]]:
    found = []
    for environment in environments(text):
        table = cases_for(environment)
        names = _QUICK_CASES.get(environment.name, table) if text == "quick" else table
        found += [(environment, table[name]) for name in names]
    return found


if __name__ == "__main__":
    store.main([environment.name for text in sys.argv[1:] for environment in environments(text)] + list(_QUICK_ROCM))
