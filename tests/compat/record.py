"""usage: python -m compat.record CHECKOUT

Writes released/ from a checkout of the release that has been built, with its tests, in CHECKOUT/build. It needs root,
to run the release under a neutral host name. Nothing that the release prints is edited, so checksums stay true.
"""

import ctypes
import json
import os
import re
import shutil
import socket
import sys
from pathlib import Path

from cli.conftest import Gpuprep
from compat import commands, libraries, machines
from compat.commands import RELEASED
from miniature.fixtures import Site
from sim.machine import Machine
from sim.namespace import Namespace

NODE = Path("/tmp/node1")  # Every path in the saved output starts with this.
CLONE_NEWUTS = 0x04000000


def new_site():
    root = NODE / "job"
    shutil.rmtree(root, ignore_errors=True)
    bare = Namespace(root / "bare").no_container().no_system_cuda().library_cache().pci_devices(Machine([]))
    return Site(Gpuprep(root), root, bare.steps)


def save(name, entries):
    """One entry a line."""
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    (RELEASED / f"{name}.json").write_text(f"{{\n{lines}\n}}\n")


def record_reports():
    statuses = {}
    for name in machines.MACHINES:
        done = machines.doctor_on(new_site(), name)
        (RELEASED / f"reports/{name}.json").write_text(done.stdout)
        statuses[name] = done.returncode
    save("report_statuses", statuses)


def record_results():
    site = new_site()
    commands.arrange_for_command_lines(site)
    results = {line: commands.result_of(site, line) for lines in commands.COMMAND_LINES.values() for line in lines}
    site = new_site()
    commands.copy_reports(site)
    for report in commands.saved_reports():
        for line in (commands.against(report), commands.compared(report)):
            results[line] = commands.result_of(site, line)
        for framework in (results[commands.against(report)]["output"] or {}).get("frameworks", ()):
            del framework["libraries"]  # They are the same each time, and are in the reports.
    save("results", results)


def record_names(checkout):
    site = new_site()
    save("options", {command: commands.options_of(site.gpuprep, command) for command in commands.COMMAND_LINES})
    save("findings", {"ids": re.findall(r"^## (\S+)$", (checkout / "docs/findings.md").read_text(), re.MULTILINE)})
    save("python", libraries.python_names(site))
    save("elf", libraries.elf_names())
    shutil.copytree(checkout / "include", RELEASED / "include", dirs_exist_ok=True)


def main(checkout):
    if ctypes.CDLL(None).unshare(CLONE_NEWUTS) != 0:
        sys.exit("cannot make a UTS namespace: run this as root")
    socket.sethostname("node1")
    NODE.mkdir()
    try:
        for folder in ("bin", "lib", "python", "sim"):
            shutil.copytree(checkout / "build" / folder, NODE / folder, symlinks=True)
        os.environ |= {"GPUPREP_BUILD": str(NODE), "GPUPREP_BIN": str(NODE / "bin/gpuprep")}
        record_reports()
        record_results()
        record_names(checkout)
    finally:
        shutil.rmtree(NODE)


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
