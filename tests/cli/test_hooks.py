"""The hooks library reaches every program that can take it, and no other can tell that it was there.

The lab has a 32-bit program, since that needs another glibc.
"""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from contention.fixtures import require_namespaces
from miniature.layout import library, write
from supervision.commands import NOISE, PYTHON, python

STARTER = Path(__file__).parents[1] / "supervision/starter.c"
UNUSUAL = STARTER.with_name("unusual.c")
WRITES = ["write", "fwrite", "fputs", "fprintf", "vfprintf"]
STARTS = ["execv", "execve", "execvp", "execvpe", "execl", "execle", "execlp", "posix_spawn", "posix_spawnp"]


def compiled(folder, *flags):
    folder.mkdir(exist_ok=True)
    subprocess.run(["gcc", "-w", *flags, STARTER, "-o", folder / "starter"], check=True)
    return str(folder / "starter")


@pytest.fixture(scope="module")
def starter(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("plain"), "-fno-builtin", "-U_FORTIFY_SOURCE")


@pytest.fixture(scope="module")
def unusual(tmp_path_factory):
    program = tmp_path_factory.mktemp("unusual") / "unusual"
    subprocess.run(["gcc", "-w", "-pthread", "-fno-builtin", "-U_FORTIFY_SOURCE", UNUSUAL, "-o", program], check=True)
    return str(program)


@pytest.fixture
def outcome(runs, starter):
    """The status and the two streams of a command line."""
    runs.env |= {"NOISE": NOISE, "PATH": f"{Path(starter).parent}:/usr/sbin:/usr/bin:/bin"}

    def of(line):
        process = runs.start(line)
        streams = process.communicate()
        return process.returncode, *streams

    return of


@pytest.mark.parametrize("how", [*WRITES, *STARTS, "system", "popen"])
def test_noise_goes_however_it_is_written_and_its_writer_started(runs, outcome, starter, how):
    assert outcome([starter, how]) == (0, b"", NOISE.encode() + b"kept 0\n")
    assert outcome(runs.line([starter, how])) == (0, b"", b"kept 0\n")


def test_noise_goes_in_a_fortified_program(runs, outcome, tmp_path):
    fortified = compiled(tmp_path / "fortified", "-O2", "-D_FORTIFY_SOURCE=2")
    for how in ("fprintf", "vfprintf"):
        assert outcome(runs.line([fortified, how])) == (0, b"", b"kept 0\n")


def test_noise_goes_in_workers_scripts_and_emptied_environments(runs, outcome, tmp_path):
    script = write(tmp_path / "script", '#!/bin/sh\nexec env -i NOISE="$NOISE" "$(command -v starter)" write\n', 0o755)
    program = f"""
        import multiprocessing, subprocess
        for method in ("fork", "spawn", "forkserver"):
            with multiprocessing.get_context(method).Pool(1) as pool:
                pool.apply(os.write, (2, {NOISE.encode()!r}))
        subprocess.run({str(script)!r})
    """
    assert outcome(runs.line(python(program))) == (0, b"", b"kept 0\n")


@pytest.mark.parametrize("preload", [None, "", "libm.so.6"])
def test_no_program_finds_the_library_in_its_environment(runs, outcome, starter, preload):
    runs.env |= {} if preload is None else {"LD_PRELOAD": preload}
    for command in ([starter, "environment"], ["bash", "-c", "starter environment; :"], python("os.system('env')")):
        alone, under_run = (set(outcome(line)[1].splitlines()) for line in (command, runs.line(command)))
        assert {entry.partition(b"=")[0] for entry in alone ^ under_run} <= {b"CUDA_VISIBLE_DEVICES", b"JAX_PLATFORMS"}


def in_another_root(tmp_path, starter):
    """With a copy of glibc, and nothing else of this machine."""
    require_namespaces()
    needed = subprocess.check_output(["ldd", starter], text=True).split()
    for path in [starter, *(word for word in needed if word.startswith("/"))]:
        (tmp_path / f"root{path}").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / f"root{path}")
    return ["unshare", "--user", "--map-root-user", "chroot", str(tmp_path / "root"), starter]


def without_the_cache(tmp_path, starter):
    require_namespaces()
    hide = f'mount -t tmpfs none "$HOME" && exec {starter} "$0"'
    return ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", hide]


def built_with(*flags):
    return lambda tmp_path, starter: [compiled(tmp_path / "other", *flags)]


