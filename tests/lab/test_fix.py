"""`gpuprep fix` on real releases and with the real tools."""

import shutil
import subprocess

import pytest

from lab import changes, fixing, judge, product, store
from lab.environments import Environment
from lab.test_library import lend_jupyter
from miniature.index import contents
from miniature.layout import Miniature, write

COUNT = "import tensorflow as tf; print(len(tf.config.list_physical_devices('GPU')))"
KERNEL = """
import sys, nbclient, nbformat
from traitlets.config import Config
notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(sys.argv[1])])
nbclient.NotebookClient(notebook, config=Config({"KernelManager": {"transport": "ipc"}}), startup_timeout=200).execute()
print(*(output.text for output in notebook.cells[0].outputs if output.name == "stdout"))
"""
PROJECT = '[project]\nname = "work"\nversion = "0"\nrequires-python = "==3.11.*"\ndependencies = ["{}"]\n'


def project_files(folder):
    return {path.name: (path.stat().st_mode, path.read_bytes()) for path in folder.glob("pixi.*")}


def output(scene, *command):
    done = fixing.with_installers(scene, command)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout.strip()


@pytest.mark.large
@pytest.mark.parametrize("version", ["2.16.1", "2.21.0"])
def test_tensorflow_as_pip_leaves_it_gets_its_gpus_with_no_wrapper(stage, version):
    scene = stage(Environment(f"tf{version}-pip", "pip", (f"tensorflow[and-cuda]=={version}",)), whole=True)
    lend_jupyter(scene)
    before = contents(scene.prefix)
    assert output(scene, "python", "-c", COUNT) == "0"
    done = fixing.fix(scene, "--yes")
    assert (done["status"], [step["kind"] for step in done["steps"]], done["report"]["findings"]) == (0, ["paths"], [])
    shutil.rmtree(scene.root / "home/.cache")
    assert output(scene, "python", "-c", COUNT) == "2"
    assert output(scene, "python", "-c", KERNEL, COUNT) == "2"
    assert output(scene, "uv", "run", "--no-project", "--python", scene.program, "python", "-c", COUNT) == "2"
    scene.variables["PYTHONDONTWRITEBYTECODE"] = "1"
    answer = judge.ask(scene, "tensorflow")
    assert (answer.verdict, answer.compiled) == ("gpu", True), answer
    assert fixing.fix(scene, "--undo")["outcome"] == "undone"
    assert contents(scene.prefix) == before


@pytest.mark.cases(keep=lambda environment, case: case.name == "as-installed" and not environment.reaches_libraries)
def test_each_framework_that_misses_its_own_wheels(stage, environment, case):
    if environment.installer == "nvcc":
        assert (
            "no Python environment"
            in stage(environment).run([product.executable(), "fix", "--python=/bin/true"]).stderr
        )
        return
    scene = stage(environment, whole=True)
    assert fixing.fix(scene, "--yes", "--no-install")["status"] == 0
    assert judge.ask(scene, environment.frameworks[0]).verdict == "gpu"


@pytest.mark.large
@pytest.mark.parametrize("how", ["printed", "fix"])
def test_a_uv_project_keeps_the_cure_through_its_next_sync(stage, how):
    scene = stage(Environment("empty", "uv", ("numpy",), ("onnxruntime",), cuda=13), whole=True)
    project = scene.folder("home")
    (project / "pyproject.toml").write_text(PROJECT.format("onnxruntime==1.32.0"))
    output(scene, "uv", "sync", "--python", scene.program.resolve())
    scene.prefix = project / ".venv"
    if how == "printed":
        output(scene, "sh", "-c", fixing.printed_commands(product.doctor(scene)[1])[0])
    done = fixing.fix(scene, "--yes")
    assert done["status"] == 0, done["log"]
    output(scene, "uv", "sync")
    assert judge.ask(scene, "onnxruntime").verdict == "gpu"
    assert '"onnxruntime==' not in (project / "pyproject.toml").read_text()


