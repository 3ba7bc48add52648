"""The Python package under real TensorFlow, and its examples."""

import json
import subprocess
import textwrap

import pytest

from lab import changes, store
from lab.environments import QUICK
from library.building import ROOT
from sim.machine import GIB, MIB, build_dir, read_record

PRELUDE = """
import os, sys
import gpuprep
import gpuprep.tensorflow as gtf

def copy_to_gpu(tf):
    with tf.device("/gpu:0"):
        assert "GPU:0" in tf.identity(tf.constant([1.0, 2.0])).device
"""


def on(*names, among=("tf2.15", "tf2.19", QUICK)):
    """The named cases, by default of the oldest, a middle one and the newest of TensorFlow's wheels."""
    return pytest.mark.cases(keep=lambda environment, case: environment.name in among and case.name in names)


def run(scene, *arguments):
    path = ":".join(filter(None, [scene.variables.get("PYTHONPATH"), str(build_dir() / "python")]))
    done = scene.run([scene.program, *arguments], PYTHONPATH=path)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def script(scene, text):
    return run(scene, "-c", PRELUDE + textwrap.dedent(text))


def contexts(scene):
    return {event.uuid for event in read_record(scene.record, "context")}


def first_allocation(scene):
    return read_record(scene.record, "alloc")[0].bytes


@on("sound")
def test_one_gpu_with_growth_and_one_line(scene):
    done = script(
        scene,
        """
        tf = gtf.initialize(gpus=1)
        assert tf is sys.modules["tensorflow"] and "tensorflow_gpu" not in sys.modules
        copy_to_gpu(tf)
        assert tf.config.experimental.get_memory_growth(tf.config.list_physical_devices("GPU")[0])
        assert isinstance(gtf.strategy(), tf.distribute.OneDeviceStrategy)
        assert gtf.initialize(gpus=1) is tf
        print(tf.__version__)
        """,
    )
    assert done.stderr.splitlines() == [f"gpuprep: TensorFlow {done.stdout.strip()}: 1 physical GPU, 1 logical GPU"] * 2
    assert len(contexts(scene)) == 1
    assert first_allocation(scene) <= 4 * MIB


@on("sound")
def test_chosen_gpu_without_growth(scene):
    script(scene, "copy_to_gpu(gtf.initialize(devices=[1], growth=False))")
    assert contexts(scene) == {scene.machine.gpus[1].uuid}
    assert first_allocation(scene) > 30 * GIB


@on("sound")
def test_cpu_touches_no_gpu_and_serves_old_scripts(scene):
    done = script(
        scene,
        """
        tf = gtf.initialize(use_gpu=False, gpus=1, compat_v1=True)
        import tensorflow_gpu, tensorflow.compat.v1
        assert tensorflow_gpu is tf is tensorflow.compat.v1
        assert tf.executing_eagerly() and tf.Session and tf.constant(2) * 3 == 6
        """,
    )
    (line,) = done.stderr.splitlines()
    assert line.endswith(": 0 physical GPUs, 0 logical GPUs; using the CPU")
    assert contexts(scene) == set()


@on("cudnn-in-toolkit")
def test_repair_is_shown_and_serves_spawned_workers(scene):
    done = script(
        scene,
        """
        import multiprocessing
        def split(tf):
            halves = [tf.config.LogicalDeviceConfiguration(1024)] * 2
            tf.config.set_logical_device_configuration(tf.config.list_physical_devices("GPU")[0], halves)
        tf = gtf.initialize(verbose=True, configure=split)
        assert isinstance(gtf.strategy(), tf.distribute.MirroredStrategy) and gtf.strategy().num_replicas_in_sync == 3
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            assert pool.apply(eval, ["len(__import__('tensorflow').config.list_physical_devices('GPU'))"]) == 2
        """,
    )
    assert any(
        line.startswith("gpuprep: loaded /usr/local/cuda-") and "libcudnn" in line for line in done.stderr.splitlines()
    )
    used = " ".join(line for line in done.stderr.splitlines() if line.startswith("gpuprep: TensorFlow uses "))
    assert all(f"/lib{name}.so" in used for name in ("cuda", "cudart", "cublas", "cudnn", "cufft", "cusolver"))
    assert ": 2 physical GPUs, 3 logical GPUs\n" in done.stderr


