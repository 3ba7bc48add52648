"""Tiny real libraries and programs, and the two answers about them: glibc's and the model's."""

from __future__ import annotations

import os
import platform
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
ASK_MODEL = Path(os.environ.get("GPUPREP_BUILD", HERE.parents[1] / "build")) / "tests/ask_model"


class Open(NamedTuple):
    """A `dlopen` from the loaded library whose file is named `caller`, or else from the program."""

    caller: str
    name: str
    scope: str = "local"


class Lookup(NamedTuple):
    name: str
    state: str
    path: str
    rule: str
    needed_by: str
    problem: str


@dataclass
class Step:
    """What glibc did at the start or at one `dlopen`."""

    loaded: set[str] = field(default_factory=set)
    error: str = ""


def tool(*command, **options) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def ask_model(*arguments, prefix=(), env=None, cwd=None) -> list[list[str]]:
    sanitizers = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
    output = tool(*prefix, ASK_MODEL, *arguments, env=sanitizers | (env or {}), cwd=cwd)
    return [line.split("\t") for line in output.splitlines()]


class Parts:
    """What is compiled once and linked many times."""

    def __init__(self, folder: Path, cc=("cc",), ld=("ld",)) -> None:
        self.folder, self.cc, self.ld = folder, cc, ld
        tool(*cc, "-fPIC", "-c", HERE / "library.c", HERE / "ask_glibc.c", cwd=folder)
        self.plain_program = folder / "program"
        tool(*cc, folder / "ask_glibc.o", "-ldl", "-o", self.plain_program)

    def stub(self, soname: str) -> Path:
        """Something to link against, which leaves DT_NEEDED of this name."""
        path = self.folder / ("stub-" + soname.replace("/", "%"))
        if not path.exists():
            tool(*self.ld, "-shared", self.folder / "library.o", "-soname", soname, "-o", path)
        return path

    def options(self, needs=(), rpath=None, runpath=None) -> list[str]:
        options = ["--no-as-needed", *(str(n if isinstance(n, Path) else self.stub(n)) for n in needs)]
        if rpath is not None:
            options += ["--disable-new-dtags", "-rpath", str(rpath)]
        if runpath is not None:
            options += ["--enable-new-dtags", "-rpath", str(runpath)]
        return options


