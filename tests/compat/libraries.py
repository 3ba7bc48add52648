"""Reads the names that the built Python package and libgpuprep.so offer."""

import json
import re
import subprocess
from pathlib import Path

from library.building import tool
from sim.machine import build_dir


def python_names(site):
    site.env.link_core(unreached=["libcufft.so.11"])  # So that there is a finding to look at.
    command = site.space.wrap([site.env.python, "-B", Path(__file__).with_name("python_names.py")])
    env = site.machine.environment(site.gpuprep.env())
    return json.loads(subprocess.check_output(command, env=env, cwd=build_dir() / "python", timeout=120))


def elf_names():
    library = build_dir() / "lib/libgpuprep.so"
    return {
        "soname": re.search(r"\(SONAME\).*\[(.*)\]", tool("readelf", "-d", library))[1],
        "symbols": tool("nm", "-D", "--defined-only", "--format=just-symbols", library).split(),
    }
