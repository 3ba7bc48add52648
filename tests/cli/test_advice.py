"""The commands that the built-in table of releases gives. test_fix_installs.py and the lab run them."""

import json
import platform
import re
import shutil
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from miniature.layout import gpu_code, library, write
from miniature.packages import install, module, with_extensible_pytorch
from releases import table as release_table
from sim.machine import A100, K80, P100, RTX5090, V100, Machine

pytestmark = pytest.mark.skipif(
    (platform.machine(), sys.version_info[:2]) != ("x86_64", (3, 11)), reason="the releases are those for one platform"
)
MAKERS = "https://download.pytorch.org/whl/"


def advice(site, finding):
    """Each line of help, with a command cut down to its arguments."""
    (found,) = (one for one in site.doctor()["findings"] if one["id"] == finding)
    return [re.sub(r"\S*/python -m pip |['`]", "", line.partition(": `")[2] or line) for line in found["help"]]


def pytorch(site, version, cuda):
    shutil.rmtree(site.env.package)
    for record in site.env.site.glob("*.dist-info"):
        shutil.rmtree(record)
    c10 = with_extensible_pytorch(site.env)
    write(site.env.site / "torch/version.py", f"__version__ = {version!r}\ncuda = {cuda!r}\nhip = None\n")
    (site.env.site / "torch-2.10.0.dist-info").rename(site.env.site / f"torch-{version}.dist-info")
    return c10


def on(site, driver, card=A100):
    site.machine = Machine([card], driver_version=driver)


def test_the_same_release_for_another_cuda_comes_before_an_older_one_and_dependents_move(site):
    pytorch(site, "2.11.0", "13.0")
    site.env.record("torchvision-0.26.0", "torch==2.11.0")
    on(site, "535.104.05")
    assert advice(site, "driver-too-old")[1:] == [
        f"install --find-links {MAKERS}cu126/torch/ --find-links {MAKERS}cu126/torchvision/ "
        "torch==2.11.0+cu126 torchvision==0.26.0+cu126",
        "install torch==2.10.0 torchvision==0.25.0",
    ]
    assert "out on 20" in site.doctor()["findings"][0]["notes"][-1]


def test_a_release_without_cuda_12_wheels_gives_way_to_the_last_that_has_them(site):
    pytorch(site, "2.16.0", "13.2")
    on(site, "535.104.05")
    assert advice(site, "driver-too-old")[1] == f"install --find-links {MAKERS}cu126/torch/ torch==2.14.1+cu126"


def test_the_table_has_only_builds_that_were_published():
    def other_builds(name):
        rows = release_table.read(Path(__file__).parents[2] / f"knowledge/releases/{name}.toml")
        return [row for row in rows if "index" in row and "cuda" in row]

    builds = {(Version(row["version"]), row["cuda"]) for row in other_builds("torch")}
    assert all(version.local == "cu" + cuda.replace(".", "") for version, cuda in builds)
    assert max(version.minor for version, cuda in builds if cuda.startswith("12.")) == 14
    for row in other_builds("torchvision") + other_builds("torchaudio"):
        (parent,) = (one for one in map(Requirement, release_table.all_requirements(row)) if one.name == "torch")
        assert any(cuda == row["cuda"] and version in parent.specifier for version, cuda in builds), row["version"]


def pytorch_with_code(site, code):
    pytorch(site, "2.14.0", "13.2")
    library(site.env.site / "torch/lib/libtorch_cuda.so", gpu_code(code))


@pytest.mark.parametrize(
    "card, code, first_help",
    [
        (A100, "sm_75 sm_80", "upgrade the driver to 580 or later"),
        (A100, "compute_75", "upgrade the driver to one for CUDA 13.2 or later"),
        (A100, "sm_90", None),
        (V100, "sm_75 sm_80", None),
        (V100, "", None),
    ],
)
def test_a_driver_upgrade_is_advised_only_if_the_build_would_then_run(site, card, code, first_help):
    pytorch_with_code(site, code)
    on(site, "535.104.05", card)
    lines = advice(site, "driver-too-old")
    if first_help:
        assert lines[0] == first_help
    else:
        assert lines[0].endswith("torch==2.14.0+cu126") and "driver" not in " ".join(lines)
        assert "a newer driver would not be enough" in " ".join(site.doctor()["findings"][0]["notes"])


