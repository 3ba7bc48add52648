"""An undo takes back what the fix did, and nothing that is the user's. The installers are the real ones."""

import os
import shutil

import pytest
import tomllib

from miniature.fixtures import COUNT
from miniature.index import contents, files_of
from miniature.layout import write
from miniature.shop import CUFFT, PIP, TORCH, UV, with_too_new_pytorch, with_tools, without_cuda_wheels

KILL = "kill -KILL 0"
NOBODY = 65534
FOR_CUDA_12 = {"torch/version.py": b"__version__ = '2.10.0'\ncuda = '12.8'\nhip = None\n"}
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


def refusal(shop):
    """The error of an undo, which must have changed nothing."""
    before = shop.state()
    error = shop.fix("--undo", status=1)["error"]
    assert shop.state() == before
    return error


def with_cpu_tensorflow(shop):
    shop.offer_tensorflow("tensorflow-cpu", "2.18.0", cuda=False)
    shop.offer_tensorflow()
    shop.install("tensorflow-cpu")


@with_tools("pip", "uv")
@pytest.mark.parametrize("end", ["done", "failed download", "killed"])
def test_work_in_the_environments_root_stays(shop, end):
    """The environment is the project's root, and a job and its user are at work there during the install."""
    with_cpu_tensorflow(shop)
    root, site = shop.site.env.prefix, shop.site.env.site
    write(root / "train.py", "first")
    before = shop.state()
    mine = [root / "train.py", root / "epoch-40.ckpt", root / "bin/launch", site / "mine.py", site / "tensorflow/a.txt"]
    work = "".join(f"echo mine >{path}; " for path in mine)
    done = shop.hooked_fix(
        before=work + shop.failing_download() * (end == "failed download"), after=KILL * (end == "killed")
    )
    assert (done and done["outcome"]) == {"done": "changed", "failed download": "failed", "killed": None}[end]
    shop.fix("--undo")
    assert [path.read_text() for path in mine] == ["mine\n"] * len(mine)
    assert {path for path, _ in shop.state().items() ^ before.items()} == set(map(str, mine))


@with_tools("pip", "uv")
@pytest.mark.parametrize("signal", ["HUP", "KILL", "TERM"])
def test_after_a_cut_off_fix_later_work_stays_even_if_the_plan_had_the_same_release(shop, signal):
    without_cuda_wheels(shop)
    assert shop.hooked_fix(before=f"kill -{signal} 0") is None
    write(shop.site.env.site / "mylib/__init__.py", "my only copy")
    shop.install(CUFFT)
    expected = {path: state for path, state in shop.state().items() if "/.gpuprep" not in path}
    assert "fix-interrupted" in shop.site.ids()
    assert shop.fix("--undo")["undone"][0]["kept"] == [{"reason": "not-planned", "what": CUFFT}]
    assert shop.state() == expected


@with_tools("pip", "uv")
def test_after_a_power_cut_the_last_heartbeat_tells_later_installs_apart(shop):
    without_cuda_wheels(shop)
    before = shop.state()
    shop.hooked_fix(after=KILL)
    assert "was cut off" in shop.fix("--yes", status=1)["error"]
    step = shop.site.env.prefix / ".gpuprep/1"
    alive = (step / "ended").rename(step / "alive")
    (record,) = shop.site.env.site.glob("nvidia_cufft*/RECORD")
    os.utime(record, (alive.stat().st_mtime + 60,) * 2)
    (undone,) = shop.fix("--undo")["undone"]
    assert (len(undone["packages"]), CUFFT in str(undone["packages"])) == (6, False)
    assert all("cufft" in path or path.endswith("/nvidia") for path in shop.state().keys() - before.keys())


@with_tools("project", "poetry")
@pytest.mark.parametrize("end", ["done", "killed before", "killed after"])
def test_only_the_fixs_own_edit_leaves_the_manifest(shop, end):
    without_cuda_wheels(shop)
    shop.offer("other", "1", {"other.py": b""})
    (original,) = tomllib.loads(shop.manifest.read_text())["project"]["dependencies"]
    shop.hooked_fix(before=KILL * (end == "killed before"), after=KILL * (end == "killed after"))
    shop.manifest.write_text(shop.manifest.read_text() + "\n[tool.ruff]\nline-length = 100  # Mine.\n")
    shop.install("other==1")
    lock = next(shop.project.glob("*.lock"))
    locked = lock.read_text()
    (undone,) = shop.fix("--undo")["undone"]
    needs = tomllib.loads(shop.manifest.read_text())["project"]["dependencies"]
    assert (len(needs), original in needs, "other" in str(needs)) == (2, True, True)
    assert "line-length = 100  # Mine.\n" in shop.manifest.read_text()
    assert (lock.read_text(), undone["kept"]) == (locked, [{"reason": "changed-since", "what": str(lock)}])
    assert shop.shell(f'python -c "import other; {COUNT}"') == "0"


