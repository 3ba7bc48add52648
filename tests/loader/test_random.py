"""The model against glibc on random libraries. GPUPREP_LOADER_SEEDS=FIRST:LAST runs others than the usual."""

import os
import random

import pytest

from loader.tiny import Open

FOLDERS = ["a", "b", "c", "d"]
NAMES = [f"lib{letter}.so" for letter in "pqrst"]
SEEDS = range(*map(int, os.environ.get("GPUPREP_LOADER_SEEDS", "0:12").split(":")))


def search_path(dice, forms=("~/{}", "$ORIGIN/../{}", "$ORIGIN", "{}")):
    return ":".join(dice.choice(forms).format(folder) for folder in dice.sample([*FOLDERS, "none"], dice.randint(1, 3)))


def own_path(dice):
    return dice.choice([{}, {"rpath": search_path(dice)}, {"rpath": search_path(dice)}, {"runpath": search_path(dice)}])


def any_name(dice):
    name = dice.choice(NAMES)
    return f"~/{dice.choice(FOLDERS)}/{name}" if dice.random() < 0.3 else name


def add_file(world, dice, folder, name):
    kind = dice.choices(["library", "absent", "link", "foreign", "text"], [24, 9, 4, 2, 1])[0]
    place = f"{folder}/{name}"
    if kind == "link":
        world.link(place, f"../{dice.choice(FOLDERS)}/{dice.choice([name, name, *NAMES])}")
    elif kind == "text":
        world.place(place).write_text("text\n" * 20)
    elif kind != "absent":
        soname = dice.choices([name, "", f"{name}.1"], [8, 1, 1])[0]
        path = world.library(place, dice.sample(NAMES, dice.randint(0, 2)), soname=soname, **own_path(dice))
        if kind == "foreign":
            path.write_bytes(b"\x7fELF\x01" + path.read_bytes()[5:])


@pytest.mark.parametrize("seed", SEEDS)
def test_the_model_loads_what_glibc_loads(world, seed):
    dice = random.Random(seed)
    for folder in FOLDERS:
        for name in NAMES:
            add_file(world, dice, folder, name)
    world.program(**own_path(dice))
    for _ in range(8):
        path = search_path(dice) if dice.random() < 0.7 else ""
        preload = any_name(dice) if dice.random() < 0.2 else ""
        opens = []
        loaded = set()
        for _ in range(4):
            opens.append(Open(dice.choice(["", *sorted(loaded)]), any_name(dice)))
            loaded = callers(world.glibc(*opens, path=path, preload=preload)[0][-1].loaded)
        world.compare(*opens, path=path, preload=preload)


def callers(paths):
    """The file names that mean one loaded library alone."""
    names = [os.path.basename(path) for path in paths]
    return {name for name in NAMES if names.count(name) == 1}
