"""`doctor` on dependency files. The lab holds it against the doctor on what real lock files install."""

import platform

import pytest

from miniature.layout import write

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the releases are those for one platform")
H100 = ["--against-gpu", "H100", "--against-driver", "580"]
OLD_DRIVER = ["--against-gpu", "H100", "--against-driver", "535"]
PAIR = "torch==2.11.0\ntorchvision==0.26.0\n"


def judged(gpuprep, tmp_path, text, machine=H100):
    report = gpuprep.json("doctor", "--lock", write(tmp_path / "locked", text), *machine)
    verdicts = {one["name"]: one["verdict"] for one in report["frameworks"] + report["packages"]}
    return verdicts, [one["id"] for one in report["findings"]]


@pytest.mark.parametrize(
    "text",
    [
        PAIR,
        PAIR.replace("\n", "\r\n").upper().encode("utf-8-sig"),
        PAIR.encode("utf-16"),
        "# made by hand\n\n  Torch == 2.11  # pinned\ntorchvision[gdown]==0.26.0 ; sys_platform == 'linux'",
        "torch==2.11.0 \\\n    --hash=sha256:00 \\\n    --hash=sha256:11\n    # via x\ntorchvision==0.26.0\n",
        "--index-url https://mirror.example/simple\n-e .\n./local\n-r more/base.txt\ntorchvision==0.26.0\n",
        "-c pins.txt\ntorch\ntorchvision>=0.20\ntensorflow==2.19.1; os_name == 'nt'",
    ],
)
def test_every_way_to_write_it_gives_the_same_answer(gpuprep, tmp_path, text):
    write(tmp_path / "more/base.txt", "-r../locked\ntorch==2.11.0")
    write(tmp_path / "pins.txt", PAIR + "jax==0.10.2")
    assert judged(gpuprep, tmp_path, text) == ({"pytorch": "gpu", "torchvision": "gpu"}, [])
    assert judged(gpuprep, tmp_path, text, OLD_DRIVER)[1] == ["driver-too-old"]


@pytest.mark.parametrize(
    "text, machine, verdict, ids",
    [
        ("torch==2.4.1", ["--against-gpu", "RTX 5090"], "fails", ["gpu-arch-unsupported"]),
        ("torch==2.11.0+cu126", OLD_DRIVER, "gpu", []),
        ("--extra-index-url https://x.example/whl/cpu\ntorch==2.11.0", H100, "unknown", ["not-checked"]),
        ("torch==2.11.0+cpu", H100, "cpu", ["cpu-only-build"]),
        ("torch>=2", H100, "gpu", []),
        ("torch==9.0", H100, "unknown", ["not-checked"]),
        ("torch @ https://x.example/torch.whl", H100, "unknown", ["not-checked"]),
        ("torch==2.11.0\ntorchvision==0.25.0", H100, "gpu", ["extension-mismatch"]),
        ("torch==2.10.0\ntorchaudio==2.11.0", H100, "gpu", ["extension-mismatch"]),
        ("torch==2.11.0\nflash-attn==2.8.3", H100, "gpu", []),
        ("tensorflow[and-cuda]==2.19.1", H100, "gpu", []),
        ("tensorflow==2.19.1", H100, "cpu", ["library-missing"]),
        ("tensorflow==2.19.1", ["--against-driver=470"], "cpu", ["driver-too-old", "library-missing"]),
        ("tensorflow[and-cuda]==2.16.1", ["--against-driver=470"], "cpu", ["driver-too-old", "library-not-on-path"]),
        ("tensorflow[and-cuda]==2.19.1\nnvidia-cudnn-cu12==9.1.0.70", H100, "fails", ["cudnn-too-old"]),
        ("torch==2.10.0\nnvidia-cudnn-cu12==9.3.0.75", H100, "fails", ["cudnn-too-old"]),
        ("tensorflow[and-cuda]==2.19.1\nnvidia-cudnn-cu12==9.12.0.46", ["--against-gpu=V100"], "fails", None),
        ("tensorflow[and-cuda]==2.17.1\nnumpy==2.1.0", H100, "fails", ["numpy-mismatch"]),
        ("tensorflow[and-cuda]==2.19.1\nnvidia-cudnn-cu13==9.19.0.56", H100, "unknown", None),
        ("jax==0.10.2\njaxlib==0.10.2", H100, "cpu", ["cpu-only-build"]),
    ],
)
def test_each_cause(gpuprep, tmp_path, text, machine, verdict, ids):
    verdicts, found = judged(gpuprep, tmp_path, text, machine)
    assert next(iter(verdicts.values())) == verdict
    assert found == ids if ids is not None else found[0] in ("gpu-arch-unsupported", "mixed-cuda-packages")