def test_a_card_that_newer_drivers_have_dropped_gets_no_upgrade(site):
    on(site, "470.256.02", K80)
    assert "upgrade" not in " ".join(advice(site, "driver-too-old"))


@pytest.mark.parametrize(
    "pythons, named", [("311", "this driver; one would with driver 580"), ("314", "this Python and these GPUs")]
)
def test_a_driver_is_named_only_for_a_build_that_this_python_can_install(site, pythons, named):
    pytorch(site, "2.10.0", None)
    row = f'{{ version = "2.11.0", cpus = ["x86_64"], abis = "{pythons}", cuda = "13.0", architectures = "sm_80" }}'
    write(site.root / "data/releases/torch.toml", f'generated = "2026-01-02"\nsource = "made up"\nreleases = [{row}]')
    site.variables["GPUPREP_KNOWLEDGE"] = site.root / "data"
    on(site, "535.104.05")
    assert f"suits {named}" in advice(site, "cpu-only-build")[0]


def test_a_dependent_that_cannot_move_is_named(site):
    pytorch(site, "2.14.0", "13.0")
    site.env.record("engine-1.0", "torch>=2.14")
    on(site, "470.256.02")
    assert "since engine requires torch>=2.14" in advice(site, "driver-too-old")[1]


def test_a_compiled_extension_holds_its_parent_in_place(site):
    c10 = pytorch(site, "2.11.0", "13.0")
    module(site.env.site / "ops/_C.so", needs=[c10])
    install(site.env, "ops-1.0")
    on(site, "470.256.02")
    assert "since ops is built for this PyTorch" in advice(site, "driver-too-old")[1]


def test_an_extension_is_brought_to_its_parent(site):
    c10 = pytorch(site, "2.10.0", "12.8")
    module(site.env.site / "torchvision/_C.so", needs=[c10])
    install(site.env, "torchvision-0.23.0", "", "torch==2.8.0")
    assert advice(site, "extension-mismatch")[0] == "install torchvision==0.25.0"


def test_a_cpu_build_with_a_local_version_is_replaced_and_not_taken_for_the_same(site):
    pytorch(site, "2.10.0+cpu", None)
    assert advice(site, "cpu-only-build") == ["install torch===2.10.0"]


def test_a_cpu_build_of_the_same_version_is_written_over(site):
    pytorch(site, "2.10.0", None)
    assert advice(site, "cpu-only-build") == [
        "install --force-reinstall --no-deps torch==2.10.0 && install torch==2.10.0"
    ]


@pytest.mark.parametrize(
    "version, expected",
    [
        ("2.7.1+cu118", f"install --force-reinstall --no-deps --find-links {MAKERS}cu118/torch/ torch==2.7.1+cu118"),
        ("2.7.1+mine", "reinstall torch 2.7.1+mine in the way that it was first installed"),
    ],
)
def test_a_reinstall_keeps_the_build(site, version, expected):
    pytorch(site, version, "11.8")
    (site.env.site / "torch/version.py").unlink()
    assert advice(site, "installation-broken") == [expected]


def test_an_old_cuda_gets_numpy_1_and_wheels_that_exist(site):
    on(site, "470.256.02")
    (command,) = advice(site, "driver-too-old")[1:]
    assert {"tensorflow==2.14.1", "numpy<2", "nvidia-cudnn-cu11==8.*"} <= set(command.split())
    assert "uninstall" not in command


def test_wheels_that_another_framework_uses_are_not_overwritten(site):
    site.env.build_info(cuda_version="11.8", cudnn_version="8")
    site.env.record("tensorflow-2.19.1")
    site.env.record("nvidia_cusolver_cu11-11.4.1.48")
    for record in site.env.site.glob("nvidia_*_cu12*"):
        shutil.rmtree(record)
    for name in ("jax", "jaxlib"):
        install(site.env, f"{name}-0.4.30")
    on(site, "535.104.05")
    assert "overwrite nvidia-cusolver-cu11, which tensorflow uses" in advice(site, "cpu-only-build")[0]


