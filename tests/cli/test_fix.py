"""`fix` for paths, held against the real Python and the real loader."""

import json
import os
import pty
import shutil
import subprocess

import pytest

from miniature.fixtures import COUNT
from miniature.index import contents
from miniature.layout import cudnn, library, write
from miniature.packages import install, module
from sim.machine import Machine, build_dir

CUSOLVER = "libcusolver.so.11"
AGAIN = "run `gpuprep fix` again\n"
LOADED = "; print('cusolver' in open('/proc/self/maps').read())"


@pytest.fixture
def broken(site):
    site.env.link_core(unreached=[CUSOLVER])
    site.variables["PYTHONDONTWRITEBYTECODE"] = "1"
    return site


def python(site, code=COUNT, program="python", said=""):
    """Plain Python, with nothing of gpuprep's."""
    env = site.machine.environment(site.gpuprep.env({"PATH": site.env.python.parent, **site.variables}))
    done = subprocess.run(site.space.wrap([program, "-c", code]), env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, said)
    return done.stdout.strip()


def fix(site, *options, status=0):
    done = site("fix", "--json", *options)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def test_it_lasts_and_is_undone_to_the_byte(broken):
    before = contents(broken.env.prefix)
    assert (python(broken), broken.doctor()["findings"][0]["fixable"]) == ("0", True)
    assert "gpuprep fix --python" in broken("doctor").stdout
    assert fix(broken, "--yes")["outcome"] == "changed"
    shutil.rmtree(broken.root / "home/.cache")
    assert python(broken) == "2"
    assert before.items() <= contents(broken.env.prefix).items()
    report = broken.doctor("--verify")
    assert (report["findings"], report["frameworks"][0]["trial"]["held"]) == ([], True)
    assert report["fix"]["packages"][0]["files"] == [str(broken.env.wheel_file(CUSOLVER))]
    assert "LD_LIBRARY_PATH" not in broken("env").stdout
    assert fix(broken, "--yes")["outcome"] == "unchanged"
    assert fix(broken, "--undo")["outcome"] == "undone"
    assert (contents(broken.env.prefix), python(broken)) == (before, "0")
    assert fix(broken, "--undo")["outcome"] == "unchanged"


@pytest.mark.parametrize("options", [[], ["--dry-run"], ["--dry-run", "--yes"]])
def test_without_consent_it_shows_the_plan_and_changes_nothing(broken, options):
    before = contents(broken.env.prefix)
    done = broken("fix", *options, stdin=subprocess.DEVNULL)
    assert (done.returncode, CUSOLVER in done.stdout, "nothing was changed" in done.stderr) == (1, True, True)
    assert contents(broken.env.prefix) == before


@pytest.mark.parametrize("answer, count", [(b"y\n", "2"), (b" Yes\n", "2"), (b"\n", "0"), (b"no\n", "0")])
def test_it_asks_on_a_terminal(broken, answer, count):
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    broken("fix", capture_output=False, stdin=theirs, stdout=subprocess.PIPE, stderr=theirs)
    assert b"[y/N]" in os.read(ours, 4096)
    assert (python(broken), (broken.env.prefix / ".gpuprep").exists()) == (count, count == "2")


def test_it_acts_only_when_the_package_is_imported(broken):
    modules = "import sys; print(*sys.modules)"
    without = set(python(broken, modules).split())
    fix(broken, "--yes")
    assert set(python(broken, modules).split()) - without == {"_gpuprep_fix"}
    assert python(broken, "import importlib.util as u; u.find_spec('tensorflow')" + LOADED) == "False"
    assert python(broken, "import tensorflow" + LOADED) == "True"


def test_it_moves_with_the_environment(broken):
    shutil.move(broken.env.site / "nvidia/cuda_nvcc", broken.env.site / "nvidia/cu12")
    fix(broken, "--yes")
    moved = broken.env.prefix.rename(broken.root / "it's my env")
    show = "; import os, shlex; print(os.listdir(shlex.split(os.environ['XLA_FLAGS'])[0].split('=')[1] + '/bin'))"
    assert python(broken, COUNT + show, moved / "bin/python") == "2\n['ptxas']"
    assert broken.ids(moved) == []
    assert fix(broken, "--undo", moved)["outcome"] == "undone"
    assert python(broken, COUNT, moved / "bin/python") == "0"


def test_the_users_own_xla_directory_stays(site):
    shutil.move(site.env.site / "nvidia/cuda_nvcc", site.env.site / "nvidia/cu12")
    fix(site, "--yes")
    site.variables["XLA_FLAGS"] = "--xla_gpu_cuda_data_dir=/mine"
    assert python(site, "import tensorflow, os; print(os.environ['XLA_FLAGS'])") == site.variables["XLA_FLAGS"]
    assert site.ids() == ["xla-toolchain-missing"]


