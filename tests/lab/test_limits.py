"""Which scenes the stand-in cannot decide, on a made-up environment and made-up answers."""

import os
from dataclasses import replace

import pytest

from lab import libraries, limits
from lab.environments import Environment
from lab.judge import Answer
from lab.scene import Scene
from sim.machine import A100, V100, Machine

LOADED = ("libcublas.so.12", "libcublasLt.so.12", "libcudnn.so.9", "libcudnn_ops.so.9")


def working(root, card=A100, cudnn="9.11.0", kind="cubin"):
    """A scene whose libraries are hard links to the installed ones, and an answer that has loaded them all."""
    scene = Scene(Environment("made-up", "uv", ()), root / "source", root, ())
    scene.machine = Machine([A100, card])
    (scene.source / f"lib/python3.11/site-packages/nvidia_cudnn_cu12-{cudnn}.dist-info").mkdir(parents=True)
    for name in LOADED:
        (scene.source / name).touch()
        os.link(scene.source / name, root / name)
    modules = [[kind, scene.machine.gpus[1].uuid]]
    return scene, Answer(finished=True, gpu_count=2, mapped=[str(root / name) for name in LOADED], modules=modules)


def test_the_installed_libraries_decide_a_case_wherever_they_are(tmp_path):
    assert limits.steps_not_run(*working(tmp_path)) == []


def test_a_replaced_library_counts_only_if_it_was_loaded_by_a_framework_that_worked(tmp_path):
    scene, answer = working(tmp_path)
    libraries.write(tmp_path / "libcudnn_ops.so.9", b"another release")
    (step,) = limits.steps_not_run(scene, answer)
    assert "calls into libcudnn" in step
    assert limits.steps_not_run(scene, replace(answer, mapped=answer.mapped[:-1])) == []
    assert limits.steps_not_run(scene, replace(answer, finished=False)) == []
    assert limits.steps_not_run(scene, replace(answer, gpu_count=0)) == []


def test_a_convolution_is_not_known_to_work_without_cudnn(tmp_path):
    scene, answer = working(tmp_path)
    (step,) = limits.steps_not_run(scene, replace(answer, mapped=answer.mapped[:2]))
    assert "convolution" in step


def test_ptx_is_not_known_to_compile(tmp_path):
    (step,) = limits.steps_not_run(*working(tmp_path, kind="ptx"))
    assert "PTX" in step


@pytest.mark.parametrize("cudnn, count", [("9.10.2", 0), ("9.11.0", 1)])
def test_a_card_that_cudnn_has_dropped(tmp_path, cudnn, count):
    assert len(limits.steps_not_run(*working(tmp_path, V100, cudnn))) == count
