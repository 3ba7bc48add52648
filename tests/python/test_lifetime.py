"""How long a reservation lasts under nested blocks, threads, `exec` and exit."""

import itertools
import textwrap

import pytest

from sim.machine import A100, build_dir

HELD = f"""
import json, threading
def held():
    listing = subprocess.check_output([{str(build_dir() / "bin/gpuprep")!r}, "list", "--json"])
    return [[holder["pid"] for holder in gpu["holders"]] for gpu in json.loads(listing)["host"]["gpus"]]
"""


def with_held(script):
    return HELD + textwrap.dedent(script)


@pytest.mark.parametrize("inner", ["with gpuprep.setup(gpus=1): pass", "gpuprep.setup(gpus=1).release()"])
def test_the_same_call_inside_a_block_does_not_end_it(python, inner):
    script = f"""
        with gpuprep.setup(gpus=1):
            {inner}
            assert held()[0] and mask() == "0"
        assert not any(held()) and mask() is None
    """
    python(with_held(script))


def test_a_block_does_not_end_an_earlier_call_and_a_repeated_cell_needs_one_release(python):
    script = """
        for _ in range(2):
            setup = gpuprep.setup(gpus=1)
        with gpuprep.setup(gpus=1):
            pass
        assert held()[0] and mask() == "0"
        setup.release()
        assert not any(held()) and mask() is None
    """
    python(with_held(script))


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_setups_may_be_released_in_any_order(python, order):
    script = f"""
        before = exported()
        standing = {{number: gpuprep.setup(gpus=3 - number) for number in range(3)}}
        for number in {order}:
            newest = standing[max(standing)]
            assert mask() == ",".join(str(device.index) for device in newest.devices)
            assert all(held()[device.index] for device in newest.devices)
            standing.pop(number).release()
        assert exported() == before and not any(held())
    """
    python(with_held(script))


def test_a_second_thread_cannot_reserve_while_the_first_lives(python):
    script = """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(1) as other:
            with gpuprep.setup(gpus=1):
                for keywords in ({"gpus": 1}, {"memory": "1G", "wait": 30}):
                    error = other.submit(raised, gpuprep.UsageError, gpuprep.setup, **keywords).result()
                    assert "MainThread" in str(error)
                other.submit(lambda: gpuprep.setup().release()).result()
                assert held()[0]
            setup = other.submit(gpuprep.setup, gpus=1).result()
            raised(gpuprep.UsageError, gpuprep.setup, gpus=1)
        assert gpuprep.setup(gpus=1) is setup
    """
    python(with_held(script))


def test_a_reservation_outlasts_exec(python_on):
    python = python_on(A100)
    again = "import gpuprep; print(gpuprep.setup(gpus=1).device, flush=True); input()"
    shell = f"echo started; read _; exec {python.path} -c '{again}'"
    job = python.start(f"gpuprep.setup(gpus=1); os.execv('/bin/sh', ['sh', '-c', {shell!r}])")
    assert job.line() == "started"
    python("raised(gpuprep.BusyError, gpuprep.setup, gpus=1)")
    print(file=job.process.stdin, flush=True)
    assert job.line() == "/gpu:0"


def test_list_names_the_forked_child_that_outlives_its_parent(python):
    job = python.start("gpuprep.setup(gpus=1); os.fork() or (print(os.getpid()), input())")
    child = int(job.line())
    job.process.wait()
    python(with_held(f"assert held()[0] == [{child}]"))


def test_python_exits_cleanly_while_a_daemon_thread_waits(python_on):
    python = python_on(A100)
    python.start("gpuprep.setup(gpus=1); print(); input()").line()
    job = python.start("""
        import threading, time
        class SlowToGo:
            def __del__(self, sleep=time.sleep):
                sleep(0.5)  # The wait calls back while Python shuts down.
        sys.modules["slow"] = SlowToGo()
        threading.Thread(target=gpuprep.setup, kwargs={"gpus": 1, "wait": True}, daemon=True).start()
        input()
        raised(gpuprep.UsageError, gpuprep.setup, gpus=1)
        sys.exit(3)
    """)
    job.said()
    assert job.process.communicate("\n", timeout=60) == ("", "")
    assert job.process.returncode == 3
