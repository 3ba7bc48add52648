"""Which interpreter is examined, and what is remembered of its answer. tests/lab/test_runners.py has the runners."""

import os
import shutil

import pytest

from miniature.fixtures import COUNT
from miniature.layout import Miniature, write

GPU = ["--backend", "gpu"]


@pytest.fixture
def off_path(site):
    """TensorFlow needs a repair, and the first Python on PATH is another."""
    site.env.link_core(unreached=["libcusolver.so.11"])
    site.variables["PATH"] = "/usr/bin:/bin"
    return site


@pytest.mark.parametrize(
    "wrapper",
    [
        "env",
        "env -u HOME A=1 B=",
        "nice -n 5",
        "nice -5",
        "timeout -k 5 --signal=INT 60",
        "nohup",
        "taskset -c 0",
        "numactl -N 0 --membind 0",
        "stdbuf -oL -e 0",
        "/usr/bin/time -f %e",
        "setsid -w ionice -c 3",
        "nice timeout 1m env -- A=1 nohup",
    ],
)
def test_a_wrapper_is_seen_through(off_path, wrapper):
    command = [*wrapper.split(), off_path.env.python, "-c", COUNT]
    assert off_path.doctor("--", *command)["python"] == str(off_path.env.python)
    if not wrapper.startswith("numactl"):  # It refuses to run on a kernel without NUMA.
        assert off_path("run", *GPU, "--", *command).stdout == "2\n"


class TestEnv:
    def test_its_variables_are_the_programs(self, off_path):
        command = ["env", f"PATH={off_path.env.python.parent}", "CUDA_VISIBLE_DEVICES=", "python", "-c", COUNT]
        assert "gpus-hidden" in off_path.ids("--", *command)
        assert off_path("run", *GPU, "--", *command).returncode == 125

    @pytest.mark.parametrize("options", [[], ["-i", "SIM_GPUS=2"]], ids=["sets-the-search-path", "clears-all"])
    def test_it_does_not_undo_the_repair(self, off_path, options):
        driver = off_path.machine.environment({})["LD_LIBRARY_PATH"]
        command = ["env", *options, f"LD_LIBRARY_PATH={driver}", off_path.env.python, "-c", COUNT]
        assert off_path("run", "--", *command).stdout == "2\n"

    @pytest.mark.parametrize("option", ["CUDA_VISIBLE_DEVICES=0,1", "--unset=CUDA_VISIBLE_DEVICES"])
    def test_it_does_not_widen_a_grant_that_is_being_shared_out(self, site, option):
        site.variables["CUDA_VISIBLE_DEVICES"] = "1"
        program = "import os; print(os.environ['CUDA_VISIBLE_DEVICES'])"
        shown = site("run", "-n", "1", "--", "env", option, "python", "-c", program).stdout.strip()
        assert shown in ("1", site.machine.gpus[1].uuid)

    def test_its_directory_is_the_programs(self, off_path):
        report = off_path.doctor("--", "env", "-C", off_path.env.prefix, "bin/python", "-c", "")
        assert report["python"] == str(off_path.env.python)


def test_a_shim_leads_to_the_interpreter_of_the_moment(off_path):
    site, other = off_path, Miniature(off_path.root / "other")
    version = write(site.root / "version", str(site.env.prefix))
    write(site.env.prefix / "bin/train", f"#!{site.env.python}\n{COUNT}\n", 0o755)
    for name in ("python", "train"):
        shim = f'#!/usr/bin/env bash\nexec "$(cat {version})/bin/${{0##*/}}" "$@"\n'
        write(site.root / "shims" / name, shim, 0o755)
    site.variables["PATH"] = f"{site.root}/shims:/usr/bin:/bin"
    assert (site.count(*GPU).stdout, site("run", "--", "train").stderr) == ("2\n", "")
    assert site("run", "--", "train").stdout == "2\n"
    version.write_text(str(other.prefix))
    assert site.doctor()["python"] == str(other.python)


class TestDefault:
    @pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "CONDA_PREFIX"])
    def test_an_active_environment_beats_a_python_without_a_framework(self, off_path, variable):
        off_path.variables[variable] = off_path.env.prefix
        assert off_path.doctor()["python"] == str(off_path.env.python)

    @pytest.mark.parametrize("name", [".venv", "venv", "env", ".conda"])
    def test_the_nearest_environment_is_found_from_below(self, off_path, name):
        near = Miniature(off_path.root / "work" / name).with_tensorflow()
        Miniature(off_path.root / ".venv").with_tensorflow()
        below = write(off_path.root / "work/src/train.py", "").parent
        assert off_path.doctor(cwd=below)["python"] == str(near.python)

    def test_the_python_on_path_comes_first_if_it_has_a_framework(self, site):
        site.variables["VIRTUAL_ENV"] = Miniature(site.root / ".venv").with_tensorflow().prefix
        assert site.doctor(cwd=site.root)["python"] == str(site.env.python)

    @pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a directory away")
    def test_another_users_environment_is_not_run(self, off_path):
        for prefix in (off_path.env.prefix, Miniature(off_path.root / ".venv").with_tensorflow().prefix):
            os.chown(prefix, 12345, 12345)
        assert off_path.doctor(cwd=off_path.root)["python"].startswith("/usr/bin/python")

    def test_nothing_is_said_of_the_python_of_a_utility(self, site):
        assert site("run", "-n", "1", "--", "sleep", "0").stderr == ""
        assert (
            "which Python `find` starts"
            in site("run", "--", "find", ".", "-maxdepth", "0", "-exec", "true", ";").stderr
        )

    @pytest.mark.parametrize("command", [["bash", "train.sh"], ["make", "-s"]], ids=["bash", "make"])
    def test_a_guess_is_repaired_and_said_in_one_line(self, off_path, command):
        site = off_path
        write(site.root / "train.sh", f'$(echo .venv | tr a a)/bin/python -c "{COUNT}"\n')
        write(site.root / "Makefile", "all:\n\tbash train.sh\n")
        prefix = site.env.prefix.rename(site.root / "elsewhere")
        done = site("run", *GPU, "--", *command, "--version", cwd=site.root)
        assert done.stderr.splitlines()[0].endswith("found no Python with a framework; `--python` names one")
        prefix.rename(site.root / ".venv")
        done = site("run", *GPU, "--", *command, cwd=site.root)
        (line,) = done.stderr.splitlines()
        assert (done.stdout, f"examined {site.root}/.venv/bin/python" in line) == ("2\n", True)


