"""The public interface, as released/interface.txt lists it. A line may be added to that file, and never removed."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from miniature.layout import write
from sim.machine import A100, Machine, MigInstance, Process, build_dir

ROOT = Path(__file__).parents[2]
RELEASED = Path(__file__).parent / "released"
COMMANDS = ("doctor", "run", "env", "list", "explain", "compare")


def pinned(kind):
    lines = (RELEASED / "interface.txt").read_text().splitlines()
    return {f"{head.removeprefix(kind).strip()} {name}".strip() for line in lines if line.startswith(kind)
            for head, _, names in [line.partition(": ")] for name in names.split()}  # fmt: skip


def fields(value, path):
    """Each key as "PATH KEY". Variables' names are data."""
    if isinstance(value, list):
        return {field for item in value for field in fields(item, path)}
    if not isinstance(value, dict) or path.endswith("variables"):
        return set()
    return {field for key, item in value.items() for field in {f"{path} {key}"} | fields(item, f"{path}.{key}")}


def test_flags(gpuprep):
    options = {name: re.findall(r"^  (-\S+)", gpuprep(name, "--help").stdout, re.MULTILINE) for name in COMMANDS}
    assert {f"{name} {flag}" for name in COMMANDS for flag in ",".join(options[name]).split(",")} == pinned("flags")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(gpuprep, command):
    assert f"gpuprep {command}" in gpuprep(command, "--help").stdout.partition("Examples:")[2]


def test_finding_ids(gpuprep):
    assert set(re.findall(r"^## (\S+)$", (ROOT / "docs/findings.md").read_text(), re.MULTILINE)) == pinned("findings")
    assert {gpuprep.json("explain", name)["id"] for name in pinned("findings")} == pinned("findings")


def test_json_fields(site):
    site.machine = Machine([A100.but(processes=[Process(1, 1 << 20)]), A100.but(mig=[MigInstance()])])
    site.env.link_core(unreached=["libcufft.so.11"])
    here = write(site.root / "here.json", site("doctor", "--json", "--verify").stdout + "not a report\n")
    log = "E0000 00:00:1.9 9491 cuda_platform.cc:51] failed call to cuInit: CUDA_ERROR_STUB_LIBRARY\n"
    outputs = {
        "doctor": here.read_text().splitlines()[0],
        "env": site("env", "--format", "json").stdout,
        "list": site("run", "-n", "1", "--devices", "0", "--", site.gpuprep.path, "list", "--json").stdout,
        "explain": site("explain", "--json", "-", input=log).stdout,
        "page": site("explain", "--json", "no-gpu").stdout,
        "compare": site("compare", "--json", here, RELEASED / "report-0.1.json").stdout,
    }
    assert {field for name, text in outputs.items() for field in fields(json.loads(text), name)} == pinned("json")


def test_exported_symbols_and_python_names():
    library = build_dir() / "python/gpuprep/libgpuprep.so"
    if not library.exists():
        pytest.skip("this build has no shared library")
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "--format=just-symbols", library], text=True)
    assert set(symbols.split()) - {"GPUPREP_1"} == pinned("symbols")
    program = """if True:
        import gpuprep, gpuprep.tensorflow, inspect
        for module in (gpuprep, gpuprep.tensorflow):
            for name in module.__all__:
                print(module.__name__, name)
                if inspect.isfunction(value := getattr(module, name)):
                    for key in inspect.signature(value).parameters:
                        print(f"{module.__name__}.{name} {key}")
    """
    names = subprocess.check_output([sys.executable, "-B", "-c", program], cwd=library.parents[1], text=True)
    assert set(names.splitlines()) == pinned("python")


@pytest.mark.parametrize("saved", sorted(RELEASED.glob("report-*.json")), ids=lambda path: path.stem)
def test_a_released_report_still_opens(site, saved):
    """The first is from a real H200, with its paths, host name and UUID replaced."""
    gpus = json.loads(saved.read_text())["host"]["gpus"]
    assert site.doctor("--against", saved)["frameworks"][0]["gpu_count"] == len(gpus)
    assert site("compare", "--expect", "2", saved, saved).returncode == 0


def test_folders_are_those_of_the_architecture_and_include_only_upwards():
    order = re.findall(r"^\| `(\w+)/` \|", (ROOT / "ARCHITECTURE.md").read_text(), re.MULTILINE)
    assert set(order) == {path.name for path in (ROOT / "src").iterdir() if path.is_dir()}
    for path in [*ROOT.glob("src/*/*.h"), *ROOT.glob("src/*/*.cpp")]:
        included = set(re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE)) - {"gpuprep"}
        assert included <= set(order[: order.index(path.parent.name) + 1]), path
