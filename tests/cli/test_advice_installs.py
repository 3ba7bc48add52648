"""The printed commands, run with the real pip, uv and Poetry against indexes on loopback.

PyTorch's real index also has old copies of ordinary packages. The one here has an older and a newer `requests`.
"""

import re
import shutil
import sys

import pytest
import tomllib

from miniature.fixtures import COUNT
from miniature.index import files_of, served
from miniature.layout import write
from miniature.shop import TORCH, Shop
from sim.machine import A100, Machine

STANDARD = '[project]\nname = "w"\nversion = "0"\nrequires-python = ">=3.9"\ndependencies = {}\n'
CURED = "12.6 2.11.0+cu126"
PYTHON = f"3.{sys.version_info.minor}"
LINUX, MAC = "sys_platform == 'linux'", "sys_platform == 'darwin'"


class Work(Shop):
    """A shop whose project has the manifest that a test writes."""

    def __init__(self, site, tool, address):
        super().__init__(site, tool, address)
        self.offer("requests", "2.32", {"requests.py": b"version = 2.32"})

    def offer_too_new_pytorch(self):
        self.offer_pytorch("2.10.0", "12.8", "0.25.0")
        self.offer_pytorch("2.11.0", "13.0", "0.26.0")
        self.offer_pytorch("2.11.0+cu126", "12.6", "0.26.0+cu126")
        for version in ("2.28", "2.99"):
            self.offer("requests", f"{version}+cu126", {"requests.py": f"version = {version}".encode()})
        self.site.machine = Machine([A100], driver_version="535.104.05")

    def declare(self, text, options=""):
        """Writes the manifest, and installs what it requires."""
        if self.tool == "poetry":
            if "package-mode" not in text:
                text += "[tool.poetry]\npackage-mode = false\n"
            text += f'[[tool.poetry.source]]\nname = "default"\nurl = "{self.address}/default"\npriority = "primary"\n'
        write(self.manifest, text)
        self.shell(f"{'poetry install' if self.tool == 'poetry' else 'uv sync'} {options}")

    def with_dependencies(self, *requirements):
        if self.tool in ("pip", "uv"):
            self.install(*requirements)
        else:
            self.declare(STANDARD.format(list(requirements)))

    def helps(self, *target):
        return [line for one in self.site.doctor(*target, cwd=self.project)["findings"] for line in one["help"]]

    def commands(self, *target):
        return [found[1] for line in self.helps(*target) if (found := re.search(r": `(.*)`$", line))]

    def after_sync(self, code, options=""):
        """The lock file must agree with the manifest, and a sync must keep the cure."""
        start = {
            "project": f"uv sync -q --locked {options} && uv run --no-sync ",
            "poetry": f"poetry sync -q {options} && poetry run ",
        }
        return self.shell(f'{start.get(self.tool, "")}python -c "{code}"')

    def document(self):
        return tomllib.loads(self.manifest.read_text())

    def still_has(self, text):
        """Whether the lines are there in their order. uv may put the default index between them."""
        lines = iter(self.manifest.read_text().splitlines())
        return all(line in lines for line in text.splitlines())


@pytest.fixture
def work(site, request):
    with served(site.root / "indexes") as address:
        yield Work(site, request.param, address)


def tools(*names):
    return pytest.mark.parametrize("work", names, indirect=True)


def legacy(*lines):
    """A manifest with Poetry's own table of dependencies, and no [project]."""
    return "\n".join(
        ["[tool.poetry]", "package-mode = false", "[tool.poetry.dependencies]", 'python = "^3.9"', *lines, ""]
    )


@tools("pip", "uv", "project", "poetry")
def test_pytorchs_index_serves_only_pytorchs_packages(work):
    work.offer_too_new_pytorch()
    work.offer("filelock", "3.0", {"filelock.py": b"version = 3.0"})
    work.offer("filelock", "9.0+cu126", {"filelock.py": b"version = 9.0"})
    files = {"torchvision/__init__.py": b"built_for = '2.11.0+cu126'"}
    work.offer("torchvision", "0.26.0+cu126", files, ["torch==2.11.0", "filelock", "requests"])
    work.with_dependencies("torch", "torchvision", "requests")
    work.shell(work.commands()[0])
    versions = "; import requests, filelock; print(requests.version, filelock.version)"
    assert work.after_sync(TORCH + versions) == f"{CURED}\n2.32 3.0"
    if work.tool in ("project", "poetry"):
        work.shell("uv lock --upgrade" if work.tool == "project" else "poetry update --lock")
        assert work.after_sync(TORCH + versions) == f"{CURED}\n2.32 3.0"


