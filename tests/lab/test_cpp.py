"""C++ programs, built outside the checkout against the installed package and a real libtensorflow."""

import contextlib

import pytest

from lab import product, store
from lab.environments import QUICK
from library.building import ROOT, build_project, install, tool
from library.host import host_with_fixture  # noqa: F401
from sim.machine import A100, read_record

RESULT = "GPUs in the session: 0\nresult: 7 10 15 22\n"
NO_GPU, GPU_UNUSABLE = 3, 4


def on(*names):
    return pytest.mark.cases(keep=lambda environment, case: environment.name == QUICK and case.name in names)


@contextlib.contextmanager
def lent(name):
    try:
        with store.use(name) as folder:
            yield folder
    except store.Unavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("installed"))


@pytest.fixture(scope="module")
def wheel():
    with lent(QUICK) as folder:
        yield next(folder.glob("lib/python3.*/site-packages/tensorflow"))


def build_example(folder, prefix, tensorflow):
    return build_project(ROOT / "examples/cpp", folder, prefix, f"-DTENSORFLOW_ROOT={tensorflow}") / "matmul"


@pytest.fixture(scope="module")
def on_wheel(tmp_path_factory, prefix, wheel):
    return build_example(tmp_path_factory.mktemp("example"), prefix, wheel)


def run(scene, *command, status=0):
    """With the scene's own copy of the wheel's libraries, and so its CUDA libraries."""
    path = ":".join([str(scene.site / "tensorflow"), *scene.library_path])
    done = scene.run(command, LD_LIBRARY_PATH=path)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def contexts(scene):
    return {event.uuid for event in read_record(scene.record, "context")}


def test_example_on_a_cpu_build_of_libtensorflow(tmp_path, prefix, host_with):
    with lent("libtensorflow") as tensorflow:
        example = build_example(tmp_path, prefix, tensorflow)
        without, with_gpu = host_with(), host_with(A100)
        assert without.run([example, "cpu"]).stdout == RESULT
        assert "NoGpuError: this machine has no GPU" in without.run([example, "gpu"], NO_GPU).stderr
        done = with_gpu.run([example, "auto"])
        assert done.stdout == RESULT
        assert "it will use the CPU" in done.stderr
        errors = with_gpu.run([example, "gpu"], GPU_UNUSABLE).stderr
        assert "the machine has a GPU, but TensorFlow does not see it\nerror[cpu-only-build]" in errors


@on("sound")
def test_example_on_the_cuda_wheel_touches_only_the_gpu_that_it_needs(scene, on_wheel):
    assert run(scene, on_wheel, "cpu").stdout == RESULT
    assert contexts(scene) == set()
    assert run(scene, on_wheel, "gpu", "--no-compute").stdout == "GPUs in the session: 1\n"
    assert contexts(scene) == {scene.machine.gpus[0].uuid}


@on("no-gpu")
def test_example_on_the_cuda_wheel_without_a_gpu(scene, on_wheel):
    assert run(scene, on_wheel, "auto").stdout == RESULT
    assert "NoGpuError: this machine has no GPU" in run(scene, on_wheel, "gpu", status=NO_GPU).stderr


@on("cudnn-in-toolkit", "driver-stub")
def test_check_carries_the_cause_that_setup_cures(scene, case, on_wheel):
    errors = run(scene, on_wheel, "auto", "--no-setup", status=GPU_UNUSABLE).stderr
    assert "the machine has a GPU, but TensorFlow does not see it" in errors
    assert f"error[{case.finding}]" in errors
    assert run(scene, on_wheel, "auto", "--no-compute").stdout == "GPUs in the session: 1\n"


@on("all-in-cuda-home")
def test_runtime_that_tensorflow_missed_before_main_is_left_to_run(scene, on_wheel):
    errors = run(scene, on_wheel, "gpu", status=1).stderr
    assert "error[library-already-loaded]" in errors
    assert "`gpuprep run`" in errors
    done = run(scene, product.executable(), "run", "--", on_wheel, "gpu", "--no-compute")
    assert done.stdout == "GPUs in the session: 1\n"


@on("no-cudnn")
def test_setup_refuses_what_it_cannot_cure(scene, on_wheel):
    assert "error[library-missing]: libcudnn.so.9" in run(scene, on_wheel, "gpu", status=GPU_UNUSABLE).stderr


@on("eight-gpus")
def test_config_merges_and_a_session_of_the_cpp_interface_is_checked(scene, prefix, wheel, tmp_path):
    libraries = [next(prefix.glob("lib*/libgpuprep.so")), *wheel.glob("libtensorflow_*.so.2")]
    options = [
        "-std=c++17",
        "-isystem",
        wheel / "include",
        "-I",
        prefix / "include",
        f"-Wl,-rpath,{libraries[0].parent}",
        "-Wl,--no-as-needed",  # Only libtensorflow_cc registers the session factory, and no symbol refers to it.
    ]
    tool("c++", *options, store.PROGRAMS / "session.cpp", *libraries, "-o", tmp_path / "session")
    threads = "intra_op_parallelism_threads: 3 inter_op_parallelism_threads: 3"
    assert [" ".join(line.split()) for line in run(scene, tmp_path / "session").stdout.splitlines()] == [
        f'device_count {{ key: "GPU" value: 0 }} {threads} gpu_options {{ polling_active_delay_usecs: 7 }} '
        "allow_soft_placement: true -> 0",
        f'device_count {{ key: "GPU" value: 2 }} {threads} gpu_options {{ allow_growth: true '
        'visible_device_list: "0,1" polling_active_delay_usecs: 7 } allow_soft_placement: true -> 2',
    ]
    assert contexts(scene) == {gpu.uuid for gpu in scene.machine.gpus[:2]}