class World:
    """A folder of libraries. In the search paths and variables that its methods take, "~" stands for that folder."""

    cpu = platform.machine()
    version = tuple(map(int, platform.libc_ver()[1].split(".")))
    is_red_hats = os.path.exists("/etc/redhat-release")
    default_folder = "/usr/lib64" if os.path.exists("/usr/lib64/libc.so.6") else "/usr/lib"

    def __init__(self, parts: Parts, root: Path) -> None:
        self.parts = parts
        self.root = root
        self.executable = parts.plain_program
        self.prefix: list[str] = []

    def full(self, text):
        return text.replace("~", str(self.root)) if isinstance(text, str) else text

    def place(self, name: str) -> Path:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        return self.root / name

    def library(self, name, needs=(), rpath=None, runpath=None, soname=None, exports=(), imports=(), more=()) -> Path:
        """`needs` holds sonames, or libraries to take symbol versions from. An export may be `symbol@VERSION`."""
        path = self.place(name)
        inputs = [self.parts.folder / "library.o"]
        if exports or imports:
            inputs += self._symbols(path, exports, imports)
        inputs += self.parts.options(map(self.full, needs), self.full(rpath), self.full(runpath))
        naming = [] if soname == "" else ["-soname", soname or path.name]
        tool(*self.parts.ld, "-shared", *inputs, *naming, *more, "-o", path)
        return path

    def _symbols(self, path: Path, exports, imports) -> list:
        source = "".join(f"int {symbol.split('@')[0]};" for symbol in exports)
        for symbol in imports:
            name = symbol.removeprefix("weak ")
            weak = "__attribute__((weak))" if name != symbol else ""
            source += f"extern int {name} {weak}; int* use_{name} = &{name};"
        tool(*self.parts.cc, "-fPIC", "-xc", "-c", "-", "-o", f"{path}.o", input=source)
        versions = [symbol.split("@") for symbol in exports if "@" in symbol]
        Path(f"{path}.map").write_text("".join(f"{version} {{ {name}; }};" for name, version in versions))
        return [f"{path}.o", "-lc", *(["--version-script", f"{path}.map"] if versions else [])]

    def program(self, name="bin/program", needs=(), rpath=None, runpath=None) -> Path:
        self.executable = self.place(name)
        options = self.parts.options(needs, self.full(rpath), self.full(runpath))
        linker = [word for option in options for word in ("-Xlinker", option)]
        tool(*self.parts.cc, self.parts.folder / "ask_glibc.o", *linker, "-ldl", "-o", self.executable)
        return self.executable

    def link(self, name: str, target: str) -> None:
        self.place(name).symlink_to(self.full(target))

    def run_model(self, arguments, variables) -> list[list[str]]:
        return ask_model(*arguments, prefix=self.prefix, env=variables, cwd=self.root)

    def run_program(self, arguments, variables, timeout) -> subprocess.CompletedProcess:
        command = [*self.prefix, "/usr/bin/env", "-i", *(f"{k}={v}" for k, v in variables.items()), *arguments]
        return subprocess.run(command, capture_output=True, text=True, cwd=self.root, timeout=timeout)

    def model(self, *opens, path="", preload="", tunables="", planned=("", "")) -> list[list[Lookup]]:
        arguments = map(self.full, [self.executable, path, preload, *planned, *_words(opens)])
        steps: list[list[Lookup]] = []
        for kind, *fields in self.run_model(["start", *arguments], {"TUNABLES": tunables}):
            if kind == "step":
                steps.append([])
            else:
                steps[-1].append(Lookup(*fields))
        return steps

    def glibc(
        self, *opens, path="", preload="", tunables="", timeout=60
    ) -> tuple[list[Step], subprocess.CompletedProcess]:
        variables = {"LD_LIBRARY_PATH": self.full(path), "LD_PRELOAD": self.full(preload), "LD_DEBUG": "libs"}
        arguments = [self.executable, *map(self.full, _words(opens))]
        done = self.run_program(arguments, variables | {"GLIBC_TUNABLES": tunables}, timeout)
        steps: list[Step] = []
        for kind, _, text in (line.partition("\t") for line in done.stdout.splitlines()):
            if kind == "step":
                steps.append(Step())
            elif kind == "error":
                steps[-1].error = text
            else:
                steps[-1].loaded.add(text)
        if not steps:
            steps.append(Step(error="\n".join(re.findall(r"^\S.*", done.stderr, re.MULTILINE))))
        if done.returncode < 0:
            steps[-1].error = "killed"
        return steps, done

    def compare(self, *opens, planned=("", ""), **variables) -> list[list[Lookup]]:
        """The model's steps, once it is known that at each one glibc loads the same files or fails alike."""
        predicted = self.model(*opens, planned=planned, **variables)
        actual, done = self.glibc(*opens, **variables)
        self.trace = done.stderr
        expected: set[str] = set()
        for lookups, step in zip(predicted, actual):
            faults = [lookup for lookup in lookups if lookup.state != "found"]
            assert bool(faults) == bool(step.error), (step.error, lookups)
            if faults:
                # glibc's message does not tell a file that it may not read from one that is absent.
                state = faults[0].state.replace("unreadable", "missing")
                assert _state_of(step.error) == state, (step.error, lookups)
                assert state != "missing" or faults[0].name in step.error, (step.error, lookups)
            else:
                expected |= {lookup.path for lookup in lookups}
            if step.loaded:
                assert self._normal(expected) == self._normal(step.loaded), lookups
        return predicted[: len(actual)]

    def _normal(self, paths) -> set[str]:
        return {os.path.normpath(self.root / path) for path in paths}

    def find(self, *opens, name=None, **variables) -> tuple[str, str]:
        """The file and rule, or else the state and problem, of the last step's lookup of `name` (default: its last)."""
        lookups = self.compare(*opens, **variables)[-1]
        lookup = [one for one in lookups if name in (None, one.name)][-1]
        if lookup.state != "found":
            return lookup.state, lookup.problem.replace(f"{self.root}/", "")
        if traced := self._traced_rule(lookup):
            assert lookup.rule == traced
        return os.path.normpath(lookup.path).removeprefix(f"{self.root}/"), lookup.rule

    def _traced_rule(self, lookup: Lookup) -> str | None:
        """The rule as LD_DEBUG gives it, if glibc searched for the name."""
        searches = [part for part in self.trace.split("find library=") if part.startswith(f"{lookup.name} [")]
        if not searches or lookup.rule == "LD_PRELOAD":
            return None
        place = re.findall(r" search (?:cache=|path=.*\t\((.*)\))", searches[-1])[-1]
        if tag := re.fullmatch(r"(\w+) from file (.*)", place):
            return (
                f"DT_{tag[1]} of {Path(tag[2]).resolve().name if tag[2] == str(self.executable) else Path(tag[2]).name}"
            )
        return {"": "ld.so.cache", "system search path": "default folder"}.get(place, place)


def _words(opens) -> list[str]:
    return [word for step in opens for word in (Open("", step) if isinstance(step, str) else step)]


def _state_of(error: str) -> str:
    if error == "killed":
        return "fatal"
    if "cannot enable executable stack" in error:
        return "refused"
    if re.search("undefined symbol|version `.*' not found|not defined in file", error):
        return "incompatible"
    return "missing" if re.search("cannot open shared object file|wrong ELF class", error) else "corrupt"