@pytest.mark.large
@pytest.mark.parametrize("tool", ["pixi", "micromamba", "conda"])
def test_a_conda_package_is_installed_by_the_environments_own_tool(stage, tool):
    """ONNX Runtime 1.18's wheel cannot be imported beside NumPy 2."""
    scene = stage(Environment("empty", "uv", ("numpy",), ("onnxruntime",), cuda=13), whole=True)
    home = scene.folder("home")
    scene.variables["PATH"] = f"{scene.held.enter_context(store.use('conda-runners'))}/bin:/usr/bin:/bin"
    scene.variables["PIXI_HOME"] = str(scene.root / "pixi")
    packages = ["python=3.11", "numpy>=2", "pip"]
    if tool == "pixi":
        output(scene, "pixi", "init", "--channel", "conda-forge")
        # pixi would ask a server of its own which wheels conda's packages stand for.
        (home / "map.json").write_text('{"numpy": "numpy"}')
        mapped = '[workspace]\nconda-pypi-map = { conda-forge = "map.json" }'
        (home / "pixi.toml").write_text((home / "pixi.toml").read_text().replace("[workspace]", mapped))
        output(scene, "pixi", "add", *packages)
        output(scene, "pixi", "add", "--pypi", "onnxruntime==1.18.0")
        scene.prefix = home / ".pixi/envs/default"
    else:
        scene.prefix = home / "conda"
        (home / ".condarc").write_text("channels: [conda-forge]\nalways_yes: true\n")
        output(scene, tool, "create", "-p", scene.prefix, "-c", "conda-forge", *packages)
        output(scene, scene.program, "-m", "pip", "install", "--no-compile", "onnxruntime==1.18.0")
    scene.machine = scene.machine.but(gpus=[], driver=None)
    scene.kernel_driver, scene._namespace = False, None
    scene.mounts.clear()
    shutil.rmtree(scene.root / "stage")
    before = contents(scene.prefix), project_files(home)
    assert f"{tool} " in fixing.printed_commands(product.doctor(scene)[1])[0]
    done = fixing.fix(scene, "--yes")
    assert (done["status"], done["outcome"]) == (0, "changed"), done["log"]
    (numpy,) = [one for one in done["steps"][0]["packages"] if one["name"] == "numpy"]
    assert (numpy["conda"], numpy["from"][:2], numpy["to"][:2]) == (True, "2.", "1.")
    assert numpy["download_bytes"] is not None
    assert fixing.fix(scene, "--undo")["undone"][0]["kept"] == []
    assert (contents(scene.prefix), project_files(home)) == before

    # The session drops just as the tool ends, and the user goes on working in the environment.
    real = output(scene, "sh", "-c", f"command -v {tool}")
    dying = f'#!/bin/sh\n{real} "$@" || exit\ncase "$*" in *--dry-run*|*--no-install*) ;; *) kill -KILL 0;; esac\n'
    write(scene.root / "dying" / tool, dying, 0o755)
    script = f"PATH={scene.root}/dying:$PATH setsid -w {product.executable()} fix --yes --python {scene.program}"
    assert fixing.with_installers(scene, ["sh", "-c", script]).returncode != 0
    mine = write(scene.prefix / "lib/libmine.so", "mine")
    (undone,) = fixing.fix(scene, "--undo")["undone"]
    kept = {item["what"] for item in undone["kept"]}
    assert kept <= {f"{scene.prefix}/conda-meta/history"}
    assert {path for path, _ in contents(scene.prefix).items() ^ before[0].items()} == {str(mine), *kept}
    assert project_files(home) == before[1]
    if tool == "micromamba":
        # It is killed in the middle of linking the new NumPy, when no record lists those files yet.
        midway = "strace -f -o /dev/null -e trace=link -e inject=link:signal=KILL:when=400"
        dying = f'#!/bin/sh\ncase "$*" in *--dry-run*) exec {real} "$@";; esac\nexec {midway} {real} "$@"\n'
        write(scene.root / "dying" / tool, dying, 0o755)
        whole = contents(scene.prefix)
        assert "apart from what is listed" in fixing.with_installers(scene, ["sh", "-c", script]).stderr
        left = {path for path, _ in contents(scene.prefix).items() ^ whole.items() if "/.gpuprep" not in path}
        assert left == set()
    fixing.fix(scene, "--yes")
    output(scene, *["pixi", "run"] * (tool == "pixi"), scene.program, "-c", "import onnxruntime")
    assert subprocess.run([scene.program, "-c", "import numpy; assert numpy.__version__ < '2'"]).returncode == 0


