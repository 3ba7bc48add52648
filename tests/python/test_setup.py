import signal

import pytest

from sim.machine import A100, read_record, sim_path

HOLD = "print(gpuprep.setup(gpus={}).devices[0].index); input()"


def test_repairs_this_process_and_its_workers(python, plugin):
    done = python(
        f"""
        import multiprocessing, signal
        plugin = {str(plugin.path)!r}
        raised(OSError, ctypes.CDLL, plugin)
        handlers = [line for line in open("/proc/self/status") if line.startswith(("SigIgn", "SigCgt", "SigBlk"))]
        setup = gpuprep.setup(library=plugin)
        assert all(line in open("/proc/self/status") for line in handlers)
        assert ctypes.CDLL(plugin).answer() == 42
        assert [(finding.id, finding.repairable) for finding in setup.findings] == [("library-not-on-path", True)]
        assert setup.device == "/gpu:0" and len(setup.devices) == 4 and mask() is None
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            assert pool.apply(eval, [f"__import__('ctypes').CDLL({{plugin!r}}).answer()"]) == 42
        print(os.getpid())
        """,
        CUDA_HOME=plugin.toolkit,
    )
    assert done.stderr == ""
    assert int(done.stdout) not in {event.pid for event in read_record(python.host.record)}


def test_sound_process_is_left_alone(python):
    assert python("before = exported(); gpuprep.setup(); assert exported() == before").stderr == ""


@pytest.mark.parametrize("argument, variables", [("verbose=True", {}), ("", {"GPUPREP_VERBOSE": "1"})])
def test_verbose_names_each_library_through_sys_stderr(python, plugin, argument, variables):
    script = f"sys.stderr = sys.stdout; gpuprep.setup(library={str(plugin.path)!r}, {argument})"
    done = python(script, CUDA_HOME=plugin.toolkit, **variables)
    assert f"gpuprep: loaded {plugin.toolkit}/lib64/libcudart.so.12\n" in done.stdout
    assert done.stderr == ""


def test_refusal_carries_its_findings_even_out_of_a_worker(python, plugin):
    python(f"""
        import pickle
        before = exported()
        error = raised(gpuprep.GpuUnusableError, gpuprep.setup, library={str(plugin.path)!r}, devices=[1])
        assert [finding.id for finding in error.findings] == ["library-missing"]
        assert "libcudart.so.12" in str(error) and exported() == before
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), copy.findings) == (type(error), str(error), error.findings)
        assert gpuprep.setup(library={str(plugin.path)!r}, check=False).device == "/cpu:0"
    """)


def test_without_a_gpu_it_goes_on_and_says_so_unless_one_is_required(python_on):
    done = python_on()("""
        for keywords in ({"backend": "gpu"}, {"gpus": 1}):
            assert raised(gpuprep.NoGpuError, gpuprep.setup, **keywords).findings[0].id == "no-gpu"
        setup = gpuprep.setup()
        assert (setup.device, setup.devices) == ("/cpu:0", ())
    """)
    (line,) = done.stderr.splitlines()
    assert "CPU" in line


def test_hidden_gpus_are_not_taken_for_a_machine_without_any(python):
    script = "assert raised(gpuprep.GpuUnusableError, gpuprep.setup, backend='gpu').findings[0].id == 'gpus-hidden'"
    python(script, CUDA_VISIBLE_DEVICES="")


def test_cpu_backend_hides_every_gpu(python):
    python("assert gpuprep.setup(backend='cpu').device == '/cpu:0' and start_cuda() == 0")


def test_too_late_once_cuda_has_started(python):
    python("""
        start_cuda()
        before = exported()
        for keywords in ({"devices": [1]}, {"gpus": 1}, {"backend": "cpu"}):
            error = raised(gpuprep.TooLateError, gpuprep.setup, **keywords)
            assert error.findings[0].id == "configured-too-late" and "restart" in str(error)
        assert exported() == before
        subprocess.run([sys.executable, "-c", "import gpuprep; gpuprep.setup(gpus=4)"], check=True)
        assert len(gpuprep.setup().devices) == 4
    """)


def test_driver_that_is_loaded_and_not_started_is_not_too_late(python):
    python("ctypes.CDLL('libcuda.so.1'); gpuprep.setup(devices=[1]); assert start_cuda() == 1")


def test_too_late_once_a_wrong_library_is_loaded(python, plugin):
    path = f"{sim_path('stub')}:{plugin.toolkit}/lib64:{sim_path('driver')}"
    python(f"gpuprep.setup(library={str(plugin.path)!r}); assert start_cuda() == 4", LD_LIBRARY_PATH=path)
    python(
        f"""
        ctypes.CDLL("libcuda.so.1")
        before = exported()
        error = raised(gpuprep.TooLateError, gpuprep.setup, library={str(plugin.path)!r})
        assert "library-already-loaded" in [finding.id for finding in error.findings], error
        assert "restart" in str(error) and exported() == before
        """,
        LD_LIBRARY_PATH=path,
    )


