"""CI's check of skips in tests/conftest.py, on a small suite of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SKIPS = {
    "call": "def test_it(): pytest.skip('no tool')",
    "mark": "@pytest.mark.skipif(True, reason='no tool')\ndef test_it(): pass",
    "fixture": "@pytest.fixture\ndef tool(): pytest.skip('no tool')\ndef test_it(tool): pass",
    "file": "pytest.skip('no tool', allow_module_level=True)",
    "xfail": "@pytest.mark.xfail(reason='no tool')\ndef test_it(): assert False",
}


def run_suite(folder, source, expected):
    shutil.copy(Path(__file__).parents[1] / "conftest.py", folder)
    (folder / "test_passing.py").write_text("def test_it(): pass\n")
    (folder / "test_skipping.py").write_text(f"import pytest\n{source}\n")
    (folder / "expected").write_text(f"# A comment.\n\n{expected}\n")
    env = os.environ | {"GPUPREP_EXPECTED_SKIPS": "" if expected is None else "expected"}
    return subprocess.run([sys.executable, "-m", "pytest"], cwd=folder, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("source", SKIPS.values(), ids=SKIPS)
def test_a_skip_fails_the_run_unless_it_is_listed(tmp_path, source):
    done = run_suite(tmp_path, source, "")
    assert done.returncode == 1
    assert "unexpected skips" in done.stdout and " | no tool\n" in done.stdout
    assert run_suite(tmp_path, source, "test_skipping.py | no tool").returncode == 0


@pytest.mark.parametrize("rule", ["test_passing.py | no tool", "test_skipping.py | no"])
def test_both_the_test_and_the_reason_must_match(tmp_path, rule):
    assert run_suite(tmp_path, SKIPS["call"], rule).returncode == 1


def test_a_rule_without_a_reason_is_refused(tmp_path):
    done = run_suite(tmp_path, SKIPS["call"], "test_skipping.py")
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert "`TESTS | REASON`" in done.stderr


def test_any_skip_is_allowed_without_a_list(tmp_path):
    assert run_suite(tmp_path, SKIPS["call"], None).returncode == 0
