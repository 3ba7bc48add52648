"""Memory shares, judged by what a real framework takes from the driver when it tries to take everything."""

import pytest

from lab import judge, product, store
from sim.machine import A100, GIB, Machine, Process, build_dir, read_record

IN_USE = A100.but(processes=[Process(4194303, 10 * GIB)])


def sound(*names):
    return pytest.mark.cases(keep=lambda environment, case: case.name == "sound" and environment.name in names)


def bytes_taken(scene, gpu, command, **variables):
    scene.machine = Machine([gpu])
    scene.mounts["/dev/shm"] = scene.folder("shm")
    done = scene.run(command, PYTHONPATH=str(build_dir() / "python"), **variables)
    assert done.returncode == 0, done.stderr[-2000:]
    assert "not enforced" not in done.stderr
    return sum(event.bytes for event in read_record(scene.record, "alloc"))


@sound("tf2.22", "tf2.19", "tf2.15", "torch-cu12", "torch-cu13")
@pytest.mark.parametrize(
    "gpu, options, limit_gib",
    [(A100, "--memory 8G", 8), (IN_USE, "--memory 8G --no-growth", 8), (A100, "--rank 0/3", 12), (A100, None, 8)],
    ids=["memory", "beside-another-process", "rank", "setup"],
)
def test_a_framework_can_fill_its_share_and_no_more(scene, gpu, options, limit_gib):
    fill = [scene.program, store.PROGRAMS / "fill.py", *scene.environment.frameworks]
    command = [product.executable(), "run", *options.split(), "--", *fill] if options else [*fill, f"{limit_gib}G"]
    assert (limit_gib - 0.5) * GIB <= bytes_taken(scene, gpu, command) <= limit_gib * GIB


@sound("tf2.22", "tf2.19", "tf2.15")
@pytest.mark.parametrize(
    "options, neighbour_gib, worker",
    [("--rank 0/3", 25, ""), (None, 0, ""), (None, 25, "1")],
    ids=["rank-beside-more", "setup-beside-less", "worker-of-setup"],
)
def test_tensorflows_share_does_not_move_with_its_neighbours(scene, options, neighbour_gib, worker):
    fill = [scene.program, store.PROGRAMS / "fill.py", "tensorflow"]
    command = [product.executable(), "run", *options.split(), "--", *fill] if options else [*fill, "12G"]
    variables = {"FILL_NEIGHBOUR_BYTES": str(neighbour_gib * GIB), "FILL_IN_WORKER": worker}
    assert 11.5 * GIB <= bytes_taken(scene, IN_USE, command, **variables) <= 12 * GIB


@sound("jax-cu12", "jax-cu13")
def test_jax_sets_aside_its_share_and_no_more(scene):
    question = judge.question(scene, "--preallocate", "jax")
    command = [product.executable(), "run", "--memory", "8G", "--no-growth", "--", *question]
    assert 7.5 * GIB <= bytes_taken(scene, IN_USE, command) <= 8 * GIB
