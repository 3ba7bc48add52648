"""No pass without evidence: what gpuprep says where it has examined nothing, or only a part."""

import json
import shutil

import pytest

from miniature import root as roots
from miniature.layout import compiled, gpu_code, library, ptxas, write
from miniature.packages import C10_OLD, calls, install, module, with_extensible_pytorch
from sim.machine import A100, GIB, RTX5090, V100, Gpu, Machine

NO_GPU = Machine([], driver=None)
OLD_DRIVER = Machine([A100], driver_version="470.256.02")


def found(report):
    return [(finding["id"], finding["severity"]) for finding in report["findings"]]


def verdicts(report):
    return {entry["name"]: entry["verdict"] for entry in report["frameworks"] + report["packages"]}


@pytest.fixture
def empty(site):
    for path in site.env.site.glob("tensorflow*"):
        shutil.rmtree(path)
    return site


class TestNothingExamined:
    def test_a_bare_doctor_has_examined_the_host_and_says_so(self, empty):
        report = empty.doctor()
        assert (report["status"], found(report)) == (0, [("no-framework", "info")])
        assert "only this machine's driver and GPUs were examined" in report["findings"][0]["notes"]

    @pytest.mark.parametrize("options", [["--backend", "gpu"], ["--python", "python"], ["--", "python", "-c", "1"]])
    def test_it_is_no_pass_where_a_target_was_named_or_a_gpu_is_required(self, empty, options):
        report = empty.doctor(*options)
        assert (report["status"], found(report)) == (3, [("no-framework", "warning")])

    @pytest.mark.parametrize("machine", [Machine([A100]), NO_GPU], ids=["GPU", "no GPU"])
    def test_nor_is_it_for_an_image_or_a_lock_file(self, site, machine):
        site.machine = machine
        layer = roots.archive(roots.system(site.root / "system"))
        image = write(site.root / "image.tar", roots.docker_archive([layer]))
        lock = write(site.root / "requirements.txt", "requests==2.32.3\n")
        for options in (["--image", image], ["--lock", lock]):
            report = site.doctor(*options)
            assert (report["status"], found(report)) == (3, [("no-framework", "warning")])

    def test_a_site_can_accept_that(self, empty):
        assert empty.doctor("--backend", "gpu", "--ignore", "no-framework")["status"] == 0

    @pytest.mark.parametrize("options, is_sound", [([], False), (["--ignore", "no-framework"], True)])
    def test_compare_does_not_call_such_a_report_sound(self, empty, options, is_sound):
        report = write(empty.root / "node.json", empty("doctor", "--json", "--backend", "gpu", *options).stdout)
        assert json.loads(empty("compare", "--json", report, report).stdout)["sound"] == is_sound

    def test_run_starts_such_a_command_in_silence(self, empty):
        done = empty("run", "--", "python", "-c", "print(1)")
        assert (done.returncode, done.stdout, done.stderr) == (0, "1\n", "")

    @pytest.mark.parametrize(
        "wrapper", ["timeout 60", "env A=1", "sudo -E", "sudo -u ml", "srun --gpus 1", "nice -n 5 srun -N 1 sudo -E"]
    )
    def test_the_hosts_frameworks_say_nothing_of_a_container(self, site, wrapper):
        report = site.doctor("--", *wrapper.split(), "docker", "run", "image")
        assert (report["status"], verdicts(report)) == (3, {})
        assert report["findings"][0]["message"] == "`docker` starts a container, which was not checked"

    def test_an_argument_of_a_script_is_no_container(self, site):
        assert verdicts(site.doctor("--", "nice", "python", "build.py", "docker")) == {"tensorflow": "gpu"}

    def test_a_guess_is_marked_and_is_no_pass(self, site):
        report = site.doctor("--", "sh", "-c", "./train")
        assert (report["status"], report["guess"], found(report)) == (3, True, [("not-checked", "warning")])
        assert "(a guess)" in site("doctor", "--", "sh", "-c", "./train").stdout
        named = site.doctor("--python", site.env.python, "--", "sh", "-c", "./train")
        assert (named["status"], named["guess"]) == (0, False)


