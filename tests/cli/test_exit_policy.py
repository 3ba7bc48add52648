"""`doctor --ignore` and `--fail-on`, and what other commands make of a report that was saved under them."""

import json

import pytest

from sim.machine import A100, Machine


def add_error(site):
    site.env.wheel_file("libcufft.so.11").unlink()


def add_warning(site):
    site.env.record("nvidia_cudnn_cu13-9.19.0.56")


def marks(report):
    return {finding["id"]: finding["ignored"] for finding in report["findings"]}


def test_an_ignored_error_is_shown_with_a_mark_and_changes_only_the_status(site):
    add_error(site)
    plain, ignoring = site.doctor(), site.doctor("--ignore", "library-missing")
    assert (plain["status"], marks(plain)) == (1, {"library-missing": False})
    assert ignoring == plain | {"status": 0, "findings": [plain["findings"][0] | {"ignored": True}]}
    for options in ([], ["-q"]):
        done = site("doctor", "--ignore", "library-missing", *options)
        assert done.returncode == 0 and "error[library-missing] (ignored): " in done.stdout
    done = site("doctor", "--ignore", "library-corrupt")
    assert done.returncode == 1 and "error[library-missing]: " in done.stdout


def test_a_warning_fails_only_on_request_and_unless_it_is_ignored(site):
    add_warning(site)
    assert site.doctor()["status"] == site.doctor("--fail-on", "error")["status"] == 0
    assert site.doctor("--fail-on", "warning")["status"] == 1
    assert site.doctor("--fail-on", "warning", "--ignore", "mixed-cuda-packages")["status"] == 0


def test_ids_may_be_repeated_or_joined_and_do_not_swallow_the_target(site):
    add_error(site)
    add_warning(site)
    repeated = ["--ignore", "library-missing", "--ignore", "mixed-cuda-packages"]
    for options in (repeated, ["--ignore=library-missing,mixed-cuda-packages"]):
        report = site.doctor("--fail-on=warning", *options, site.env.prefix)
        assert (report["status"], marks(report)) == (0, {"library-missing": True, "mixed-cuda-packages": True})
    assert site.doctor("--fail-on=warning", "--ignore", "library-missing")["status"] == 1


def test_could_not_tell_keeps_its_status_unless_it_is_ignored(site):
    site.env.build_info(cuda_version="")
    assert site.doctor("--fail-on", "warning")["status"] == 3
    report = site.doctor("--ignore", "not-checked")
    assert (report["status"], report["frameworks"][0]["verdict"]) == (0, "unknown")


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--ignore", "mig,driver-to-old"], "`driver-to-old` is not a finding's id; similar ids: driver-too-old"),
        (["--ignore", "migg"], "similar ids: mig"),
        (["--ignore", "zebra"], "`zebra` is not a finding's id"),
        (["--ignore", "mig,"], "id is empty"),
        (["--ignore", ""], "id is empty"),
        (["--fail-on", "info"], "`info` is not one of error, warning"),
    ],
)
def test_a_bad_value_is_a_usage_error(gpuprep, arguments, message):
    done = gpuprep("doctor", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_compare_honours_the_marks_but_still_tells_reports_apart(site, gpuprep):
    add_error(site)
    plain = site("doctor", "--json").stdout
    ignoring = site("doctor", "--json", "--ignore", "library-missing").stdout
    assert gpuprep("compare", "-", input=plain * 2).returncode == 1
    done = gpuprep("compare", "-", input=ignoring * 2)
    assert done.returncode == 0 and "error[library-missing] (ignored): " in done.stdout
    done = gpuprep("compare", "--json", "-", input=ignoring * 2 + plain)
    usual, odd = json.loads(done.stdout)["groups"]
    assert (done.returncode, usual["sound"], odd["sound"]) == (1, True, False)
    assert (marks(usual), marks(odd)) == ({"library-missing": True}, {"library-missing": False})
    assert [(one["value"], one["baseline"]) for one in odd["differences"]] == [("error", "error (ignored)")]


def test_compare_never_calls_an_unknown_verdict_sound(site, gpuprep):
    site.env.build_info(cuda_version="")
    done = gpuprep("compare", "-", input=site("doctor", "--json", "--ignore", "not-checked").stdout)
    assert done.returncode == 1 and "could not be told" in done.stdout


def test_against_does_not_inherit_the_nodes_marks(site):
    site.machine = Machine([A100], driver_version="470.256.02")
    saved = site.doctor("--ignore", "driver-too-old")
    assert (saved["status"], marks(saved)) == (0, {"driver-too-old": True})
    (site.root / "node.json").write_text(json.dumps(saved))
    assert site.doctor("--against", site.root / "node.json")["status"] == 1
    assert site.doctor("--against", site.root / "node.json", "--ignore", "driver-too-old")["status"] == 0