@pytest.mark.parametrize("upgraded", ["framework", "library"])
def test_after_an_upgrade_it_does_nothing_and_says_so(broken, upgraded):
    fix(broken, "--yes")
    if upgraded == "framework":
        broken.env.release("2.20.0")
    else:
        library(broken.env.wheel_file(CUSOLVER), "char more[9000] = {1};")
    changed = "tensorflow-2.19.1.dist-info" if upgraded == "framework" else CUSOLVER
    said = f"gpuprep: the fix for tensorflow is stale and does nothing, since {changed} has changed; {AGAIN}"
    assert (python(broken, said=said), broken.ids()) == ("0", ["library-not-on-path", "fix-stale"])
    assert python(broken, "print('silent')") == "silent"
    fix(broken, "--yes")
    assert (python(broken), broken.ids()) == ("2", [])


def test_a_fix_that_an_upgrade_has_made_needless_is_removed(broken):
    fix(broken, "--yes")
    broken.env.link_core()
    broken.env.release("2.20.0")
    fix(broken, "--yes")
    assert (broken.ids(), list(broken.env.site.glob("*gpuprep*"))) == ([], [])


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1, "packages": [3]}'])
def test_a_damaged_fix_breaks_no_import_and_is_made_again(broken, text):
    fix(broken, "--yes")
    path = write(broken.env.site / "_gpuprep_fix/fix.json", text)
    said = f"gpuprep: the fix for tensorflow does nothing, since {path} cannot be read; {AGAIN}"
    assert (python(broken, said=said), broken.ids()) == ("0", ["library-not-on-path"])
    fix(broken, "--yes")
    assert python(broken) == "2"


def test_what_is_true_of_one_host_is_not_stored(site):
    site.move("libcufft.so.11", site.root / "cuda/lib64")
    site.variables["CUDA_HOME"] = site.root / "cuda"
    (finding,) = site.doctor()["findings"]
    assert (finding["repairable"], finding["fixable"]) == (True, False)
    assert fix(site, "--yes", "--no-install", status=1)["outcome"] == "unchanged"
    assert fix(site, status=1)["steps"][0]["remedies"][0]["requirements"] == ["nvidia-cufft-cu12==11.2.3.61"]


def test_it_serves_programs_that_lack_this_shells_search_path(broken):
    broken.variables["LD_LIBRARY_PATH"] = str(broken.env.wheel_file(CUSOLVER).parent)
    assert broken.ids() == []
    fix(broken, "--yes")
    del broken.variables["LD_LIBRARY_PATH"]
    assert python(broken) == "2"


def test_a_library_that_this_shell_puts_first_is_overruled(site):
    site.variables["LD_LIBRARY_PATH"] = str(cudnn(site.root / "old/libcudnn.so.9", 90100).parent)
    assert site.ids() == ["library-shadowed"]
    fix(site, "--yes")
    assert site.ids() == []
    assert python(site, COUNT + "; print('/old/' in open('/proc/self/maps').read())") == "2\nFalse"


@pytest.mark.parametrize("against", [True, False])
def test_it_is_made_where_there_is_no_gpu(broken, against):
    node = write(broken.root / "node.json", json.dumps(broken.doctor()))
    with_gpus, broken.machine = broken.machine, Machine([], driver=None)
    assert fix(broken, "--yes", *["--against", node] * against)["outcome"] == "changed"
    assert python(broken) == "0"
    broken.machine = with_gpus
    assert python(broken) == "2"


def test_a_package_gets_a_fix_of_its_own(site):
    needed = library(site.env.site / "nvidia/nvjpeg/lib/libnvjpeg.so.12")
    module(site.env.site / "pictures/_C.so", needs=[needed])
    install(site.env, "pictures-1.0", "from . import _C")
    fix(site, "--yes")
    assert python(site, "import pictures; print('imported')") == "imported"
    assert python(site, "import tensorflow; print('nvjpeg' in open('/proc/self/maps').read())") == "False"


def test_a_repair_that_breaks_the_real_import_is_taken_back(broken):
    library(broken.env.wheel_file(CUSOLVER), "void abort(); __attribute__((constructor)) void start() { abort(); }")
    before = contents(broken.env.prefix)
    assert "can no longer be imported" in fix(broken, "--yes", status=1)["error"]
    assert contents(broken.env.prefix) == before


def test_a_read_only_environment_gets_a_clear_error(broken):
    broken.drop_privileges()
    broken.env.prefix.chmod(0o555)
    before = contents(broken.env.prefix)
    error = fix(broken, "--yes", status=1)["error"]
    assert error == f"cannot write in {broken.env.prefix}: Permission denied; nothing was changed"
    broken.env.prefix.chmod(0o755)
    broken.env.site.chmod(0o555)
    assert fix(broken, "--yes", status=1)["error"].endswith("Permission denied; everything was put back")
    broken.env.site.chmod(0o755)
    assert contents(broken.env.prefix) == before


def test_a_journal_of_a_later_release_is_left_alone(broken):
    fix(broken, "--yes")
    write(broken.env.prefix / ".gpuprep/1/done.json", '{"format": 3}')
    assert "later format" in fix(broken, "--undo", status=1)["error"]
    assert python(broken) == "2"