def test_the_cudnn_that_comes_along_suits_the_card(site):
    for record in site.env.site.glob("*.dist-info"):
        shutil.rmtree(record)
    shutil.rmtree(site.env.package)
    for name in ("jax", "jaxlib"):
        install(site.env, f"{name}-0.10.2")
    on(site, "580.65.06", P100)
    assert advice(site, "cpu-only-build") == ["install jax[cuda12]==0.10.2 nvidia-cudnn-cu12==9.10.2.21"]


def test_a_release_whose_parts_are_not_out_is_passed_over(site):
    shutil.rmtree(site.env.package)
    for record in site.env.site.glob("*.dist-info"):
        shutil.rmtree(record)
    for name in ("jax", "jaxlib"):
        install(site.env, f"{name}-0.10.2")
    table = (Path(__file__).parents[2] / "knowledge/releases/jax-cuda12-plugin.toml").read_text()
    write(site.root / "data/releases/jax-cuda12-plugin.toml", table.partition('  { version = "0.10.2"')[0] + "]")
    site.variables["GPUPREP_KNOWLEDGE"] = site.root / "data"
    on(site, "535.104.05")
    assert advice(site, "cpu-only-build") == ["install jax[cuda12]==0.10.1"]


def test_no_build_for_the_card_is_said_so(site):
    site.env.build_info(cuda_compute_capabilities=["sm_80"])
    on(site, "580.65.06", RTX5090)
    assert re.match(
        "no build of TensorFlow .* suits this Python and these GPUs", advice(site, "gpu-arch-unsupported")[0]
    )


def test_a_compiler_that_is_there_is_not_installed_again(site):
    shutil.move(site.env.site / "nvidia/cuda_nvcc", site.env.site / "nvidia/cu12")
    assert "install" not in " ".join(advice(site, "xla-toolchain-missing"))


def test_wheels_of_two_cudas_are_no_fault_while_the_files_are_those_in_use(site):
    site.env.record("nvidia_cudnn_cu13-9.19.0.56")
    size = site.env.wheel_file("libcudnn.so.9").stat().st_size
    record = site.env.site / "nvidia_cudnn_cu12-9.3.0.75.dist-info/RECORD"
    write(record, f"nvidia/cudnn/lib/libcudnn.so.9,,{size}\n")
    assert site.ids() == []
    write(record, f"nvidia/cudnn/lib/libcudnn.so.9,,{size + 1}\n")
    assert advice(site, "mixed-cuda-packages") == ["install --force-reinstall --no-deps nvidia-cudnn-cu12==9.3.0.75"]


def test_a_sound_library_that_is_passed_over_is_not_installed_again(site):
    """PyTorch preloads cuSPARSE from the directory of the CUDA 12 wheel, which TensorFlow brings, before its own."""
    site.env.with_pytorch(cuda="13.2", search="$ORIGIN/../../nvidia/cu13/lib:$ORIGIN/../../nvidia/cuda_runtime/lib")
    own = library(site.env.site / "nvidia/cu13/lib/libcusparse.so.12")
    site.env.record("nvidia_cusparse-12.7.10.12")
    search = "-Wl,-rpath,$ORIGIN/../nvidia/cu13/lib"
    library(site.env.site / "torch/_C.cpython.so", "", search, needs=[own])
    preloads = [
        "def _preload_cuda_deps(required):",
        '    libraries = [("cusparse", "libcusparse.so.*[0-9]")]',
        "_preload_cuda_deps(required=False)",
        "# USE_RTLD_GLOBAL_WITH_LIBTORCH or",
    ]
    write(site.env.site / "torch/__init__.py", "\n".join(preloads))
    (line,) = advice(site, "library-shadowed")
    assert line.startswith(f"remove the package that holds {site.env.wheel_file('libcusparse.so.12')}")
    assert json.loads(site("fix", "--dry-run", "--json").stdout)["steps"] == []