class TestHabits:
    @pytest.mark.parametrize("operand", [".venv", "./.venv/", ".", "train.py"])
    def test_doctor_takes_an_environment_a_project_or_a_script(self, off_path, operand):
        site = off_path
        site.env.prefix.rename(site.root / ".venv")
        write(site.root / "train.py", COUNT)
        report = site.doctor(operand, cwd=site.root)
        assert report["python"] == f"{site.root}/.venv/bin/python"
        assert f"`gpuprep run -- {report['python']} train.py`" in report["findings"][0]["help"][0]

    def test_a_script_elsewhere_brings_its_project_and_its_directory(self, off_path):
        project = Miniature(off_path.root / "work/.venv").with_tensorflow().prefix.parent
        write(project / "tensorflow.py", "")
        assert off_path.ids(write(project / "train.py", COUNT)) == ["installation-broken"]

    @pytest.mark.parametrize("name", ["torch", "PyTorch", "TORCH"])
    def test_a_framework_goes_by_its_usual_names(self, site, name):
        site.env.with_pytorch()
        assert [one["name"] for one in site.doctor("--framework", name, "--framework", "tf")["frameworks"]] == [
            "tensorflow",
            "pytorch",
        ]

    @pytest.mark.parametrize("words", ["--wait 2h --", "--wait 2h", "--wait 90 --", "--wait", "--wait --"])
    def test_wait_takes_a_duration_and_never_the_command(self, site, words):
        assert site("run", "-n", "1", *words.split(), "python", "-c", COUNT).stdout == "1\n"

    def test_a_bad_duration_is_named(self, site):
        done = site("run", "-n", "1", "--wait", "2x", "--", "true")
        assert (done.returncode, "2x" in done.stderr, "cannot run" in done.stderr) == (125, True, False)


class TestRememberedAnswer:
    @pytest.fixture
    def starts(self, site):
        """Counts the interpreter's starts. Its answer is remembered by now."""
        log = site.root / "starts"
        write(site.env.site / "count.pth", f"import os; open('{log}', 'a').write('.')\n")
        site.doctor()
        log.write_text("")
        assert (site.ids(), log.read_text()) == ([], "")
        return log.read_text

    def names(self, site):
        return [one["name"] for one in site.doctor()["frameworks"]]

    def test_an_install_and_an_uninstall_are_seen_at_once(self, site, starts):
        site.env.with_pytorch()
        assert self.names(site) == ["tensorflow", "pytorch"]
        for path in list(site.env.site.glob("torch*")):
            shutil.rmtree(path)
        assert self.names(site) == ["tensorflow"]

    def test_a_new_or_changed_pth_file_is_seen_at_once(self, site, starts):
        other = Miniature(site.root / "other").with_pytorch(cuda=None)
        path = write(site.env.site / "other.pth", f"{other.site}\n")
        assert self.names(site) == ["tensorflow", "pytorch"]
        path.write_text(f"{site.root}/later\n")
        assert self.names(site) == ["tensorflow"]
        other.site.rename(site.root / "later")
        assert self.names(site) == ["tensorflow", "pytorch"]

    def test_a_changed_variable_is_seen_at_once(self, site, starts):
        other = Miniature(site.root / "other").with_pytorch(cuda=None)
        write(site.env.site / "mine.pth", "import os, sys; sys.path += os.environ.get('MINE', '').split()\n")
        for variable in ("PYTHONPATH", "MINE"):
            assert self.names(site) == ["tensorflow"]
            site.variables[variable] = other.site
            assert self.names(site) == ["tensorflow", "pytorch"]
            del site.variables[variable]

    def test_a_changed_pyvenv_cfg_is_seen_at_once(self, site, starts):
        with open(site.env.prefix / "pyvenv.cfg", "a") as file:
            file.write("prompt = other\n")
        assert (site.ids(), bool(starts())) == ([], True)

    def test_a_damaged_one_is_ignored(self, site, starts):
        (kept,) = site.root.glob("home/.cache/gpuprep/python-*")
        kept.write_bytes(kept.read_bytes().replace(b"tensorflow=", b"tensorflaw="))
        assert (site.ids(), bool(starts())) == ([], True)
