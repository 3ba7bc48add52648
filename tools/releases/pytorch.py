"""PyTorch and its own extensions. PyPI has one build of each release, and their maker's index has the others."""

from __future__ import annotations

import ast
import re
from datetime import timedelta
from pathlib import Path

from packaging.version import Version

from releases import index, table
from releases.table import Row
from releases.wheel import Wheel, architecture_names

_UP_TO_HOPPER = {50, 60, 70, 75, 80, 86, 90}
_FROM_TURING = {75, 80, 86, 90, 100, 120}
# The minor releases of PyTorch 2 that were published for each CUDA. The sources are the compatibility matrix in
# PyTorch's RELEASE.md, up to 2.14, and pytorch/pytorch#190385 for 2.15. A later release gets only PyPI's build until
# it is added here. The list in a wheel does not settle this, since it also has nightly and discontinued builds.
_PUBLISHED = {
    "11.8": range(8),
    "12.1": range(1, 6),
    "12.4": range(4, 7),
    "12.6": range(6, 15),
    "12.8": range(7, 12),
    "12.9": range(8, 9),
    "13.0": range(9, 16),
    "13.2": range(12, 16),
}
# From 2.11 on a wheel lists the architectures of each build. These are the earlier ones for x86-64, from PyTorch's
# .ci/manywheel/build_cuda.sh.
_EARLIER_CARDS = {
    "11.8": {37, *_UP_TO_HOPPER},
    "12.1": _UP_TO_HOPPER,
    "12.4": _UP_TO_HOPPER,
    "12.6": _UP_TO_HOPPER,
    "12.8": _FROM_TURING,
    "12.9": _FROM_TURING,
    "13.0": _FROM_TURING,
}


def is_published(release: Version, cuda: str) -> bool:
    return release.major == 2 and release.minor in _PUBLISHED.get(cuda, ())


def _makers_build(wheel: Wheel, cuda: str, architectures: str) -> Row:
    label = "cu" + cuda.replace(".", "")
    place = {"version": f"{wheel.build.version}+{label}", "index": f"https://download.pytorch.org/whl/{label}"}
    return place | {"cuda": cuda, "architectures": architectures}


def _cards_by_cuda(wheel: Wheel) -> dict[str, set[int]]:
    build = wheel.build
    listed = re.search(r"(?ms)^PYTORCH_RELEASES_CODE_CC[^=]*= (\{.*?^\})", wheel.text("torch/cuda/__init__.py"))
    if not listed:
        return _EARLIER_CARDS if build.cpu == "x86_64" else {}
    by_cpu = {k: v if isinstance(v, dict) else {"x86_64": v} for k, v in ast.literal_eval(listed[1]).items()}
    return {cuda: cards[build.cpu] for cuda, cards in by_cpu.items() if build.cpu in cards}


def torch_rows(wheel: Wheel) -> list[Row]:
    rows: list[Row] = [{}]
    if cuda := re.search(r"(?m)^cuda\b.*= '([\d.]+)'", wheel.text("torch/version.py")):
        code = wheel.search("torch/lib/libtorch_python.so", rb"(sm_\d+a?(?: (?:sm|compute)_\d+[af]?)+)\0")
        assert code, f"{wheel.build.url} does not list its architectures"
        rows = [{"cuda": cuda[1], "architectures": architecture_names(set(code.split()))}]
    for other, cards in _cards_by_cuda(wheel).items():
        if other != rows[0].get("cuda") and is_published(wheel.build.version, other):
            rows.append(_makers_build(wheel, other, architecture_names({f"sm_{card}" for card in cards})))
    return rows


def extension_rows(torch_table: Path, wheel: Wheel) -> list[Row]:
    """It is built beside the newest PyTorch of its day that it allows, for each CUDA that that is built for."""
    build = wheel.build
    required = [one.specifier for one in wheel.requirements() if one.name == "torch"]
    parent = [
        one
        for one in index.builds("torch")
        if one.cpu == build.cpu
        and all(one.version in versions for versions in required)
        and one.uploaded < build.uploaded + timedelta(days=2)
    ][-1]
    own: Row = {} if required else {"requires": [f"torch>={parent.version.major}.{parent.version.minor}"]}
    rows = [own]
    label = re.search(r"\+cu(\d\d)(\d)", wheel.text(f"{build.name}/version.py"))
    if label:
        library = wheel.named("torchvision/_C*.so", "torchaudio/lib/libtorchaudio.*so")[0]
        rows = [own | {"cuda": ".".join(label.groups()), "architectures": wheel.architectures(library)}]
    for row in table.read(torch_table):
        if table.is_of(row, parent) and "index" in row and row["cuda"] != rows[0].get("cuda"):
            rows.append(own | _makers_build(wheel, row["cuda"], row["architectures"]))
    return rows
