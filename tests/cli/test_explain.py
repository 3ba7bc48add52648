import gzip
import json
import os
import pty
import re
import subprocess
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FACTORIES = [
    f"2026-01-05 10:05:43.86970{n}: E external/local_xla/xla/stream_executor/cuda/cuda_dnn.cc:9261] Unable to register "
    f"{name} factory: Attempting to register factory for plugin {name} when one has already been registered"
    for n, name in enumerate(["cuDNN", "cuFFT", "cuBLAS"])
]
NOISE = "\n".join(FACTORIES) + (
    "\nWARNING: All log messages before absl::InitializeLog() is called are written to STDERR\n"
    "I0000 00:00:1798193160.171550    9491 cuda_executor.cc:887] could not open file to read NUMA node: "
    "/sys/bus/pci/devices/0000:1a:00.0/numa_node\nYour kernel may have been built without NUMA support.\n"
    "W tensorflow/dso_loader.cc:64] Could not load dynamic library 'libnvinfer_plugin.so.7'; dlerror: "
    "libnvinfer_plugin.so.7: cannot open shared object file: No such file or directory; LD_LIBRARY_PATH: /opt/lib\n"
)
FAULTS = {
    "driver-stub": "E0000 00:00:1798193164.9 91 cuda_platform.cc:51] failed call to cuInit: CUDA_ERROR_STUB_LIBRARY\n",
    "container-without-gpu": "ImportError: libcuda.so.1: cannot open shared object file: No such file or directory\n",
    "libstdcxx-too-old": "ImportError: /lib/libstdc++.so.6: version `GLIBCXX_3.4.30' not found (required by x.so)\n",
    "cpu-only-build": "UserWarning: Specified provider 'CUDAExecutionProvider' is not in available provider names.\n",
}


def each_line(change):
    return lambda log: "".join(change(line) + "\n" for line in log.splitlines())


def wrapped(width, lead=""):
    return each_line(lambda line: "\n".join(lead + line[at : at + width] for at in range(0, len(line), width)))


def notebook(log, **options):
    picture = {"output_type": "display_data", "data": {"image/png": "Q1VEQQ" * 50}}
    stream = {"output_type": "stream", "name": "stderr", "text": log.splitlines(keepends=True)}
    cell = {"cell_type": "code", "source": ["raise Exception('CUDA out of memory')"], "outputs": [picture, stream]}
    return json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4}, **options)


FORMS = {
    "plain": lambda log: log,
    "prefixes cut off": each_line(lambda line: line.split("] ")[-1]),
    "stacked labels": each_line(lambda line: "web_1  | [1,0]<stderr>:[rank0]: (pid=3343) " + line),
    "pytest": each_line(lambda line: "E   " + line),
    "joined": lambda log: log.replace("\n", " "),
    "glued": lambda log: log.replace("\n", ""),
    "behind a progress bar": each_line(lambda line: "\r 10%|███   | 1/10 [00:01<00:09]" + line),
    "wrapped": wrapped(37),
    "wrapped and quoted": wrapped(53, "> "),
    "markdown": each_line(lambda line: "> `" + re.sub(r"([_\[\]()*.])", r"\\\1", line) + "`"),
    "curly quotes": lambda log: log.replace("'", "\u2019").replace("`", "\u2018"),
    "lower case": str.lower,
    "coloured": lambda log: re.sub(r"(\w+)", "\x1b[1;31m\\1\x1b[0m", log),
    "coloured, in JSON": each_line(lambda line: json.dumps({"log": re.sub(r"(\w+)", "\x1b[1m\\1\x1b[0m", line)})),
    "crlf": lambda log: log.replace("\n", "\r\n"),
    "utf-16": lambda log: log.encode("utf-16"),
    "utf-16 big-endian without a mark": lambda log: log.encode("utf-16-be"),
    "utf-16 appended": lambda log: b"start\n" * 100 + log.encode("utf-16-le"),
    "json lines": each_line(lambda line: json.dumps({"log": line + "\n"})),
    "notebook": lambda log: notebook(log, indent=1),
    "notebook in utf-16": lambda log: notebook(log, indent=1).encode("utf-16"),
    "notebook on one line": notebook,
    "notebook in a fence": lambda log: f"```json\n{notebook(log)}\n```\n",
    "a copy per worker": lambda log: "".join(each_line(f"{rank}: {{}}".format)(log) for rank in range(8)),
}


