"""What the plan of `fix` shows, and that the real installers then do that and no more."""

import re

import pytest

from miniature.fixtures import COUNT
from miniature.index import files_of
from miniature.layout import write
from miniature.shop import CUFFT, TORCH, with_too_new_pytorch, with_tools, without_cuda_wheels

every_tool = with_tools("pip", "uv", "project", "poetry")


def versions(packages):
    return {one["name"]: (one["from"], one["to"]) for one in packages}


@every_tool
def test_it_shows_versions_and_sizes_and_the_dry_run_changes_nothing(shop):
    with_too_new_pytorch(shop, own_index=False)
    scratch = shop.site.variables["TMPDIR"] = write(shop.site.root / "tmp/other", "").parent
    before = shop.state()
    (step,) = shop.fix("--dry-run", status=1)["steps"]
    assert versions(step["packages"]) == {"torch": ("2.11.0", "2.10.0"), "torchvision": ("0.26.0", "0.25.0")}
    text = shop.shell(f"{shop.site.gpuprep.path} fix --dry-run", status=1)
    size = {"x86_64": 3, "aarch64": 2}[shop.shell("uname -m")]
    assert re.search(rf"torch +2\.11\.0 +2\.10\.0 +{size} MiB\n.*\nThe download is {2 * size} MiB,", text)
    assert (shop.state(), list(scratch.glob("gpuprep-*"))) == (before, [])


def test_it_names_the_wheels_whose_size_it_does_not_know(shop):
    shop.offer("helper", "1", {"helper.py": b""})
    with_too_new_pytorch(shop, own_index=False)
    files = {"torchvision/__init__.py": b""}
    shop.offer("torchvision", "0.25.0", files, ["torch==2.10.0", "helper"])
    assert "plus helper (size not known)" in shop.shell(f"{shop.site.gpuprep.path} fix --dry-run", status=1)


@with_tools("pip", "uv", "project")
def test_pypi_only_names_no_other_index(shop):
    with_too_new_pytorch(shop)
    assert "cu126" in str(shop.fix("--dry-run", status=1)["steps"])
    done = shop.fix("--yes --pypi-only")
    assert ("cu126" in str(done["steps"]), shop.python(TORCH)) == (False, "12.8 2.10.0")


def with_a_release_that_appears_after_the_plan(shop):
    """Returns the shell code that publishes it."""
    shop.offer("helper", "1", {"helper.py": b"print(1)"})
    shop.offer("helper", "2", {"helper.py": b"print(2)"})
    newer = next((shop.site.root / "indexes").rglob("helper-2-*"))
    hidden = newer.rename(shop.site.root / "hidden")
    without_cuda_wheels(shop)
    shop.offer(CUFFT, "11.2.3.61", files_of(shop.model.site / "nvidia/cufft", shop.model.site), ["helper"])
    return f'cp {hidden} {newer}; rm -rf "$HOME/.cache/uv"'


@with_tools("pip", "uv")
def test_the_installer_is_held_to_the_planned_versions(shop):
    assert shop.hooked_fix(before=with_a_release_that_appears_after_the_plan(shop))["outcome"] == "changed"
    assert shop.python("import helper") == "1"


@with_tools("project")
def test_an_install_that_strays_from_the_plan_is_taken_back(shop):
    publish = with_a_release_that_appears_after_the_plan(shop)
    before = shop.state()
    done = shop.hooked_fix(before=publish)
    assert "the installer installed helper 2, which the plan did not show" in done["error"]
    assert {path for path, _ in shop.state().items() ^ before.items()} == {str(shop.project / "uv.lock")}
    assert done["undone"][0]["kept"] == [{"reason": "changed-since", "what": str(shop.project / "uv.lock")}]


@with_tools("pip", "uv", "project")
def test_an_install_that_cures_nothing_is_taken_back_and_is_not_done(shop):
    """The table promises a build for CUDA 12, and the wheel on the index is one for CUDA 13."""
    with_too_new_pytorch(shop, own_index=False)
    files = files_of(shop.site.env.site / "torch", shop.site.env.site)
    shop.offer("torch", "2.10.0", files)
    before = shop.state()
    done = shop.fix("--yes", status=1)
    assert (done["outcome"], done["error"]) == ("failed", "the install cured nothing; everything was put back")
    assert shop.state() == before


@pytest.mark.parametrize("form", ["egg-info", "no RECORD"])
def test_a_package_with_no_record_of_its_files_is_not_replaced(shop, form):
    without_cuda_wheels(shop)
    record = "nvidia_cufft_cu12-1.0." + ("egg-info/PKG-INFO" if form == "egg-info" else "dist-info/METADATA")
    write(shop.site.env.site / record, f"Metadata-Version: 2.1\nName: {CUFFT}\nVersion: 1.0\n")
    before = shop.state()
    assert f"replaces {CUFFT}, which has no record of its files" in shop.fix("--yes", status=1)["error"]
    assert shop.state() == before


@with_tools("project")
def test_a_project_with_a_path_dependency_beside_it_is_resolved(shop):
    shop.offer("near", "1", {"near.py": b""})
    wheel = next((shop.site.root / "indexes").rglob("near-1-*"))
    (shop.site.root / "vendor").mkdir()
    wheel.rename(shop.site.root / "vendor" / wheel.name)
    without_cuda_wheels(shop)
    shop.install(f"../vendor/{wheel.name}")
    shop.cure("fix", "import near; " + COUNT, "2")


@with_tools("pip")
def test_a_pip_that_has_no_dry_run_gets_a_clear_error(shop):
    without_cuda_wheels(shop)
    shop.site.env.record("pip-22.0.2")
    assert "pip 22.0.2 cannot show what it would install; upgrade it" in shop.fix("--yes", status=1)["error"]
