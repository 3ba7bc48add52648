"""PyTorch's releases, each with packages that were built for it or for another. The real import is the judge."""

import pytest

from lab import addons, product
from lab.environments import ENVIRONMENTS

TORCHES = {"torch-2.8": "2.8", "torch-cu12": "2.10", "torch-cu13": "2.11", "torch-2.14": "2.14", "torch-2.16": "2.16"}
RELEASES = {
    "torchvision": ("0.23.0", "0.25.0", "0.26.0", "0.28.0", "0.29.2"),
    "torchaudio": ("2.8.0", "2.9.1", "2.10.0", "2.11.0", "2.11.1"),
    "xformers": ("0.0.32.post2", "0.0.34", "0.0.35"),
    "bitsandbytes": ("0.45.5", "0.48.2", "0.50.2"),
    "torchao": ("0.14.1",),
    # No data file knows these two.
    "torchtext": ("0.18.0",),
    "tiny-extension": ("torch-2.8", "torch-cu13", "torch-2.14"),
}
NEEDS = {"torchvision": ("pillow",), "bitsandbytes": ("packaging",)}
QUICK = ["0.23.0", "0.26.0", "2.8.0", "2.11.0", "0.18.0", "torch-cu13"]
# What the finding must name, for the pairings that users reported.
CAUSES = {
    ("2.14", "torchvision", "0.28.0"): ("undefined symbol", "it requires torch==2.13.0"),
    ("2.14", "torchaudio", "2.9.1"): ("libcudart.so.12", "built for CUDA 12"),
    ("2.14", "xformers", "0.0.32.post2"): ("libcudart.so.12", "built for CUDA 12"),
    ("2.10", "torchaudio", "2.8.0"): ("undefined symbol", "it requires torch==2.8.0"),
    ("2.10", "torchaudio", "2.11.1"): ("built for CUDA 13",),
}
GRID = [
    pytest.param(
        torch,
        name,
        release,
        id=f"torch-{version}-{name}-{release}",
        marks=[] if torch == "torch-cu13" and release in QUICK else [pytest.mark.large],
    )
    for torch, version in TORCHES.items()
    for name, releases in RELEASES.items()
    for release in releases
]


@pytest.mark.parametrize("torch, name, release", GRID)
def test_the_verdict_is_that_of_the_real_import(stage, record_property, torch, name, release):
    package = addons.added(f"{name}=={release}", *NEEDS.get(name, ()))
    scene = stage(ENVIRONMENTS[torch], [addons.tiny_extension(release) if name == "tiny-extension" else package])
    real = addons.use(scene, name.replace("-", "_"))
    sound = real.stdout.endswith("works\n")
    status, report = product.doctor(scene)
    (entry,) = [one for one in report["packages"] if one["name"] == name]
    evidence = f"{product.summary(report)}\n{real.stderr[-1500:]}"
    assert (entry["name"], entry["parent"], report["frameworks"][0]["verdict"]) == (name, "pytorch", "gpu")
    undecided = entry["verdict"] == "unknown"
    record_property("pairing", ("sound" if sound else "broken") + ", left to a trial" * undecided)
    if undecided:
        # Every symbol is there, and only the lines of its assertions show that it was compiled against other headers.
        assert name == "tiny-extension" and release != torch, evidence
        alarms = [(one["id"], one["severity"]) for one in report["findings"] if one["severity"] != "info"]
        assert alarms == [("extension-mismatch", "warning")]
        (entry,) = [one for one in product.doctor(scene, ["--verify"])[1]["packages"] if one["name"] == name]
        assert entry["trial"]["verdict"] == ("gpu" if sound else "fails")
        return
    assert (entry["verdict"], status) == (("gpu", 0) if sound else ("fails", 1)), evidence
    errors = product.errors(report)
    assert [(one["id"], one["package"]) for one in errors] == [("extension-mismatch", name)] * (not sound), evidence
    for words in CAUSES.get((TORCHES[torch], name, release), ()):
        assert words in " ".join([errors[0]["message"], *errors[0]["notes"]])


@pytest.mark.large
def test_releases_need_not_move_in_step(stage):
    scene = stage(ENVIRONMENTS["torch-2.16"], [addons.added("torchvision==0.29.2", "torchaudio==2.11.1", "pillow")])
    assert [addons.use(scene, name).stdout for name in ("torchvision", "torchaudio")] == ["works\n"] * 2
    status, report = product.doctor(scene)
    assert (status, report["findings"]) == (0, [])
