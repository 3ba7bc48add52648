"""A card that NVML says is lost or needs a reset is never handed out, although CUDA still lists it."""

import sys

import pytest

from contention.evidence import WITNESS, Evidence
from contention.fixtures import host_fixture  # noqa: F401
from sim.machine import A100, GPU_LOST, NOT_SUPPORTED, RESET_REQUIRED, Machine

UNKNOWN_ERROR = 999
LOST, RESET = "has fallen off the bus", "needs a reset"
FAILURES = {
    "lost handle": (A100.but(errors={"handle": GPU_LOST}), LOST),
    "unknown error": (A100.but(errors={"handle": UNKNOWN_ERROR}), LOST),
    "lost in a later call": (A100.but(errors={"utilization": GPU_LOST}), LOST),
    "reset for its handle": (A100.but(errors={"handle": RESET_REQUIRED}), RESET),
    "reset in a later call": (A100.but(errors={"memory": RESET_REQUIRED}), RESET),
    **{f"recovery action {action}": (A100.but(recovery_action=action), RESET) for action in (1, 2, 3, 4)},
}


def cards(site, *options):
    """The cards that the driver shows to the command."""
    done = site("run", *options, "--", sys.executable, "-S", WITNESS)
    assert done.returncode == 0, done.stderr
    return Evidence(done.stdout, site.machine).cards, done.stderr


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failed_card_is_left_out_of_every_choice(site, failure):
    card, words = FAILURES[failure]
    site.machine = Machine([card, A100, A100, A100])
    for options, expected in (("-n 1", "1"), ("-n all", "1,2,3"), ("--rank 0/3", "1"), ("", "1,2,3")):
        given, said = cards(site, *options.split())
        assert (given, "left out 1 GPU" in said) == (expected, True), options
    named = site("run", "--devices", "0", "--", "true")
    assert (named.returncode, f"GPU 0 {words}" in named.stderr) == (125, True)
    assert site("run", "-n", "4", "--", "true").returncode == 125
    assert f"GPU 0 {words}" in site("list").stdout
    # Without `run`, the program would compute on that card.
    assert [(one["id"], one["severity"]) for one in site.doctor()["findings"]] == [("driver-unresponsive", "error")]


@pytest.mark.parametrize(
    "card", [A100.but(recovery_action=5), A100.but(errors={"fields": NOT_SUPPORTED, "utilization": UNKNOWN_ERROR})]
)
def test_a_card_with_a_lesser_complaint_is_given(site, card):
    site.machine = Machine([card, A100])
    assert cards(site, "-n", "all") == ("0,1", "")


@pytest.mark.parametrize("failure", ["lost handle", "recovery action 1"])
def test_with_only_failed_cards_the_job_is_refused_and_not_moved_to_the_cpu(site, failure):
    site.machine = Machine([FAILURES[failure][0], A100])
    site.variables["CUDA_VISIBLE_DEVICES"] = "0"
    for options in ("", "-n 1", "--rank 0/1"):
        done = site.count(*options.split())
        assert (done.returncode, "lost or needs a reset" in done.stderr) == (125, True), options
    assert site.doctor()["status"] == 1
    assert cards(site, "--no-check")[0] == "0"


@pytest.mark.parametrize("failure", ["lost handle", "recovery action 1"])
def test_a_card_that_fails_under_its_holder_is_not_given_to_the_next_in_the_queue(host, failure):
    shared = host(A100, A100)
    first, second = shared.hold("-n 1"), shared.hold("-n 1")
    waiter = shared.queue("-n 1")
    shared.become(Machine([FAILURES[failure][0], A100]))
    first.end()
    second.end()
    assert waiter.line() == "1"