@pytest.mark.parametrize(
    "text, tensorflow, pytorch",
    [
        ("torch==2.5.1\ntensorflow[and-cuda]==2.18.0", "unknown", "unknown"),
        ("torch==2.5.1\ntensorflow[and-cuda]==2.20.0", "unknown", "unknown"),
        ("torch==2.8.0+cu126\ntensorflow[and-cuda]==2.19.1", "unknown", "unknown"),
        ("torch==2.8.0\ntensorflow[and-cuda]==2.20.0", "gpu", "gpu"),
        ("torch==2.10.0\ntensorflow==2.19.1", "gpu", "gpu"),
    ],
)
def test_releases_pass_together_only_if_their_pins_are_known_to_agree(gpuprep, tmp_path, text, tensorflow, pytorch):
    assert judged(gpuprep, tmp_path, text, [*H100, "--python-version=3.11"])[0] == {
        "tensorflow": tensorflow,
        "pytorch": pytorch,
    }


@pytest.mark.parametrize("python, is_held", [("3.11", False), ("3.13", True)])
def test_advice_holds_numpy_back_only_where_the_newest_would_break_tensorflow(gpuprep, tmp_path, python, is_held):
    write(tmp_path / ".python-version", python)
    report = gpuprep.json("doctor", "--lock", write(tmp_path / "locked", "tensorflow-cpu==2.20.0"), *H100)
    advice = report["findings"][0]["help"][0]
    assert ("tensorflow[and-cuda]" in advice, "numpy<2.6" in advice) == (True, is_held), advice


def test_the_advice_names_the_pins_that_move_together(gpuprep, tmp_path):
    done = gpuprep("doctor", "--lock", write(tmp_path / "locked", PAIR), *OLD_DRIVER)
    assert "change line 1 to `torch==2.10.0` and line 2 to `torchvision==0.25.0`" in done.stdout


@pytest.mark.parametrize(
    "text, words",
    [
        ("# nothing\n", "lists no packages"),
        ("torch=2.11.0", "locked:1: `torch=2.11.0` is not a requirement"),
        ("torch==2.10.0\ntorch==2.11.0", "pins torch to both"),
        ("-r absent.txt", "absent.txt"),
        ("[[package]]\nname = ", "uv.lock:2: "),
        ("[[package]]\n[[)package]]", "uv.lock:2: Error while parsing key"),
        ("[[package]]\nname = [1, }", "uv.lock:2: Error while parsing value"),
        ("[[package]]\né = 1", "uv.lock:2: Error while parsing root table"),
        pytest.param(
            "[[package]]\n[" + "a." * 200_000 + "a]", "uv.lock:2: the line has more than 10,000", id="too deep"
        ),
        pytest.param("[[package]]\n[" + "a." * 10_000 + "a]\n=", "uv.lock:3: ", id="as deep as is allowed"),
        (b"PK\0\0", "is not text"),
    ],
)
def test_a_bad_file_gets_its_cause(gpuprep, tmp_path, text, words):
    name = "uv.lock" if text[:2] == "[[" else "locked"
    done = gpuprep("doctor", "--lock", write(tmp_path / name, text), *H100)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr
