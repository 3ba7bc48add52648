"""The real uv, uvx, pipx, Poetry, conda, micromamba and pixi, with the miniature TensorFlow in their environments."""

import contextlib
import json
import os
import shutil
from pathlib import Path

import pytest

from cli.conftest import gpuprep  # noqa: F401
from lab import product, store
from miniature.fixtures import COUNT, bare_steps, site  # noqa: F401
from miniature.index import wheel
from miniature.layout import write
from sim.machine import A100, Machine

GPU = ["--backend", "gpu"]
PROJECT = '[project]\nname = "work"\nversion = "0"\nrequires-python = ">=3.9"\ndependencies = [{}]\n'


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    """A directory for PATH that has the runners, and no Python."""
    directory = tmp_path_factory.mktemp("tools")
    with contextlib.ExitStack() as stack:
        try:
            wheels, conda = (stack.enter_context(store.use(name)) / "bin" for name in ("runners", "conda-runners"))
            paths = [Path(store.tool(name)) for name in ("uv", "uvx", "micromamba")]
        except store.Unavailable as reason:
            pytest.skip(str(reason))
        for path in (*paths, wheels / "pipx", wheels / "poetry", conda / "pixi", conda / "conda"):
            (directory / path.name).symlink_to(path)
        yield directory


class Work:
    """A project's directory. Its TensorFlow, which is also a wheel, uses the CPU unless it is repaired."""

    def __init__(self, machine, tools):
        self.site, self.path = machine, machine.root / "work"
        write(self.path / "train.py", COUNT)
        machine.env.link_core(unreached=["libcusolver.so.11"])
        packages = machine.env.site
        files = [path for path in packages.rglob("*") if path.is_file() and ".dist-info" not in str(path)]
        self.wheels = machine.root / "wheels"
        wheel(self.wheels, "tensorflow", "2.19.1", {str(f.relative_to(packages)): f.read_bytes() for f in files})
        machine.variables |= {"PATH": f"{tools}:/usr/bin:/bin", "UV_FIND_LINKS": self.wheels, "UV_OFFLINE": "1"}

    def __call__(self, *arguments):
        return self.site(*arguments, cwd=self.path)

    def shell(self, line):
        return self.site(prefix=["sh", "-c", line], cwd=self.path, check=True).stdout

    def doctor(self, line):
        return self.site.doctor("--", *line.split(), cwd=self.path)

    def files(self):
        return {path: path.lstat().st_mtime_ns for path in self.path.rglob("*") if not path.is_dir()}

    def assert_seen_through(self, line, prefix):
        assert self.shell(line).split()[-1] == "0"
        before, report = self.files(), self.doctor(line)
        assert Path(report["python"]).parents[1].resolve() == prefix.resolve()
        assert ([one["id"] for one in report["findings"]], self.files()) == (["library-not-on-path"], before)
        done = self("run", *GPU, "--", *line.split())
        assert done.stdout.split()[-1:] == ["2"], done.stderr

    def assert_not_judged(self, line):
        before, report = self.files(), self.doctor(line)
        assert (report["status"], report["python"], self.files()) == (3, None, before)

    def as_conda(self, prefix):
        shutil.copytree(self.site.env.prefix, prefix, symlinks=True, dirs_exist_ok=True)
        write(prefix / "conda-meta/history", "")
        return prefix


@pytest.fixture
def work(site, tools):  # noqa: F811
    return Work(site, tools)


class TestUv:
    @pytest.fixture
    def synced(self, work):
        write(work.path / "pyproject.toml", PROJECT.format('"tensorflow"'))
        work.shell("uv sync")
        return work

    @pytest.mark.parametrize(
        "line",
        [
            "uv run train.py",
            "uv run python train.py",
            "uv -q run --frozen -m train",
            "timeout 60 uv run --no-sync -- nice python train.py",
            "env -C / uv run --directory {} train.py",
        ],
    )
    def test_run(self, synced, line):
        synced.assert_seen_through(line.format(synced.path), synced.path / ".venv")

    def test_its_env_file_counts_and_does_not_undo_the_repair(self, synced):
        write(synced.path / ".env", "CUDA_VISIBLE_DEVICES=1\n")
        assert synced("run", "--", "uv", "run", "--env-file", ".env", "-m", "train").stdout == "1\n"
        assert synced.doctor("uv run --env-file .env train.py")["variables"]["CUDA_VISIBLE_DEVICES"] == "1"

    def test_outside_a_project(self, work):
        work.site.env.prefix.rename(work.path / ".venv")
        work.assert_seen_through("uv run train.py", work.path / ".venv")

    @pytest.mark.parametrize("state", ["absent", "outdated", "with"])
    def test_an_environment_that_it_will_change_is_judged_afterwards(self, work, state):
        write(work.path / "pyproject.toml", PROJECT.format(""))
        if state != "absent":
            work.shell("uv sync")
        if state != "with":
            write(work.path / "pyproject.toml", PROJECT.format('"tensorflow"'))
        line = "uv run --with tensorflow train.py" if state == "with" else "uv run train.py"
        work.assert_not_judged(line)
        assert "nothing was checked" in work("run", "--dry-run", "--", *line.split()).stderr
        assert work("run", *GPU, "--devices", "0", *line.split()).stdout == "1\n"

    def test_a_broken_environment_that_it_will_mend_is_not_refused(self, synced):
        for path in list(synced.path.glob(".venv/lib/*/site-packages/nvidia")):
            shutil.rmtree(path)
        assert synced("run", "--", "uv", "run", "train.py").returncode == 125
        assert synced("run", "--", "uv", "run", "--reinstall", "train.py").stdout == "2\n"

    def test_a_script_with_its_own_dependencies(self, work):
        write(work.path / "train.py", f'# /// script\n# dependencies = ["tensorflow"]\n# ///\n{COUNT}\n')
        work.assert_not_judged("uv run train.py")
        assert "nothing was checked" in work("run", "--", "uv", "run", "train.py").stderr
        python = work.shell("uv python find --script train.py").strip()
        work.assert_seen_through("uv run train.py", Path(python).parents[1])


