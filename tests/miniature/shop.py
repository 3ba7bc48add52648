"""A miniature environment that the real pip, uv or Poetry manages, with its indexes on loopback."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pip
import pytest

from miniature.index import contents, files_of, served, wheel
from miniature.layout import WHEELS, Miniature, gpu_code, library, write
from sim.machine import A100, Machine

UV = Path(sys.executable).with_name("uv")
POETRY = Path(sys.executable).with_name("poetry")
PIP = Path(pip.__file__).parent
CUFFT = "nvidia-cufft-cu12"
TORCH = "import torch.version, torchvision as v; print(torch.version.cuda, v.built_for)"
ROW = '{{ version = "{}", cpus = ["x86_64", "aarch64"], {} }},\n'
PROJECT = '[project]\nname = "w"\nversion = "0"\nrequires-python = ">=3.9"\n'
# Each installer runs the scripts hooks/before and hooks/after around a command that really installs.
HOOKED_TOOL = """#!/bin/sh
case "$*" in *--dry-run*|*--no-sync*|*--lock*) exec {tool} "$@";; *install*|*add*) ;; *) exec {tool} "$@";; esac
[ ! -e {hooks}/before ] || . {hooks}/before
$wrapper {tool} "$@" || exit
[ ! -e {hooks}/after ] || . {hooks}/after
"""
HOOKED_PIP = """import os, sys
if sys.orig_argv[1:4] == ["-m", "pip", "install"] and "IN_HOOK" not in os.environ:
    os.execve({script!r}, [{script!r}, *sys.orig_argv[1:]], os.environ | {{"IN_HOOK": "1"}})
