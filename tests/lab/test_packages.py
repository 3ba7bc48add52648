"""GPU packages other than the frameworks start CUDA on the stand-in driver."""

import pytest

from lab import store
from lab.environments import ENVIRONMENTS


@pytest.mark.large
@pytest.mark.parametrize("name", ["cupy", "ctranslate2", "vllm"])
def test_it_starts_cuda_and_counts_the_gpus(stage, name):
    scene = stage(ENVIRONMENTS[name])
    scene.library_path += map(str, scene.library_folders())
    done = scene.run([scene.program, store.PROGRAMS / "start_cuda.py", name])
    assert done.stdout.splitlines()[-1:] == ["2"], done.stderr
