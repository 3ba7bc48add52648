"""Random histories of `fix`, `--undo`, kills, failed downloads, later installs and edits, with the real pip and uv.

Nothing that the user wrote may be lost or reverted, and "put back" must be true whenever it is said.
GPUPREP_FIX_SEEDS=FIRST:END runs other seeds.
"""

import csv
import os
import random

import pytest
import tomllib

from miniature.index import served
from miniature.layout import write
from miniature.shop import CUFFT, UV, Shop

SEEDS = range(*map(int, os.environ.get("GPUPREP_FIX_SEEDS", "0:9").split(":")))
CHANGING_CALLS = ["rename", "unlink", "mkdir", "link", "linkat", "chmod", "rmdir"]


class History:
    def __init__(self, shop, chance):
        self.shop, self.chance, self.site = shop, chance, shop.site.env.site
        self.count = 0
        self.written = {}  # The user's own files, and what each must hold.
        self.tables = []  # The tables that the user has appended to the manifest.
        if chance.random() < 0.5:
            shop.model.link_core(unreached=["libcusolver.so.11"])
        shop.offer_tensorflow("tensorflow-cpu", "2.18.0", cuda=False)
        shop.offer_tensorflow()
        shop.offer("other", "1", {"nvidia/other.py": b""})
        shop.offer("needy", "1", {"needy.py": b""}, [CUFFT])
        shop.offer("twin", "1", {"nvidia/cudnn/lib/libcudnn.so.9": b"for CUDA 13"})
        shop.install(chance.choice(["tensorflow", "tensorflow-cpu"]))
        self.start_afresh()

    def files(self):
        """Without the journal, and without the project's own files, which are compared by their meaning."""
        apart = {str(self.shop.manifest), str(self.shop.project / "uv.lock")}
        state = self.shop.state().items()
        return {path: held for path, held in state if held[1] and "/.gpuprep/" not in path and path not in apart}

    def requirements(self):
        if self.shop.tool != "project":
            return set()
        return set(tomllib.loads(self.shop.manifest.read_text())["project"]["dependencies"])

    def start_afresh(self):
        """From here on, `unfixed` is what the files would be if no fix had been made."""
        self.unfixed, self.unfixed_requirements = self.files(), self.requirements()

    def an_edit(self):
        """Returns the shell code of an edit, and notes what it will leave."""
        self.count += 1
        if self.shop.tool == "project" and self.chance.random() < 0.3:
            self.tables.append(f"[tool.mine{self.count}]")
            return f"echo '{self.tables[-1]}' >>{self.shop.manifest}; "
        root = self.shop.site.env.prefix
        folder = self.chance.choice([root, root / "bin", root / "etc", self.site / "mylib", self.site / "tensorflow"])
        path = folder / self.chance.choice(["mine.py", "epoch.ckpt"])
        self.written[path] = f"edit {self.count}\n"
        return f"mkdir -p {folder}; echo 'edit {self.count}' >{path}; "

    def edit(self):
        self.shop.shell(self.an_edit())

    def install(self):
        before, required = self.files(), self.requirements()
        name = self.chance.choice(["other", "needy", "twin", CUFFT])
        if self.chance.random() < 0.7:
            self.shop.install(name, status=None)
        else:
            self.shop.shell(f"{UV} pip uninstall other needy twin", None)
        print("install or uninstall", name)
        self.note_changes(before, required)

    def note_changes(self, before, required):
        """What has changed since `before` is no part of any step, so it will outlast an undo."""
        after = self.files()
        changed = {path for path in before.keys() | after.keys() if before.get(path) != after.get(path)}
        for record in [path for path in changed if path.endswith("/RECORD") and path in after]:
            with open(record) as rows:
                changed |= {os.path.normpath(self.site / row[0]) for row in csv.reader(rows)}
        self.unfixed = {path: held for path, held in self.unfixed.items() if path not in changed}
        self.unfixed |= {path: after[path] for path in changed if path in after}
        self.unfixed_requirements = (self.unfixed_requirements | self.requirements() - required) - (
            required - self.requirements()
        )

    def fix(self):
        start = self.files(), self.requirements()
        kill = f"kill -{self.chance.choice(['KILL', 'HUP', 'INT', 'TERM'])} 0; "
        edits = self.an_edit() if self.chance.random() < 0.5 else ""
        call, number = self.chance.choice(CHANGING_CALLS), self.chance.randint(1, 30)
        midway = f"strace -f -o /dev/null -e trace={call} -e inject={call}:signal=KILL:when={number}"
        before, after = self.chance.choice(
            [
                ("", ""),
                ("", ""),
                (kill, ""),
                ("", kill),
                (self.shop.failing_download(), ""),
                (f"wrapper='{midway}'", ""),
                (f"wrapper='{midway}'; trap '[ $? = 0 ] || kill -KILL 0' EXIT", ""),
            ]
        )
        # The edit is made during the install if there is one, and otherwise after the command.
        pending = write(self.shop.site.root / "pending", edits)
        make_edit = f". {pending}; : >{pending}; "
        done = self.shop.hooked_fix(make_edit + before, after)
        self.shop.shell(make_edit)
        self.shop.mend_downloads()
        error = (done and done["error"]) or ""
        print("fix", before[:70], after, "->", done and done["outcome"], error)
        if "everything was put back" in error or "nothing was changed" in error:
            self.assert_files_are(*start)
        elif error and not self.has_steps():
            self.start_afresh()
        elif "apart from" in error:
            self.note_changes(*start)

    def undo(self):
        """One time in three the user has first edited an installed file, and one in three the undo is killed."""
        installed = sorted(path for path in self.site.glob("[nt]*/**/*") if path.suffix in (".py", ".11"))
        installed = [path for path in installed if path not in self.written]
        edited = self.chance.choice(installed) if installed and self.chance.random() < 1 / 3 else None
        if edited:
            original = edited.rename(self.shop.site.root / "original")
            edited.write_text("patched")
        if self.chance.random() < 1 / 3:
            call, number = self.chance.choice(["rename", "unlink", "link"]), self.chance.randint(1, 25)
            strace = f"strace -o /dev/null -e trace={call} -e inject={call}:signal=KILL:when={number}"
            self.shop.shell(
                f"ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 {strace} {self.shop.site.gpuprep.path} fix --undo", None
            )
        before, had_steps = self.shop.state(), self.has_steps()
        done = self.shop.fix("--undo", status=None)
        print("undo", edited, "->", done["outcome"], done["error"], [one["kept"] for one in done["undone"]])
        if done["outcome"] == "failed":
            changed = {path for path, _ in self.shop.state().items() ^ before.items()}
            assert ("nothing was changed" in done["error"], changed) == (True, set())
        if edited:
            assert edited.read_text() == "patched"
            original.replace(edited)
        if done["outcome"] == "failed":
            return
        assert not self.has_steps()
        if had_steps and not any(one["kept"] or one["set_aside"] for one in done["undone"]):
            self.assert_files_are(self.unfixed, self.unfixed_requirements)
        self.start_afresh()

    def has_steps(self):
        return any(self.shop.site.env.prefix.glob(".gpuprep/*/*.json"))

    def assert_files_are(self, files, requirements):
        theirs = set(map(str, self.written))
        assert {path for path, _ in self.files().items() ^ files.items()} - theirs == set()
        assert self.requirements() == requirements

    def assert_nothing_is_lost(self):
        assert {path: path.exists() and path.read_text() for path in self.written} == self.written
        assert [table for table in self.tables if table not in self.shop.manifest.read_text()] == []


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_history(site, seed):
    chance = random.Random(seed)
    with served(site.root / "indexes") as address:
        history = History(Shop(site, ["pip", "uv", "project"][seed % 3], address), chance)
        acts = chance.choices([history.fix, history.undo, history.edit, history.install], [4, 3, 1, 2], k=9)
        for act in [history.fix, *acts, history.undo]:
            act()
            history.assert_nothing_is_lost()