@tools("project", "poetry")
def test_after_an_unreachable_index_the_other_command_still_works(work):
    work.offer_too_new_pytorch()
    work.with_dependencies("torch", "torchvision")
    shutil.rmtree(work.site.root / "indexes/cu126")
    first, second = work.commands()
    work.shell(f"! ({first})")
    work.shell(second)
    assert work.after_sync(TORCH) == "12.8 2.10.0"


@tools("project", "poetry")
def test_a_requirement_keeps_its_marker_and_its_group(work):
    work.offer_too_new_pytorch()
    group = [f"torch; {LINUX}", f"torchvision; {LINUX}"]
    work.declare(STANDARD.format([]) + f"[dependency-groups]\ndev = {group}\n")
    work.shell(work.commands()[0])
    assert work.after_sync(TORCH) == CURED
    assert work.document()["project"]["dependencies"] == []
    written = [re.sub(r"[ ()]", "", one).replace('"', "'") for one in work.document()["dependency-groups"]["dev"]]
    assert written == [f"{pin};sys_platform=='linux'" for pin in ("torch==2.11.0+cu126", "torchvision==0.26.0+cu126")]


@tools("project")
def test_another_platform_keeps_its_requirement_and_the_default_index(work):
    work.offer_too_new_pytorch()
    work.with_dependencies(f"torch==2.10.0; {MAC}", f"torch>=2.11; {LINUX}", f"torchvision; {LINUX}")
    work.shell(work.commands()[0])
    assert work.after_sync(TORCH) == CURED
    for_mac = work.shell("uv tree --frozen --python-platform macos")
    assert re.findall(r"torch v(\S+)", for_mac) == ["2.10.0"]


def uv_sources(work, marker, index):
    source = f'[{{ index = "mine", marker = "{marker}" }}]'
    return (
        f"[tool.uv.sources]\ntorch = {source}\ntorchvision = {source}  # Mine.\n"
        f'[[tool.uv.index]]\nname = "mine"\nurl = "{work.address}/{index}"\nexplicit = true\n'
    )


@tools("project")
def test_sources_for_other_platforms_stay_and_the_default_index_cures(work):
    work.offer_too_new_pytorch()
    shutil.copytree(work.site.root / "indexes/default", work.site.root / "indexes/mine")
    sources = uv_sources(work, MAC, "mine")
    work.declare(STANDARD.format(["torch", "torchvision"]) + sources)
    assert "chooses the source of torch itself" in work.helps()[1]
    assert work.fix("--yes")["outcome"] == "changed"
    assert work.after_sync(TORCH) == "12.8 2.10.0"
    assert work.still_has(sources)


@tools("project", "poetry")
def test_a_source_for_this_platform_is_left_to_the_user(work):
    work.offer_too_new_pytorch()
    work.offer_pytorch("2.11.0+cu130", "13.0", "0.26.0+cu130")
    if work.tool == "project":
        work.declare(STANDARD.format(["torch", "torchvision"]) + uv_sources(work, LINUX, "cu130"))
    else:
        source = f'[[tool.poetry.source]]\nname = "mine"\nurl = "{work.address}/cu130"\npriority = "explicit"'
        work.declare(legacy('torch = { version = "*", source = "mine" }', source))
    before = work.state()
    assert work.commands() == []
    assert re.search(r"edit \S+pyproject.toml.* require torch==2.11.0\+cu126", work.helps()[1])
    assert work.fix("--yes", status=1)["outcome"] == "unchanged"
    assert work.state() == before


@tools("project")
def test_a_source_that_already_names_the_index_is_used_as_it_is(work):
    work.offer_too_new_pytorch()
    work.with_dependencies("torch", "torchvision")
    sources = uv_sources(work, LINUX, "cu126")
    write(work.manifest, STANDARD.format([f"torch; {LINUX}", f"torchvision; {LINUX}"]) + sources)
    work.shell(work.commands()[0])
    assert work.after_sync(TORCH) == CURED
    assert work.still_has(sources)


@tools("project")
def test_nothing_is_appended_to_an_inline_table(work):
    work.offer_too_new_pytorch()
    work.declare(STANDARD.format(["torch", "torchvision"]) + "[tool.uv]\nindex = []\n")
    (command,) = work.commands()
    assert "inline table" in work.helps()[1] and "torch==2.10.0" in command


