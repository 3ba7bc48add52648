"""Measures gpuprep beside what it is compared with, in one run: `./dev bench [NAME...]`. Use an idle machine."""

import importlib
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))


def main(names: list[str]) -> None:
    from lab.product import executable

    known = sorted(path.stem for path in HERE.glob("*.py") if "\ndef measure(" in path.read_text())
    if unknown := set(names) - set(known):
        sys.exit(f"bench: there is no {unknown.pop()}; there are {', '.join(known)}")
    for name in names or known:
        print(f"\n## {name}\n\n| What | Result | Target |\n|---|---|---|", flush=True)
        for row in importlib.import_module(f"bench.{name}").measure(executable()):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