FOREIGN = {
    "static": built_with("-static"),
    "sanitized": built_with("-fsanitize=address"),
    "another root": in_another_root,
    "without the cache": without_the_cache,
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_a_program_that_cannot_take_the_library_runs_as_it_would_alone(runs, outcome, starter, tmp_path, kind):
    command = [*FOREIGN[kind](tmp_path, starter), "execv"]
    alone = outcome(command)
    assert alone == (0, b"", NOISE.encode() + b"kept 0\n")
    for line in (command, ["sh", "-c", shlex.join(command)], python(f"os.execvp({command[0]!r}, {command!r})")):
        assert outcome(runs.line(line)) == alone


def test_a_static_launcher_does_not_keep_the_library_from_its_program(runs, outcome, starter, tmp_path):
    source = "#include <unistd.h>\nint main(int count, char** words) { return execvp(words[1], words + 1); }"
    subprocess.run(["gcc", "-static", "-xc", "-", "-o", tmp_path / "nohup"], input=source, text=True, check=True)
    assert outcome(runs.line([str(tmp_path / "nohup"), starter, "write"])) == (0, b"", b"kept 0\n")


def test_noise_of_a_linked_librarys_constructor_goes(runs, outcome, tmp_path):
    source = "#include <stdio.h>\n#include <stdlib.h>\n"
    source += '__attribute__((constructor)) void early() { fputs(getenv("NOISE"), stderr); }'
    early = library(tmp_path / "libearly.so", source)
    program = compiled(tmp_path / "linked", "-Wl,--no-as-needed", early, f"-Wl,-rpath,{tmp_path}")
    assert outcome([program])[2] == NOISE.encode() + b"kept 0\n"
    assert outcome(runs.line([program])) == (0, b"", b"kept 0\n")


def test_a_preloaded_wrapper_of_dlsym_does_no_harm(runs, outcome, starter, tmp_path):
    source = """
        void* dlvsym(void*, const char*, const char*);
        void* dlsym(void* handle, const char* name) {
            void* (*real)(void*, const char*) = dlvsym((void*)-1, "dlsym", "GLIBC_2.34");
            void* volatile found = real(handle, name);
            return found;
        }
    """
    line = runs.line(["env", f"LD_PRELOAD={library(tmp_path / 'libwrapper.so', source)}", starter, "execv"])
    assert outcome(line) == (0, b"", b"kept 0\n")


def test_after_a_flood_noise_still_goes_and_a_failure_gets_its_note(runs, outcome):
    program = f"""
        for _ in range(100):
            os.write(2, b"step\\n" * 9000)
        for _ in range(100000):
            os.write(2, b"step\\n")
        os.write(2, {NOISE.encode()!r})
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
    """
    status, _, errors = outcome(runs.line(python(program)))
    assert status == 1 and errors.count(b"step\n") == 1000000 and b"factory" not in errors
    assert b"gpuprep: the command failed" in errors


def test_a_note_that_nobody_reads_leaves_the_status_alone(runs):
    process = runs.piped("os.write(2, b'RuntimeError: CUDA error: out of memory\\n'); sys.stdin.read(); os._exit(3)")
    process.stderr.readline()
    process.stderr.close()
    process.stdin.close()
    assert process.wait() == 3


def test_a_nested_run_chooses_its_own_hooks(runs, outcome, starter):
    inner = [runs.gpuprep, "run", "-v", "--python", PYTHON, "--backend", "cpu", "--", starter, "write"]
    assert b"kept 0\ngpuprep: dropped 1 harmless log message" in outcome(runs.line(inner))[2]


@pytest.mark.parametrize(
    "case, status",
    [
        ("bad_addresses", 0),
        ("bad_addresses_in_a_flood", 0),
        ("signed_commands", 0),
        ("small_stack", 0),
        ("strict_sandbox", 7),
        ("without_system_v /bin/echo started", 0),
        ("without_the_hooks_calls starter write", 0),
    ],
)
def test_a_rare_call_ends_as_it_does_alone(runs, outcome, unusual, starter, case, status):
    command = [unusual, *(starter if word == "starter" else word for word in case.split())]
    alone = outcome(command)
    assert alone[0] == status and alone[1] + alone[2]
    assert outcome(runs.line(command)) == alone


@pytest.mark.parametrize("preload", [None, "libm.so.6"])
def test_the_auxiliary_vector_still_follows_the_environment(runs, outcome, unusual, preload):
    runs.env |= {} if preload is None else {"LD_PRELOAD": preload}
    line = f"{unusual} auxiliary_vector"
    for command in (line.split(), ["sh", "-c", line], python(f"os.system({line!r})")):
        assert outcome(runs.line(command)) == (0, b"%d 0\n" % os.sysconf("SC_PAGESIZE"), b"")


def test_gpuprep_itself_needs_no_system_v_ipc(runs, outcome, unusual):
    failing = runs.line(python("raise RuntimeError('CUDA error: out of memory')"))
    status, _, errors = outcome([unusual, "without_system_v", *failing])
    assert (status, b"factory" in errors, b"gpuprep: the command failed" in errors) == (1, False, True)


@pytest.mark.parametrize(
    "case, copies", [("file_on_2", 3), ("redirected", 0), ("redirected_in_a_child", 0), ("reopened", 0)]
)
def test_a_file_is_filtered_only_if_it_was_made_standard_error(runs, outcome, unusual, tmp_path, case, copies):
    assert outcome(runs.line([unusual, case, str(tmp_path / "file")])) == (0, b"", b"")
    assert (tmp_path / "file").read_text() == NOISE * copies


def test_a_file_gets_every_byte_where_the_caller_has_closed_standard_error(runs, outcome, tmp_path):
    program = f"file = open({str(tmp_path / 'file')!r}, 'w'); file.write({NOISE!r}); print(file.fileno()); file.close()"
    assert outcome(["sh", "-c", 'exec "$@" 2>&-', "sh", *runs.line([PYTHON, "-c", program])]) == (0, b"2\n", b"")
    assert (tmp_path / "file").read_text() == NOISE


def test_what_is_written_to_a_file_on_descriptor_2_gives_no_note(runs, outcome, tmp_path):
    program = f"""
        os.close(2)
        os.write(os.open({str(tmp_path / "file")!r}, os.O_WRONLY | os.O_CREAT), b"CUDA error: out of memory\\n")
        os._exit(3)
    """
    assert outcome(runs.line(python(program))) == (3, b"", b"")