"""


class Shop:
    """An environment that one of the tools manages, with a default index and PyTorch's."""

    def __init__(self, site, tool, address):
        self.site, self.tool, self.address = site, tool, address
        self.project = site.root / "project"
        self.manifest = self.project / "pyproject.toml"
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
            "POETRY_KEYRING_ENABLED": "false",
            "GPUPREP_KNOWLEDGE": site.root / "data",
        }
        (site.root / "data").mkdir()
        (site.root / "tools").mkdir()
        (site.root / "tools/uv").symlink_to(UV)
        (site.root / "tools/poetry").symlink_to(POETRY)
        if tool in ("pip", "poetry"):
            (site.env.site / "pip").symlink_to(PIP)
        else:
            write(site.env.prefix / "pyvenv.cfg", (site.env.prefix / "pyvenv.cfg").read_text() + "uv = 0.13\n")
        if tool == "project":
            write(self.manifest, PROJECT)
        if tool == "poetry":
            source = f'[[tool.poetry.source]]\nname = "default"\nurl = "{address}/default"\npriority = "primary"\n'
            write(self.manifest, f"{PROJECT}dependencies = []\n\n[tool.poetry]\npackage-mode = false\n\n{source}")

    def offer(self, name, version, files, requires=(), row=None, python=None):
        index = version.partition("+")[2] or "default"
        wheel(self.site.root / "indexes" / index / name, name, version, files, requires, python)
        if row is not None:
            row += f'python = "{python}", ' if python else ""
            place = f', index = "{self.address}/{index}"' * (index != "default")
            listed = [line.partition(";")[0] for line in requires]
            rows = self.tables.setdefault(name, {})
            rows[version] = ROW.format(version, f'{row}mebibytes = "3 2", requires = {listed}{place}')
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

    def offer_pytorch(self, version, cuda, vision, code=b"", python=None):
        self.model.with_pytorch(cuda="12.8", search="$ORIGIN")
        files = files_of(self.model.site / "torch", self.model.site)
        files["torch/__init__.py"] = code
        files["torch/version.py"] = f"__version__ = {version!r}\ncuda = {cuda!r}\nhip = None\n".encode()
        files["torch/lib/libcudart.so.12"] = self.model.wheel_file("libcudart.so.12").read_bytes()
        self.offer("torch", version, files, row=f'cuda = "{cuda}", ', python=python)
        files = {"torchvision/__init__.py": f"built_for = {version!r}".encode()}
        runtime = [self.model.wheel_file("libcudart.so.12")] * (cuda or "").startswith("12")
        files["torchvision/_C.so"] = library(self.site.root / "_C.so", gpu_code("sm_80"), needs=runtime).read_bytes()
        self.offer("torchvision", vision, files, [f"torch=={version.partition('+')[0]}"], f'cuda = "{cuda}", ')

    def start(self, command, **options):
        env = self.site.machine.environment(self.site.gpuprep.env(self.site.variables))
        return subprocess.Popen(self.site.space.wrap(["sh", "-c", command]), env=env, cwd=self.project, **options)

    def shell(self, command, status=0):
        child = self.start(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        output, errors = child.communicate(timeout=200)
        assert status is None or child.returncode == status, f"{command}\n{errors}"
        return output.strip()

    def install(self, *requirements, status=0):
        start = {"pip": "python -m pip install", "uv": "uv pip install", "project": "uv add", "poetry": "poetry add"}
        self.shell(f"{start[self.tool]} {' '.join(map(repr, requirements))}", status)

    def python(self, code):
        start = {"project": "uv sync -q && uv run ", "poetry": "poetry sync -q && poetry run "}.get(self.tool, "")
        return self.shell(f'{start}python -c "{code}"')

    def fix(self, *options, status=0):
        return json.loads(self.shell(f"{self.site.gpuprep.path} fix --json {' '.join(options)}", status))

    def hooked_fix(self, before=None, after=None):
        """Runs `fix --yes` in a session of its own, with shell code before and after the installer's real work.

        Returns its document, or None if it was killed.
        """
        root = self.site.root
        tools = {"uv": UV, "poetry": POETRY, "hooked-python": self.site.env.python}
        for name, tool in tools.items():
            write(root / "hooks/bin" / name, HOOKED_TOOL.format(tool=tool, hooks=root / "hooks"), 0o755)
        write(root / "hooks/sitecustomize.py", HOOKED_PIP.format(script=str(root / "hooks/bin/hooked-python")))
        for name, code in {"before": before, "after": after}.items():
            write(root / "hooks" / name, code or "")
        variables = f"PATH={root}/hooks/bin:$PATH PYTHONPATH={root}/hooks"
        output = self.shell(f"{variables} setsid -w {self.site.gpuprep.path} fix --json --yes", None)
        return json.loads(output) if output else None

    def failing_download(self):
        """Shell code after which the installer finds no wheel, on the index or in its cache."""
        indexes = shlex.quote(str(self.site.root / "indexes"))
        hide = f'find {indexes} -name \'*.whl\' -exec sh -c \'mv "$0" "$0.off"; echo damaged >"$0"\' {{}} \\;'
        return f'{hide}; rm -rf "$HOME/.cache/uv" "$HOME/.cache/pypoetry"'

    def mend_downloads(self):
        for path in (self.site.root / "indexes").rglob("*.off"):
            path.replace(path.with_suffix(""))

    def printed(self):
        lines = [line for finding in self.site.doctor()["findings"] for line in finding["help"]]
        return [found[1] for line in lines if (found := re.search(r"`(.*(install| add ).*)`", line))]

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


def with_tools(*names):
    return pytest.mark.parametrize("shop", names, indirect=True)


def without_cuda_wheels(shop):
    shop.offer_tensorflow()
    shop.install("tensorflow")


def with_too_new_pytorch(shop, own_index=True):
    shop.offer_pytorch("2.10.0", "12.8", "0.25.0")
    shop.offer_pytorch("2.11.0", "13.0", "0.26.0")
    if own_index:
        shop.offer_pytorch("2.11.0+cu126", "12.6", "0.26.0+cu126")
    shop.install("torch", "torchvision")
    shop.site.machine = Machine([A100], driver_version="535.104.05")