@with_tools("project")
def test_a_requirement_that_the_user_has_edited_again_is_refused(shop):
    with_too_new_pytorch(shop, own_index=False)
    shop.fix("--yes")
    shop.manifest.write_text(shop.manifest.read_text().replace("torch==2.10.0", "torch~=2.10.0"))
    assert f"what the fix wrote in {shop.manifest} has been edited since" in refusal(shop)


@with_tools("pip", "uv")
@pytest.mark.parametrize(
    "files, requires, reason",
    [
        ({"later.py": b""}, [CUFFT], f"later 1 was installed after the fix, and requires {CUFFT}"),
        ({"later.py": b""}, [f"{CUFFT}; extra == 'gpu'"], f"and requires {CUFFT}"),
        ({"nvidia/cudnn/lib/libcudnn.so.9": b"for CUDA 13"}, [], "and has overwritten"),
    ],
    ids=["required", "required by an extra", "overwritten"],
)
def test_what_a_later_install_needs_or_has_overwritten_stays_with_the_whole_cure(shop, files, requires, reason):
    shop.model.link_core(unreached=["libcusolver.so.11"])
    without_cuda_wheels(shop)
    assert [step["kind"] for step in shop.fix("--yes")["steps"]] == ["install", "paths"]
    shop.offer("later", "1", files, requires)
    shop.install("later")
    assert reason in refusal(shop)
    shop.shell(f"{UV} pip uninstall later")
    assert shop.fix("--undo")["outcome"] == "undone"


def test_a_file_that_a_later_wheel_shares_stays_for_it(shop):
    without_cuda_wheels(shop)
    shared = {"nvidia/__init__.py": b""}
    shop.offer(CUFFT, "11.2.3.61", files_of(shop.model.site / "nvidia/cufft", shop.model.site) | shared)
    shop.fix("--yes")
    shop.offer("later", "1", shared)
    shop.install("later")
    shop.fix("--undo")
    assert [path.name for path in (shop.site.env.site / "nvidia").iterdir()] == ["__init__.py"]


@with_tools("pip", "uv")
@pytest.mark.parametrize("when", ["during", "after"])
def test_an_edited_file_of_the_new_release_is_never_reverted(shop, when):
    with_too_new_pytorch(shop, own_index=False)
    before, edited = shop.state(), shop.site.env.site / "torchvision/__init__.py"
    edit = f"sleep 0.05; echo '# mine' >>{edited}.new; mv {edited}.new {edited}"
    shop.hooked_fix(after=edit * (when == "during"))
    shop.shell(edit * (when == "after"))
    assert f"{edited} has changed since the fix" in refusal(shop)
    edited.unlink()
    shop.fix("--undo")
    assert shop.state() == before


@with_tools("pip", "uv")
def test_a_file_of_the_users_that_a_new_wheel_overwrites_comes_back(shop):
    without_cuda_wheels(shop)
    write(shop.site.env.wheel_file("libcufft.so.11"), "copied here by hand")
    shop.cure("fix", COUNT, "2")


def test_an_installer_that_writes_into_files_does_not_change_the_saved_ones(shop):
    """uv before 0.10.5 does so when it copies, to the files of a package that it has not uninstalled."""
    with_cpu_tensorflow(shop)
    shop.site.variables["UV_LINK_MODE"] = "copy"
    shop.shell("uv pip install --reinstall tensorflow-cpu")
    before = shop.state()
    written = shop.site.env.site / "tensorflow/python/platform/build_info.py"
    once = shop.site.root / "once"
    assert shop.hooked_fix(before=f"[ -e {once} ] || echo new >{written}; touch {once}")["outcome"] == "changed"
    shop.fix("--undo")
    assert shop.state() == before


@with_tools("pip", "uv")
@pytest.mark.parametrize("linked", ["site", "package"])
def test_links_are_followed(shop, linked):
    with_too_new_pytorch(shop, own_index=False)
    link = shop.site.env.site
    if linked == "package":
        shop.offer("torch", "2.10.0", files_of(link / "torch", link) | {"nvidia/mine/lib.so": b""} | FOR_CUDA_12)
        link = link / "nvidia"
        link.mkdir()
    scratch = link.rename(shop.site.root / "scratch")
    link.symlink_to(scratch)
    before = contents(shop.project, scratch)
    shop.fix("--yes")
    assert shop.python(TORCH) == "12.8 2.10.0"
    shop.fix("--undo")
    assert contents(shop.project, scratch) == before


@with_tools("pip")
def test_a_site_on_another_file_system_keeps_its_journal_there(shop):
    with_too_new_pytorch(shop, own_index=False)
    site, gpuprep = shop.site.env.site, shop.site.gpuprep.path
    listing = "find . -type f -exec sha1sum {} + -o -print | sort"
    script = f"""set -e; cp -a {site} ../copy; mount -t tmpfs none {site}; cp -a ../copy/. {site}; {listing} >../a
    {gpuprep} fix -q --yes >&2; find . -name .gpuprep; {gpuprep} fix --undo >&2; {listing} | cmp - ../a"""
    assert shop.shell(f"unshare -rm sh -c '{script}'") == f"./{site.relative_to(shop.project)}/.gpuprep"