@pytest.mark.parametrize("arguments", [["--undo", "--dry-run"], ["/no/such/place"], ["--python", "/bin/true"]])
def test_bad_usage(site, arguments):
    done = site("fix", *arguments)
    assert (done.returncode, done.stderr.startswith("gpuprep: error: ")) == (2, True)


@pytest.mark.skipif(
    "ASAN_OPTIONS" in os.environ, reason="Python cannot load a library that was built with the sanitizers"
)
def test_from_python(broken):
    script = """
import gpuprep, sys
sys.stderr = sys.stdout
print(gpuprep.fix().outcome, gpuprep.fix(yes=True).ok, gpuprep.doctor().ok, file=sys.__stdout__)
"""
    broken.variables["PYTHONPATH"] = str(build_dir() / "python")
    assert python(broken, script).endswith("planned True False")  # This process started before the fix.
    assert python(broken, "import gpuprep; print(gpuprep.doctor().ok);" + COUNT) == "True\n2"


@pytest.mark.skipif(
    "ASAN_OPTIONS" in os.environ, reason="Python cannot load a library that was built with the sanitizers"
)
@pytest.mark.parametrize("earlier_fix", [False, True])
def test_from_python_after_the_import_it_says_to_restart(broken, earlier_fix):
    if earlier_fix:
        fix(broken, "--yes")
        broken.env.release("2.20.0")
    script = f"""
import sys
sys.stderr = sys.stdout
{COUNT}
import gpuprep
gpuprep.fix(yes=True)
print(*(line for finding in gpuprep.doctor().findings for line in finding.help), sep="\\n")
"""
    broken.variables["PYTHONPATH"] = str(build_dir() / "python")
    *_, closing, advice = python(broken, script).splitlines()
    assert ("restart" in closing, advice.startswith("restart this process")) == (True, True)


def test_a_file_of_the_users_inside_the_fix_is_never_removed(broken):
    fix(broken, "--yes")
    notes = write(broken.env.site / "_gpuprep_fix/notes.txt", "mine")
    broken.env.release("2.20.0")
    fix(broken, "--yes")
    edited = write(broken.env.site / "_gpuprep_fix/fix.json", "mine too")
    (undone,) = fix(broken, "--undo")["undone"]
    assert (notes.read_text(), edited.read_text(), python(broken)) == ("mine", "mine too", "0")
    assert undone["kept"] == [{"reason": "changed-since", "what": str(edited)}]


DELEGATING_HOOK = """
import sys
class Hook:
    def find_spec(self, name, path=None, target=None):
        if name != "tensorflow": return None
        return next(filter(None, (one.find_spec(name, path, target) for one in sys.meta_path if one is not self)))
"""
WRAPPING_HOOK = """
import importlib.util, sys
class Hook:
    busy = False
    def find_spec(self, name, path=None, target=None):
        if name != "tensorflow" or self.busy: return None
        self.busy = True
        spec = importlib.util.find_spec(name)
        execute = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (execute(module), print("hooked"))
        return spec
"""
SHARED_LOADER_HOOK = """
import importlib.machinery, sys
class Hook:
    def find_spec(self, name, path=None, target=None):
        if name != "tensorflow": return None
        spec = importlib.machinery.PathFinder.find_spec(name)
        self.inner, spec.loader = spec.loader, self
        return spec
    def create_module(self, spec): return None
    def exec_module(self, module):
        assert module.__loader__ is self and "create_module" not in vars(self)
        self.inner.exec_module(module)
"""


@pytest.mark.parametrize(
    "hook, place, expected",
    [
        (DELEGATING_HOOK, 0, "2"),
        (DELEGATING_HOOK, 1, "2"),
        (WRAPPING_HOOK, 0, "hooked\n2"),
        (WRAPPING_HOOK, 1, "hooked\n2"),
        (SHARED_LOADER_HOOK, 1, "2"),
    ],
    ids=["delegating first", "delegating later", "wrapping first", "wrapping later", "its own loader"],
)
def test_it_works_beside_other_import_hooks(broken, hook, place, expected):
    fix(broken, "--yes")
    assert python(broken, f"{hook}\nsys.meta_path.insert({place}, Hook())\n{COUNT}") == expected


def test_it_imports_nothing_while_python_holds_its_global_import_lock(broken):
    """Such an import deadlocks with a thread that is importing the same module."""
    fix(broken, "--yes")
    script = f"""
import _imp, sys
under_lock = []
sys.addaudithook(lambda event, values: event == "import" and _imp.lock_held() and under_lock.append(values[0]))
{COUNT}
print(under_lock, type(tf.__loader__).__name__, sorted(vars(tf.__loader__)))
"""
    assert python(broken, script) == "2\n[] SourceFileLoader ['name', 'path']"


def test_a_python_that_runs_during_the_undo_imports_as_if_there_had_been_no_fix(broken):
    fix(broken, "--yes")
    undo = f"import subprocess; subprocess.run([{broken.gpuprep.path!r}, 'fix', '--undo'], capture_output=True)"
    assert python(broken, f"{undo}; {COUNT}") == "0"
    assert list(broken.env.site.glob("*gpuprep*")) == []
