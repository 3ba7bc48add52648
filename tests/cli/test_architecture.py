"""The folders of src/ are those that ARCHITECTURE.md lists, and depend on each other in its order."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_folders_are_those_of_the_architecture_and_include_only_upwards():
    order = re.findall(r"^\| `(\w+)/` \|", (ROOT / "ARCHITECTURE.md").read_text(), re.MULTILINE)
    assert set(order) == {path.name for path in (ROOT / "src").iterdir() if path.is_dir()}
    for path in [*ROOT.glob("src/*/*.h"), *ROOT.glob("src/*/*.cpp")]:
        included = set(re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE)) - {"gpuprep"}
        assert included <= set(order[: order.index(path.parent.name) + 1]), path