def test_a_python_that_its_distributor_manages_gets_an_environment_on_top(site):
    user_site = site.root / "home/.local/lib/python3.11/site-packages"
    user_site.parent.mkdir(parents=True)
    site.env.wheel_file("libcufft.so.11").unlink()
    shutil.move(site.env.site, user_site)
    site.variables["PATH"] = "/usr/bin:/bin"
    marker = "/usr/lib/python3.11/EXTERNALLY-MANAGED"
    site.space.file(marker)
    (line,) = site.doctor()["findings"][0]["help"]
    assert "-m venv --system-site-packages gpu-env && gpu-env/bin/python -m pip install" in line
    assert "has no cure" in site("fix", "--yes").stderr


def with_condas_cpu_pytorch(site, manifest=None, text="", environment="default"):
    pytorch(site, "2.10.0", None)
    write(site.env.prefix / "conda-meta/pytorch-2.10.0-cpu_0.json", "{}")
    prefix = site.root / "work/.pixi/envs" / environment
    prefix.parent.mkdir(parents=True)
    site.env.prefix.rename(prefix)
    library(prefix / "lib/libunused.so")
    if manifest:
        write(site.root / "work" / manifest, text)
    site.variables["PATH"] = f"{prefix}/bin"
    on(site, "535.104.05")
    return prefix


@pytest.mark.parametrize("manifest, start", [(None, "conda install -p"), ("pixi.toml", "pixi add -m")])
def test_conda_packages_are_left_to_condas_solver(site, manifest, start):
    with_condas_cpu_pytorch(site, manifest)
    (command,) = advice(site, "cpu-only-build")
    assert start in command and command.endswith("pytorch * cuda12* cuda-version=12")


@pytest.mark.parametrize(
    "card, spec",
    [
        (A100, r"cuda\* cuda-version>=12\.\d,<14"),
        (RTX5090, r"cuda\* cuda-version>=12\.8,<14"),
        (V100, r"cuda12\* cuda-version=12"),
    ],
)
def test_conda_may_fall_back_to_the_cuda_before_the_newest(site, card, spec):
    with_condas_cpu_pytorch(site)
    on(site, "580.65.06", card)
    (command,) = advice(site, "cpu-only-build")
    assert re.search(rf"pytorch \* {spec}$", command)


@pytest.mark.parametrize(
    "driver, card, major",
    [
        ("535.104.05", A100, 12),
        ("580.65.06", V100, 12),
        ("470.82.01", A100, 11),
        ("470.82.01", RTX5090, None),
        ("580.65.06", A100, None),
    ],
)
def test_any_conda_package_is_moved_to_a_cuda_that_suits(site, driver, card, major):
    shutil.rmtree(site.env.package)
    runtime = library(site.env.prefix / "lib/libcudart.so.13")
    options = f"-Wl,-rpath,{runtime.parent}"
    path = module(site.env.site / "engine/_core.abi3.so", gpu_code("sm_80 sm_120"), options, needs=[runtime])
    files = [path, install(site.env, "engine-1.0")]
    record = {"depends": ["cuda-version >=13,<14"], "files": [str(one.relative_to(site.env.prefix)) for one in files]}
    record["files"].append(record["files"][1].replace("RECORD", "METADATA"))
    write(site.env.prefix / "conda-meta/engine-1.0-0.json", json.dumps(record))
    on(site, driver, card)
    lines = [line for finding in site.doctor()["findings"] for line in finding["help"] if "conda install" in line]
    expected = [f"engine cuda-version={major}`"] if major else []
    assert [line.partition("conda-forge ")[2] for line in lines] == expected


CUDA_FEATURE = '[feature.cuda.system-requirements]\ncuda = "12"\n'
DECLARE = "workspace system-requirements add {}cuda 12"


