"""The judge's rules, on made-up answers and reports."""

from subprocess import CompletedProcess

import pytest

from lab import compare, limits
from lab.judge import Answer

GPU = Answer("compile", finished=True, compiled=True, gpu_count=2, mapped=["/env/libcudnn.so.9"])
NO_XLA = Answer("compile", finished=True, compiled=False, gpu_count=2, error="libdevice not found")
CPU = Answer("list", finished=True)
FAILS = Answer("kernel", gpu_count=2, error="no kernel image")
NOT_STARTED = Answer()
LIMIT = ["calls into libcudnn"]


def finding(name="library-missing", severity="error", repairable=False, framework="tensorflow"):
    return {"id": name, "severity": severity, "message": "", "repairable": repairable, "framework": framework}


def entry(verdict, count=None, cudnn="/env/libcudnn.so.9", name="tensorflow"):
    count = (0 if verdict == "cpu" else 2) if count is None else count
    libraries = [{"soname": "cudnn", "path": cudnn}]
    return {"name": name, "verdict": verdict, "gpu_count": count, "libraries": libraries, "open_points": ["code"]}


def outcome(said, answer, *findings, not_run=(), status=None):
    status = int(any(one["severity"] == "error" for one in findings)) if status is None else status
    report = {"frameworks": [said], "findings": findings}
    return compare.prediction(status, report, {"tensorflow": answer}, {"tensorflow": not_run}, str).outcome


@pytest.mark.parametrize("answer", [GPU, CPU, FAILS], ids=lambda answer: answer.verdict)
@pytest.mark.parametrize("verdict", ["gpu", "cpu", "fails", "unknown"])
def test_only_the_frameworks_own_verdict_agrees(verdict, answer):
    findings = [] if verdict == "gpu" else [finding()]
    assert outcome(entry(verdict), answer, *findings) == ("agreed" if verdict == answer.verdict else "disagreed")


def test_a_step_that_was_not_run_leaves_both_success_and_failure_unjudged():
    assert outcome(entry("fails"), GPU, finding(), not_run=LIMIT) == "unjudged"
    assert outcome(entry("gpu"), GPU, not_run=LIMIT) == "unjudged"


def test_doctor_may_leave_open_only_the_code_that_the_stand_in_does_not_compile():
    ptx = [f"{limits.PTX_COMPILATION} for the card"]
    assert outcome(entry("unknown"), GPU, not_run=ptx, status=3) == "unjudged"
    assert outcome(entry("unknown", count=1), GPU, not_run=ptx, status=3) == "disagreed"
    assert outcome(entry("unknown"), GPU, not_run=ptx, status=0) == "disagreed"
    assert outcome(entry("unknown"), GPU, not_run=LIMIT, status=3) == "disagreed"
    assert outcome(entry("unknown") | {"open_points": ["driver"]}, GPU, not_run=ptx, status=3) == "disagreed"


@pytest.mark.parametrize(
    "said, findings",
    [
        (entry("cpu"), [finding()]),
        (entry("unknown"), []),
        (entry("fails", count=0), [finding()]),
        (entry("gpu", count=1), []),
        (entry("gpu", cudnn="/other/libcudnn.so.9"), []),
        (entry("gpu", name="jax"), []),
        (entry("gpu"), [finding()]),
    ],
    ids=["cpu", "unknown", "fails-to-list", "count", "file", "framework", "false-alarm"],
)
@pytest.mark.parametrize("not_run", [[], LIMIT], ids=["all-run", "not-all-run"])
def test_what_the_framework_did_show_is_always_judged(said, findings, not_run):
    assert outcome(said, GPU, *findings, not_run=not_run) == "disagreed"


def test_a_step_not_run_for_one_framework_does_not_excuse_the_other():
    report = {"frameworks": [entry("gpu"), entry("fails", name="pytorch")], "findings": [finding()]}
    answers = {"tensorflow": GPU, "pytorch": GPU}
    assert compare.prediction(1, report, answers, {"tensorflow": LIMIT, "pytorch": []}, str).outcome == "disagreed"
    assert compare.prediction(1, report, answers, {"tensorflow": [], "pytorch": LIMIT}, str).outcome == "unjudged"


@pytest.mark.parametrize("name", ["xla-toolchain-missing", "ptxas-shadowed"])
def test_a_toolchain_warning_is_judged_by_the_compile_step_in_both_directions(name):
    warning = finding(name, "warning")
    assert outcome(entry("gpu"), NO_XLA, warning) == "agreed"
    assert outcome(entry("gpu"), GPU, warning) == "disagreed"
    assert outcome(entry("gpu"), NO_XLA) == "disagreed"
    assert outcome(entry("gpu"), NO_XLA, finding(name, "warning", framework="jax")) == "disagreed"


def test_a_failure_needs_a_finding_and_an_error_needs_status_1():
    assert outcome(entry("cpu"), CPU) == "disagreed"
    assert outcome(entry("cpu"), CPU, finding(), status=0) == "disagreed"


def repaired(before, after, *findings, said="gpuprep: a cause", not_run=(), curable=False):
    done = CompletedProcess([], compare.REFUSED if after is NOT_STARTED else 0, "", said)
    return compare.repair({"findings": findings}, before, done, after, not_run, curable).outcome


def test_run_must_not_refuse_a_program_that_works():
    assert repaired(GPU, GPU) == "agreed"
    assert repaired(GPU, NOT_STARTED, finding()) == "disagreed"
    assert repaired(GPU, NOT_STARTED, finding(), not_run=LIMIT) == "unjudged"
    assert repaired(GPU, NOT_STARTED, not_run=LIMIT) == "disagreed"


@pytest.mark.parametrize("after", [CPU, FAILS, NO_XLA, Answer("compile", True, True, gpu_count=1)], ids=str)
def test_run_must_not_make_a_program_worse(after):
    assert repaired(GPU, after, finding(), not_run=LIMIT) == "disagreed"


def test_run_must_cure_what_is_curable_or_was_promised():
    assert repaired(CPU, GPU, finding(repairable=True), curable=True) == "agreed"
    assert repaired(CPU, NOT_STARTED, finding()) == "agreed"
    assert repaired(CPU, NOT_STARTED, finding(), curable=True) == "disagreed"
    assert repaired(CPU, NOT_STARTED, finding(repairable=True)) == "disagreed"


def test_run_must_not_use_the_cpu_in_silence():
    assert repaired(CPU, CPU, finding()) == "agreed"
    assert repaired(CPU, CPU, finding(), said="") == "disagreed"