@tools("poetry")
def test_poetrys_own_table_of_dependencies_keeps_the_cure(work):
    work.offer_too_new_pytorch()
    work.declare(legacy('torch = "^2.11"', 'torchvision = "*"', 'requests = "*"'))
    work.shell(work.commands()[0])
    assert work.after_sync(TORCH + "; import requests; print(requests.version)") == f"{CURED}\n2.32"


@tools("poetry")
@pytest.mark.parametrize(
    "entry",
    [
        '{ version = "*", python = ">=3.9" }',
        f'{{ version = "*", markers = "{MAC}" }}',
        '[{ version = "2.11.0", platform = "linux" }, { version = "2.10.0", platform = "darwin" }]',
    ],
)
def test_conditions_that_poetry_would_drop_are_left_to_the_user(work, entry):
    work.offer_too_new_pytorch()
    work.declare(legacy(f"torch = {entry}"))
    work.shell("python -m pip install torch")
    assert work.commands() == []
    assert "conditions on torch" in work.helps()[1]


@tools("poetry")
def test_poetry_adds_the_cuda_wheels(work):
    work.offer_tensorflow()
    work.with_dependencies("tensorflow")
    work.shell(work.commands()[0])
    assert work.after_sync(COUNT) == "2"


@tools("poetry")
def test_poetry_swaps_a_cpu_distribution(work):
    work.offer_tensorflow("tensorflow-cpu", "2.18.0", cuda=False)
    work.offer_tensorflow()
    work.declare(legacy('tensorflow-cpu = "*"'))
    work.shell(work.commands()[0])
    assert work.after_sync(COUNT) == "2"
    assert "tensorflow-cpu" not in work.manifest.read_text()


@tools("poetry")
def test_a_damaged_package_of_a_poetry_project_is_written_again(work):
    work.offer_pytorch("2.10.0", "12.8", "0.25.0")
    work.with_dependencies("torch", "torchvision")
    (work.site.env.site / "torch/version.py").unlink()
    before = work.manifest.read_text()
    work.shell(work.commands()[0])
    assert (work.after_sync(TORCH), work.manifest.read_text()) == ("12.8 2.10.0", before)


@tools("poetry")
def test_poetry_replaces_a_cpu_build_of_the_same_release(work):
    work.offer_pytorch("2.10.0", "12.8", "0.25.0")
    work.with_dependencies("torch", "torchvision")
    work.model.with_pytorch(cuda=None)
    work.offer("torch", "2.10.0+cpu", files_of(work.model.site / "torch", work.model.site))
    work.shell(f"python -m pip install --find-links {work.address}/cpu/torch/ torch==2.10.0+cpu")
    work.shell(work.commands()[0])
    assert work.after_sync(TORCH) == "12.8 2.10.0"


@tools("poetry")
def test_an_environment_in_poetrys_cache_is_known_by_its_name(work):
    work.offer_too_new_pytorch()
    shutil.rmtree(work.site.env.prefix)
    work.with_dependencies("torch", "torchvision")
    python = work.shell("poetry env info --executable")
    assert not python.startswith(str(work.project))
    other = write(work.site.root / "other/poetry.lock", "").parent
    write(other / "pyproject.toml", STANDARD.format([]))
    (work.project / "src").mkdir()

    def advises_poetry(directory, *target):
        return f"poetry -C {work.project} add" in str(work.site.doctor(*target, cwd=directory)["findings"])

    assert advises_poetry(work.project / "src", "--python", python)
    assert advises_poetry(other, "--", "poetry", "-C", work.project, "run", "python")
    assert advises_poetry(other, "--", "poetry", "-P", work.project, "run", "python")
    assert not advises_poetry(other, "--python", python)
    work.shell(work.commands("--", "poetry", "run", "python")[0])
    assert work.after_sync(TORCH) == CURED


@tools("poetry")
def test_a_cached_environment_is_known_from_anywhere_once_the_project_is_installed_in_it(work):
    work.offer_too_new_pytorch()
    shutil.rmtree(work.site.env.prefix)
    write(work.project / "w/__init__.py", "")
    work.declare(STANDARD.format(["torch"]) + "[tool.poetry]\npackage-mode = true\n")
    report = work.site.doctor("--python", work.shell("poetry env info --executable"), cwd="/")
    assert f"poetry -C {work.project} add" in str(report["findings"])


