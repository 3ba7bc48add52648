"""The quiet import, on packages that misbehave as TensorFlow cannot be made to. The lab has the real one."""

import signal
import textwrap

import pytest

NOISE = (
    "E0000 00:00:1735689600.000000    4730 cuda_dnn.cc:8579] Unable to register cuDNN factory: Attempting to register "
    "factory for plugin cuDNN when one has already been registered\n"
)
FAULT = "E0000 00:00:1735689600.000000    4730 cuda_dnn.cc:522] Loaded runtime CuDNN library: 9.1.0 but source was\n"
INITIALIZE = "import gpuprep.tensorflow as gtf; gtf.initialize(check=False)"


@pytest.fixture
def tensorflow(python):
    def write(body):
        (python.host.folder / "tensorflow").mkdir()
        start = f"import logging, os, subprocess, warnings\nos.write(2, {(NOISE + FAULT).encode()!r})\n"
        (python.host.folder / "tensorflow/__init__.py").write_text(start + textwrap.dedent(body))

    return write


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV])
def test_crash_loses_nothing(python, tensorflow, number):
    tensorflow(f"os.write(2, b'much\\n' * 50000 + b'last words'); os.kill(os.getpid(), {int(number)})")
    errors = python(INITIALIZE, status=-number).stderr
    assert errors.endswith(FAULT + "much\n" * 50000 + "last words")
    assert NOISE not in errors


def test_only_chatter_is_dropped_and_only_during_the_import(python, tensorflow):
    tensorflow("""
        logging.basicConfig(level=logging.INFO)
        logging.getLogger("absl").info("chatter")
        logging.getLogger("tensorflow").warning("From %s: The name %s is deprecated.", "chatter", "tf.x")
        warnings.warn("chatter", FutureWarning)
        warnings.filterwarnings("ignore", "its own")
        logging.getLogger("tensorflow").warning("a real log")
        warnings.warn("a real warning")
        raise ImportError("broken")
    """)
    errors = python(f"""
        import logging, warnings
        import gpuprep.tensorflow as gtf
        descriptors = os.listdir("/proc/self/fd")
        raised(ImportError, gtf.initialize, check=False)
        assert os.listdir("/proc/self/fd") == descriptors
        raised(ChildProcessError, os.wait)
        os.write(2, {NOISE.encode()!r})
        warnings.warn("its own filter was lost")
        warnings.warn("a later warning", FutureWarning)
        logging.getLogger("absl").info("a later log")
    """).stderr
    assert all(text in errors for text in (FAULT, "a real log", "a real warning", "a later warning", "a later log"))
    assert not any(text in errors for text in ("chatter", "its own filter"))
    assert errors.count(NOISE) == 1


def test_process_started_by_the_import_keeps_its_standard_error(python, tensorflow):
    tensorflow("subprocess.Popen('read -r _; echo from the child >&2', shell=True); raise ImportError")
    job = python.start("import gpuprep.tensorflow as gtf; raised(ImportError, gtf.initialize, check=False); print()")
    job.line()
    assert job.process.communicate("\n", timeout=60)[1].endswith("from the child\n")


def test_closed_standard_error_is_no_obstacle(python):
    (python.host.folder / "tensorflow.py").write_text("print('imported'); raise SystemExit")
    assert python(f"os.close(2); {INITIALIZE}").stdout == "imported\n"


def test_absent_tensorflow_and_bad_arguments_are_named(python):
    python("""
        import gpuprep.tensorflow as gtf
        assert sys.prefix in str(raised(ModuleNotFoundError, gtf.initialize))
        raised(gpuprep.UsageError, gtf.initialize, use_gpu=False, backend="gpu")
        raised(gpuprep.UsageError, gtf.initialize, use_gpu="no")
    """)
