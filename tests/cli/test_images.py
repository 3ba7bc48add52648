"""`--against-gpu`, `--root` and `--image`. The lab has images that real tools built, judged by their programs."""

import gzip
import lzma
import os
import shutil
import signal
import subprocess
import time

import pytest

from miniature import root as roots
from miniature.index import contents
from miniature.layout import library, ptxas, write
from miniature.packages import install
from miniature.root import archive, docker_archive, oci_directory
from sim.machine import Machine
from supervision.commands import eventually, state_of

VENV = ["PATH=/opt/venv/bin:/usr/bin"]
CUFFT = "nvidia/cufft/lib"


@pytest.mark.parametrize(
    "name, capability",
    [
        ("H100", "9.0"),
        ("rtx5090", "12.0"),
        (" RTX  5090 ", "12.0"),
        ("5090", "12.0"),
        ("SM_90", "9.0"),
        ("sm_120", "12.0"),
        ("NVIDIA A100-SXM4-40GB", "8.0"),
        ("a10", "8.6"),
        ("NVIDIA RTX 6000 Ada Generation", "8.9"),
    ],
)
def test_a_card_is_named_in_a_few_words(site, name, capability):
    site.machine = Machine([], driver=None)
    report = site.doctor("--against-gpu", name)
    assert report["host"]["gpus"][0]["compute_capability"] == capability
    assert report["frameworks"][0]["verdict"] == ("unknown" if capability == "12.0" else "gpu")  # It has only PTX.


@pytest.mark.parametrize(
    "options, words",
    [
        (["--against-gpu", "H1000"], "nearest are H100"),
        (["--against-gpu", "RTX 6000"], "could be Quadro RTX 6000"),
        (["--against-gpu", ""], "no card is called"),
        (["--against-driver", "12.2"], "not a driver's version"),
        (["--against-gpu", "H100", "--verify"], "excludes"),
        (["--root", "/no/such"], "cannot list /no/such"),
        (["--root", "/usr/share"], "no glibc"),
    ],
)
def test_what_names_nothing_is_refused(site, options, words):
    done = site("doctor", *options)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def test_the_driver_is_judged_only_if_it_is_given(site):
    assert site.ids("--against-gpu", "T4") == []
    assert site.ids("--against-gpu", "T4", "--against-driver", "535.104.05") == []
    assert site.ids("--against-driver", "470") == ["driver-too-old"]
    assert site.ids("--against-gpu", "K80") == ["gpu-arch-unsupported"]
    assert site.ids("--against-gpu", "GFX90a") == ["wrong-vendor-build"]


@pytest.fixture
def system(site):
    root = roots.system(site.root / "system")
    site.inside = roots.with_tensorflow(root)
    site.inside.record("nvidia_cuda_nvcc_cu12-12.5.82")
    site.variables["TMPDIR"] = site.root / "scratch"
    (site.root / "scratch").mkdir()
    yield root
    assert os.listdir(site.root / "scratch") == []


def image(site, *layers, **config):
    path = write(site.root / "image.tar", docker_archive(list(map(archive, layers)), **{"Env": VENV} | config))
    return ["--image", path]


def inside(site, path):
    return str((site.inside.site / path).relative_to(site.root / "system"))


def test_a_root_is_judged_by_its_own_files_and_nothing_of_it_runs(site, system):
    site.inside.link_core(unreached=["libcusolver.so.11"])
    ran = site.root / "ran"
    write(site.inside.site / "start.pth", f"import os; os.mkdir({str(ran)!r})\n")
    ptxas(system / "usr/bin/ptxas", f"12.5.82'; mkdir '{ran}")
    report = site.doctor("--root", system, "/opt/venv")
    assert (report["python"], report["findings"][0]["id"]) == ("/opt/venv/bin/python", "library-not-on-path")
    assert (report["frameworks"][0]["verdict"], report["host"]["driver_version"]) == ("cpu", "580.65.06")
    assert not ran.exists()


def test_the_packages_of_each_root_are_remembered_apart_and_those_of_an_image_not_at_all(site, system):
    def packages(*options):
        return [one["name"] for one in site.doctor(*options)["packages"]]

    site.variables["XDG_CACHE_HOME"] = cache = site.root / "kept"
    assert (packages(*image(site, system)), cache.exists()) == ([], False)
    other = shutil.copytree(system, site.root / "other", symlinks=True)
    library(
        site.inside.site / "engine/libcore.so", '#include <dlfcn.h>\nvoid* f() { return dlopen("libnccl.so.2", 1); }'
    )
    install(site.inside, "engine-1.0")
    for _ in range(2):
        assert [packages("--root", root, "/opt/venv") for root in (system, other)] == [["engine"], []]
    assert [path.name.partition("-")[0] for path in cache.glob("gpuprep/*")] == ["packages"] * 2
    library(site.inside.site / "engine/libcore.so")
    assert packages("--root", system, "/opt/venv") == []


