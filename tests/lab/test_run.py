"""`run` and `setup()`, judged by the real framework under them."""

import itertools

import pytest

from lab import compare, judge, product
from sim.machine import GIB, read_record


def assert_all_get_gpus(scene, start):
    for order in itertools.permutations(scene.environment.frameworks):
        done = start(scene, *order)
        for name in order:
            answer = judge.read_answer(scene, done, name)
            assert (answer.verdict, answer.gpu_count) == ("gpu", len(scene.machine.gpus)), f"{answer}\n{done.stderr}"
            assert answer.compiled is not False, f"{answer}\n{done.stderr}"


@pytest.mark.cases(keep=lambda environment, case: case.run == "cures")
def test_run_cures(scene):
    assert_all_get_gpus(scene, product.run)


@pytest.mark.cases(keep=lambda environment, case: case.run == "cures" and environment.installer != "nvcc")
def test_setup_cures(scene):
    assert_all_get_gpus(scene, product.setup)


@pytest.mark.cases(keep=lambda environment, case: case.name in ("toolchain-elsewhere", "ptxas-older-than-card"))
@pytest.mark.parametrize("start", [product.run, product.setup], ids=["run", "setup"])
def test_xla_compiles_after_the_repair(scene, start):
    assert_all_get_gpus(scene, start)


@pytest.mark.cases(keep=lambda environment, case: case.run == "starts")
def test_run_leaves_a_working_program_its_gpus_and_its_libraries(scene):
    for name in scene.environment.frameworks:
        before, done = judge.answer(scene, name), product.run(scene, name)
        after = judge.read_answer(scene, done, name)
        assert (after.verdict, after.gpu_count) == ("gpu", before.gpu_count), f"{after}\n{done.stderr}"
        assert after.mapped == before.mapped
        assert after.compiled or not before.compiled, f"{after}\n{done.stderr}"


@pytest.mark.cases(keep=lambda environment, case: case.run == "refuses")
def test_run_refuses_without_starting_the_command(scene, case):
    done = product.run(scene, *scene.environment.frameworks)
    assert (done.returncode, done.stdout) == (compare.REFUSED, ""), done.stderr
    assert done.stderr.strip()
    assert case.names in done.stderr


@pytest.mark.cases(keep=lambda environment, case: case.run == "cpu")
def test_run_goes_on_with_the_cpu_after_one_line(scene, case):
    (name,) = scene.environment.frameworks
    done = product.run(scene, name)
    answer = judge.read_answer(scene, done, name)
    if case.verdict == "fails":  # It has no code for the CPU, and a second line says so.
        assert (answer.verdict, "will fail" in done.stderr.splitlines()[1]) == ("fails", True), done.stderr
    else:
        assert (done.returncode, answer.verdict) == (0, "cpu"), f"{answer}\n{done.stderr}"
        assert len(done.stderr.splitlines()) == 1, done.stderr


@pytest.mark.cases(
    keep=lambda environment, case: case.name == "sound" and environment.frameworks in (("tensorflow",), ("jax",))
)
@pytest.mark.parametrize("options, grows", [((), True), (("--no-growth",), False)], ids=["growth", "no-growth"])
def test_memory_is_taken_on_demand_unless_declined(scene, options, grows):
    (name,) = scene.environment.frameworks
    question = judge.question(scene, "--preallocate", name)
    done = scene.run([product.executable(), "run", *options, "--devices", "1", "--", *question])
    assert judge.read_answer(scene, done, name).verdict == "gpu", done.stdout + done.stderr
    assert {event.uuid for event in read_record(scene.record, "context")} == {scene.machine.gpus[1].uuid}
    assert (sum(event.bytes for event in read_record(scene.record, "alloc")) < GIB) == grows
