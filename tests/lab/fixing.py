"""Runs installers and `gpuprep fix` in a scene, with the network and the lab's caches."""

import json
import re

from lab import product, store
from sim.machine import scrubbed_environment

# As gpuprep prints them.
_COMMAND = re.compile(r"`([^`]*(?: install | add )[^`]*)`")


def with_installers(scene, command, **variables):
    plain = scrubbed_environment()
    outer = {name: value for name, value in store.installer_environment().items() if name not in plain}
    outer = {name: value for name, value in outer.items() if not name.startswith(("LD_", "CUDA", "NVIDIA", "PYTHON"))}
    tools = {store.tool(name).rpartition("/")[0] for name in ("uv", "micromamba")}
    path = ":".join([scene.process_environment()["PATH"], *tools])
    quiet = {"PATH": path, "PYTHONDONTWRITEBYTECODE": "1", "MAMBA_ALWAYS_YES": "true"}
    return scene.run(command, **outer | quiet | variables)


def fix(scene, *options):
    done = with_installers(scene, [product.executable(), "fix", "--json", "--python", scene.program, *options])
    assert done.stdout, done.stderr
    return json.loads(done.stdout) | {"status": done.returncode, "log": done.stderr[-3000:]}


def printed_commands(report):
    return [found[1] for one in report["findings"] for line in one["help"] if (found := _COMMAND.search(line))]