@pytest.mark.parametrize(
    "environment, tables, expected",
    [
        ("default", '[environments]\nother = ["cuda"]', [DECLARE.format(""), "add"]),
        ("gpu", CUDA_FEATURE + '[environments]\ngpu = ["cuda"]', ["add --feature cuda"]),
        ("gpu", "[environments]\ngpu = []", [DECLARE.format(""), "add"]),
        (
            "gpu",
            '[environments]\ncpu = ["test"]\ngpu = { features = ["test", "cuda"] }',
            [DECLARE.format("--feature cuda "), "add --feature cuda"],
        ),
        (
            "gpu",
            CUDA_FEATURE
            + '[feature.ml.target.linux-64.dependencies]\npytorch = "*"\n[environments]\ngpu = ["cuda", "ml"]',
            ["add --feature ml --platform linux-64"],
        ),
    ],
)
def test_one_of_several_pixi_environments_gets_the_requirement_and_is_installed(site, environment, tables, expected):
    prefix = with_condas_cpu_pytorch(
        site, "pixi.toml", f'[workspace]\nplatforms = ["linux-64"]\n{tables}\n', environment
    )
    write(prefix / "conda-meta/pixi", json.dumps({"pixi_version": "0.69.0"}))
    (line,) = advice(site, "cpu-only-build")
    line = line.replace(f" -m {site.root}/work/pixi.toml", "").replace(" pytorch * cuda12* cuda-version=12", "")
    assert line.split(" && ") == [f"pixi {command}" for command in [*expected, f"install -e {environment}"]]


EDIT = "platform edit -m MANIFEST {} --no-install --cuda 12"


@pytest.mark.parametrize(
    "version, platforms, expected",
    [
        ("0.70.2", '["linux-64"]', "system-requirements add -m MANIFEST cuda 12"),
        ("0.71.0", '["osx-arm64", "linux-64"]', EDIT.format("linux-64")),
        (None, '["linux-64"]', EDIT.format("linux-64")),
        ("0.76.0", '[{ name = "node", platform = "linux-64" }]', EDIT.format("node")),
        ("0.76.0", '[{ platform = "linux-64", cuda = "11.8" }]', EDIT.format("linux-64-cuda-11-8")),
        ("0.76.0", '[{ platform = "linux-64", cuda = "13" }]', EDIT.format("linux-64-cuda-13")),
        ("0.76.0", '["linux-64"]\n[system-requirements]\nlibc = "2.34"', EDIT.format("linux-64-glibc-2-34")),
        ("0.76.0", '[{ platform = "linux-64", cuda = { driver = "12.1" } }]', None),
        ("0.70.2", '["linux-64"]\n[system-requirements]\ncuda = "12.1"', None),
    ],
)
def test_pixi_is_told_of_cuda_with_the_command_that_its_version_has(site, version, platforms, expected):
    prefix = with_condas_cpu_pytorch(site, "pixi.toml", f"[workspace]\nplatforms = {platforms}\n")
    if version:
        write(prefix / "conda-meta/pixi", json.dumps({"pixi_version": version}))
    (line,) = advice(site, "cpu-only-build")
    *before, add = line.replace(str(site.root / "work/pixi.toml"), "MANIFEST").split(" && ")
    assert before == ([f"pixi workspace {expected}"] if expected else [])
    assert add.startswith("pixi add -m MANIFEST")


@pytest.mark.parametrize("pinned", [True, False])
def test_a_part_of_the_framework_that_a_project_pins_moves_with_it(site, pinned):
    shutil.rmtree(site.env.site)
    for name in ("jax", "jaxlib"):
        write(site.env.site / name / "__init__.py", "")
        write(site.env.site / name / "version.py", '_version = "0.4.20"\n')
        site.env.record(f"{name}-0.4.20")
    prefix = site.env.prefix.rename(site.root / ".venv")
    write(site.root / "poetry.lock", "")
    write(site.root / "pyproject.toml", '[tool.poetry.dependencies]\njax = "0.4.20"\n' + 'jaxlib = "0.4.20"\n' * pinned)
    (finding,) = site.doctor(prefix)["findings"]
    (command,) = [line for line in finding["help"] if "poetry" in line]
    (version,) = re.findall(r"jax\[cuda12\]==([\d.]+)", command)
    assert (f"jaxlib=={version}" in command, "jaxlib" in command) == (pinned, pinned)
