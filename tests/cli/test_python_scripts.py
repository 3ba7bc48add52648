"""A Python script is judged by what it imports and sets. Where the miniature can show it, running it is the judge."""

import pytest

from miniature.fixtures import COUNT
from miniature.layout import Miniature, gpu_code, library, write
from miniature.packages import C10_NEW, calls, install, module, with_extensible_pytorch
from sim.machine import A100, K80, Machine

GPU = ["--backend", "gpu"]
MASK = 'os.environ["CUDA_VISIBLE_DEVICES"]'


@pytest.fixture
def mixed(site):
    """A TensorFlow that uses the CPU, beside a sound PyTorch."""
    site.c10 = with_extensible_pytorch(site.env)
    site.env.wheel_file("libcufft.so.11").unlink()
    return site


def examine(site, source, *options, **files):
    for name, text in {"train": source, **files}.items():
        write(site.root / f"work/{name.replace('__', '/', 1) if name[0] != '_' else name}.py", text)
    return site.doctor("train.py", *options, cwd=site.root / "work")


def severities(report):
    return {(one["id"], one["severity"]) for one in report["findings"] if one["severity"] != "info"}


BROKEN, MAYBE, OUT_OF_REACH = {("library-missing", "error")}, {("library-missing", "warning")}, set()


class TestScope:
    @pytest.mark.parametrize(
        "source, expected",
        [
            ("import torch", OUT_OF_REACH),
            ("import os, json\nfrom torch.nn import functional", OUT_OF_REACH),
            ("import torch  # import tensorflow\n'import tensorflow'", OUT_OF_REACH),
            ("import torch, typing\nif typing.TYPE_CHECKING:\n  import tensorflow", OUT_OF_REACH),
            ("import tensorflow as tf", BROKEN),
            ("import torch\nfrom tensorflow.keras import layers", BROKEN),
            ("import torch\ndef main():\n  import tensorflow\ntorch.spawn(main)", BROKEN),
            ("import torch\ndef export():\n  import tensorflow", MAYBE),
            ("import torch, importlib\nimportlib.import_module('tensorflow')", BROKEN),
            ("try:\n  import tensorflow\nexcept ImportError:\n  pass", BROKEN),
            ("import importlib, sys\nimportlib.import_module(sys.argv[1])", BROKEN),
            ("import torch\ntry:\n  import tensorflow\nexcept ImportError:\n  pass", MAYBE),
            ("import torch, subprocess", MAYBE),
            ("import torch, installed_some_other_way", MAYBE),
            ("import torch, tensorflow as tf\ntf.config.set_visible_devices([], 'GPU')", MAYBE),
        ],
    )
    def test_a_fault_counts_as_far_as_the_script_uses_the_framework(self, mixed, source, expected):
        report = examine(mixed, source)
        assert (severities(report), report["status"]) == (expected, int(expected == BROKEN))

    @pytest.mark.parametrize(
        "files, expected",
        [
            ({"helper": "import tensorflow"}, BROKEN),
            (
                {
                    "helper": "from pack import inner",
                    "pack__inner": "from . import last",
                    "pack__last": "import tensorflow",
                },
                BROKEN,
            ),
            ({"helper": "import other", "other": "import helper, train, tensorflow"}, BROKEN),
            ({"helper": "import sys\nsys.path.append('lib')\nimport far", "lib__far": "import tensorflow"}, BROKEN),
            (
                {"helper": "import other\nother.Model()", "other": "class Model:\n def __init__(s): import tensorflow"},
                BROKEN,
            ),
            ({"helper": "def export():\n  import tensorflow"}, MAYBE),
            ({"helper": "if __name__ == '__main__':\n  import tensorflow"}, OUT_OF_REACH),
            ({"helper": "", "unused": "import tensorflow"}, OUT_OF_REACH),
        ],
    )
    def test_local_modules_are_followed(self, mixed, files, expected):
        assert severities(examine(mixed, "import torch, helper", **files)) == expected

    @pytest.mark.parametrize(
        "code, requirements, expected",
        [
            ("", ["tensorflow"], BROKEN),
            ("import tensorflow.compat.v1 as tf", [], BROKEN),
            ("", ['tensorflow; extra == "tf"'], MAYBE),
            ("def convert():\n    from tensorflow import lite", [], MAYBE),
            ("# tensorflow", ["torch"], OUT_OF_REACH),
        ],
    )
    def test_an_imported_distribution_may_reach_it(self, mixed, code, requirements, expected):
        record = install(mixed.env, "models-1.0", code, *requirements).parent
        record.rename(record.with_name("model_zoo-1.0.dist-info"))
        for _ in range(2):
            assert severities(examine(mixed, "import torch, models")) == expected

    @pytest.mark.parametrize(
        "setting, expected", [("", BROKEN), ("variable", MAYBE), ("file", MAYBE), ("script", MAYBE)]
    )
    def test_keras_stands_for_its_back_end(self, mixed, setting, expected):
        install(mixed.env, "keras-3.0", "if True:\n    import tensorflow")
        mixed.variables["KERAS_BACKEND"] = "torch" if setting == "variable" else None
        write(mixed.root / "home/.keras/keras.json", '{"backend": "torch"}' if setting == "file" else "{}")
        first = "import os; os.environ['KERAS_BACKEND'] = 'torch'\n" * (setting == "script")
        assert severities(examine(mixed, first + "import keras")) == expected

    def test_a_package_that_may_be_imported_and_would_fail_is_no_pass(self, mixed):
        module(mixed.env.site / "vision/_ops.so", calls(C10_NEW) + gpu_code("sm_80"), needs=[mixed.c10])
        install(mixed.env, "vision-1.0", "from . import _ops", "torch")
        install(mixed.env, "models-1.0", "if True:\n    import vision", "torch")
        assert [examine(mixed, f"import {name}")["status"] for name in ("torch", "models", "vision")] == [0, 3, 1]

    def test_the_report_says_what_was_left_out(self, mixed):
        report = examine(mixed, "import torch")
        assert ([one["name"] for one in report["frameworks"]], report["scripts"]) == (["pytorch"], ["train.py"])
        assert "train.py (which cannot reach TensorFlow)" in mixed("doctor", "train.py", cwd=mixed.root / "work").stdout
        assert examine(mixed, "import torch", "--framework", "tensorflow")["status"] == 1

    def test_a_script_that_imports_no_framework_is_no_pass(self, site):
        report = examine(site, "import json")
        assert (severities(report), report["status"]) == ({("no-framework", "warning")}, 3)

    def test_one_that_it_imports_must_be_installed(self, site):
        report = examine(site, "import tensorflow, jax")
        assert (report["status"], report["findings"][0]["message"]) == (1, "jax is not installed")
        near = Miniature(site.root / "work/env").with_tensorflow().with_pytorch()
        assert examine(site, "import torch")["python"] == str(near.python)

    @pytest.mark.parametrize(
        "command", ["python -m pack.main", "launch --workers 2 pack/main.py", "launch -m pack.main"]
    )
    def test_a_module_and_the_script_of_a_launcher_count_alike(self, mixed, command):
        write(mixed.env.prefix / "bin/launch", f"#!{mixed.env.python}\nimport torch", 0o755)
        for source, status in (("import torch", 0), ("import tensorflow", 1)):
            write(mixed.root / "pack/main.py", source)
            assert mixed.doctor("--", *command.split(), cwd=mixed.root)["status"] == status

    def test_binaries_beside_it_are_examined(self, mixed):
        module(mixed.root / "work/fast.abi3.so", calls(C10_NEW) + gpu_code("sm_80"), needs=[mixed.c10])
        assert severities(examine(mixed, "import torch")) == set()
        assert severities(examine(mixed, "import torch, fast")) == {("extension-mismatch", "error")}
        library(mixed.root / "work/libsolve.so", gpu_code("sm_90"))
        assert ("gpu-arch-unsupported", "error") in severities(
            examine(mixed, "import ctypes\nctypes.CDLL('./libsolve.so')")
        )

    def test_an_edit_is_seen_at_once(self, mixed):
        assert [
            examine(mixed, "import helper", helper=f"import {name:10}")["status"]
            for name in ("torch", "tensorflow", "torch")
        ] == [0, 1, 0]