@on("cudnn-in-toolkit")
def test_library_works_when_loaded_after_tensorflow(scene):
    script(
        scene,
        """
        import tensorflow as tf
        assert "libgpuprep" not in open("/proc/self/maps").read()
        assert gpuprep.doctor().frameworks[0].verdict == "cpu"
        gpuprep.setup(devices=[1])
        copy_to_gpu(tf)
        assert gpuprep.doctor().ok
        """,
    )
    assert contexts(scene) == {scene.machine.gpus[1].uuid}


@on("cudnn-in-toolkit", "driver-stub")
def test_too_late_once_tensorflow_has_given_up(scene):
    script(
        scene,
        """
        import tensorflow as tf
        assert not tf.config.list_physical_devices("GPU")
        before = dict(os.environ), open("/proc/self/maps").read().count("libcudnn")
        try:
            gtf.initialize()
        except gpuprep.TooLateError as error:
            assert "restart" in str(error) and error.findings
        else:
            sys.exit("it was not refused")
        assert (os.environ, open("/proc/self/maps").read().count("libcudnn")) == before
        """,
    )


@on("sound")
def test_no_silent_fall_back_where_the_setup_could_not_know(scene):
    """A driver whose start failed goes on saying that it was never started."""
    script(
        scene,
        """
        import tensorflow as tf
        with gpuprep.visible_devices([]):
            assert not tf.config.list_physical_devices("GPU")
        try:
            gtf.initialize()
        except gpuprep.GpuUnusableError as error:
            assert "TensorFlow does not see it" in str(error)
        else:
            sys.exit("it went on with the CPU")
        """,
    )


@on("sound")
def test_runtime_is_left_unstarted_for_a_multi_worker_strategy(scene):
    scene.variables["TF_CONFIG"] = json.dumps({"cluster": {"worker": ["localhost:1", "localhost:2"]}})
    assert script(scene, "gtf.initialize()").stderr.splitlines()[0].endswith(": 2 physical GPUs, 2 logical GPUs")
    assert contexts(scene) == set()


@on("sound")
def test_loss_helpers_under_a_mirrored_strategy(scene):
    run(scene, store.PROGRAMS / "losses.py")


@on("no-gpu")
def test_keras_example_learns_on_the_cpu_and_says_so(scene):
    done = run(scene, ROOT / "examples/train_keras.py")
    assert float(done.stdout.removeprefix("accuracy ")) > 0.9
    assert "no NVIDIA GPU" in done.stderr.splitlines()[0]
    assert done.stderr.splitlines()[1].endswith("; using the CPU")


_EXECUTE = """
import json, sys, nbclient, nbformat
from traitlets.config import Config
notebook = nbformat.read(sys.argv[1], 4)
notebook.cells.append(nbformat.NotebookNode(notebook.cells[3], id="again"))
local = Config({"KernelManager": {"transport": "ipc"}})
nbclient.NotebookClient(notebook, config=local, startup_timeout=200).execute()
print(json.dumps({cell.id: cell.get("outputs") for cell in notebook.cells}))
"""


def lend_jupyter(scene):
    """Puts a kernel and a client at the end of the scene's search path."""
    folder = scene.folder("jupyter")
    install = [store.tool("uv"), "pip", "install", "--quiet", "--python", scene.program, "--target", folder]
    subprocess.run([*install, "ipykernel==7.4.0", "nbclient==0.11.0"], env=store.installer_environment(), check=True)
    (scene.site / "jupyter.pth").write_text(f"{folder}\n")


@on("sound", among=[QUICK])
def test_notebook_example_in_a_real_kernel(scene):
    changes.move("cudnn", "cuda-home").apply(scene)
    lend_jupyter(scene)
    outputs = json.loads(run(scene, "-c", _EXECUTE, ROOT / "examples/notebook.ipynb").stdout)
    assert "error[library-not-on-path]" in outputs["doctor"][-1]["data"]["text/html"]
    for cell in ("initialize", "again"):
        text = "".join(output["text"] for output in outputs[cell] if output["name"] == "stderr")
        assert ": 1 physical GPU, 1 logical GPU\n" in text
        assert "Unable to register" not in text
    assert "GPU:0" in outputs["tensor"][-1]["data"]["text/plain"]
    assert "restart" in outputs["refusal"][-1]["text"]
    assert len(contexts(scene)) == 1
