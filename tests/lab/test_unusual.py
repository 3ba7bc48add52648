"""Installations and programs that are sound although they look unlike the usual ones, and the reverse."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from lab import changes, examine, judge, libraries, product, store
from lab.environments import ENVIRONMENTS, QUICK
from sim.machine import T4

GPU = ("--backend", "gpu")


def edit(path, old, new):
    content = path.read_bytes()
    assert old in content
    libraries.write(path, content.replace(old, new))


def verdict(scene):
    (entry,) = product.doctor(scene)[1]["frameworks"]
    return entry["verdict"], entry["basis"]


def under_run(scene, name):
    return judge.read_answer(scene, product.run(scene, name, options=GPU), name).verdict


@pytest.mark.parametrize("kib", [1_000_000, 4_000_000])
def test_a_limit_on_address_space_makes_no_library_missing(stage, kib):
    scene = stage(ENVIRONMENTS[QUICK])
    done = scene.run(["prlimit", f"--as={kib << 10}", product.executable(), "doctor", "--build-only", "--json"])
    assert (done.returncode, json.loads(done.stdout)["findings"]) == (0, [])


def test_a_next_release_with_a_renamed_file_is_tried_and_repaired(stage):
    scene = stage(ENVIRONMENTS[QUICK], [changes.move("cudnn", "cuda-home"), changes.shadow_with_old("nvJitLink")], True)
    (record,) = scene.site.glob("tensorflow-*.dist-info")
    record = record.rename(record.with_name("tensorflow-2.30.0.dist-info"))
    info = scene.site / "tensorflow/python/platform/build_info.py"
    info.rename(info.with_name("build_facts.py"))
    edit(record / "RECORD", b"platform/build_info.py", b"platform/build_facts.py")
    # The old name still imports.
    package = info.with_name("build_info")
    package.mkdir()
    (package / "__init__.py").write_text("from tensorflow.python.platform.build_facts import *\n")

    assert (judge.ask(scene, "tensorflow").verdict, verdict(scene)) == ("cpu", ("unknown", "untested"))
    assert under_run(scene, "tensorflow") == "gpu"
    status, report = product.doctor(scene)
    assert {finding["id"] for finding in report["findings"]} == {"library-not-on-path", "library-shadowed"}
    assert (status, all(finding["repairable"] for finding in report["findings"])) == (1, True)


def test_a_plugin_for_the_next_cuda_is_not_a_cpu_build(stage):
    scene = stage(ENVIRONMENTS["jax-cu13"], [changes.mask("0")], True)
    plugin = scene.site / "jax_plugins/xla_cuda13"
    plugin.rename(plugin.with_name("xla_cuda14"))
    for record in scene.site.glob("jax_cuda13_pjrt-*.dist-info"):
        edit(record / "RECORD", b"xla_cuda13", b"xla_cuda14")
        edit(record / "entry_points.txt", b"xla_cuda13", b"xla_cuda14")
    assert (judge.ask(scene, "jax").verdict, verdict(scene)) == ("gpu", ("unknown", "untested"))
    # The trial has listed the GPU, which says nothing of the code that the plugin has for it.
    assert (under_run(scene, "jax"), verdict(scene)) == ("gpu", ("unknown", "trial"))


def test_a_part_that_is_not_installed_is_no_new_layout(stage):
    scene = stage(ENVIRONMENTS["jax-cu13"])
    for path in list(scene.site.glob("jax_cuda13_plugin*")):
        libraries.delete(path)
    assert [finding["id"] for finding in product.doctor(scene)[1]["findings"]] == ["installation-broken"]


def test_an_editable_jax_is_set_up(stage):
    scene = stage(ENVIRONMENTS["jax-cu13"], (), True)
    source = (scene.site / "jax").rename(scene.folder("checkout") / "jax")
    # As setuptools installs one: a finder, and nothing on sys.path.
    (scene.site / "jax_finder.py").write_text(
        "import importlib.util, sys\n"
        "class Finder:\n"
        "    def find_spec(name, path=None, target=None):\n"
        "        if name == 'jax':\n"
        f"            return importlib.util.spec_from_file_location(name, '{source}/__init__.py')\n"
        "sys.meta_path.append(Finder)\n"
    )
    (scene.site / "jax.pth").write_text("import jax_finder\n")
    done = product.setup(scene, "jax")
    assert (judge.read_answer(scene, done, "jax").verdict, done.stderr) == ("gpu", "")
    assert (verdict(scene), "trying" in done.stdout) == (("gpu", "tested"), False)


def test_a_prefix_loader_has_its_own_default_directories(stage):
    """As in EESSI. It is the machine's ld.so, with another directory compiled in."""
    scene = stage(ENVIRONMENTS["jax-cu13"], [changes.move("cudnn", "module")])
    del scene.variables["EBROOTCUDA"]
    scene.mounts["/opt"] = scene.folder("prefix")
    python = scene.program.resolve()
    system = re.search(rb"/lib(64)?/ld-linux[\w.-]+", python.read_bytes())[0]
    loader = Path(shutil.copy(system.decode(), scene.folder("prefix") / "ld.so"))
    first = re.search(rb"(\S+) \(system search path\)", subprocess.check_output([loader, "--help"]))[1]
    own = b"/opt/lib".ljust(len(first), b"x")
    loader.write_bytes(loader.read_bytes().replace(b"\0" + first + b"/\0", b"\0" + own + b"/\0", 1))
    scene.folder("module/lib64").rename(scene.folder("prefix") / Path(own.decode()).name)
    assert judge.ask(scene, "jax").verdict == "cpu"

    libraries.write(scene.program, python.read_bytes().replace(system, b"/opt/ld.so".ljust(len(system), b"\0"), 1))
    scene.program.chmod(0o755)
    assert own.decode() in scene.run(["/opt/ld.so", "--help"]).stdout
    assert (judge.ask(scene, "jax").verdict, product.doctor(scene)[1]["findings"]) == ("gpu", [])