class TestRun:
    @pytest.mark.parametrize("backend", ["auto", "gpu"])
    def test_it_refuses_when_the_framework_that_is_imported_is_broken(self, mixed, backend):
        done = mixed("run", "--backend", backend, "--", "python", write(mixed.root / "tf_train.py", COUNT))
        assert (done.returncode, done.stdout, "libcufft.so.11" in done.stderr) == (125, "", True)
        done = mixed(
            "run", "--backend", backend, "--", "python", write(mixed.root / "other.py", "import torch; print(1)")
        )
        assert (done.returncode, done.stdout, done.stderr) == (0, "1\n", "")

    def test_of_two_that_are_imported_both_must_work_only_if_a_gpu_is_required(self, mixed):
        script = write(mixed.root / "both.py", "import torch, tensorflow")
        assert [mixed("run", *options, "python", script).returncode for options in ([], GPU)] == [0, 125]

    def test_it_only_warns_if_the_framework_that_works_may_be_the_one(self, mixed):
        done = mixed(
            "run", write(mixed.root / "a.py", "import tensorflow\ntry: import torch\nexcept ImportError: pass")
        )
        assert (done.returncode, "warning: TensorFlow will use the CPU" in done.stderr) == (0, True)

    def test_a_script_that_imports_neither_starts_and_its_children_are_repaired(self, site):
        site.env.link_core(unreached=["libcusolver.so.11"])
        script = write(
            site.root / "start.py",
            f"import os, sys\ngetattr(os, 'exe' + 'cv')(sys.executable, [sys.executable, '-c', {COUNT!r}])",
        )
        assert site("run", "python", script).stdout == "2\n"

    @pytest.mark.parametrize("name, mode", [("train.py", 0o644), ("./train.py", 0o644), ("./train.py", 0o755)])
    def test_a_script_is_started_with_its_python(self, site, name, mode):
        site.env.link_core(unreached=["libcusolver.so.11"])
        site.env.prefix.rename(site.root / ".venv")
        write(site.root / "train.py", f"import sys; print(sys.argv[1:])\n{COUNT}", mode)
        done = site("run", *GPU, name, "--epochs", "3", cwd=site.root)
        assert (done.stdout, done.stderr) == ("['--epochs', '3']\n2\n", "")

    def test_python_itself_reports_a_syntax_error(self, site):
        done = site("run", write(site.root / "train.py", "import tensorflow as"))
        assert (
            done.returncode,
            "SyntaxError" in done.stderr,
            "gpuprep" in done.stderr.replace(str(site.root), ""),
        ) == (1, True, False)


class TestMasks:
    @pytest.mark.parametrize(
        "lines, inherited",
        [
            (f"{MASK} = '3'", None),
            (f"{MASK} = '-1'", None),
            (f"{MASK} = ''", None),
            (f"{MASK} = '1'", None),
            (f"{MASK} = '1,5,0'", None),
            (f"{MASK} = '3'\n{MASK} = '0,1'", None),
            (f"GPU = 2\n{MASK} = str(GPU)", None),
            ("os.putenv('CUDA_VISIBLE_DEVICES', '2')", None),
            ("os.environ.update({'CUDA_VISIBLE_DEVICES': '2'})", None),
            ("os.environ.update(CUDA_VISIBLE_DEVICES='0')", None),
            (f"def main():\n  {MASK} = '2'\nif __name__ == '__main__':\n  main()", None),
            ("os.environ.setdefault('CUDA_VISIBLE_DEVICES', '2')", None),
            ("os.environ.setdefault('CUDA_VISIBLE_DEVICES', '2')", "1"),
            ("from os import environ as env\nenv |= {'CUDA_VISIBLE_DEVICES': '2'}", None),
            ("from settings import force_cpu\nforce_cpu()", None),
            ("import settings", None),
            (f"from settings import GPU_ID\n{MASK} = GPU_ID", None),
            (f"from settings import *\n{MASK} = GPU_ID", None),
            (f"import settings as s\n{MASK} = str(s.GPU_ID)", None),
            (f"{MASK} = '-1'\nif os.sep:\n  {MASK} = '0,1'", None),
            (f"{MASK} = ''\ndel {MASK}", None),
            (f"def setup(cpu):\n  if not cpu: return\n  {MASK} = '-1'\nsetup(False)", None),
            (f"def cpu():\n  {MASK} = '-1'\nos.sep or cpu()\nmap(cpu, [])", None),
            (f"gpu = -1\ndef setup(gpu):\n  {MASK} = str(gpu)\nsetup('0,1')", None),
            (f"{MASK} = '0,1'", "1"),
            (f"{MASK} = '0'", ""),
        ],
    )
    def test_the_prediction_is_what_the_script_gets(self, site, lines, inherited):
        site.variables["CUDA_VISIBLE_DEVICES"] = inherited
        settings = f"import os\nGPU_ID = '3'\ndef force_cpu():\n  {MASK} = ''"
        report = examine(site, f"import os\n{lines}\n{COUNT}", settings=settings)
        count = int(site(prefix=["sh", "-c", "python work/train.py"], cwd=site.root).stdout)
        assert (report["frameworks"][0]["gpu_count"], report["status"]) == (count, int(count == 0)), report["findings"]

    def test_the_file_and_the_line_are_named(self, site):
        (finding,) = examine(site, f"import settings\n{COUNT}", settings=f"import os\n\n{MASK} = '3'")["findings"]
        assert (finding["id"], finding["message"]) == ("gpus-hidden", "settings.py:3 hides every GPU")
        done = site("run", *GPU, "train.py", cwd=site.root / "work")
        assert (done.returncode, "settings.py:3" in done.stderr) == (125, True)
        done = site("run", "train.py", cwd=site.root / "work")
        assert (done.stdout, done.stderr) == ("0\n", "gpuprep: settings.py:3 hides every GPU; running on the CPU\n")

    @pytest.mark.parametrize(
        "lines", [f"if len(os.sep) > 1:\n  {MASK} = '-1'", f"tf.config.list_physical_devices()\n{MASK} = '-1'"]
    )
    def test_one_that_may_have_no_effect_is_a_warning(self, site, lines):
        report = examine(site, f"import os, tensorflow as tf\n{lines}")
        assert (severities(report), report["frameworks"][0]["verdict"]) == ({("gpus-hidden", "warning")}, "gpu")

    def test_so_is_the_default_of_an_option(self, site):
        parser = "import argparse, os\np = argparse.ArgumentParser()\np.add_argument('--gpu-id', default=3)"
        lines = f"{parser}\n{MASK} = p.parse_args().gpu_id"
        assert severities(examine(site, f"{lines}\n{COUNT}")) == {("gpus-hidden", "warning")}

    def test_one_that_is_computed_is_mentioned(self, site):
        (finding,) = examine(site, f"import os, sys\n{MASK} = sys.argv[1]\n{COUNT}")["findings"]
        assert (finding["severity"], finding["message"].startswith("train.py:2 chooses GPUs")) == ("info", True)

    def test_the_card_that_it_selects_is_the_one_judged(self, site):
        site.machine = Machine([A100, K80], driver_version="470.256.02")
        site.env.build_info(cuda_version="11.4")
        for number, is_refused in ((0, False), (1, True)):
            report = examine(site, f"import os\n{MASK} = '{number}'\n{COUNT}")
            assert ("gpu-arch-unsupported" in str(report["findings"])) == is_refused

    def test_one_that_leaves_a_jobs_gpus_is_an_error(self, site):
        site.variables |= {"CUDA_VISIBLE_DEVICES": "1", "SLURM_JOB_ID": "7"}
        (finding,) = examine(site, f"import os\n{MASK} = '0'\n{COUNT}")["findings"]
        assert (finding["id"], finding["severity"]) == ("gpu-outside-reservation", "error")
        assert examine(site, f"import os\n{MASK} = '1'\n{COUNT}")["findings"] == []

    def test_run_warns_of_a_computed_one_only_if_it_reserves(self, site):
        write(site.root / "train.py", f"import os, sys\n{MASK} = sys.argv[1]\n{COUNT}")
        assert "other than those reserved" in site("run", "-n", "1", "train.py", "0", cwd=site.root).stderr
        assert site("run", "train.py", "0", cwd=site.root).stderr == ""

    def test_run_warns_of_one_that_leaves_its_reservation(self, site):
        for number, warning in (("0", "train.py:2 selects GPU 0, which the program was not given"), ("1", "")):
            write(site.root / "train.py", f"import os\n{MASK} = '{number}'\n{COUNT}")
            done = site("run", "-n", "1", "--devices", "1", "train.py", cwd=site.root)
            assert (done.stdout, done.stderr) == ("1\n", warning and f"gpuprep: warning: {warning}\n")

    def test_only_a_mask_for_no_gpu_is_judged_where_the_count_is_unknown(self, site):
        for options in (["--against-gpu", "A100"], ["--build-only"]):
            assert [
                examine(site, f"import os\n{MASK} = '{mask}'\n{COUNT}", *options)["status"] for mask in ("3", "-1")
            ] == [0, 1]

    def test_a_trial_sees_the_same_gpus(self, site):
        report = examine(site, f"import os\n{MASK} = '1'\n{COUNT}", "--verify")
        assert (report["findings"], report["frameworks"][0]["trial"]["gpu_count"]) == ([], 1)


