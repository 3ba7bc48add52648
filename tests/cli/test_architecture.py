"""src/ is laid out as ARCHITECTURE.md says."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCES = [path for path in (ROOT / "src").rglob("*") if path.suffix in (".h", ".cpp", ".c")]


def matching(pattern, paths):
    return {str(path.relative_to(ROOT)) for path in paths if re.search(pattern, path.read_text())}


def test_directories_are_those_of_the_architecture_and_include_only_upwards():
    order = re.findall(r"^\| `(\w+)/` \|", (ROOT / "ARCHITECTURE.md").read_text(), re.MULTILINE)
    assert set(order) == {path.name for path in (ROOT / "src").iterdir() if path.is_dir()}
    for path in SOURCES:
        included = set(re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE))
        assert included <= set(order[: order.index(path.relative_to(ROOT).parts[1]) + 1]), path


def test_only_a_frameworks_own_files_name_it():
    others = [*SOURCES, *ROOT.glob("include/gpuprep/*.h"), *ROOT.glob("python/gpuprep/*.py")]
    others += [path for path in ROOT.glob("knowledge/packages/*.toml") if matching(r"(?m)\A(#.*\n)*name =", [path])]
    names = {"tensorflow": "tensorflow|keras", "pytorch": r"pytorch|\btorch\b", "jax": r"\bjax", "onnxruntime": "onnx"}
    for name, pattern in names.items():
        found = matching(f"(?i){pattern}", [path for path in others if path.stem != name])
        assert found == {"src/packages/hooks/hooks.cpp"}, name  # The table of hooks.


def test_shared_code_does_not_tell_the_vendors_apart():
    own = r"src/(model|knowledge|vendors|packages/hooks)/|/(cuda|rocm|hip_runtimes|toolkit|toolkit_rules)\.\w+$"
    shared = [path for path in SOURCES if not re.search(own, str(path.relative_to(ROOT)))]
    found = matching(r"Vendor::(amd|nvidia)|BuildKind::rocm|vendors/amd/|[.>](amd|kfd|gfx|hip|rocm)\b", shared)
    assert found == {"src/packages/inventory_cache.cpp", "src/report/doctor_json.cpp"}  # They only write fields out.


def test_what_observes_a_program_looks_at_files_only_through_the_filesystem_it_is_given():
    observers = ("model", "knowledge", "loader", "python", "vendors", "packages", "rules", "repair", "engine")
    sources = [path for path in SOURCES if path.relative_to(ROOT).parts[1] in observers]
    direct = r"real_filesystem|(?<![\w.>:])(l?stat|fopen|opendir|readlink|realpath|mmap)\(|O_RDONLY|fstream"
    assert matching(direct, sources) == {"src/engine/context.h", "src/vendors/driver_library.h"}