def test_same_call_again_is_the_same_setup(python):
    done = python("""
        setup = gpuprep.setup(gpus=2, memory="8G")
        after = exported()
        assert gpuprep.setup(gpus=2, memory="8G") is setup
        assert start_cuda() == 2
        sys.path.append("/elsewhere")
        assert gpuprep.setup(gpus=2, memory="8G") is setup and exported() == after
        assert gpuprep.setup().devices == setup.devices
    """)
    assert "sharing" not in done.stderr


def test_reservation_outlives_the_result_and_ends_with_the_process(python_on):
    python = python_on(A100, A100)
    first = python.start("gpuprep.setup(gpus=1); import gc; gc.collect(); print(mask()); input()")
    assert first.line() == "0"
    assert python.start(HOLD.format(1)).line() == "1"
    python("""
        raised(gpuprep.BusyError, gpuprep.setup, gpus=1)
        raised(gpuprep.WaitTimeoutError, gpuprep.setup, gpus=1, wait=0.05)
        raised(gpuprep.ImpossibleRequestError, gpuprep.setup, gpus=3, wait=True)
    """)
    first.end()
    python("assert gpuprep.setup(gpus=1).devices[0].index == 0")


def test_block_frees_the_gpus_and_restores_the_variables(python):
    job = python.start("""
        before = exported()
        try:
            with gpuprep.setup(gpus="all") as setup:
                assert mask() == "0,1,2,3"
                raise KeyError
        except KeyError:
            setup.release()
        assert exported() == before and mask() is None and "released" in repr(setup)
        print("released")
        input()
    """)
    assert job.line() == "released"
    python("gpuprep.setup(gpus=4)")


def test_release_keeps_the_mask_that_cuda_has_read(python):
    python("""
        with gpuprep.setup(gpus=1):
            start_cuda()
        assert mask() == "0"
        assert [device.index for device in gpuprep.setup(gpus=1).devices] == [0]
    """)


def test_forked_child_neither_frees_nor_inherits_the_parents_setup(python):
    job = python.start("""
        setup = gpuprep.setup(gpus=4)
        for rank in range(2):
            if os.fork() == 0:
                print(*[device.index for device in gpuprep.setup(rank=(rank, 2)).devices])
                setup.release()
                os._exit(0)
            os.wait()
        print("done")
        input()
    """)
    assert [job.line() for _ in range(3)] == ["0 1", "2 3", "done"]
    python("raised(gpuprep.BusyError, gpuprep.setup, gpus=1)")


def test_more_ranks_than_gpus_get_shares(python):
    python("""
        (device,) = gpuprep.setup(rank=(5, 6)).devices
        assert device.index == 1 and device.share_bytes == device.memory_total_bytes * 45 // 100
    """)


def test_wait_ends_when_the_gpu_is_free(python_on):
    python = python_on(A100)
    holder = python.start(HOLD.format(1))
    holder.line()
    waiter = python.start("import datetime; print(gpuprep.setup(gpus=1, wait=datetime.timedelta(hours=1)).device)")
    assert waiter.said().startswith("gpuprep: waiting for 1 GPU")
    holder.end()
    assert waiter.line() == "/gpu:0"


@pytest.mark.parametrize("number, kind", [(signal.SIGINT, "KeyboardInterrupt"), (signal.SIGTERM, "SystemExit")])
def test_signal_interrupts_a_wait_and_leaves_the_queue(python_on, number, kind):
    python = python_on(A100)
    holder = python.start(HOLD.format(1))
    holder.line()
    waiter = python.start(f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        before = exported()
        raised({kind}, gpuprep.setup, gpus=1, wait=True)
        print(exported() == before)
        input()
    """)
    waiter.said()
    waiter.process.send_signal(number)
    assert waiter.line() == "True"
    holder.end()
    python("gpuprep.setup(gpus=1)")


BAD_ARGUMENTS = {
    "backend='tpu'": "auto, gpu, cpu",
    "backend=None": "backend",
    "backend='cpu', gpus=1": "hides every GPU",
    "devices=[1.5]": "1.5",
    "devices=[]": "empty",
    "devices=True": "True",
    "devices='0\\0'": "NUL",
    "gpus=0": "above 0",
    "gpus=True": "True",
    "memory=0.5": "50%",
    "memory='much'": "much",
    "wait=True": "needs",
    "gpus=1, wait=-1": "-1",
    "gpus=1, wait=float('nan')": "nan",
    "rank=3": "pair",
    "rank=(2, 2)": "2/2",
    "rank=(0, 2), gpus=1": "deadlock",
    "tf_config=70000": "70000",
    "growth='no'": "True or False",
    "framework='keras'": "tensorflow, pytorch",
    "library='/absent.so'": "/absent.so",
    "library='/etc/passwd'": "/etc/passwd",
    "library=3": "path",
    "library='\\ud800'": "library",
}


def test_bad_arguments_are_named_and_change_nothing(python):
    calls = [f"print(repr(raised(gpuprep.UsageError, gpuprep.setup, {keywords})))" for keywords in BAD_ARGUMENTS]
    script = "\n".join(["before = exported()", *calls, "assert exported() == before"]).replace("\0", "\\0")
    for message, cause in zip(python(script).stdout.splitlines(), BAD_ARGUMENTS.values(), strict=True):
        assert cause in message
