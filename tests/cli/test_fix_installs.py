"""`fix` and the printed commands with the real pip and uv, on made-up wheels from indexes on loopback."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from miniature.fixtures import COUNT
from miniature.index import contents, files_of, served, wheel
from miniature.layout import WHEELS, Miniature, library, write
from miniature.packages import gpu_code
from sim.machine import A100, Machine

UV = Path(sys.executable).with_name("uv")
PIP = Path(pytest.importorskip("pip").__file__).parent
CUFFT = "nvidia-cufft-cu12"
TORCH = "import torch.version, torchvision as v; print(torch.version.cuda, v.built_for)"
ROW = '{{ version = "{}", cpus = ["x86_64", "aarch64"], {} }},\n'


class Shop:
    """An environment that one of the tools manages, with a default index and a maker's."""

    def __init__(self, site, tool, address):
        self.site, self.tool, self.address = site, tool, address
        self.project = site.root / "project"
        self.model = Miniature(site.root / "model").with_tensorflow()
        self.tables = {}
        site.env = Miniature(self.project / ".venv")
        site.variables |= {
            "PATH": f"{site.env.python.parent}:{site.root}/tools:/usr/bin:/bin",
            "PIP_INDEX_URL": f"{address}/default",
            "UV_DEFAULT_INDEX": f"{address}/default",
            "PIP_RETRIES": "0",
            "UV_HTTP_RETRIES": "0",
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_COMPILE": "0",  # pip reads this as "do not compile".
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PYTHONPYCACHEPREFIX": site.root.parent / "bytecode",
            "GPUPREP_KNOWLEDGE": site.root / "data",
        }
        (site.root / "data").mkdir()
        (site.root / "tools").mkdir()
        (site.root / "tools/uv").symlink_to(UV)
        if tool == "pip":
            (site.env.site / "pip").symlink_to(PIP)
        else:
            write(site.env.prefix / "pyvenv.cfg", (site.env.prefix / "pyvenv.cfg").read_text() + "uv = 0.13\n")
        if tool == "project":
            write(self.project / "pyproject.toml", '[project]\nname = "w"\nversion = "0"\nrequires-python = ">=3.9"\n')

    def offer(self, name, version, files, requires=(), row=None):
        index = version.partition("+")[2] or "default"
        wheel(self.site.root / "indexes" / index / name, name, version, files, requires)
        if row is not None:
            place = f', index = "{self.address}/{index}"' * (index != "default")
            listed = [line.partition(";")[0] for line in requires]
            rows = self.tables.setdefault(name, {})
            rows[version] = ROW.format(version, f"{row}requires = {listed}{place}")
            head = 'generated = "2026-01-02"\nsource = "made up"\nreleases = [\n'
            write(self.site.root / f"data/releases/{name}.toml", head + "".join(map(rows.get, sorted(rows))) + "]")

    def offer_tensorflow(self, name="tensorflow", version="2.19.1", cuda=True):
        wheels = {record.replace("_", "-"): folder for folder, record in WHEELS.values()}
        pins = []
        for record, folder in (wheels | {"nvidia-cuda-nvcc-cu12-12.5.82": "cuda_nvcc"}).items():
            self.offer(*record.rsplit("-", 1), files_of(self.model.site / "nvidia" / folder, self.model.site))
            pins.append("==".join(record.rsplit("-", 1)) + "; extra == 'and-cuda'")
        self.model.build_info(is_cuda_build=cuda)
        files = files_of(self.model.package, self.model.site) | {f"tensorflow/only_{version[:4]}.txt": b""}
        self.offer(name, version, files, pins * cuda, 'extras = ["and-cuda"], cuda = "12.5", ' if cuda else None)

    def offer_pytorch(self, version, cuda, vision, code=b""):
        self.model.with_pytorch(cuda="12.8", search="$ORIGIN")
        files = files_of(self.model.site / "torch", self.model.site)
        files["torch/__init__.py"] = code
        files["torch/version.py"] = f"__version__ = {version!r}\ncuda = {cuda!r}\nhip = None\n".encode()
        files["torch/lib/libcudart.so.12"] = self.model.wheel_file("libcudart.so.12").read_bytes()
        self.offer("torch", version, files, row=f'cuda = "{cuda}", ')
        files = {"torchvision/__init__.py": f"built_for = {version!r}".encode()}
        files["torchvision/_C.so"] = library(self.site.root / "_C.so", gpu_code("sm_80")).read_bytes()
        self.offer("torchvision", vision, files, [f"torch=={version.partition('+')[0]}"], f'cuda = "{cuda}", ')

    def start(self, command, **options):
        env = self.site.machine.environment(self.site.gpuprep.env(self.site.variables))
        return subprocess.Popen(self.site.space.wrap(["sh", "-c", command]), env=env, cwd=self.project, **options)

    def shell(self, command, status=0):
        child = self.start(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        output, errors = child.communicate(timeout=200)
        assert child.returncode == status, f"{command}\n{errors}"
        return output.strip()

    def install(self, *requirements):
        start = {"pip": "python -m pip install", "uv": "uv pip install", "project": "uv add"}[self.tool]
        self.shell(f"{start} {' '.join(map(repr, requirements))}")

    def python(self, code):
        return self.shell(f'{"uv sync -q && uv run " * (self.tool == "project")}python -c "{code}"')

    def fix(self, *options, status=0):
        return json.loads(self.shell(f"{self.site.gpuprep.path} fix --json {' '.join(options)}", status))

    def printed(self):
        lines = [line for finding in self.site.doctor()["findings"] for line in finding["help"]]
        return [found[1] for line in lines if (found := re.search(r"`(.*(install|uv add).*)`", line))]

    def state(self):
        return contents(self.project)

    def cure(self, how, code, expected):
        """By the printed command, or by `fix`, which must then undo it."""
        before = self.state()
        if how == "printed":
            self.shell(self.printed()[0])
        else:
            assert self.fix("--yes")["outcome"] == "changed"
        assert (self.python(code), self.site.ids()) == (expected, [])
        if how == "fix":
            self.fix("--undo")
            assert self.state() == before


@pytest.fixture
def shop(site, request):
    with served(site.root / "indexes") as address:
        yield Shop(site, getattr(request, "param", "uv"), address)


every_tool = pytest.mark.parametrize("shop", ["pip", "uv", "project"], indirect=True)
both_ways = pytest.mark.parametrize("how", ["printed", "fix"])


def without_cuda_wheels(shop):
    shop.offer_tensorflow()
    shop.install("tensorflow")


def with_too_new_pytorch(shop, makers=True):
    shop.offer_pytorch("2.10.0", "12.8", "0.25.0")
    shop.offer_pytorch("2.11.0", "13.0", "0.26.0")
    if makers:
        shop.offer_pytorch("2.11.0+cu126", "12.6", "0.26.0+cu126")
    shop.install("torch", "torchvision")
    shop.site.machine = Machine([A100], driver_version="535.104.05")


@every_tool
@both_ways
def test_the_cuda_wheels_are_added(shop, how):
    without_cuda_wheels(shop)
    shop.cure(how, COUNT, "2")


@every_tool
@both_ways
def test_the_same_release_comes_from_its_makers_index_with_its_extension(shop, how):
    with_too_new_pytorch(shop)
    assert len(shop.printed()) == 2
    shop.cure(how, TORCH, "12.6 2.11.0+cu126")


@every_tool
@both_ways
def test_a_cpu_distribution_of_another_release_leaves_no_file_behind(shop, how):
    shop.offer_tensorflow("tensorflow-cpu", "2.18.0", cuda=False)
    shop.offer_tensorflow()
    shop.install("tensorflow-cpu")
    shop.cure(
        how, COUNT + "; import glob; print([p[-8:] for p in glob.glob(tf.__path__[0] + '/only*')])", "2\n['2.19.txt']"
    )


@every_tool
@both_ways
def test_a_damaged_build_from_a_makers_index_is_written_again_from_there(shop, how):
    shop.offer_pytorch("2.7.1", "12.6", "0.22.1")
    shop.offer_pytorch("2.7.1+cu128", "12.8", "0.22.1+cu128")
    option = "--index=cu128=" if shop.tool == "project" else "--extra-index-url="
    shop.install(f"{option}{shop.address}/cu128", "torch==2.7.1+cu128", "torchvision==0.22.1+cu128")
    (shop.site.env.site / "torch/version.py").unlink()
    shop.cure(how, TORCH, "12.8 2.7.1+cu128")


def test_a_python_that_its_distributor_manages_is_left_as_it_is(shop):
    """Debian's own, with its EXTERNALLY-MANAGED, and TensorFlow in the user's site."""
    if not any(Path("/usr/lib").glob("python3*/EXTERNALLY-MANAGED")):
        pytest.skip("this system's Python is not marked as PEP 668 has it")
    shop.offer_tensorflow()
    shutil.rmtree(shop.site.env.prefix)
    shop.site.variables |= {"PATH": "/usr/bin:/bin", "PYTHONUSERBASE": shop.project / "user"}
    shop.shell(f"PYTHONPATH={PIP.parent} python3 -m pip install --user --break-system-packages tensorflow")
    before = contents(shop.project / "user")
    assert shop.fix("--yes", status=1)["outcome"] == "unchanged"
    shop.shell(shop.printed()[0])
    shop.fix("--yes", "gpu-env")
    assert shop.shell(f'gpu-env/bin/python -c "{COUNT}"') == "2"
    assert shop.shell(f'python3 -c "{COUNT}"') == "0"
    assert contents(shop.project / "user") == before


def test_where_the_makers_index_fails_the_default_one_serves(shop):
    with_too_new_pytorch(shop)
    shutil.rmtree(shop.site.root / "indexes/cu126")
    before = shop.state()
    shop.shell(shop.printed()[0], status=1)
    assert shop.state() == before
    shop.cure("fix", TORCH, "12.8 2.10.0")


def test_from_a_login_node(shop):
    with_too_new_pytorch(shop, makers=False)
    write(shop.site.root / "node.json", json.dumps(shop.site.doctor()))
    shop.site.machine = Machine([], driver=None)
    assert shop.fix("--yes")["outcome"] == "unchanged"
    shop.fix("--yes --against ../node.json")
    assert shop.python(TORCH) == "12.8 2.10.0"


@every_tool
def test_an_install_that_breaks_an_import_is_taken_back(shop):
    shop.offer_pytorch("2.10.1", "12.8", "0.25.1", b"raise OSError('oops')")
    with_too_new_pytorch(shop, makers=False)
    before = shop.state()
    assert re.search("can no longer be imported .*oops.*everything was put back", shop.fix("--yes", status=1)["error"])
    assert shop.state() == before


@every_tool
def test_with_no_network_nothing_changes(shop):
    without_cuda_wheels(shop)
    with served(shop.project) as closed:
        shop.site.variables |= {"PIP_INDEX_URL": closed, "UV_DEFAULT_INDEX": closed}
    before = shop.state()
    assert re.search("cannot resolve.*nothing was changed", shop.fix("--yes", status=1)["error"])
    assert shop.state() == before


def test_an_undo_does_not_mix_with_a_later_install(shop):
    with_too_new_pytorch(shop)
    shop.fix("--yes")
    shop.install("torch==2.10.0", "torchvision==0.25.0")
    before = shop.state()
    assert "has changed since the fix" in shop.fix("--undo", status=1)["error"]
    assert shop.state() == before


def test_an_undo_keeps_what_else_was_installed_since(shop):
    without_cuda_wheels(shop)
    shop.fix("--yes")
    shop.offer("other", "1", {"nvidia/other.py": b"print('kept')"})
    shop.install("other")
    shop.fix("--undo")
    assert shop.python("import nvidia.other;" + COUNT) == "kept\n0"


def pausing_installer(shop):
    """uv, which waits for a file once it has installed."""
    reached, go = shop.site.root / "reached", shop.site.root / "go"
    pause = f'case "$*" in *--dry-run) ;; *) touch {reached}; until [ -e {go} ]; do sleep 0.02; done;; esac'
    write(shop.site.root / "tools/uv", f'#!/bin/sh\n{UV} "$@" || exit\n{pause}\n', 0o755)
    child = shop.start(f"exec {shop.site.gpuprep.path} fix --yes", start_new_session=True, stderr=subprocess.PIPE)
    while not reached.exists():
        assert child.poll() is None
        time.sleep(0.02)
    return child, go


def test_a_second_run_is_refused_for_as_long_as_the_first_ones_installer_lives(shop):
    with_too_new_pytorch(shop)
    before = shop.state()
    child, go = pausing_installer(shop)
    assert "another `gpuprep fix`" in shop.fix("--undo", status=1)["error"]
    child.kill()
    assert "another `gpuprep fix`" in shop.fix("--undo", status=1)["error"]
    go.touch()
    child.communicate()
    assert "fix-interrupted" in shop.site.ids()
    assert "was cut off" in shop.fix("--yes", status=1)["error"]
    shop.fix("--undo")
    assert shop.state() == before


def test_ctrl_c_during_the_install_puts_everything_back(shop):
    with_too_new_pytorch(shop)
    before = shop.state()
    child, _ = pausing_installer(shop)
    os.killpg(child.pid, signal.SIGINT)
    assert b"everything was put back" in child.communicate()[1]
    assert shop.state() == before


@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
@pytest.mark.parametrize("options", ["--yes", "--undo"])
def test_killed_or_out_of_room_at_any_step(shop, fault, options):
    """strace stops gpuprep, or fails the call, at one after another of the calls that change a file."""
    shop.model.link_core(unreached=["libcusolver.so.11"])
    shop.offer_tensorflow("tensorflow-cpu", "2.18.0", cuda=False)
    shop.offer_tensorflow()
    shop.install("tensorflow-cpu")
    shop.site.variables["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"  # It needs ptrace.
    before, log = shop.state(), shop.site.root / "calls"
    calls = ["mkdir", "link", "rename", "fsync"] + ["unlink", "rmdir", "unlinkat"] * (fault == "signal=KILL")

    def attempt(injection):
        if options == "--undo":
            shop.fix("--yes")
        shop.shell(
            f"strace -o {log} -e trace={','.join(calls)} {injection} {shop.site.gpuprep.path} fix {options} || :"
        )
        made = re.findall(r"(?m)^(\w+)\(", log.read_text())
        shop.fix("--undo")
        assert shop.state() == before, injection
        return made

    made = attempt("")
    assert {"link", "rename"} <= set(made)
    for call in set(made):
        count = made.count(call)
        for number in range(1, count + 1, 1 if os.environ.get("GPUPREP_EVERY_STEP") else count // 2 + 1):
            attempt(f"-e inject={call}:{fault}:when={number}")


def test_a_disk_that_fills_during_the_install(shop):
    without_cuda_wheels(shop)
    files = files_of(shop.model.site / "nvidia/cufft", shop.model.site) | {"nvidia/cufft/big": os.urandom(4 << 20)}
    shop.offer(CUFFT, "11.2.3.61", files)
    listing = "find . -type f -exec sha1sum {} + -o -print | sort"
    script = f"""cp -a .venv ../copy && mount -t tmpfs -o size=2m none .venv && cp -a ../copy/. .venv && {listing} >../a
    {shop.site.gpuprep.path} fix --yes 2>&1; {listing} | cmp - ../a"""
    assert re.search("(?s)No space left.*everything was put back", shop.shell(f"unshare -rm sh -c '{script}'"))
