"""The quiet import, on packages that misbehave as TensorFlow cannot be made to. The lab has the real one."""

import json
import signal
import textwrap

import pytest

from miniature.layout import library
from sim.machine import build_dir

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


@pytest.mark.parametrize("linking", ["-Wl,-z,lazy", "-Wl,-z,now,-z,relro", "-fno-plt"])
def test_noise_goes_from_libraries_that_are_loaded_before_and_during_the_import(python, linking):
    source = f"""
        #include <stdio.h>
        int say() {{ return fprintf(stderr, "%s%s", {json.dumps(NOISE)}, "kept\\n"); }}
        __attribute__((constructor)) static void start() {{ say(); }}
    """
    early, late = (str(library(python.host.folder / f"lib{name}.so", source, linking)) for name in ("early", "late"))
    done = python(f"""
        import gpuprep._quiet as q
        early = ctypes.CDLL({early!r})
        with q.native_logs():
            early.say()
            late = ctypes.CDLL({late!r})
        late.say()
    """)
    assert done.stderr == NOISE + "kept\n" * 3 + NOISE + "kept\n"


def test_under_run_the_filter_outlasts_the_import(python, tensorflow):
    tensorflow("")
    script = (
        "import os\n" + quietly("no device\n", ["no device"]) + f"\nos.write(2, b'no device\\n' + {NOISE.encode()!r})"
    )
    run = [build_dir() / "bin/gpuprep", "run", "-q", "--no-check", "--", python.path, "-c", script]
    errors = python.host.run(run).stderr
    assert errors.endswith("no device\n") and errors.count("no device") == 1


def quietly(text, expected=()):
    return f"import gpuprep._quiet as q\nwith q.native_logs({expected!r}): os.write(2, {text.encode()!r})"


def test_an_expected_error_goes_with_its_source_locations(python):
    trace = "=== Source Location Trace: === \nexternal/xla/xla/stream_executor/cuda/cuda_status.cc:50\n"
    log = f"no device\n{trace}\n\n{FAULT}{trace}\nno device\n{trace}Error on line:5\n"
    assert python(quietly(log, ["no device"])).stderr == f"\n{FAULT}{trace}\nError on line:5\n"


def site_notice(python, finding):
    (python.host.folder / "site/logs").mkdir(parents=True)
    row = f'source = "a test"\n[[notice]]\ntext = "Licence renewed for # days."\nfinding = "{finding}"\n'
    (python.host.folder / "site/logs/site.toml").write_text(row)
    return str(python.host.folder / "site")


def test_a_sites_notices_are_dropped_too(python):
    chatter = "I0101 10:00:00.000001 7 agent.cc:12] Licence renewed for 30 days.\n"
    script = quietly(chatter + NOISE + FAULT)
    assert python(script).stderr == chatter + FAULT
    assert python(script, GPUPREP_KNOWLEDGE=site_notice(python, "noise-progress")).stderr == FAULT


def test_a_sites_bad_file_is_named(python):
    site = site_notice(python, "mig")
    errors = python(quietly(FAULT), status=1, GPUPREP_KNOWLEDGE=site).stderr
    assert f"UsageError: {site}/logs/site.toml:4: `finding`" in errors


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