def explain(gpuprep, log, *options):
    return gpuprep(
        "explain", *options, "-", input=log if isinstance(log, bytes) else log.encode(), text=False, errors=None
    )


def answer(gpuprep, log):
    return json.loads(explain(gpuprep, log, "--json").stdout)


@pytest.mark.parametrize("form", FORMS)
def test_a_log_means_the_same_in_every_form(gpuprep, form):
    arrive = FORMS[form]
    harmless = answer(gpuprep, arrive(NOISE))
    assert harmless["verdict"] == "harmless", harmless["messages"]
    kinds = {"noise-duplicate-registration", "noise-absl", "noise-numa", "noise-tensorrt"}
    assert {finding["id"] for finding in harmless["findings"]} == kinds
    assert answer(gpuprep, arrive(NOISE + "KeyError: 'label'\n"))["verdict"] == "unknown"
    for cause, line in FAULTS.items():
        fault = answer(gpuprep, arrive(NOISE + line + NOISE))
        assert (fault["verdict"], fault["findings"][0]["id"]) == ("fault", cause)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf_16_gives_the_answer_of_plain_text(gpuprep, encoding):
    log = (FAULTS["driver-stub"] + NOISE * 100 + "\x1b[31m" + FAULTS["cpu-only-build"]).replace("\n", "\r\n")
    assert answer(gpuprep, log.encode(encoding)) == answer(gpuprep, log)


def test_the_joined_factory_lines_are_no_version_mismatch(gpuprep):
    done = explain(gpuprep, " ".join(FACTORIES))
    assert done.returncode == 0
    assert b"line 1 (3 times): Unable to register cuDNN factory" in done.stdout
    assert b"no version mismatch" in done.stdout


@pytest.mark.parametrize(
    ("log", "status", "words"),
    [
        (FAULTS["driver-stub"], 1, "fault: the cause is driver-stub"),
        (FAULTS["container-without-gpu"], 1, "cannot settle the cause.*`gpuprep doctor`"),
        (NOISE + "KeyError: 1", 3, "line 8: KeyError: 1\n  not recognised"),
        ("epoch 1", 3, "nothing in this log was recognised"),
        ("", 3, "nothing in this log was recognised"),
    ],
)
def test_the_verdict_is_the_exit_status_and_is_put_in_words(gpuprep, log, status, words):
    done = explain(gpuprep, log)
    assert done.returncode == status
    assert re.search(words, done.stdout.decode())


def test_a_notebook_gives_its_own_line_numbers_and_its_errors(gpuprep, tmp_path):
    error = {"output_type": "error", "ename": "RuntimeError", "evalue": "CUDA out of memory", "traceback": []}
    traced = error | {"evalue": "CUDA error: 802", "traceback": ["\x1b[0;31mRuntimeError\x1b[0m: CUDA error: 802"]}
    text = json.dumps({"cells": [{"outputs": [error, traced]}]}, indent=1)
    (tmp_path / "a.ipynb").write_text(text[:-10])
    memory, fabric = gpuprep.json("explain", tmp_path / "a.ipynb")["messages"]
    assert memory["text"] == "RuntimeError: CUDA out of memory"
    assert (fabric["count"], fabric["causes"]) == (1, ["fabric-manager"])
    assert "[0;31m" in text.splitlines()[fabric["line"] - 1]


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: text.index("of memory") + 9],
        lambda text: text.replace("of memory", "of memory \udcff"),
        lambda text: text.replace("of memory", "of memory \\ud83d"),
        lambda text: text.replace('"outputs"', '<<<<<<< HEAD\n"outputs"').replace("\n", "", 1),
    ],
    ids=["cut inside the message", "not UTF-8", "half of a surrogate pair", "merge conflict"],
)
def test_a_damaged_notebook_still_gives_its_message(gpuprep, damage):
    stream = {"output_type": "stream", "text": ["start\n", "RuntimeError: CUDA out of memory"]}
    text = json.dumps({"cells": [{"outputs": [stream]}]}, indent=1)
    (whole,) = answer(gpuprep, text)["messages"]
    (found,) = answer(gpuprep, damage(text).encode(errors="surrogateescape"))["messages"]
    assert (found["line"], found["count"], found["causes"]) == (whole["line"], 1, ["memory-exhausted"])


def test_notebooks_in_a_row_and_a_log_after_them_are_all_read(gpuprep):
    log = notebook(NOISE, indent=1) + "\n" + notebook(NOISE) + "\n"
    assert answer(gpuprep, log)["verdict"] == "harmless"
    assert answer(gpuprep, log + FAULTS["driver-stub"])["findings"][0]["id"] == "driver-stub"