class TestEvidence:
    def test_ptx_that_users_report_to_fail_is_none(self, site):
        site.machine = Machine([RTX5090])
        ptxas(site.env.site / "nvidia/cuda_nvcc/bin/ptxas", "12.8.93")
        report = site.doctor()
        assert (report["status"], verdicts(report)) == (3, {"tensorflow": "unknown"})
        assert report["frameworks"][0]["open_points"] == ["code"]
        assert found(report) == [("gpu-arch-unsupported", "warning"), ("not-checked", "warning")]
        assert "--verify" in report["findings"][1]["help"][0]

    def test_run_warns_of_it_and_starts_the_job_with_no_trial(self, site):
        site.machine = Machine([RTX5090])
        done = site.count("--backend", "gpu")
        assert (done.returncode, done.stdout) == (0, "1\n")
        assert "nothing shows that TensorFlow will get a GPU" in done.stderr and "trying" not in done.stderr

    def test_a_trial_that_computes_settles_it(self, site):
        site.machine = Machine([RTX5090])
        for options in (["--verify"], []):
            report = site.doctor(*options)
            assert (report["status"], verdicts(report)) == (0, {"tensorflow": "gpu"})

    def test_an_import_alone_does_not_show_that_an_extension_is_a_gpu_build(self, site):
        module(site.env.site / "ext/_ops.abi3.so", calls(C10_OLD), needs=[with_extensible_pytorch(site.env)])
        install(site.env, "ext-1.0", "import torch\nfrom . import _ops")
        (package,) = site.doctor("--verify")["packages"]
        assert (package["verdict"], package["trial"]["stage"]) == ("unknown", "import")
        assert "gpu-build" in package["open_points"]

    def test_the_text_does_not_pass_a_package_whose_framework_fails(self, site):
        module(site.env.site / "ext/_ops.abi3.so", gpu_code("sm_80"), needs=[with_extensible_pytorch(site.env)])
        install(site.env, "ext-1.0", "import torch\nfrom . import _ops")
        assert "no fault in ext" in site("doctor", "--verify").stdout
        write(site.env.site / "torch/__init__.py", "raise ImportError('broken')")
        assert verdicts(site.doctor("--verify"))["ext"] == "fails"
        text = site("doctor", "--verify").stdout
        assert "ext will get no GPU" in text and "no fault" not in text

    @pytest.mark.parametrize("first, expected", [(True, (1, "fails")), (False, (0, "gpu"))])
    def test_a_card_that_needs_a_reset_fails_the_program_that_gets_it_first(self, site, first, expected):
        cards = [A100.but(recovery_action=1), A100]
        site.machine = Machine(cards if first else cards[::-1])
        report = site.doctor()
        assert (report["status"], verdicts(report)["tensorflow"]) == expected
        assert site.count("--backend", "gpu").stdout == "1\n"

    def test_the_text_names_a_point_that_the_question_leaves_out(self, site):
        assert "will get 1 GPU, if the driver suits it\n" in site("doctor", "--against-gpu", "H100").stdout
        assert "will get 1 GPU, if it has code for the card\n" in site("doctor", "--against-driver", "580").stdout
        assert "will get 1 GPU\n" in site("doctor", "--against-gpu", "H100", "--against-driver", "580").stdout

    def test_fix_does_not_say_done_without_it(self, site):
        site.machine = Machine([RTX5090])
        ptxas(site.env.site / "nvidia/cuda_nvcc/bin/ptxas", "12.8.93")
        site.env.link_core(unreached=["libcufft.so.11"])
        first, second = (site("fix", "--yes", "--no-install").stderr for _ in range(2))
        assert "cannot tell whether the program will get a GPU" in first and "done" not in first
        assert "not everything could be checked" in second

    @pytest.mark.parametrize("code, verdict", [("sm_80", "fails"), ("sm_87", "gpu")])
    def test_a_jetson_orin_does_not_run_desktop_cubins(self, site, code, verdict):
        site.machine = Machine([Gpu("Orin", "8.7", 32 * GIB, 16)])
        site.env.build_info(cuda_compute_capabilities=[code])
        assert verdicts(site.doctor()) == {"tensorflow": verdict}


@pytest.mark.parametrize("numpy, verdict", [("2.5.5", "gpu"), ("2.6.0", "fails")])
def test_tensorflow_cannot_be_imported_with_numpy_2_6(site, numpy, verdict):
    site.env.release("2.20.0")
    site.env.record(f"numpy-{numpy}")
    report = site.doctor()
    assert verdicts(report) == {"tensorflow": verdict}
    assert found(report) == [("numpy-mismatch", "error")] * (verdict == "fails")


class TestCpuPath:
    @pytest.fixture
    def program(self, site):
        runtime = library(site.root / "lib/libcudart.so.12")
        source = gpu_code("sm_80") + "int main() {}"
        options = ["-Wl,--no-as-needed", str(runtime), f"-Wl,-rpath,{runtime.parent}"]
        return write(site.root / "solver", compiled(source, *options), 0o755)

    @pytest.mark.parametrize("machine, cause", [(OLD_DRIVER, "driver-too-old"), (NO_GPU, "no-gpu")])
    def test_a_native_cuda_program_has_none(self, site, program, machine, cause):
        assert verdicts(site.doctor("--", program)) == {"native": "gpu"}
        site.machine = machine
        report = site.doctor("--", program)
        assert (report["status"], verdicts(report), found(report)[0]) == (1, {"native": "fails"}, (cause, "error"))

    def test_unless_its_user_asks_for_the_cpu(self, site, program):
        report = site.doctor("--backend", "cpu", "--", program)
        assert (report["status"], verdicts(report)) == (0, {"native": "cpu"})

    def test_run_does_not_say_that_it_runs_on_the_cpu(self, site, program):
        site.machine = NO_GPU
        done = site("run", "--", program)
        assert done.returncode == 0 and "will fail" in done.stderr and "running on the CPU" not in done.stderr

    def test_nor_has_cupy_which_is_an_error_unless_a_framework_works_beside_it(self, site):
        module(site.env.site / "cupy/_core/core.abi3.so", gpu_code("sm_80"))
        module(site.env.site / "cupy_backends/cuda/api/runtime.abi3.so")
        record = install(site.env, "cupy-13.6.0")
        write(record, record.read_text() + "cupy_backends/cuda/api/runtime.abi3.so,,\n")
        site.machine = NO_GPU
        report = site.doctor()
        assert (report["status"], verdicts(report)) == (0, {"tensorflow": "cpu", "cupy": "fails"})
        assert ("no-gpu", "warning") in found(report)
        for path in site.env.site.glob("tensorflow*"):
            shutil.rmtree(path)
        assert site.doctor()["status"] == 1
        install(site.env, "solver-1.0", "", "cupy")
        assert site.doctor()["status"] == 1

    @pytest.mark.parametrize(
        "machine, status, causes", [(OLD_DRIVER, 1, [("driver-too-old", "error")]), (NO_GPU, 0, [])]
    )
    def test_of_a_package_with_no_data_only_that_is_unknown(self, empty, machine, status, causes):
        runtime = library(empty.env.site / "engine/libcudart.so.12")
        module(empty.env.site / "engine/_core.abi3.so", gpu_code("sm_80"), "-Wl,-rpath,$ORIGIN", needs=[runtime])
        install(empty.env, "engine-1.0")
        empty.machine = machine
        report = empty.doctor()
        assert (report["status"], verdicts(report)) == (status, {"engine": "unknown"})
        assert [one for one in found(report) if one != ("no-gpu", "info")] == [*causes, ("not-checked", "info")]
        assert "engine 1.0 will get no GPU" in empty("doctor").stdout

    def test_two_programs_without_one_each_get_their_finding(self, site, program):
        site.machine = NO_GPU
        runtime = site.root / "lib/libcudart.so.12"
        options = []
        for name in ("liba.so", "libb.so"):
            options += ["--library", library(site.root / name, "", f"-Wl,-rpath,{runtime.parent}", needs=[runtime])]
        assert found(site.doctor(*options, "--", program)).count(("no-gpu", "error")) == 3


@pytest.mark.parametrize(
    "release, machine, verdict",
    [
        ("14.3.0", Machine([A100]), "gpu"),
        ("14.3.0", Machine([V100]), "fails"),
        ("14.3.0", Machine([A100], driver_version="535.104.05"), "fails"),
        ("13.6.0", Machine([A100]), "fails"),
    ],
)
def test_cupy_14_takes_a_later_nvrtc_which_must_suit_the_machine(empty, release, machine, verdict):
    runtime = library(empty.env.site / "cupy/libcudart.so.12")
    core = empty.env.site / "cupy/_core/core.abi3.so"
    module(core, gpu_code("sm_70 sm_80"), "-Wl,-rpath,$ORIGIN/..", needs=[runtime])
    module(empty.env.site / "cupy_backends/cuda/api/runtime.abi3.so")
    record = install(empty.env, f"cupy-{release}")
    write(record, record.read_text() + "cupy_backends/cuda/api/runtime.abi3.so,,\n")
    empty.variables["CUDA_HOME"] = library(empty.root / "cuda/lib64/libnvrtc.so.13").parents[1]
    empty.machine = machine
    assert verdicts(empty.doctor()) == {"cupy": verdict}


@pytest.mark.parametrize(
    "release, with_pytorch, lacking",
    [
        ("4.7.2", True, []),
        ("4.7.2", False, ["libcublas"]),
        ("4.9.4", True, ["libcublas"]),
        ("4.4.0", False, ["libcublas", "libcudnn_ops_infer"]),
        ("4.6.2", False, ["libcublas", "libcudnn_ops"]),
    ],
)
def test_what_ctranslate2_opens_depends_on_its_release(empty, release, with_pytorch, lacking):
    cublas = empty.env.wheel_file("libcublas.so.12")
    if with_pytorch:
        with_extensible_pytorch(empty.env)
        library(empty.env.site / "torch/lib/libtorch_global_deps.so", "", f"-Wl,-rpath,{cublas.parent}", needs=[cublas])
    runtime = library(empty.env.site / "ctranslate2/libcudart.so.12")
    module(empty.env.site / "ctranslate2/_ext.abi3.so", gpu_code("sm_80"), "-Wl,-rpath,$ORIGIN", needs=[runtime])
    install(empty.env, f"ctranslate2-{release}")
    (package,) = empty.doctor()["packages"]
    missing = [one["soname"].split(".")[0] for one in package["libraries"] if one["state"] == "missing"]
    assert [name for name in missing if "cnn" not in name] == lacking
    assert package["verdict"] == ("fails" if lacking else "gpu")


