"""`fix` and the printed commands with the real pip, uv and Poetry, on made-up wheels from indexes on loopback."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from miniature.fixtures import COUNT
from miniature.index import contents, files_of, served
from miniature.layout import write
from miniature.shop import CUFFT, PIP, TORCH, UV, with_too_new_pytorch, with_tools, without_cuda_wheels
from sim.machine import Machine

every_tool = with_tools("pip", "uv", "project")
both_ways = pytest.mark.parametrize("how", ["printed", "fix"])


@every_tool
@both_ways
def test_the_cuda_wheels_are_added(shop, how):
    without_cuda_wheels(shop)
    shop.cure(how, COUNT, "2")


@every_tool
@both_ways
def test_the_same_release_comes_from_its_makers_index_with_its_extension(shop, how):
    with_too_new_pytorch(shop)
    assert len(shop.printed()) == 2
    shop.cure(how, TORCH, "12.6 2.11.0+cu126")


@every_tool
@both_ways
def test_a_cpu_distribution_of_another_release_leaves_no_file_behind(shop, how):
    shop.offer_tensorflow("tensorflow-cpu", "2.18.0", cuda=False)
    shop.offer_tensorflow()
    shop.install("tensorflow-cpu")
    shop.cure(
        how, COUNT + "; import glob; print([p[-8:] for p in glob.glob(tf.__path__[0] + '/only*')])", "2\n['2.19.txt']"
    )


@every_tool
@both_ways
def test_a_damaged_build_from_a_makers_index_is_written_again_from_there(shop, how):
    shop.offer_pytorch("2.7.1", "12.6", "0.22.1")
    shop.offer_pytorch("2.7.1+cu128", "12.8", "0.22.1+cu128")
    option = "--index=cu128=" if shop.tool == "project" else "--extra-index-url="
    shop.install(f"{option}{shop.address}/cu128", "torch==2.7.1+cu128", "torchvision==0.22.1+cu128")
    (shop.site.env.site / "torch/version.py").unlink()
    shop.cure(how, TORCH, "12.8 2.7.1+cu128")


@with_tools("poetry")
@pytest.mark.parametrize("fault", ["wheels", "index", "cpu"])
def test_a_poetry_project_keeps_the_cure_through_its_next_sync(shop, fault):
    if fault == "cpu":
        shop.offer_tensorflow("tensorflow-cpu", "2.18.0", cuda=False)
        shop.offer_tensorflow()
        shop.install("tensorflow-cpu")
    else:
        {"wheels": without_cuda_wheels, "index": with_too_new_pytorch}[fault](shop)
    shop.cure("fix", *((TORCH, "12.6 2.11.0+cu126") if fault == "index" else (COUNT, "2")))


def test_a_python_that_its_distributor_manages_is_left_as_it_is(shop):
    """Debian's own, with its EXTERNALLY-MANAGED, and TensorFlow in the user's site."""
    if not any(Path("/usr/lib").glob("python3*/EXTERNALLY-MANAGED")):
        pytest.skip("this system's Python is not marked as PEP 668 has it")
    shop.offer_tensorflow()
    shutil.rmtree(shop.site.env.prefix)
    shop.site.variables |= {"PATH": "/usr/bin:/bin", "PYTHONUSERBASE": shop.project / "user"}
    shop.shell(f"PYTHONPATH={PIP.parent} python3 -m pip install --user --break-system-packages tensorflow")
    before = contents(shop.project / "user")
    assert shop.fix("--yes", status=1)["outcome"] == "unchanged"
    shop.shell(shop.printed()[0])
    shop.fix("--yes", "gpu-env")
    assert shop.shell(f'gpu-env/bin/python -c "{COUNT}"') == "2"
    assert shop.shell(f'python3 -c "{COUNT}"') == "0"
    assert contents(shop.project / "user") == before


def test_where_the_makers_index_fails_the_default_one_serves(shop):
    with_too_new_pytorch(shop)
    shutil.rmtree(shop.site.root / "indexes/cu126")
    before = shop.state()
    shop.shell(shop.printed()[0], status=2)
    assert shop.state() == before
    shop.cure("fix", TORCH, "12.8 2.10.0")


def test_from_a_login_node(shop):
    with_too_new_pytorch(shop, own_index=False)
    write(shop.site.root / "node.json", json.dumps(shop.site.doctor()))
    shop.site.machine = Machine([], driver=None)
    assert shop.fix("--yes")["outcome"] == "unchanged"
    shop.fix("--yes --against ../node.json")
    assert shop.python(TORCH) == "12.8 2.10.0"


@every_tool
def test_an_install_that_breaks_an_import_is_taken_back(shop):
    shop.offer_pytorch("2.10.1", "12.8", "0.25.1", b"raise OSError('oops')")
    with_too_new_pytorch(shop, own_index=False)
    before = shop.state()
    assert re.search("can no longer be imported .*oops.*everything was put back", shop.fix("--yes", status=1)["error"])
    assert shop.state() == before


@every_tool
def test_with_no_network_nothing_changes(shop):
    without_cuda_wheels(shop)
    with served(shop.project) as closed:
        shop.site.variables |= {"PIP_INDEX_URL": closed, "UV_DEFAULT_INDEX": closed}
    before = shop.state()
    assert re.search("cannot resolve.*nothing was changed", shop.fix("--yes", status=1)["error"])
    assert shop.state() == before


def test_an_undo_does_not_mix_with_a_later_install(shop):
    with_too_new_pytorch(shop)
    shop.fix("--yes")
    shop.install("torch==2.10.0", "torchvision==0.25.0")
    before = shop.state()
    assert "torch 2.10.0 was installed after the fix" in shop.fix("--undo", status=1)["error"]
    assert shop.state() == before


def test_an_undo_keeps_what_else_was_installed_since(shop):
    without_cuda_wheels(shop)
    shop.fix("--yes")
    shop.offer("other", "1", {"nvidia/other.py": b"print('kept')"})
    shop.install("other")
    shop.fix("--undo")
    assert shop.python("import nvidia.other;" + COUNT) == "kept\n0"


def pausing_installer(shop):
    """uv, which waits for a file once it has installed."""
    reached, go = shop.site.root / "reached", shop.site.root / "go"
    pause = f'case "$*" in *--dry-run) ;; *) touch {reached}; until [ -e {go} ]; do sleep 0.02; done;; esac'
    write(shop.site.root / "tools/uv", f'#!/bin/sh\n{UV} "$@" || exit\n{pause}\n', 0o755)
    child = shop.start(f"exec {shop.site.gpuprep.path} fix --yes", start_new_session=True, stderr=subprocess.PIPE)
    while not reached.exists():
        assert child.poll() is None
        time.sleep(0.02)
    return child, go


def test_a_second_run_is_refused_for_as_long_as_the_first_ones_installer_lives(shop):
    with_too_new_pytorch(shop)
    before = shop.state()
    child, go = pausing_installer(shop)
    assert "another `gpuprep fix`" in shop.fix("--undo", status=1)["error"]
    child.kill()
    assert "another `gpuprep fix`" in shop.fix("--undo", status=1)["error"]
    go.touch()
    child.communicate()
    assert "fix-interrupted" in shop.site.ids()
    assert "was cut off" in shop.fix("--yes", status=1)["error"]
    shop.fix("--undo")
    assert shop.state() == before


def test_ctrl_c_during_the_install_puts_everything_back(shop):
    with_too_new_pytorch(shop)
    before = shop.state()
    child, _ = pausing_installer(shop)
    os.killpg(child.pid, signal.SIGINT)
    assert b"everything was put back" in child.communicate()[1]
    assert shop.state() == before


@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
@pytest.mark.parametrize("options", ["--yes", "--undo"])
def test_killed_or_out_of_room_at_any_step(shop, fault, options):
    """strace stops gpuprep, or fails the call, at one after another of the calls that change a file."""
    shop.model.link_core(unreached=["libcusolver.so.11"])
    shop.offer_tensorflow("tensorflow-cpu", "2.18.0", cuda=False)
    shop.offer_tensorflow()
    shop.install("tensorflow-cpu")
    shop.site.variables["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"  # It needs ptrace.
    before, log = shop.state(), shop.site.root / "calls"
    calls = ["mkdir", "link", "rename", "fsync"] + ["unlink", "rmdir", "unlinkat"] * (fault == "signal=KILL")

    def attempt(injection):
        if options == "--undo":
            shop.fix("--yes")
        shop.shell(
            f"strace -o {log} -e trace={','.join(calls)} {injection} {shop.site.gpuprep.path} fix {options} || :"
        )
        made = re.findall(r"(?m)^(\w+)\(", log.read_text())
        shop.fix("--undo")
        assert shop.state() == before, injection
        return made

    made = attempt("")
    assert {"link", "rename"} <= set(made)
    for call in set(made):
        count = made.count(call)
        for number in range(1, count + 1, 1 if os.environ.get("GPUPREP_EVERY_STEP") else count // 2 + 1):
            attempt(f"-e inject={call}:{fault}:when={number}")


@with_tools("pip", "uv")
def test_a_disk_that_fills_during_the_install(shop):
    without_cuda_wheels(shop)
    files = files_of(shop.model.site / "nvidia/cufft", shop.model.site) | {"nvidia/cufft/big": os.urandom(4 << 20)}
    shop.offer(CUFFT, "11.2.3.61", files)
    listing = "find . -name .gpuprep -prune -o -type f -exec sha1sum {} + -o -print | sort"
    script = f"""cp -a .venv ../copy && mount -t tmpfs -o size=2m none .venv && cp -a ../copy/. .venv && {listing} >../a
    {shop.site.gpuprep.path} fix --yes 2>&1; find .venv -path "*/.gpuprep/*" -type f; {listing} | cmp - ../a"""
    output = shop.shell(f"unshare -rm sh -c '{script}'")
    assert "No space left" in output
    # Whether the installer had written the wheel's RECORD by then depends on the order in which it took the files.
    set_aside = re.findall(r"(?m)^\.venv/\.gpuprep/(.*)", output)
    assert all(re.fullmatch(r"half-written/\d+-(big|libcufft.so.11)", path) for path in set_aside)
    assert ("everything was put back" in output, "half-written files" in output) == (not set_aside, bool(set_aside))