def test_utf_16_keeps_its_characters_outside_ascii(gpuprep):
    log = "\u4e0a\u4e0a\nRuntimeError: CUDA out of memory in caf\xe9\n"
    assert answer(gpuprep, log.encode("utf-16")) == answer(gpuprep, log)


def test_log_text_stays_text(gpuprep):
    log = b'CUDA_ERROR_NO_DEVICE \x1b]0;title\x07 \xff\xc2\x9b\xe2\x80\xae\x08 "</script>\n'
    assert re.fullmatch(rb"[ -~\n]*", explain(gpuprep, log).stdout)
    assert re.fullmatch(rb"[ -~]*\n", explain(gpuprep, log, "--json").stdout)
    assert answer(gpuprep, log)["messages"][0]["text"].endswith('"</script>')


@pytest.mark.parametrize(
    ("content", "complaint"),
    [(gzip.compress(b"log"), "compressed; use `zcat"), (b'{"cells": ' + b"[" * 10000, "deeper than 256 levels")],
    ids=["compressed", "nested"],
)
def test_a_log_that_cannot_be_read_is_refused_by_its_cause(gpuprep, tmp_path, content, complaint):
    (tmp_path / "log").write_bytes(content)
    done = gpuprep("explain", tmp_path / "log")
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr


def test_bad_operands_are_refused(gpuprep, tmp_path):
    for operand, complaint in [
        (tmp_path, "Is a directory"),
        ("a.log", "No such file"),
        ("driver-to-old", "driver-too-old"),
    ]:
        done = gpuprep("explain", operand, cwd=tmp_path)
        assert done.returncode == 2
        assert complaint in done.stderr


def test_it_does_not_wait_in_silence_on_a_terminal(gpuprep):
    master, slave = pty.openpty()
    with open(master), open(slave) as terminal:
        done = gpuprep("explain", stdin=terminal)
    assert done.returncode == 2
    assert "give a log" in done.stderr


def test_a_closed_or_full_output_is_an_error(gpuprep):
    for redirection in [">&-", ">/dev/full"]:
        done = gpuprep("explain", "-", input=NOISE, prefix=["sh", "-c", f'"$@" {redirection}', "sh"])
        assert done.returncode == 2
        assert "cannot write" in done.stderr


def test_a_finding_has_a_page(gpuprep):
    done = gpuprep("explain", "driver-too-old", stdin=subprocess.DEVNULL)
    assert done.returncode == 0
    assert done.stdout.startswith("driver-too-old: the driver is too old")


def findings_page(gpuprep):
    def fill(text, lead=""):
        glued = re.sub("`[^`]*`", lambda code: code[0].replace(" ", "\0"), text)
        options = {"initial_indent": lead, "subsequent_indent": " " * len(lead), "break_on_hyphens": False}
        return textwrap.fill(glued, 120, **options).replace("\0", " ")

    names = re.findall(r"^  X\((\w+)\)", (ROOT / "src/model/finding.h").read_text(), re.MULTILINE)
    pages = [gpuprep.json("explain", name.replace("_", "-")) for name in names]
    lines = [
        "<!-- Generated from knowledge/findings.toml: GPUPREP_WRITE_DOCS=1 ./dev test -k findings_page -->",
        "# Findings",
        "",
        "Every command uses these ids, and they never change. `gpuprep explain ID` prints one's page.",
        "",
        "| Id | Meaning |",
        "|---|---|",
        *(f"| [`{page['id']}`](#{page['id']}) | {page['message']} |" for page in pages),
    ]
    for page in pages:
        lines += ["", f"## {page['id']}", "", fill(page["explanation"]), ""]
        lines += [fill(step, "- ") for step in page["help"]]
        for advice in page["advice"]:
            explanation = "" if advice["explanation"] == page["explanation"] else " " + advice["explanation"]
            lines += ["", fill(f"**With {', '.join(advice['programs'])}:**{explanation}")]
            if advice["help"] != page["help"]:
                lines += ["", *(fill(step, "- ") for step in advice["help"])]
    return "\n".join(lines) + "\n"


def test_the_findings_page_is_current(gpuprep):
    path = ROOT / "docs/findings.md"
    if os.environ.get("GPUPREP_WRITE_DOCS") == "1":
        path.write_text(findings_page(gpuprep))
    assert path.read_text() == findings_page(gpuprep), "see the first line of docs/findings.md"
