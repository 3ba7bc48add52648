"""The log filter and `explain`, on what real releases of TensorFlow print."""

import json
import re

import pytest

from lab import judge, product

LISTING = (
    "import tensorflow as tf; print(len(tf.config.list_physical_devices('GPU')), len(tf.config.list_logical_devices()))"
)
REPLAY = "import os, sys\nfor line in open(sys.argv[1], 'rb'): os.write(2, line)"
# Lines that may go, by a looser pattern than the product's own.
HARMLESS = re.compile(
    "Unable to register cu.* factory|computation placer already|InitializeLog|oneDNN custom|binary is optimized|"
    "rebuild TensorFlow with|Could not find TensorRT|NUMA|Created device|TF_FORCE_GPU_ALLOW_GROWTH|"
    r"XLA service \S+ initialized|StreamExecutor \[\d\]"
)
# Patterns of what TensorFlow says when it is broken in each way. In other cases it says nothing, or releases differ.
REAL_ERRORS = {
    "no-cudnn": "Cannot dlopen some GPU libraries",
    "no-cudart": "Could not find cuda drivers|Could not load dynamic library 'libcudart",
    "cufft-other-major": "Skipping registering GPU devices",
    "no-kernel-module": "CUDA_ERROR_NO_DEVICE",
    "old-driver": "driver version is insufficient",
    "driver-upgraded": "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH",
    "no-fabric-manager": "CUDA_ERROR_SYSTEM_NOT_READY",
    "card-too-old": "Ignoring visible gpu device",
}


def healthy(environment, case):
    return "tensorflow" in environment.frameworks and case.name in ("as-installed", "sound")


def broken(environment, case):
    return environment.frameworks == ("tensorflow",) and case.run == "refuses"


@pytest.mark.cases(keep=healthy)
def test_a_healthy_tensorflow_is_silent(scene, environment):
    gpus = len(scene.machine.gpus) if environment.cuda else 0
    # Under `auto`, gpuprep itself says that a CPU build goes without the GPUs.
    options = [] if gpus else ["--backend", "cpu"]
    done = scene.run([product.executable(), "run", *options, "--", scene.program, "-c", LISTING])
    assert (done.returncode, done.stdout, done.stderr) == (0, f"{gpus} {gpus + 1}\n", "")


@pytest.mark.cases(keep=lambda environment, case: healthy(environment, case) and case.name == "sound")
def test_the_log_of_a_healthy_tensorflow_is_harmless(scene):
    done = scene.run([product.executable(), "run", "--logs", "all", "--", scene.program, "-c", LISTING])
    (scene.root / "log").write_text(done.stderr)
    explained = scene.run([product.executable(), "explain", scene.root / "log"])
    assert explained.returncode == 0, explained.stdout + done.stderr


@pytest.mark.cases(keep=broken)
def test_a_broken_tensorflow_keeps_its_real_error(scene, case):
    log = scene.root / "log"
    run = [product.executable(), "run", "-q", "--no-check"]
    log.write_text(scene.run([*run, "--logs", "all", "--", *judge.question(scene, "tensorflow")]).stdout)
    done = scene.run([*run, "--", scene.program, "-c", REPLAY, log])
    written = log.read_text(errors="replace").splitlines(keepends=True)
    assert "".join(line for line in written if not HARMLESS.search(line)) in done.stderr
    assert not HARMLESS.search(done.stderr)
    if case.name in REAL_ERRORS:
        assert re.search(REAL_ERRORS[case.name], done.stderr), done.stderr
        explained = json.loads(scene.run([product.executable(), "explain", "--json", log]).stdout)
        assert case.finding in [finding["id"] for finding in explained["findings"][:3]]