def test_the_version_of_a_compiler_is_read_from_its_file(site, system):
    ptxas(system / "usr/bin/ptxas", "12.5.82")
    assert site.doctor("--root", system, "/opt/venv")["frameworks"][0]["ptxas"]["version"] == "12.5.82"


def test_a_link_resolves_inside_the_root(site, system):
    cufft = site.inside.wheel_file("libcufft.so.11")
    cufft.unlink()
    cufft.symlink_to(site.env.wheel_file("libcufft.so.11"))
    assert site.ids("--root", system, "/opt/venv") == ["library-missing"]
    library(system / site.env.wheel_file("libcufft.so.11").relative_to("/"))
    assert site.ids("--root", system, "/opt/venv") == []


def test_with_no_gpu_here_the_build_is_checked(site, system):
    site.machine = Machine([], driver=None)
    site.inside.wheel_file("libcufft.so.11").unlink()
    report = site.doctor("--root", system, "--python", "/opt/venv")
    assert (report["scope"], report["status"]) == ("build-only", 1)


def test_data_files_are_never_read_from_the_image(site, system):
    write(system / "data/packages/bad.toml", "nonsense")
    assert site.ids(*image(site, system, Env=[*VENV, "GPUPREP_KNOWLEDGE=/data"])) == []


@pytest.mark.parametrize("form", ["docker", "docker.gz", "oci", "oci.tar", "oci.tar.xz"])
def test_every_form_gives_the_same_answer(site, system, form):
    layers = [gzip.compress(archive(system), 1), archive({inside(site, f"{CUFFT}/.wh.libcufft.so.11"): b""})]
    path = oci_directory(site.root / "oci", layers, Env=VENV)
    content = docker_archive(layers, Env=VENV) if form.startswith("docker") else archive(path)
    compress = {"gz": gzip.compress, "xz": lambda data: lzma.compress(data, preset=0)}.get(form[-2:], bytes)
    before = contents(path)
    done = site("doctor", "--image", path if form == "oci" else write(site.root / "file", compress(content)))
    assert "error[library-missing]: libcufft.so.11" in done.stdout
    assert "Dockerfile: `RUN /opt/venv/bin/python -m pip install " in done.stdout
    assert ("unpacking layer 2 of 2" in done.stderr, contents(path)) == (True, before)


def test_an_opaque_directory_hides_what_is_below_and_keeps_its_own(site, system):
    cufft = site.inside.wheel_file("libcufft.so.11").read_bytes()
    opaque = {inside(site, f"{CUFFT}/.wh..wh..opq"): b""}
    assert site.ids(*image(site, system, opaque)) == ["library-missing"]
    assert site.ids(*image(site, system, opaque | {inside(site, f"{CUFFT}/libcufft.so.11"): cufft})) == []


def test_the_variables_and_the_entry_point_are_the_images(site, system):
    shutil.move(site.inside.site / CUFFT, system / "libs")
    start = {"Entrypoint": ["bin/python"], "Cmd": ["train.py"], "WorkingDir": "/opt/venv"}
    assert site.ids(*image(site, system, Env=[], **start)) == ["library-missing"]
    assert site.ids(*image(site, system, Env=["LD_LIBRARY_PATH=/libs"], **start)) == []


@pytest.mark.parametrize(
    "variable, fires, sound",
    [
        ("NVIDIA_REQUIRE_CUDA", "cuda>=12.4 brand=tesla,driver>=470,driver<471", "cuda>=12.4 brand=tesla,driver>=535"),
        ("NVIDIA_VISIBLE_DEVICES", "void", "all"),
        ("NVIDIA_DRIVER_CAPABILITIES", "utility,video", "compute,utility"),
    ],
)
def test_nvidias_variables(site, system, variable, fires, sound):
    (finding,) = site.doctor(*image(site, system, Env=[*VENV, f"{variable}={fires}"]), "--against-driver=535")[
        "findings"
    ]
    assert variable in str(finding) and "`ENV NVIDIA_" in finding["help"][0]
    assert site.ids(*image(site, system, Env=[*VENV, f"{variable}={sound}"]), "--against-driver=535") == []