@tools("poetry")
@pytest.mark.parametrize("setting", [None, "variable", "file"])
def test_a_projects_directory_stands_for_its_environment_in_poetrys_cache(work, setting):
    work.offer_too_new_pytorch()
    shutil.rmtree(work.site.env.prefix)
    if setting == "variable":
        work.site.variables["POETRY_CACHE_DIR"] = work.site.root / "elsewhere"
    elif setting == "file":
        work.shell("poetry config virtualenvs.path '{cache-dir}/mine'")
    work.with_dependencies("torch", "torchvision")
    python = work.shell("poetry env info --executable")
    (work.project / "src").mkdir()
    for directory, *target in [(work.project / "src",), (work.project, "."), ("/", work.project)]:
        report = work.site.doctor(*target, cwd=directory)
        assert report["python"] == python
        assert f"poetry -C {work.project} add" in str(report["findings"])
    other = write(work.site.root / "other/poetry.lock", "").parent
    shutil.copy(work.manifest, other)
    assert work.site.doctor(cwd=other)["python"] != python
    if setting is None:
        assert work.fix("--yes")["outcome"] == "changed"
        assert work.after_sync(TORCH) == CURED


@tools("project")
@pytest.mark.parametrize("also_in_gpu", [False, True])
def test_an_extra_that_only_offers_the_cpu_build_is_not_edited(work, also_in_gpu):
    work.offer_tensorflow("tensorflow-cpu", "2.18.0", cuda=False)
    work.offer_tensorflow()
    cpu = ["tensorflow-cpu"]
    extras = f"[project.optional-dependencies]\ncpu = {cpu}\ndev = {cpu}\ngpu = {['tensorflow'] + cpu * also_in_gpu}\n"
    work.declare(STANDARD.format([]) + extras, "--extra gpu --extra dev")
    work.shell("uv pip install --force-reinstall tensorflow-cpu")
    assert work.fix("--yes")["outcome"] == "changed"
    assert work.shell(f'python -c "{COUNT}"') == work.after_sync(COUNT, "--extra gpu") == "2"
    project = work.document()["project"]
    assert project["dependencies"] == []
    assert project["optional-dependencies"] == {"cpu": cpu, "dev": cpu, "gpu": ["tensorflow[and-cuda]==2.19.1"]}


@tools("project", "poetry")
def test_a_cpu_distribution_is_swapped_within_its_group(work):
    work.offer_tensorflow("tensorflow-cpu", "2.18.0", cuda=False)
    work.offer_tensorflow()
    work.declare(STANDARD.format([]) + '[dependency-groups]\ndev = ["tensorflow-cpu"]\n')
    work.shell(work.commands()[0])
    assert work.after_sync(COUNT) == "2"
    assert work.document()["project"]["dependencies"] == []
    assert [re.sub(r"[ ()]", "", one) for one in work.document()["dependency-groups"]["dev"]] == [
        "tensorflow[and-cuda]==2.19.1"
    ]


def with_a_release_for_newer_pythons(work):
    work.offer_pytorch("2.10.0", "12.8", "0.25.0", python=f">={PYTHON}")
    work.offer_pytorch("2.11.0", "13.0", "0.26.0")
    work.site.machine = Machine([A100], driver_version="535.104.05")


@tools("project", "poetry")
@pytest.mark.parametrize("least, expected", [("3.9", "2.9.0"), (PYTHON, "2.10.0")])
def test_the_nearest_release_for_all_of_the_projects_pythons_wins(work, least, expected):
    with_a_release_for_newer_pythons(work)
    work.offer_pytorch("2.9.0", "12.8", "0.24.0", python=">=3.9")
    work.declare(STANDARD.format(["torch"]).replace("3.9", least))
    work.shell(work.commands()[0])
    assert work.after_sync("import torch.version as v; print(v.__version__)") == expected


@pytest.mark.parametrize(
    "work, own_table", [("project", False), ("poetry", False), ("poetry", True)], indirect=["work"]
)
def test_a_release_for_only_some_of_the_projects_pythons_gets_a_marker(work, own_table):
    with_a_release_for_newer_pythons(work)
    work.declare(legacy('torch = "*"') if own_table else STANDARD.format(["torch"]))
    assert "torch==2.10.0; python_version >= " in work.commands()[0]
    assert work.fix("--yes")["outcome"] == "changed"
    assert work.after_sync("import torch.version as v; print(v.__version__)") == "2.10.0"


@tools("project")
def test_a_bound_that_uv_would_keep_beside_the_marker_is_left_to_the_user(work):
    with_a_release_for_newer_pythons(work)
    work.with_dependencies("torch>=2.11")
    assert work.commands() == []
    assert "allows Pythons that the new release of torch does not support" in work.helps()[1]
