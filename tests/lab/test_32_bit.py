"""A 32-bit program under `run`, with Debian's own loader for it, which complains of any 64-bit preload."""

import contextlib
import os
import subprocess

import pytest

from lab import product
from lab.sandbox import unpacked
from supervision.commands import Runs

EXIT_7 = 'void _start(void) { __asm__("mov $1, %eax; mov $7, %ebx; int $0x80"); }'


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the program is for x86")
def test_a_32_bit_child_runs_as_it_would_alone(tmp_path):
    loader = next(unpacked(["libc6-i386"]).rglob("lib32/ld-linux.so.2"), "/lib/ld-linux.so.2")
    program = str(tmp_path / "program")
    build = ["gcc", "-m32", "-nostdlib", "-pie", f"-Wl,--dynamic-linker={loader}", "-xc", "-", "-o", program]
    subprocess.run(build, input=EXIT_7, text=True, check=True)
    env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path)}
    with contextlib.closing(Runs(str(product.executable()), env, tmp_path / "site")) as runs:
        for command in ([program], ["sh", "-c", program]):
            process = runs.start(runs.line(command))
            assert (process.communicate(), process.returncode) == ((b"", b""), 7)
        (hooks,) = tmp_path.rglob("libgpuprep-hooks.so")
        assert b"wrong ELF class" in runs.start(["env", f"LD_PRELOAD={hooks}", program]).communicate()[1]