class TestNativeCode:
    def build(self, scene, *options):
        """Compiles with the options, and links with none, as most Makefiles do."""
        nvcc, built = store.tool("nvcc"), scene.root / "app.o"
        subprocess.run([nvcc, "-c", *options, store.PROGRAMS / "app.cu", "-o", built], check=True)
        scene.program.unlink()
        subprocess.run([nvcc, built, "-cudart", "shared", "-lcurand", "-o", scene.program], check=True)

    def assert_fails_as_predicted(self, scene):
        _, report = product.doctor(scene)
        assert (judge.ask(scene, "native").verdict, report["frameworks"][0]["verdict"]) == ("fails", "fails")
        assert [finding["id"] for finding in report["findings"]] == ["gpu-arch-unsupported"]

    def test_the_link_steps_cubin_is_not_the_programs_code(self, stage):
        scene = stage(ENVIRONMENTS["nvcc-app"], [changes.reach_libraries()])
        scene.machine = scene.machine.but(gpus=[T4])
        self.build(scene, "-gencode=arch=compute_80,code=sm_80")
        self.assert_fails_as_predicted(scene)

    def test_ptx_that_is_newer_than_the_driver(self, stage):
        scene = stage(ENVIRONMENTS["nvcc-app"], [changes.reach_libraries()])
        self.build(scene, "-gencode=arch=compute_80,code=compute_80")
        assert (judge.ask(scene, "native").verdict, verdict(scene)[0]) == ("gpu", "gpu")
        # The entry's header, as CUDA 13.1 writes it: PTX 9.1 for compute_80.
        edit(scene.program, b"\0\0\x09\0\x50\0\0\0", b"\x01\0\x09\0\x50\0\0\0")
        scene.program.chmod(0o755)
        self.assert_fails_as_predicted(scene)


def test_what_users_report_of_a_card_is_a_warning_that_cites_them(stage):
    _, report = examine.doctor(stage(ENVIRONMENTS[QUICK], [changes.reach_libraries(), changes.cards("RTX5090")]))
    finding, unchecked = report["findings"]
    assert (finding["severity"], unchecked["id"]) == ("warning", "not-checked")
    assert re.search("users report .*CUDA_ERROR_INVALID_PTX .*tensorflow#99592", finding["notes"][0])


@pytest.mark.large
def test_verify_names_numpy(stage):
    _, report = product.doctor(stage(ENVIRONMENTS["numpy-2"]), ["--verify"])
    assert "numpy-mismatch" in [finding["id"] for finding in product.errors(report)]
    assert [report["frameworks"][0]["trial"][key] for key in ("stage", "held")] == ["import", True]
