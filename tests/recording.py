"""Records what gpuprep says in every scene of the tests, so that a refactoring can be shown to change none of it.

GPUPREP_RECORD=/tmp/before ./dev test       # and ./dev lab; then change the code, and record into /tmp/after
python3 tests/recording.py /tmp/before /tmp/after
"""

import collections
import difflib
import hashlib
import json
import os
import re
import sys
from pathlib import Path

_calls = collections.Counter()
_CHANGING = [
    (r"/pytest-of-\w+/pytest-\d+/[^/\s\"']+", "/TEST"),
    (r"/(tmp|gpuprep-)(?=[a-z0-9_]{8}\b)\w+", "/SCRATCH"),
    (r"(GPUPREP_RANK=\d+/\d+)@\d+", r"\1"),
    (r"\b(links|hooks|gpuprep-image)-\w+", r"\1"),
    (r'"pid": \d+', '"pid": 0'),
]


def record(command, done, executable, run):
    """Records the `--json` form of a doctor command, or the `--dry-run` form of a run command.

    `done` is the finished command. `run` takes another command line, and returns that finished.
    """
    words = [str(word) for word in command]
    directory = os.environ.get("GPUPREP_RECORD")
    if not directory or str(executable) not in words[:-1]:
        return
    verb = words.index(str(executable)) + 1
    option = {"doctor": "--json", "run": "--dry-run"}.get(words[verb])
    if option is None or (option not in words and ("--wait" in words or "--verify" in words)):
        return
    if option not in words:
        words.insert(verb + 1, option)
        done = run(words)
    try:
        output = json.dumps(json.loads(done.stdout), indent=1, sort_keys=True)
    except ValueError:
        output = done.stdout
    test = os.environ["PYTEST_CURRENT_TEST"].rpartition(" ")[0]
    _calls[test] += 1
    text = f"{test} #{_calls[test]}\n{words[verb]} exits {done.returncode}\n{output}\n{done.stderr}"
    text = text.replace(str(Path(__file__).parents[1]), "/CHECKOUT")
    for pattern, stable in _CHANGING:
        text = re.sub(pattern, stable, text)
    path = Path(directory, f"{hashlib.sha256(test.encode()).hexdigest()[:16]}-{_calls[test]}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, errors="replace")


def compare(before, after):
    """Prints the lines that differ in the calls that both directories hold, and returns how many calls differ."""
    names = sorted({path.name for path in before.iterdir()} & {path.name for path in after.iterdir()})
    changed = 0
    for name in names:
        old, new = ((directory / name).read_text().splitlines() for directory in (before, after))
        if old != new:
            changed += 1
            print(old[0], *list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:], sep="\n  ")
    print(f"{changed} of {len(names)} calls differ")
    return changed if names else 1


if __name__ == "__main__":
    sys.exit(compare(*map(Path, sys.argv[1:3])) > 0)
