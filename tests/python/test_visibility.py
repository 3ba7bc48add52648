import pytest

from sim.machine import H100, T4


def test_one_function_sets_and_clears(python):
    python("""
        before = exported()
        gpuprep.set_visible_devices([1])
        assert mask() == "1"
        gpuprep.set_visible_devices("3,0")
        assert mask() == "3,0"
        gpuprep.set_visible_devices([])
        assert mask() == ""
        gpuprep.set_visible_devices()
        assert mask() is None and exported() == before
        gpuprep.set_visible_devices(0)
        assert start_cuda() == 1
    """)


def test_numbers_are_those_of_list_on_mixed_cards(python_on):
    python_on(T4, H100)("""
        gpuprep.set_visible_devices([0])
        start_cuda()
        name = ctypes.create_string_buffer(64)
        ctypes.CDLL("libcuda.so.1").cuDeviceGetName(name, 64, 0)
        assert name.value == b"Tesla T4"
    """)


def test_grant_is_never_widened(python):
    script = """
        gpuprep.set_visible_devices()
        assert mask() == "2,3"
        gpuprep.set_visible_devices([3])
        raised(gpuprep.ImpossibleRequestError, gpuprep.set_visible_devices, [0])
        assert mask() == "3"
        gpuprep.set_visible_devices()
        assert mask() == "2,3"
        gpuprep.set_visible_devices([2, 3])
        gpuprep.setup(gpus=1)
        raised(gpuprep.ImpossibleRequestError, gpuprep.set_visible_devices, [3])
        gpuprep.set_visible_devices()
        assert mask() == "2"
    """
    python(script, CUDA_VISIBLE_DEVICES="2,3")


@pytest.mark.parametrize("inherited", [None, "", "-1", "1, 0"])
def test_block_restores_exactly_also_after_an_exception(python, inherited):
    script = """
        before = exported(), dict(os.environ)
        def fail_inside(devices):
            with gpuprep.visible_devices(devices):
                os.environ["CUDA_VISIBLE_DEVICES"] = "meddled"
                raise KeyError
        for devices in ([], -1, None) + (([1],) if mask() not in ("", "-1") else ()):
            raised(KeyError, fail_inside, devices)
            assert (exported(), os.environ) == before
    """
    python(script, **({} if inherited is None else {"CUDA_VISIBLE_DEVICES": inherited}))


def test_blocks_nest(python):
    python("""
        before = exported()
        with gpuprep.visible_devices([]):
            hidden = exported()
            with gpuprep.visible_devices([2]):
                assert mask() == "2"
                with gpuprep.visible_devices():
                    assert exported() == before
                assert mask() == "2"
            assert exported() == hidden
            gpuprep.set_visible_devices([3])
        assert exported() == before
    """)


def test_both_say_when_cuda_has_started(python):
    done = python("""
        gpuprep.set_visible_devices([1])
        start_cuda()
        gpuprep.set_visible_devices([1])
        print("started", file=sys.stderr)
        gpuprep.set_visible_devices([2])
        with gpuprep.visible_devices([]):
            assert mask() == ""
    """)
    first, *warnings = done.stderr.splitlines()
    assert first == "started"
    assert ["CUDA has already started" in line and "no effect" in line for line in warnings] == [True, True]


def test_without_a_driver_numbers_are_taken_at_their_word(python_on):
    done = python_on()("""
        with gpuprep.visible_devices([0, 1]):
            assert mask() == "0,1"
        raised(gpuprep.UsageError, gpuprep.set_visible_devices, ["first"])
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        raised(gpuprep.ImpossibleRequestError, gpuprep.set_visible_devices, [0])
    """)
    assert "no NVIDIA driver" in done.stderr