@pytest.mark.parametrize(
    "file, card, driver, expected",
    [
        ("stubs/libcuda.so", "A100", "535", ["driver-stub"]),
        ("lib/libcuda.so.550.54.15", "A100", "535", ["driver-mismatch"]),
        ("lib/libcuda.so.550.54.15", "A100", "550.54.15", []),
        ("compat/libcuda.so.550.54.15", "A100", "470", []),
        ("compat/libcuda.so.550.54.15", "A100", "510", ["driver-compat", "driver-too-old"]),
        ("compat/libcuda.so.550.54.15", "A100", "570", ["driver-compat"]),
        ("compat/libcuda.so.550.54.15", "RTX 3090", "535", ["driver-compat"]),
    ],
)
def test_a_driver_in_the_image(site, system, file, card, driver, expected):
    note = r'__attribute__((section(".note.cuda.fwd_compatibility"))) const char n[] = "{\"Driver\": [470, 535]}";'
    path = library(system / "cuda" / file, note, soname="libcuda.so.1")
    path.with_name("libcuda.so.1").symlink_to(path.name)
    options = image(site, system, Env=[*VENV, f"LD_LIBRARY_PATH=/cuda/{path.parent.name}"])
    assert site.ids(*options, "--against-gpu", card, "--against-driver", driver) == expected


def test_a_layer_writes_nothing_outside_the_private_directory(site, system):
    outside = write(site.root / "outside/file", "mine").parent
    before = contents(outside)
    for layers, refused in (
        ([{"../../../outside/file": b"x"}], True),
        ([{"door": str(outside), "door/file": b"x"}], True),
        ([{"door": str(outside)}, {"door/file": b"x"}], False),
        ([{"door": str(outside)}, {"door/.wh.file": b"", ".wh...": b""}], False),
        ([{str(outside / "file"): b"x"}], False),
    ):
        done = site("doctor", *image(site, system, *layers))
        assert (done.returncode, contents(outside)) == (2 if refused else 0, before), done.stderr


@pytest.mark.parametrize(
    "damage, words",
    [
        (lambda whole: whole[: len(whole) // 2], "Unexpected EOF"),
        (lambda whole: b"text\n" * 200, "does not look like a tar archive"),
        (lambda whole: archive({"bin/sh": b""}), "use --root"),
        (lambda whole: archive({"manifest.json": b"[{"}), "damaged"),
        (lambda whole: archive({"manifest.json": b"[{}, {}]"}), "holds 2 images"),
        (lambda whole: archive({"manifest.json": b" " * (5 << 20)}), "longer than 4 MiB"),
        (lambda whole: docker_archive([b""] * 501), "more than 500 layers"),
        (lambda whole: docker_archive([__file__]), "layer 1 of 1 is absent"),
        (lambda whole: docker_archive([gzip.compress(whole, 1)[:9000]]), "layer 1 of 1: "),
        (lambda whole: bytes(32) + b"SIF_MAGIC" + bytes(200), "no root partition"),
    ],
)
def test_a_bad_image_gets_a_clear_error(site, system, damage, words):
    done = site("doctor", "--image", write(site.root / "bad", damage(docker_archive([archive(system)]))))
    assert (done.returncode, words in done.stderr.splitlines()[-1]) == (2, True), done.stderr


def test_an_image_that_would_fill_the_disk_is_stopped(site, system):
    script = f"""mount -t tmpfs -o size=64m none scratch && truncate -s 2G big && tar -c big | zstd -1 >bomb
    {site.gpuprep.path} doctor --image bomb; echo $?; ls scratch"""
    env = site.gpuprep.env(site.variables | {"PATH": "/usr/bin:/bin"})
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script], env=env, cwd=site.root, capture_output=True, text=True
    )
    assert done.stdout == "2\n"
    assert "no room for it" in done.stderr or "No space left" in done.stderr or "Wrote only" in done.stderr


def test_nothing_is_left_when_it_is_ended(site, system):
    write(site.root / "bin/tar", f"#!/bin/sh\n: >{site.root}/begun\nexec /bin/sleep 60\n", 0o755)
    env = site.gpuprep.env(site.variables | {"PATH": site.root / "bin"})
    child = subprocess.Popen([site.gpuprep.path, "doctor", *image(site, system)], env=env, stderr=subprocess.PIPE)
    while not (site.root / "begun").exists() and child.poll() is None:
        time.sleep(0.01)
    child.send_signal(signal.SIGTERM)
    assert b"interrupted" in child.communicate(timeout=30)[1]


def test_tar_dies_with_a_gpuprep_that_is_killed(site, system):
    write(site.root / "bin/tar", f"#!/bin/sh\necho $$ >{site.root}/pid\nkill -9 $PPID\nexec /bin/sleep 600\n", 0o755)
    site.variables["PATH"] = site.root / "bin"
    arguments = image(site, system)
    done = site.gpuprep("doctor", *arguments, env=site.variables | {"TMPDIR": site.root})
    assert done.returncode == -signal.SIGKILL
    eventually(lambda: state_of(int((site.root / "pid").read_text())) == "Z")


@pytest.mark.parametrize("command", ["docker run --gpus all mine python", "apptainer exec --nv a.sif python"])
def test_the_hosts_python_is_not_taken_for_a_containers(site, command):
    report = site.doctor("--", *command.split())
    assert (report["status"], report["frameworks"], "--image" in report["findings"][0]["help"][0]) == (3, [], True)