@with_tools("pip")
def test_the_journal_holds_only_the_replaced_files(shop):
    with_too_new_pytorch(shop, own_index=False)
    write(shop.site.env.prefix / "dataset.tar", b"data")
    replaced = {path.stat().st_ino for path in shop.site.env.site.glob("torch*/**/*") if path.is_file()}
    shop.fix("--yes")
    assert {path.stat().st_ino for path in shop.site.env.prefix.glob(".gpuprep/*/saved/*")} == replaced


@with_tools("pip")
def test_it_prints_what_it_did(shop):
    with_too_new_pytorch(shop, own_index=False)
    shop.fix("--yes")
    lines = shop.shell(f"{shop.site.gpuprep.path} fix --undo 2>&1").splitlines()
    assert [line.split() for line in lines[2:4]] == [["torch", "2.10.0", "2.11.0"], ["torchvision", "0.25.0", "0.26.0"]]
    assert lines[4:] == ["gpuprep: all that `gpuprep fix` had changed was put back"]


@with_tools("pip", "uv", "project")
def test_any_umask_leaves_the_cure_readable(shop):
    shop.model.link_core(unreached=["libcusolver.so.11"])
    without_cuda_wheels(shop)
    before = shop.state()
    shop.shell(f"umask 077; {shop.site.gpuprep.path} fix --yes")
    new = {path: mode for path, (mode, _) in shop.state().items() if path not in before}
    private = {os.path.basename(path) for path, mode in new.items() if not mode & 0o004 and "/saved/" not in path}
    assert (len(new) > 40, private) == (True, {"saved"})


@needs_root
@with_tools("pip", "uv", "project")
def test_roots_fix_leaves_another_users_files_theirs(shop):
    """Root has that user's HOME, as under `sudo -E`."""
    shop.model.link_core(unreached=["libcusolver.so.11"])
    with_cpu_tensorflow(shop)
    if shop.tool == "pip":
        (shop.site.env.site / "pip").unlink()
        shutil.copytree(PIP, shop.site.env.site / "pip", ignore=shutil.ignore_patterns("__pycache__"))
    home = shop.site.root / "home"
    shop.shell(f"chown -hR {NOBODY}:{NOBODY} . {home}")
    # Root's own home is out of the test's reach, so the passwd file gives it another.
    passwd = write(shop.site.root / "passwd", f"root:x:0:0::{shop.site.root}/roots-home:/bin/sh\n")
    before = shop.state()
    for options in ("--yes", "--undo"):
        fix = f"{shop.site.gpuprep.path} fix {options} --python .venv"
        shop.shell(f"unshare -m sh -c 'mount --bind {passwd} /etc/passwd && {fix}'")
        assert shop.shell(f"find . {home} ! -user {NOBODY}") == ""
    assert shop.state() == before
    assert shop.shell(f"find {shop.site.root} -path '*/roots-home/*' -user {NOBODY}") == ""


@with_tools("pip")
def test_what_a_half_installed_wheel_has_overwritten_comes_back(shop):
    """pip is killed as it finishes its second file of the GPU build, which lies over the CPU build's."""
    with_cpu_tensorflow(shop)
    before = shop.state()
    files = " ".join(f"-P {path}" for path in shop.site.env.package.rglob("*") if path.is_file())
    done = shop.hooked_fix(f"wrapper='strace -o /dev/null {files} -e trace=chmod -e inject=chmod:signal=KILL:when=2'")
    assert done["error"].endswith("the fix was taken back, apart from what is listed as kept")
    assert {path: held for path, held in shop.state().items() if "/.gpuprep" not in path} == before
    # A file that the two builds have alike needs no setting aside.
    assert os.listdir(done["undone"][0]["set_aside"]) == ["1-libtensorflow_framework.so.2"]


@with_tools("project")
@pytest.mark.parametrize("end", ["", KILL], ids=["done", "killed"])
def test_a_manifest_keeps_its_mode_although_the_tool_changes_it(shop, end):
    """pixi does so."""
    without_cuda_wheels(shop)
    before = shop.state()
    shop.hooked_fix(after=f"chmod 600 {shop.manifest}; {end}")
    assert shop.manifest.stat().st_mode & 0o777 == (0o600 if end else 0o644)
    shop.fix("--undo")
    assert shop.state() == before


def test_a_package_that_was_removed_meanwhile_is_named_and_not_brought_back(shop):
    without_cuda_wheels(shop)
    shop.offer("other", "1", {"other.py": b""})
    shop.install("other")
    shop.hooked_fix(before=f"{UV} pip uninstall other")
    assert shop.fix("--undo")["undone"][0]["kept"] == [{"reason": "not-planned", "what": "other"}]
    assert list(shop.site.env.site.glob("other*")) == []


def test_an_environment_that_has_lost_its_framework_is_not_passed_over_in_silence(shop):
    without_cuda_wheels(shop)
    shop.fix("--yes")
    shop.shell(f"{UV} pip uninstall tensorflow")
    shop.site.variables["PATH"] = f"{shop.model.python.parent}:/usr/bin:/bin"
    assert refusal(shop).endswith(f"name it: `gpuprep fix --undo {shop.site.env.prefix}`")
