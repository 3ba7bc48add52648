"""tidy.py BUILD FILE...: runs clang-tidy on every one of the files, and prints its complaints.

Nearly all of clang-tidy's time goes to the system's headers, once for each unit. So the C++ files are joined into a few
units, as text, since some checks look only at a unit's main file. Complaints are then traced back to their files.
"""

from __future__ import annotations

import bisect
import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# By the start of their names: where the lab's environments have them.
LAB_HEADERS = {
    "tensorflow": "tf2.*/lib/*/site-packages/tensorflow/include",
    "numpy": "torch-cu13/lib/*/site-packages/numpy/_core/include",
    "torch": "torch-cu13/lib/*/site-packages/torch/include",
}


def compiler_options(build: Path) -> list[str]:
    """Every include folder and definition that the build uses anywhere."""
    commands = [entry["command"] for entry in json.loads((build / "compile_commands.json").read_text())]
    words = [word for command in commands for word in shlex.split(command.replace("-isystem ", "-isystem"))]
    return sorted({word for word in words if word.startswith(("-I", "-isystem", "-DGPUPREP", "-D_GNU"))})


def group_of(path: Path) -> str:
    if path.suffix == ".c":
        return str(path)
    if path.parts[0] in ("src", "include"):
        return path.parts[0]
    return "tests/unit" if path.parts[:2] == ("tests", "unit") else str(path)


class Unit:
    def __init__(self, files: list[Path], build: Path) -> None:
        self.files = files
        self.build = build
        self.starts: list[int] = []
        self.path = ROOT / files[0]
        if len(files) == 1:
            return
        self.path = build / "tidy" / "-".join([*files[0].parts, f"{len(files)}.cpp"])
        text = ""
        for file in files:
            self.starts.append(text.count("\n"))
            text += f'#include "{ROOT / file}"\n' if file.suffix == ".h" else (ROOT / file).read_text()
        self.path.parent.mkdir(exist_ok=True)
        self.path.write_text(text)

    def complaints(self, options: list[str]) -> str:
        # Under C++20 the frameworks' headers need std::source_location, which clang 14 lacks.
        standard = 17 if any(re.search("\n#include <(tensorflow|torch)/", f.read_text()) for f in self.files) else 20
        language = ["-xc", "-std=gnu11"] if self.path.suffix == ".c" else ["-xc++", f"-std=gnu++{standard}"]
        parse = ["clang", "-fsyntax-only", "-w", *language, *options, self.path]
        folders = sorted({file.parent for file in self.files})
        if len(folders) > 1 and subprocess.run(parse, capture_output=True).returncode:
            # Two folders may use one private name, which keeps them from being joined.
            half = folders[: len(folders) // 2]
            parts = [[file for file in self.files if (file.parent in half) == side] for side in (True, False)]
            return "".join(Unit(part, self.build).complaints(options) for part in parts)
        config = [f"--config-file={ROOT / '.clang-tidy'}"] if self.starts else []
        command = ["clang-tidy", "-quiet", *config, self.path, "--", *language, *options]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode == 0:
            return ""
        return (
            re.sub(rf"{re.escape(str(self.path))}:(\d+)", self._traced, done.stdout) or f"{self.path}: {done.stderr}\n"
        )

    def _traced(self, place: re.Match) -> str:
        if not self.starts:
            return place[0]
        index = bisect.bisect_left(self.starts, int(place[1])) - 1
        return f"{ROOT / self.files[index]}:{int(place[1]) - self.starts[index]}"


def main(build: Path, files: list[Path]) -> int:
    options = compiler_options(build)
    lab = Path(os.environ["GPUPREP_DEV_CACHE"], "lab/envs")
    options.append(f"-isystem{sysconfig.get_path('include')}")
    for start, pattern in LAB_HEADERS.items():
        if headers := next(lab.glob(pattern), None):
            options.append(f"-isystem{headers}")
            continue
        for file in [file for file in files if f"\n#include <{start}/" in file.read_text() and file.suffix != ".h"]:
            print(f"clang-tidy: skipping {file}, which needs the headers of {start}; `./dev lab` installs them")
            files.remove(file)
    groups: dict[str, list[Path]] = {}
    for file in sorted(files):
        groups.setdefault(group_of(file), []).append(file)
    units = [Unit(group, build) for group in sorted(groups.values(), key=len, reverse=True)]
    with ThreadPoolExecutor(int(os.environ.get("JOBS", os.cpu_count()))) as pool:
        complaints = "".join(pool.map(lambda unit: unit.complaints(options), units))
    print(complaints or f"clang-tidy: {len(files)} files, no complaint")
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), [Path(name) for name in sys.argv[2:]]))