@pytest.mark.large
def test_condas_cupy_for_a_cuda_that_is_too_new_is_replaced(stage):
    """The metadata of CuPy 13.4 forbids the NumPy that its conda recipe allows."""
    scene = stage(
        Environment("empty", "uv", ("numpy",), ("onnxruntime",), cuda=13), [changes.driver("535.104.05")], whole=True
    )
    scene.variables["PATH"] = f"{scene.held.enter_context(store.use('conda-runners'))}/bin:/usr/bin:/bin"
    scene.prefix = scene.folder("home") / "conda"
    packages = ["python=3.11", "cupy-core", "cuda-nvrtc", "cuda-version=13"]
    create = ["micromamba", "create", "-y", "-p", scene.prefix, "-c", "conda-forge", *packages]
    output(scene, "env", "CONDA_OVERRIDE_CUDA=13.0", *create)
    done = fixing.fix(scene, "--yes")
    assert (done["status"], done["outcome"]) == (0, "changed"), done["log"]
    (cuda,) = [one for one in done["steps"][0]["packages"] if one["name"] == "cuda-version"]
    assert (cuda["from"][:3], cuda["to"][:3]) == ("13.", "12.")


WORKSPACE = """[workspace]
channels = ["conda-forge"]
platforms = ["linux-64"]
conda-pypi-map = { conda-forge = "map.json" }
[dependencies]
python = "3.11.*"
[feature.model.target.linux-64.dependencies]
numpy = ">=2"
[feature.model.pypi-dependencies]
onnxruntime = "==1.18.0"
[environments]
work = ["model"]
"""


@pytest.mark.large
def test_one_of_a_pixi_workspaces_environments_is_cured(stage):
    scene = stage(Environment("empty", "uv", ("numpy",), ("onnxruntime",), cuda=13), whole=True)
    home = scene.folder("home")
    scene.variables["PATH"] = f"{scene.held.enter_context(store.use('conda-runners'))}/bin:/usr/bin:/bin"
    scene.variables["PIXI_HOME"] = str(scene.root / "pixi")
    write(home / "map.json", '{"numpy": "numpy"}')
    write(home / "pixi.toml", WORKSPACE)
    output(scene, "pixi", "install", "-e", "work")
    scene.prefix = home / ".pixi/envs/work"
    scene.machine = scene.machine.but(gpus=[], driver=None)
    scene.kernel_driver, scene._namespace = False, None
    scene.mounts.clear()
    shutil.rmtree(scene.root / "stage")
    done = fixing.fix(scene, "--yes")
    assert (done["status"], done["outcome"]) == (0, "changed"), done["log"]
    output(scene, "pixi", "run", "--locked", "-e", "work", "python", "-c", "import onnxruntime")
    assert (home / "pixi.toml").read_text() == WORKSPACE.replace(">=2", "<2")


@pytest.mark.large
@pytest.mark.parametrize("version, startup_file", [("315", "gpuprep-fix.pth"), ("318", "gpuprep-fix.start")])
def test_each_kind_of_start_up_file_is_run_by_a_python_that_has_both(stage, version, startup_file):
    """There is no Python 3.18 yet. gpuprep takes the version from the zipped library on `sys.path`."""
    scene = stage(Environment("empty", "uv", ("numpy",), ("onnxruntime",), cuda=13), whole=True)
    scene.prefix = scene.folder("home") / "conda"
    output(scene, "micromamba", "create", "-p", scene.prefix, "-c", "conda-forge", "python=3.15")
    model = Miniature(scene.root / "model").with_tensorflow()
    model.link_core(unreached=["libcusolver.so.11"])
    site = scene.prefix / "lib/python3.15/site-packages"
    shutil.copytree(model.site, site, dirs_exist_ok=True)
    scene.variables["PYTHONPATH"] = f"{scene.prefix}/lib/python{version}.zip"
    assert output(scene, scene.program, "-c", COUNT) == "0"
    fixing.fix(scene, "--yes", "--no-install")
    assert [path.name for path in site.glob("gpuprep-fix.*")] == [startup_file]
    assert output(scene, scene.program, "-c", COUNT) == "2"
    assert fixing.fix(scene, "--yes", "--no-install")["outcome"] == "unchanged"
    fixing.fix(scene, "--undo")
    assert (list(site.glob("*gpuprep*")), output(scene, scene.program, "-c", COUNT)) == ([], "0")
