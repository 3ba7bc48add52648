"""A login node with no GPU, and a real Lmod tree laid out as EasyBuild does it. The judge is TensorFlow on the node."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

from lab import changes, judge, libraries, product
from lab.environments import ENVIRONMENTS, QUICK
from lab.scene import change
from sim.machine import sim_path

LMOD = Path("/usr/share/lmod/lmod/init/bash")
pytestmark = pytest.mark.skipif(not LMOD.exists(), reason="Debian's lmod is not installed")

MODULES = {
    "CUDA/12.5.0": """
        local root = "{root}/software/CUDA"
        setenv("EBROOTCUDA", root) setenv("CUDA_HOME", root) setenv("CUDA_ROOT", root) setenv("CUDA_PATH", root)
        prepend_path("PATH", root .. "/bin") prepend_path("LD_LIBRARY_PATH", root .. "/lib64")
        prepend_path("LIBRARY_PATH", root .. "/stubs/lib64")""",
    "cuDNN/9.3.0": """
        local root = "{root}/software/cuDNN"
        depends_on("CUDA/12.5.0") setenv("EBROOTCUDNN", root) prepend_path("LD_LIBRARY_PATH", root .. "/lib64")""",
    "TensorFlow/sound": 'depends_on("cuDNN/9.3.0") prepend_path("PATH", "{root}/env/bin") {xla}',
    "TensorFlow/without-cudnn": 'depends_on("CUDA/12.5.0") prepend_path("PATH", "{root}/env/bin") {xla}',
    "TensorFlow/with-stubs": """
        depends_on("cuDNN/9.3.0") prepend_path("PATH", "{root}/env/bin") {xla}
        prepend_path("LD_LIBRARY_PATH", "{root}/software/CUDA/stubs/lib64")""",
}


@change
def module_tree(scene):
    """Takes CUDA out of the environment's wheels, and makes modules of it."""
    toolkit = scene.folder("software/CUDA")
    for name in libraries.WHEELS:
        if paths := libraries.files_in(scene.library_folders(), name):
            libraries.link_into(
                scene.folder("software/cuDNN/lib64" if name == "cudnn" else "software/CUDA/lib64"), paths
            )
    for part in ("bin", "nvvm"):
        (scene.site / "nvidia/cuda_nvcc" / part).rename(toolkit / part)
    for path in scene.site.glob("nvidia*"):
        libraries.delete(path)
    stubs = scene.folder("software/CUDA/stubs/lib64")
    shutil.copy(sim_path("stub/libcuda.so.1"), stubs / "libcuda.so")
    (stubs / "libcuda.so.1").symlink_to("libcuda.so")
    (toolkit / "lib64/stubs").symlink_to(stubs)
    xla = f'setenv("XLA_FLAGS", "--xla_gpu_cuda_data_dir={toolkit}")'
    for name, text in MODULES.items():
        (scene.folder(f"modules/{Path(name).parent}") / f"{Path(name).name}.lua").write_text(
            text.format(root=scene.root, xla=xla)
        )


def under(scene, module, *command):
    line = f". {LMOD}; module load {module} && exec {shlex.join(map(str, command))}"
    return scene.run(["bash", "-c", line], MODULEPATH=str(scene.root / "modules"), PATH="/usr/bin:/bin")


@pytest.mark.parametrize(
    "module, ids",
    [
        ("TensorFlow/sound", []),
        ("TensorFlow/without-cudnn", ["library-missing"]),
        ("TensorFlow/with-stubs", ["driver-stub"]),
    ],
)
def test_the_login_node_predicts_what_the_compute_node_does(stage, module, ids):
    node = stage(ENVIRONMENTS[QUICK], [module_tree()])
    login = stage(ENVIRONMENTS[QUICK], [module_tree(), changes.cards(), changes.no_driver()])
    saved = login.root / "node.json"
    saved.write_text(node.run([product.executable(), "doctor", "--json"], PATH="/usr/bin:/bin").stdout)
    answer = judge.read_answer(node, under(node, module, *judge.question(node, "tensorflow")), "tensorflow")
    assert answer.verdict == ("cpu" if ids else "gpu"), str(answer)

    for scope, count in ((["--build-only"], None), (["--against", saved], answer.gpu_count)):
        done = under(login, module, product.executable(), "doctor", "--json", *scope)
        report = json.loads(done.stdout)
        assert ([finding["id"] for finding in report["findings"]], done.returncode) == (ids, len(ids))
        assert [(one["verdict"], one["gpu_count"]) for one in report["frameworks"]] == [(answer.verdict, count)]
