"""When `run` filters, and what it adds after the command's output."""

import pytest

from miniature.layout import Miniature, library
from sim.machine import A100, Machine
from supervision.commands import NOISE

BUSY = "RuntimeError: CUDA error: CUDA-capable device(s) is/are busy or unavailable\n"
NO_DEVICE = "E0000 00:00:1798193164.9 9491 cuda_platform.cc:51] failed call to cuInit: CUDA_ERROR_NO_DEVICE\n"
NOTE = "gpuprep: the command failed, and its log shows a known fault. The likeliest cause here:\n"
WRITER = "import os, sys; os.write(2, sys.stdin.buffer.read()); exec(sys.argv[1])"


def stderr_of(site, log, *options, end="sys.exit(1)"):
    return site("run", *options, "--", "python", "-c", WRITER, end, input=log).stderr


def test_noise_goes_and_an_error_glued_to_it_stays(site):
    assert stderr_of(site, f"{NOISE}one\nKeyError: 1{NOISE}two\n") == "one\nKeyError: 1\ntwo\n"


def test_a_source_tree_of_no_known_version_is_not_called_broken_for_an_older_layout(runs, tmp_path):
    folder = tmp_path / "site/tensorflow/python"
    (folder / "_pywrap_tfe.so").rename(folder / "_pywrap_tensorflow_internal.so")
    assert runs.piped("").communicate() == (b"", b"")


def test_verbose_says_what_was_dropped(site):
    ending = "kept\ngpuprep: dropped 2 harmless log messages: 2 noise-duplicate-registration; `--logs all` keeps them\n"
    assert stderr_of(site, NOISE * 2 + "kept", "-v", end="").endswith(ending)


@pytest.mark.parametrize(("options", "noisy"), [(["--logs", "all"], True), ([], False)], ids=["all", "pytorch"])
def test_with_nothing_to_filter_the_command_takes_gpupreps_place(site, options, noisy):
    if not noisy:
        site.env = Miniature(site.root / "other").with_pytorch()
        library(site.env.wheel_file("libcudart.so.12"))
    command = ["python", "-c", WRITER, "print(os.getpid())"]
    done = site("run", *options, "--", *command, input=NOISE, prefix=["sh", "-c", 'echo $$; exec "$@"', "sh"])
    launcher, program = done.stdout.split()
    assert (program, done.stderr) == (launcher, NOISE)


@pytest.mark.parametrize(("mode", "cause"), [("default", "memory-exhausted"), ("exclusive", "exclusive-mode")])
def test_the_note_on_a_failure_is_narrowed_by_this_machine(site, mode, cause):
    site.machine = Machine([A100.but(compute_mode=mode)])
    assert stderr_of(site, BUSY).startswith(f"{BUSY}{NOTE}error[{cause}]")


def test_the_note_gives_what_the_doctor_saw(site):
    site.env.wheel_file("libcufft.so.11").unlink()
    log = "W a.cc:1] Cannot dlopen some GPU libraries.\n" + "step\n" * 200000 + "IndexError: list index out of range"
    _, note = stderr_of(site, log, "--no-check").split("out of range\n" + NOTE)
    assert note.startswith("error[library-missing]")
    assert "libcufft.so.11" in note


def test_a_crash_gets_the_note_too(site):
    assert NOTE in stderr_of(site, BUSY, end="os.kill(os.getpid(), 9)")


@pytest.mark.parametrize(
    ("log", "options", "end"),
    [
        (BUSY, [], ""),
        (BUSY, [], "os.kill(os.getpid(), 15)"),
        (BUSY, ["-q"], "sys.exit(1)"),
        ("KeyError: 1\n", [], "sys.exit(1)"),
        (NO_DEVICE, ["--backend", "cpu"], "sys.exit(1)"),
    ],
    ids=["success", "told to stop", "quiet", "another failure", "the CPU was asked for"],
)
def test_there_is_no_note_otherwise(site, log, options, end):
    assert stderr_of(site, log, *options, end=end) == log
