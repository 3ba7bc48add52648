"""Journals and fixes that release 0.1.0 wrote, whole or cut off, are undone by today's rules."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from compat.record_journals import CASES, JOURNALS, files_below
from miniature.fixtures import COUNT
from miniature.layout import write

SITE = ".venv/lib/python3.11/site-packages"
pytestmark = pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the environments were made for Python 3.11")


class Recorded:
    def __init__(self, site, name):
        self.site, self.project = site, site.root / "project"
        self.project.mkdir()
        subprocess.run(["tar", "-xpf", JOURNALS / f"{name}.tar.xz", "-C", self.project], check=True)
        self.python = self.project / ".venv/bin/python"
        self.python.symlink_to(Path(sys.executable).resolve())
        self.unfixed = json.loads((JOURNALS / f"{name}.json").read_text())
        site.variables["PYTHONDONTWRITEBYTECODE"] = "1"

    def fix(self, *options):
        return json.loads(self.site("fix", "--json", self.python.parents[1], *options).stdout)

    def count(self):
        env = self.site.machine.environment(self.site.gpuprep.env(self.site.variables))
        command = self.site.space.wrap([self.python, "-c", COUNT])
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout.strip()

    def differences(self):
        now = files_below(self.project)
        return {path for path in now.keys() | self.unfixed.keys() if now.get(path) != self.unfixed.get(path)}

    def install_by_name(self, stem, requires=""):
        """As pip leaves a wheel that it was asked for, a minute after the fix began."""
        record = f"{stem}.dist-info"
        files = {f"{stem}.py": "", f"{record}/INSTALLER": "pip\n", f"{record}/REQUESTED": ""}
        files[f"{record}/METADATA"] = f"Requires-Dist: {requires}\n" if requires else ""
        files[f"{record}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{record}/RECORD"])
        began = next(self.project.glob(".venv/.gpuprep/1/*.json")).stat().st_mtime
        for path, text in files.items():
            os.utime(write(self.project / SITE / path, text), (began + 60, began + 60))
        return {f"{SITE}/{path}" for path in [record, *files]}


@pytest.mark.parametrize("name", CASES)
def test_it_is_undone(site, name):
    recorded = Recorded(site, name)
    assert recorded.differences() != set()
    done = recorded.fix("--undo")
    assert done["outcome"] == "undone", done["error"]
    # Such a step has not recorded its edit, so the project's files stay as they are, and are named.
    kept = {"pyproject.toml", "uv.lock"} if name == "project-killed-after" else set()
    aside = {path for path in recorded.differences() if ".gpuprep" in path and name == "uv-undo-killed"}
    assert recorded.differences() - aside == kept
    assert {os.path.basename(item["what"]) for item in done["undone"][0]["kept"]} == kept


@pytest.mark.parametrize("name", ["pip-whole", "pip-killed-before", "pip-killed-after"])
def test_what_the_user_has_added_stays(site, name):
    recorded = Recorded(site, name)
    mine = {".venv/train.py", ".venv/bin/activate", f"{SITE}/mine.py", f"{SITE}/tensorflow/notes.txt"}
    for path in mine:
        write(recorded.project / path, "mine")
    mine |= recorded.install_by_name("nvidia_cufft_cu12-1" if name == "pip-killed-before" else "other-1")
    assert recorded.fix("--undo")["outcome"] == "undone"
    assert recorded.differences() == mine


def test_a_file_that_the_release_took_for_the_installers_stays(site):
    """It listed whatever had changed in the environment during the install, and saved the former content."""
    recorded = Recorded(site, "pip-whole")
    step = recorded.project / ".venv/.gpuprep/1/done.json"
    written, stored = step.stat().st_mtime_ns, json.loads(step.read_text())
    stored["trees"][0]["changed"] += ["/epoch-40.ckpt", "/train.py"]
    write(step.parent / "0/train.py", "first")
    for path, text in {step: json.dumps(stored), step.parents[2] / "train.py": "second"}.items():
        os.utime(write(path, text), ns=(written, written))
    os.utime(write(step.parents[2] / "epoch-40.ckpt", "weights"), ns=(written, written))
    recorded.fix("--undo")
    assert recorded.differences() == {".venv/epoch-40.ckpt", ".venv/train.py"}
    assert (step.parents[2] / "train.py").read_text() == "second"


@pytest.mark.parametrize("change", ["later install", "edited file", "edited manifest"])
def test_it_is_refused_whole_where_later_work_is_in_the_way(site, change):
    recorded = Recorded(site, "project-whole")
    if change == "later install":
        recorded.install_by_name("later-1", "nvidia-cufft-cu12")
    else:
        path = recorded.project / (
            "pyproject.toml" if change == "edited manifest" else f"{SITE}/tensorflow/__init__.py"
        )
        os.utime(write(path, path.read_text() + "# Mine.\n"), (time.time() + 1,) * 2)
    before = files_below(recorded.project)
    assert "nothing was changed" in recorded.fix("--undo")["error"]
    assert (files_below(recorded.project), recorded.count()) == (before, "2")


def test_the_releases_fix_works_and_is_brought_up_to_date(site):
    recorded = Recorded(site, "pip-whole")
    assert (recorded.count(), site.ids(recorded.python.parents[1])) == ("2", [])
    assert [step["kind"] for step in recorded.fix("--yes")["steps"]] == ["paths"]
    assert "_gpuprep_fix.install()" in (recorded.project / SITE / "gpuprep-fix.pth").read_text()
    assert (recorded.count(), recorded.fix("--yes")["outcome"]) == ("2", "unchanged")
    moved = shutil.move(recorded.project, site.root / "moved")
    recorded.project, recorded.python = moved, moved / ".venv/bin/python"
    assert (recorded.fix("--undo")["outcome"], recorded.differences()) == ("undone", set())