class TestBadInput:
    def test_a_syntax_error_is_named_with_its_line(self, site):
        report = examine(site, "import tensorflow, helper", helper="\nprint 'old'")
        assert (report["status"], "helper.py:2 has a syntax error" in report["findings"][0]["message"]) == (3, True)

    @pytest.mark.parametrize("source", ["(" * 5000, "a = " + "1 + " * 50000 + "1", "\0"], ids=["deep", "long", "zero"])
    def test_what_python_cannot_compile_is_no_pass(self, site, source):
        assert examine(site, f"import tensorflow\n{source}")["status"] == 3

    def test_a_script_past_the_limit_is_refused(self, site):
        done = site("doctor", write(site.root / "train.py", "#" * (5 << 20)))
        assert (done.returncode, "is longer than 4 MiB" in done.stderr) == (2, True)

    def test_a_chain_of_modules_ends_at_the_limit(self, site):
        chain = {f"m{number}": f"import m{number + 1}" for number in range(600)}
        report = examine(site, "import tensorflow, m0", **chain)
        assert (report["status"], "more local modules" in report["findings"][0]["message"]) == (3, True)

    def test_nothing_of_the_script_or_beside_it_runs(self, site):
        ran = f"open({str(site.root / 'ran')!r}, 'w')"
        assert examine(site, f"{ran}\nimport tensorflow, helper", helper=ran, ast=ran, sitecustomize=ran)["status"] == 0
        assert not (site.root / "ran").exists()

    def test_a_file_of_no_known_kind_is_named(self, site):
        done = site("doctor", write(site.root / "weights.bin", "Train it"))
        assert (done.returncode, "is no Python script, notebook, shell script or dependency file" in done.stderr) == (
            2,
            True,
        )

    def test_a_requirements_file_is_judged_as_a_lock(self, site):
        path = write(site.root / "requirements.txt", "torch==2.7.1\n")
        assert site.doctor(path) == site.doctor("--lock", path)