class TestWhatTheProgramUses:
    @pytest.fixture
    def slim(self, site):
        """PyTorch with its Triton, and no C compiler."""
        with_extensible_pytorch(site.env)
        site.env.record("torch-2.10.0", "triton==3.6.0")
        library(site.env.site / "triton/_C/libtriton.so")
        write(site.env.site / "triton/backends/nvidia/bin/ptxas", "", 0o755)
        install(site.env, "triton-3.6.0")
        site.variables["CC"] = "/nowhere/cc"
        return site

    def test_triton_is_an_optional_part_of_pytorch(self, slim):
        report = slim.doctor()
        assert (report["status"], found(report)) == (0, [("compiler-missing", "warning")])
        assert verdicts(report)["triton"] == "fails"

    def test_it_is_not_optional_once_another_package_requires_it(self, slim):
        install(slim.env, "kernels-1.0", "", "triton")
        report = slim.doctor()
        assert (report["status"], found(report)) == (1, [("compiler-missing", "error")])

    @pytest.fixture
    def pdf_library(self, empty):
        module(empty.env.site / "onnxruntime/capi/onnxruntime_pybind11_state.so")
        install(empty.env, "onnxruntime-1.22.0")
        install(empty.env, "pdflib-1.0", "", "onnxruntime")
        return empty

    def test_a_cpu_twin_that_a_package_asks_for_is_deliberate(self, pdf_library):
        report = pdf_library.doctor()
        assert (report["status"], found(report)) == (0, [("cpu-only-build", "info")])

    @pytest.mark.parametrize("options", [["--framework", "onnxruntime"], ["--backend", "gpu"]])
    def test_it_is_an_error_where_the_question_is_about_its_gpu(self, pdf_library, options):
        assert found(pdf_library.doctor(*options)) == [("cpu-only-build", "error")]

    def test_and_where_the_user_has_installed_it_by_name(self, pdf_library):
        write(pdf_library.env.site / "onnxruntime-1.22.0.dist-info/INSTALLER", "pip\n")
        write(pdf_library.env.site / "onnxruntime-1.22.0.dist-info/REQUESTED", "")
        assert found(pdf_library.doctor()) == [("cpu-only-build", "error")]

    def test_a_cpu_build_under_the_usual_name_is_no_choice(self, site):
        site.env.build_info(is_cuda_build=False)
        install(site.env, "models-1.0", "", "tensorflow")
        assert found(site.doctor()) == [("cpu-only-build", "error")]

    def test_tensorflow_cpu_is_deliberate_only_beside_another_framework(self, site):
        site.env.build_info(is_cuda_build=False)
        (site.env.site / "tensorflow-2.19.1.dist-info").rename(site.env.site / "tensorflow_cpu-2.19.1.dist-info")
        assert found(site.doctor()) == [("cpu-only-build", "error")]
        install(site.env, "jax-0.6.2")
        install(site.env, "jaxlib-0.6.2")
        severities = {one["framework"]: one["severity"] for one in site.doctor()["findings"]}
        assert severities == {"tensorflow": "info", "jax": "error"}


class TestLoadRowsOfAPackage:
    """Each key of a `[[load]]` row means for a package what it means for a framework."""

    @pytest.fixture
    def judged(self, empty):
        library(empty.root / "lib/libhelper.so.1", "void present() {}")
        module(empty.env.site / "engine/_core.abi3.so", gpu_code("sm_80"))
        install(empty.env, "engine-1.0")
        empty.variables |= {"GPUPREP_KNOWLEDGE": empty.root / "data", "LD_LIBRARY_PATH": empty.root / "lib"}
        head = 'distributions = ["engine"]\nmodule = "engine"\nstandalone = true\nsource = "a test"\n'
        head += '[[quirks]]\ncpu_path = true\n[[load]]\nfile = "engine/_core.*.so"\nneed = "import"\n'

        def judge(*rows):
            write(empty.root / "data/packages/engine.toml", head + "".join(f"[[load]]\n{row}\n" for row in rows))
            report = empty.doctor()
            return verdicts(report)["engine"], json.dumps(report["findings"])

        return judge

    def test_function(self, judged):
        assert judged('libraries = ["libhelper.so.1"]\nfunction = "present"')[0] == "gpu"
        verdict, findings = judged('libraries = ["libhelper.so.1"]\nfunction = "absent"')
        assert verdict == "cpu" and "undefined symbol: absent" in findings

    def test_checked(self, judged):
        row = 'libraries = ["libabsent.so.1"]\nneed = "optional"'
        assert (judged(row)[0], judged(row + "\nchecked = true")[0]) == ("gpu", "cpu")

    def test_stops(self, judged):
        first, second = 'libraries = ["libabsent.so.1"]', 'libraries = ["liblater.so.1"]\nneed = "import"'
        assert (judged(first, second)[0], judged(first + "\nstops = true", second)[0]) == ("fails", "cpu")

    def test_unless_linked(self, judged):
        first, second = 'libraries = ["libabsent.so.1"]', 'libraries = ["libabsent.so.2"]\nneed = "import"'
        assert (judged(first, second)[0], judged(first, second + "\nunless_linked = true")[0]) == ("fails", "cpu")
