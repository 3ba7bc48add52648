"""Random scenes: one to three changes on a real environment, the same for the same seed and number."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Callable, Iterator

from lab import changes as c
from lab.cases.tensorflow import REQUIRED
from lab.environments import Environment
from lab.libraries import Absent
from lab.scene import Change, Scene, staged

_LIBRARIES = {
    "tensorflow": (*REQUIRED, "nvJitLink", "curand", "nccl"),
    "pytorch": ("cudart", "cublas", "cublasLt", "cufft", "curand", "cusparse", "cudnn", "nccl", "nvJitLink", "cupti"),
    "jax": ("cudart", "cublas", "cublasLt", "cufft", "cusolver", "cusparse", "cudnn", "nccl", "nvJitLink", "cupti"),
    "onnxruntime": ("cudart", "cublas", "cublasLt", "curand", "cufft", "cudnn"),
    "native": ("cudart", "curand"),
}
_MASKS = ("0", "1", "1,0", "", "-1", "0,0", "0,-1,1", "5", "0, 1", "all", "{0}", "{1},{0}", "0,{1}", "{1:.12}")
_MASKS += ("0,5,0", "GPU-")
_DRIVERS = ("470.256.02", "525.60.13", "535.183.01", "570.86.15", "580.65.06", "595.45.04")
_CARDS = ("K10", "K80", "GT1030", "P100", "V100", "T4", "T400", "A100", "RTX4090", "H100", "RTX5090")


def _random_change(dice: random.Random, environment: Environment) -> Change:
    name = dice.choice(_LIBRARIES[dice.choice(environment.frameworks)])
    place = dice.choice(c.HIDDEN_PLACES + c.SEARCHED_PLACES)
    kinds: list[tuple[int, Callable[[], Change]]] = [
        (6, lambda: c.move(name, place)),
        (1, lambda: c.move_all(place)),
        (2, lambda: c.copy_to(name, place)),
        (2, lambda: c.remove(name)),
        (1, lambda: c.dangle(name)),
        (2, lambda: c.truncate(name, dice.choice((0, 40, 4096)))),
        (2, lambda: c.other_major(name, dice.random() < 0.5)),
        (5, lambda: c.shadow(name, dice.choice(c.SHADOWS))),
        (1, lambda: c.shadow("cuda", dice.choice(("text", "32-bit", "dangling")))),
        (2, lambda: c.shadow_with_old(dice.choice(("cublas", "cublasLt", "cudnn", "nccl", "nvJitLink")))),
        (1, lambda: c.stubs(dice.choice(("libcuda.so", "libcuda.so.1")))),
        (1, c.reverse_path),
        (1, c.odd_path),
        (3, lambda: c.mask(dice.choice(_MASKS))),
        (2, lambda: c.driver(dice.choice(_DRIVERS))),
        (3, lambda: c.cards(*dice.choices(_CARDS, k=dice.randint(1, 3)))),
    ]
    weights, makers = zip(*kinds, strict=True)
    change: Change = dice.choices(makers, weights)[0]()
    return change


def _candidates(environment: Environment, seed: int, number: int) -> list[list[Change]]:
    """Stacks of changes for one case, to try in turn, since a change may find its library already gone."""
    dice = random.Random(f"{seed}/{environment.name}/{number}")
    stacks = []
    for _ in range(20):
        start = c.reach_libraries() if dice.random() < 0.75 else c.name_toolkit()
        stacks.append([start, *(_random_change(dice, environment) for _ in range(dice.randint(1, 3)))])
    return stacks


@contextlib.contextmanager
def random_scene(environment: Environment, seed: int, number: int) -> Iterator[Scene]:
    with contextlib.ExitStack() as stack:
        for changes in _candidates(environment, seed, number):
            try:
                scene = stack.enter_context(staged(environment, changes))
            except Absent:
                continue
            yield scene
            return
        raise RuntimeError(f"no stack of changes fits {environment.name}")
