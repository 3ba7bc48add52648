"""A 32-bit program under `run`, with Debian's own loader for it, which complains of any 64-bit preload."""

import contextlib
import os
import subprocess

import pytest

from cli.conftest import gpuprep  # noqa: F401
from lab import product
from lab.sandbox import unpacked
from miniature.fixtures import bare_steps, site  # noqa: F401
from miniature.layout import cudnn
from supervision.commands import Runs

EXIT_7 = 'void _start(void) { __asm__("mov $1, %eax; mov $7, %ebx; int $0x80"); }'


pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the program is for x86")


@pytest.fixture
def program(tmp_path):
    loader = next(unpacked(["libc6-i386"]).rglob("lib32/ld-linux.so.2"), "/lib/ld-linux.so.2")
    program = str(tmp_path / "program")
    build = ["gcc", "-m32", "-nostdlib", "-pie", f"-Wl,--dynamic-linker={loader}", "-xc", "-", "-o", program]
    subprocess.run(build, input=EXIT_7, text=True, check=True)
    return program


@pytest.mark.parametrize("others", [None, "libm.so.6"])
def test_it_does_not_get_the_preloader_of_a_repair(site, program, others):  # noqa: F811
    site.env.link_core(rpath=True)
    site.move("libcudnn.so.9", site.root / "cuda/lib64")
    cudnn(site.env.wheel_file("libcudnn.so.9"), 90100)
    site.variables |= {"CUDA_HOME": site.root / "cuda", "LD_PRELOAD": others}
    script = f"import os, subprocess; print(os.environ['LD_PRELOAD'], subprocess.call([{program!r}]))"
    done = site("run", "--logs", "all", "--", "python", "-c", script)
    assert ("libgpuprep-preload.so" in done.stdout, done.stdout.split()[-1]) == (True, "7")
    assert done.stderr == site(prefix=["sh", "-c", program]).stderr


def test_a_32_bit_child_runs_as_it_would_alone(tmp_path, program):
    env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path)}
    with contextlib.closing(Runs(str(product.executable()), env, tmp_path / "site")) as runs:
        for command in ([program], ["sh", "-c", program]):
            process = runs.start(runs.line(command))
            assert (process.communicate(), process.returncode) == ((b"", b""), 7)
        (hooks,) = tmp_path.rglob("libgpuprep-hooks.so")
        assert b"wrong ELF class" in runs.start(["env", f"LD_PRELOAD={hooks}", program]).communicate()[1]
