"""A site's own libraries and frameworks, from GPUPREP_KNOWLEDGE, with no rebuild."""

import pytest

from miniature.layout import compiled, library, write

VENDOR = """
[[library]]
stems = ["libacmeblas"]
title = "AcmeBLAS"
wheel = "acme-blas"
separate = true
source = "Acme's manual"
"""
PACKAGE = """
name = "acme"
title = "Acme"
module = "acme"
source = "Acme's manual"
growth_variables = { ACME_GROW = "1" }
callers = ["_core"]
trial = '''
import acme
count = usable = acme.gpus
compute = lambda: (8, 36)
'''

[[load]]
file = "acme/_core.*.so"
need = "import"

[[load]]
libraries = ["libcuda.so.1", "libacmeblas.so.3"]
"""
MODULE = """
import ctypes, os
core = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "_core.abi3.so"))
def gpus():
    driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    if core.opens(b"libacmeblas.so.3") and driver.cuInit(0) == 0:
        driver.cuDeviceGetCount(ctypes.byref(count))
    return count.value
"""
OPENER = "#include <dlfcn.h>\nint opens(const char* name) { return dlopen(name, RTLD_NOW) != 0; }"
PROGRAM = ["python", "-c", "import acme, os; print(acme.gpus(), os.environ.get('ACME_GROW'))"]


@pytest.fixture
def acme(site):
    """A framework that opens a library which is only in CUDA_HOME."""
    write(site.env.site / "acme/__init__.py", MODULE)
    runtime = site.env.wheel_file("libcudart.so.12")
    library(site.env.site / "acme/_core.abi3.so", OPENER, f"-Wl,-rpath,{runtime.parent}", needs=[runtime])
    site.env.record("acme-1.2")
    library(site.root / "cuda/lib64/libacmeblas.so.3")
    write(site.root / "data/vendors/acme.toml", VENDOR)
    write(site.root / "data/packages/acme.toml", PACKAGE)
    site.variables |= {"CUDA_HOME": site.root / "cuda", "GPUPREP_KNOWLEDGE": site.root / "data"}
    return site


def test_a_sites_framework_is_unknown_without_its_data(acme):
    acme.variables["GPUPREP_KNOWLEDGE"] = None
    assert [one["name"] for one in acme.doctor()["frameworks"]] == ["tensorflow"]
    assert acme("run", "--", *PROGRAM).stdout == "0 None\n"


def test_a_sites_framework_is_judged_and_repaired(acme):
    report = acme.doctor("--verify", "--framework", "acme")
    (entry,), (finding,) = report["frameworks"], report["findings"]
    assert [entry[key] for key in ("name", "version", "cuda_version", "verdict")] == ["acme", "1.2", "12", "cpu"]
    assert (finding["id"], finding["repairable"]) == ("library-not-on-path", True)
    assert (entry["trial"]["held"], entry["repaired_trial"]["verdict"]) == (True, "gpu")
    assert acme("run", "--", *PROGRAM).stdout == "2 1\n"
    assert "onnxruntime|acme" in acme("doctor", "--help").stdout


def test_a_sites_library_is_installed_from_its_wheel(acme):
    (acme.root / "cuda/lib64/libacmeblas.so.3").unlink()
    (finding,) = acme.doctor()["findings"]
    assert [(one["kind"], one["requirements"]) for one in finding["remedies"]] == [
        ("install", ["acme-blas-cu12>=3,<4"])
    ]


@pytest.mark.parametrize("command, status", [(["doctor"], 2), (["env"], 2), (["run", "--", "echo", "started"], 125)])
def test_a_bad_file_gets_its_name_line_and_cause(acme, command, status):
    bad = write(acme.root / "data/vendors/acme.toml", VENDOR.replace("wheel =", "weel ="))
    done = acme(*command)
    assert (done.returncode, "started" in done.stdout) == (status, False)
    assert f"{bad}:5: unknown key `weel`" in done.stderr


@pytest.mark.parametrize("name", ["vendors/acme.toml", "vendors/amd.toml", "logs/acme.toml", "misplaced.toml"])
def test_a_bad_file_does_not_stop_a_run_that_checks_nothing(site, name):
    bad = write(site.root / "data" / name, "source = 'a test'\nunheard_of = 1\n")
    site.variables["GPUPREP_KNOWLEDGE"] = site.root / "data"
    command = ["--devices", "1", "--", "printenv", "CUDA_VISIBLE_DEVICES", "GPUPREP_KNOWLEDGE"]
    assert site("run", *command).returncode == 125
    done = site("run", "-q", "--no-check", *command)
    assert (done.returncode, done.stdout) == (0, f"1\n{site.root}/data\n")
    assert "warning: the site's data files are ignored" in done.stderr and str(bad) in done.stderr


def test_a_directory_that_is_not_there_is_named(site):
    site.variables["GPUPREP_KNOWLEDGE"] = "/no/data"
    done = site("doctor")
    assert (done.returncode, "GPUPREP_KNOWLEDGE: cannot list /no/data" in done.stderr) == (2, True)


def test_a_file_as_windows_saves_it_reads_the_same(acme):
    expected = acme.doctor()
    (acme.root / "data/packages/acme.toml").unlink()
    write(acme.root / "data/Packages/ACME.TOML", ("\ufeff" + PACKAGE.replace("\n", "\r\n")).encode())
    assert acme.doctor() == expected


@pytest.mark.parametrize("soname", ["libnvjpeg.so.12", "libnppig.so.12", "libcutensor.so.2"])
def test_any_of_nvidias_libraries_in_cuda_home_is_linked(site, soname):
    needed = library(site.root / "cuda/lib64" / soname)
    program = write(site.root / "app", compiled("int main(){return 7;}", "-Wl,--no-as-needed", str(needed)), 0o755)
    site.variables["CUDA_HOME"] = site.root / "cuda"
    assert site.ids("--", program) == ["library-not-on-path"]
    assert site("run", "--", program).returncode == 7
