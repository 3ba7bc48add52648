"""Runs a command inside a case, for debugging. With no command it prints what the real framework does there."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import subprocess
import sys

from lab import environments, judge, product, selection, store
from lab.cases import cases_for
from lab.generate import random_scene
from lab.scene import Scene, staged


def show_answers(scene: Scene) -> None:
    print("changes:", ", ".join(map(repr, scene.changes)) or "none")
    for name in scene.environment.frameworks:
        answer = judge.ask(scene, name)
        print(f"{name}: {answer}", *(path.replace(str(scene.root), "") for path in answer.mapped), sep="\n  ")


def run_command(scene: Scene, command: list[str]) -> int:
    env = scene.process_environment() | {"ASK": str(store.PROGRAMS / "ask.py"), "TERM": os.environ.get("TERM", "dumb")}
    with contextlib.suppress(FileNotFoundError):
        env["PATH"] += f":{product.executable().parent}"
    return subprocess.run(scene.wrap(command), env=env, check=False).returncode


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m lab.shell", description=__doc__, epilog="example: lab.shell tf2.22 no-cudnn -- gpuprep doctor"
    )
    parser.add_argument("environment", choices=[environment.name for environment in selection.environments("all")])
    parser.add_argument("case", nargs="?", help="a name, or SEED/NUMBER from lab.fuzz; left out, the names are listed")
    parser.add_argument("command", nargs="*")
    options = parser.parse_args()
    environment = environments.ENVIRONMENTS[options.environment]
    cases = cases_for(environment)
    if not options.case:
        for case in cases.values():
            print(f"{case.name:<30}{case.verdict:<10}{case.run:<9}{case.finding}")
        return 0
    if generated := re.fullmatch(r"(-?\d+)/(\d+)", options.case):
        staging = random_scene(environment, int(generated[1]), int(generated[2]))
    elif options.case in cases:
        staging = staged(environment, cases[options.case].changes)
    else:
        parser.error(f"{environment.name} has no case `{options.case}`; leave it out to see the names")
    with staging as scene:
        if options.command:
            return run_command(scene, options.command)
        show_answers(scene)
        return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (store.Unavailable, FileNotFoundError) as error:
        sys.exit(f"lab: {error}")