@pytest.mark.parametrize("tool", ["uvx --from {} gpuprep", "pipx run --spec {} gpuprep"])
def test_gpupreps_own_tool_environment_never_counts(work, tool):
    # With a framework of its own, which a search for one would find first.
    files = {"gpuprep-0.data/scripts/gpuprep": product.executable().read_bytes(), "torch/__init__.py": b""}
    own = tool.format(wheel(work.wheels, "gpuprep", "0", files))
    work.site.variables["PIPX_DEFAULT_BACKEND"] = "uv"
    work.site.env.prefix.rename(work.path / ".venv")
    assert json.loads(work.shell(f"{own} doctor --json || true"))["python"] == f"{work.path}/.venv/bin/python"
    assert work.shell(f"PATH={work.path}/.venv/bin:$PATH {own} run -- python train.py") == "2\n"


@pytest.mark.parametrize("runner", ["micromamba run -n ml", "micromamba run --prefix={}", "conda run -p {}"])
def test_conda_run_with_an_activation_script_that_sets_the_search_path(work, runner):
    work.site.variables["MAMBA_ROOT_PREFIX"] = work.site.root / "mamba"
    prefix = work.as_conda(work.site.root / "mamba/envs/ml")
    driver = work.site.machine.environment({})["LD_LIBRARY_PATH"]
    write(prefix / "etc/conda/activate.d/cuda.sh", f"echo activating\nexport LD_LIBRARY_PATH={driver}:/mine\n")
    work.assert_seen_through(f"{runner.format(prefix)} python train.py", prefix)


def test_a_conda_environment_that_is_not_there_is_not_checked(work):
    report = work.doctor("micromamba run -n absent python train.py")
    assert (report["status"], report["python"]) == (3, None)


def test_pixi(work):
    platform = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}[os.uname().machine]
    manifest = f'[workspace]\nchannels = []\nplatforms = ["{platform}"]\n[tasks]\ntrain = "python train.py"\n'
    write(work.path / "pixi.toml", manifest)
    work.assert_not_judged("pixi run python train.py")
    work.shell("pixi install")
    prefix = work.as_conda(work.path / ".pixi/envs/default")
    work.assert_seen_through("pixi run python train.py", prefix)
    done = work("run", *GPU, "--", "pixi", "run", "train")
    assert (done.stdout, f"examined {prefix}/bin/python" in done.stderr) == ("2\n", True)

    write(work.path / "pixi.toml", manifest + 'other = "true"\n')
    assert work.doctor("pixi run python train.py")["python"] == f"{prefix}/bin/python"
    record = write(prefix / "conda-meta/unwanted-1.0-0.json", "{}")
    work.assert_not_judged("pixi run python train.py")
    record.unlink()
    (work.path / "pixi.lock").unlink()
    work.assert_not_judged("pixi run python train.py")
    assert work("run", *GPU, "--", "pixi", "run", "python", "train.py").stdout == "2\n"
    assert work.doctor("pixi run python train.py")["python"] == f"{prefix}/bin/python"


def test_pixi_accepts_the_advised_declaration_of_cuda(work):
    platform = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}[os.uname().machine]
    manifest = write(work.path / "pixi.toml", f'[workspace]\nchannels = []\nplatforms = ["{platform}"]\n')
    work.shell("pixi install")
    shutil.rmtree(work.site.env.package)
    work.site.env.with_pytorch(cuda=None)
    prefix = work.as_conda(work.path / ".pixi/envs/default")
    write(prefix / "conda-meta/pytorch-2.10.0-cpu_0.json", "{}")
    work.site.machine = Machine([A100], driver_version="535.104.05")

    def commands():
        findings = work.site.doctor("--python", prefix, "--framework", "pytorch")["findings"]
        (line,) = (line for one in findings if one["id"] == "cpu-only-build" for line in one["help"])
        return line.split("`")[1].split(" && ")

    declaration, add = commands()
    work.shell(declaration)
    assert 'cuda = "12"' in manifest.read_text()
    assert commands() == [add]


def test_poetry(work):
    write(work.path / "pyproject.toml", PROJECT.format(""))
    work.assert_not_judged("poetry run python train.py")
    work.site.env.prefix.rename(work.path / ".venv")
    work.assert_seen_through("poetry run python train.py", work.path / ".venv")
