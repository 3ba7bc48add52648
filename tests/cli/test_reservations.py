import json
import os
import signal
import sys
import time
from pathlib import Path

import pytest

from contention.fixtures import host_fixture, needs_root, require_namespaces  # noqa: F401
from contention.host import FIRST_UID, HOLD, SHOW, eventually
from contention.stress import Launch, double_bookings, stress
from sim.machine import A100, GIB, H100, MIB, NOT_SUPPORTED, T4, Machine, MigInstance, Process

NO_SUCH_PID = 4194303
BUSY = A100.but(processes=[Process(NO_SUCH_PID, 30 * GIB)])
SPLIT = A100.but(mig=[MigInstance()] * 3)


def mask(done):
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def refusal(done):
    assert (done.returncode, done.stdout) == (125, "")
    return done.stderr


def test_simultaneous_starts_each_get_their_own_gpu(host):
    box = host(*[A100] * 8)
    jobs = [box.start("-n 1") for _ in range(8)]
    assert sorted(job.line() for job in jobs) == list("01234567")
    assert "add --wait" in refusal(box.run("-n 1"))


@needs_root
def test_users_heed_each_others_reservations(host):
    box = host(A100)
    job = box.hold("-n 1", user=0)
    assert f"GPU 0 is reserved by {FIRST_UID} (pid {job.pid}, sh -c" in refusal(box.run("-n 1", user=1))
    waiter = box.queue("-n 1", user=1)
    job.end()
    assert waiter.line() == "0"
    assert not list(box.shm.iterdir())


def test_a_request_is_all_or_nothing(host):
    box = host(A100, A100, A100)
    box.hold("-n 2")
    assert "cannot reserve 2 GPUs now: GPUs 0 and 1 are reserved by" in refusal(box.run("-n 2"))
    assert "cannot reserve 3 GPUs now" in refusal(box.run("-n all"))
    assert mask(box.run("-n 1")) == "2"


@pytest.mark.parametrize(
    "gpus, options, expected",
    [
        ([BUSY, A100], "-n 1", "1"),
        ([A100.but(processes=[Process(NO_SUCH_PID, 255 * MIB)]), A100], "-n 1", "0"),
        ([A100.but(processes=[Process(NO_SUCH_PID, 3 * GIB, graphics=True)]), A100], "-n 1", "0"),
        ([A100.but(used_bytes=20 * GIB, errors={"processes": NOT_SUPPORTED}), A100], "-n 1", "1"),
        ([A100.but(compute_mode="prohibited"), A100], "-n 1", "1"),
        ([A100.but(compute_mode="exclusive", processes=[Process(NO_SUCH_PID, MIB)]), A100], "-n 1", "1"),
        ([A100.but(display_active=True), T4], "-n 1", "1"),
        ([A100.but(display_active=True), BUSY], "-n 1", "0"),
        ([T4, H100], "-n 1", "1"),
        ([H100, A100, T4, A100], "-n 2", "1,3"),
        ([A100.but(place=(i % 2, i % 2, i // 3, i)) for i in range(4)], "-n 2", "0,2"),
        ([A100.but(place=(i // 2, i // 2, i // 2, i)) for i in range(1, 5)], "-n 2", "1,2"),
        ([T4, A100], "--memory 20G", "1"),
        ([BUSY], "--memory 10G", "0"),
        ([BUSY, A100], "--memory 11G", "1"),
        ([A100] * 4, "-n 1 --devices 3,1", "3"),
        ([A100] * 2, "-n all", "0,1"),
    ],
)
def test_which_gpus_are_picked(host, gpus, options, expected):
    assert mask(host(*gpus).run(options)) == expected


def test_it_picks_only_inside_the_inherited_mask(host):
    box = host(*[A100] * 4)
    granted = {"CUDA_VISIBLE_DEVICES": "3,2"}
    assert box.start("-n 1", env=granted).line() == "3"
    assert box.start("-n 1", env=granted).line() == "2"
    assert "cannot reserve 1 GPU now" in refusal(box.run("-n 1", env=granted))


@pytest.mark.parametrize("driver", ["535.183.01", "580.65.06"])
def test_mig_instances_are_reserved_one_by_one(host, driver):
    box = host(SPLIT, driver_version=driver)
    assert [box.start("-n 1").line() for _ in range(3)] == [part.uuid for part in Machine([SPLIT]).gpus[0].mig]
    assert "GPU 0:0 is reserved" in refusal(box.run("-n 1"))


@pytest.mark.parametrize(
    "gpus, options, more, cause",
    [
        ([A100] * 2, "-n 3", {}, "cannot reserve 3 GPUs: this process can use only GPUs 0 and 1"),
        ([A100, T4], "--memory 41G", {}, "GPU 0 has 40 GiB and GPU 1 has 15 GiB"),
        ([A100, T4], "-n all --memory 20G", {}, "20 GiB of each of 2 GPUs: GPU 1 has 15 GiB"),
        ([SPLIT], "-n 2", {"driver_version": "535.183.01"}, "one MIG instance"),
    ],
)
def test_what_can_never_be_met_fails_without_waiting(host, gpus, options, more, cause):
    assert cause in refusal(host(*gpus, **more).run(f"--wait {options}"))


def test_shares_fill_one_gpu_before_the_next_and_keep_whole_requests_off(host):
    box = host(A100, A100)
    assert [box.start(f"--memory {size}").line() for size in ("50%", "12G", "8G", "30G")] == ["0", "0", "0", "1"]
    assert "which leaves 10 GiB" in refusal(box.run("--memory 11G"))
    refusal(box.run("-n 1"))


def test_a_share_that_nothing_limits_is_said_to_be_unenforced(host):
    box = host(A100)
    assert "8 GiB is reserved, not enforced, unless this program uses TensorFlow" in box.run("--memory 8G").stderr
    assert "not enforced: no variable limits this program" in box.run("--memory 8G", ["python3", "-Sc", ""]).stderr
    assert "not enforced" not in box.run("-n 1").stderr


def test_a_card_in_exclusive_mode_is_never_shared(host):
    box = host(A100.but(compute_mode="exclusive"))
    box.hold("--memory 1G")
    refusal(box.run("--memory 1G"))


def test_a_card_in_exclusive_mode_is_shared_through_mps(host):
    box = host(A100)
    (box.folder / "control").touch()
    (box.folder / "nvidia-cuda-mps-server").symlink_to("/bin/cat")
    server = box.launch([box.folder / "nvidia-cuda-mps-server"])
    eventually(lambda: "mps" in Path(f"/proc/{server.pid}/comm").read_text())
    box.become(Machine([A100.but(compute_mode="exclusive", processes=[Process(server.pid, 30 * MIB)])]))
    mps = {"CUDA_MPS_PIPE_DIRECTORY": str(box.folder)}
    assert mask(box.run("-n 1", env=mps)).startswith("GPU-")
    holder = box.hold("--memory 20G", env=mps)
    assert mask(box.run("--memory 20G", env=mps)).startswith("GPU-")
    waiter = box.queue("-n 1", env=mps)
    time.sleep(0.3)  # The driver's last answer goes out of date.
    holder.end()
    assert waiter.line().startswith("GPU-")


def test_what_a_holder_uses_is_not_counted_twice(host):
    box = host(A100)
    pid = int(box.start("--memory 20G", ["sh", "-c", "echo $$; read _"]).line())
    box.become(Machine([A100.but(processes=[Process(pid, 18 * GIB)])]))
    assert mask(box.run("--memory 20G")) == "0"
    box.become(Machine([A100.but(processes=[Process(NO_SUCH_PID, 18 * GIB)])]))
    refusal(box.run("--memory 20G"))


def test_a_large_request_is_not_overtaken_by_small_ones(host):
    box = host(A100, A100)
    first = box.hold("-n 1")
    large = box.queue("-n 2")
    assert "ahead in the queue" in refusal(box.run("-n 1"))
    small = box.queue("-n 1")
    first.end()
    assert large.line() == "0,1"
    assert [waiter["pid"] for waiter in box.listing()["waiters"]] == [small.pid]
    large.end()
    assert small.line() == "0"


def test_a_waiter_keeps_nobody_from_gpus_that_it_cannot_use(host):
    box = host(A100, T4)
    box.hold("-n 1 --devices 0")
    box.queue("--memory 20G")
    assert mask(box.run("-n 1")) == "1"


def test_a_stopped_waiter_is_passed_and_a_killed_one_is_gone(host):
    box = host(A100)
    holder, stopped, killed, last = box.hold("-n 1"), box.queue("-n 1"), box.queue("-n 1"), box.queue("-n 1")
    os.kill(stopped.pid, signal.SIGSTOP)
    killed.kill_all()
    holder.end()
    assert last.line() == "0"
    assert [waiter["stopped"] for waiter in box.listing()["waiters"]] == [True]
    os.kill(stopped.pid, signal.SIGCONT)
    last.end()
    assert stopped.line() == "0"


def test_a_waiter_behind_another_sleeps_until_that_one_leaves(host):
    box = host(A100)
    holder, first, second = box.hold("-n 1"), box.queue("-n 1"), box.queue("-n 1")

    def wake_ups():
        return int(Path(f"/proc/{second.pid}/status").read_text().split("\nvoluntary_ctxt_switches:")[1].split()[0])

    before, began = wake_ups(), time.monotonic()
    time.sleep(1)
    assert wake_ups() - before <= 3 + 2 * (time.monotonic() - began)
    first.kill_all()
    holder.end()
    assert second.line() == "0"


def test_waiters_that_cannot_reach_each_others_sockets_keep_their_order(host):
    box = host(A100)
    apart = ["unshare", "--user", "--map-current-user", "--net", "gpuprep", "run", "-n1", "--wait", "--", *HOLD]
    holder, first = box.hold("-n 1"), box.queue("-n 1")
    second = box.launch(apart)
    assert "ahead in the queue" in second.said()
    holder.end()
    assert first.line() == "0"
    first.end()
    assert second.line() == "0"


# The first job leaves a process behind, without the keeper that would name it. The second gets the first one's pid.
_PID_REUSE = """
gpuprep run -n 1 -- sh -c 'sleep 60 >/dev/null 2>&1 & echo $! $PPID >/dev/shm/pids' & first=$!; wait
read -r orphan keeper </dev/shm/pids; kill -9 $keeper
echo $((first - 1)) >/proc/sys/kernel/ns_last_pid
gpuprep run -n 1 -- gpuprep list --json & second=$!; wait
echo $first $second $orphan
"""


def test_a_process_with_a_dead_holders_pid_is_not_taken_for_it(host):
    private = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    listing, pids = mask(host(A100, A100).call(*private, "bash", "-c", _PID_REUSE)).rsplit("\n", 1)
    first, second, orphan = map(int, pids.split())
    assert first == second
    assert [[one["pid"] for one in gpu["holders"]] for gpu in json.loads(listing)["host"]["gpus"]] == [
        [orphan],
        [second],
    ]


def test_a_wait_outlasts_an_unreserved_process(host):
    box = host(BUSY)
    job = box.start("-n 1 --wait")
    assert f"waiting for 1 GPU: GPU 0 is in use by pid {NO_SUCH_PID}" in job.said()
    box.become(Machine([A100]))
    assert job.line() == "0"


def test_a_process_that_arrived_during_the_wait_is_seen(host):
    box = host(A100)
    holder, waiter = box.hold("-n 1"), box.start("-n 1 --wait=3s")
    waiter.said()
    box.become(Machine([BUSY]))
    time.sleep(0.3)  # The driver's last answer goes out of date.
    holder.end()
    assert waiter.end() == 125


def test_a_wait_times_out_or_is_interrupted_and_leaves_nothing(host):
    box = host(A100)
    box.hold("-n 1")
    held = box.locks()
    assert "timed out after 50 ms waiting for 1 GPU: GPU 0 is reserved" in refusal(box.run("-n 1 --wait=50ms"))
    waiter = box.queue("-n 1")
    os.kill(waiter.pid, signal.SIGTERM)
    assert waiter.end() == -signal.SIGTERM
    assert box.locks() == held


def test_the_gpu_is_free_once_the_job_is_killed(host):
    box = host(A100)
    box.hold("-n 1").kill_all()
    assert mask(box.run("-n 1 --wait=60s")) == "0"


def test_a_background_child_that_closed_its_descriptors_keeps_the_gpu(host):
    box = host(A100)
    job = box.start("-n 1", [sys.executable, "-c", "import subprocess; print(subprocess.Popen(['sleep', '99']).pid)"])
    child = int(job.line())
    try:
        job.process.wait()
        refusal(box.run("-n 1"))
    finally:
        os.kill(child, signal.SIGKILL)
    eventually(lambda: not box.locks())


def test_a_dry_run_reserves_nothing_and_never_waits(host):
    box = host(A100)
    assert "CUDA_VISIBLE_DEVICES" in mask(box.run("-n 1 --dry-run"))
    box.hold("-n 1")
    refusal(box.run("-n 1 --dry-run"))
    done = box.run("-n 1 --wait --dry-run")
    assert done.returncode == 0 and "would wait for 1 GPU" in done.stdout + done.stderr


def test_a_nested_run_works_inside_its_parent_and_ahead_of_the_queue(host):
    box = host(A100, A100)
    parent = box.start(
        "-n 2", ["sh", "-c", 'echo; read _; "$@"', "sh", *["gpuprep", "run", "-n1", "--wait"] * 2, *SHOW]
    )
    parent.line()
    box.queue("-n 1")
    assert parent.process.communicate("\n")[0] == "0\n"


def test_nested_runs_divide_their_parents_gpus(host):
    box = host(A100, A100, A100)
    inside = dict(entry.split("=", 1) for entry in box.start("-n 2", ["sh", "-c", _EXPORTS]).line().split())
    first, second = box.start("-n 1", env=inside), box.start("-n 1", env=inside)
    assert sorted([first.line(), second.line()]) == ["0", "1"]
    assert "the enclosing reservation has only GPUs 0 and 1" in refusal(box.run("-n 3 --wait", env=inside))
    assert "sharing inside the enclosing reservation" in box.run("-n 1", env=inside).stderr
    third = box.queue("-n 1", env=inside)
    second.end()
    assert third.line() in ("0", "1")


_EXPORTS = "echo $(env | grep -E '^(GPUPREP|CUDA)_'); read _"


def test_a_nested_run_stays_within_its_parents_share(host):
    box = host(A100)
    assert mask(box.run("--memory 8G", ["gpuprep", "run", "--memory", "8G", "--", *SHOW])) == "0"
    assert "a share of 8 GiB" in refusal(box.run("--memory 8G", ["gpuprep", "run", "--memory", "9G", "--", *SHOW]))


def test_the_token_of_a_reservation_that_has_ended_opens_nothing(host):
    box = host(A100)
    token = mask(box.run("-n 1", ["printenv", "GPUPREP_RESERVATION"]))
    box.hold("-n 1")
    refusal(box.run("-n 1", env={"GPUPREP_RESERVATION": token}))


def offset(version, table, payload):
    return 2 * (version << 59 | table << 56 | payload)


def key(uuid):
    value = 2166136261
    for byte in uuid[4:].encode():
        value = (value ^ byte) * 16777619 % 2**32
    return (value ^ value >> 24) % 2**24


def test_the_locks_are_those_that_the_documented_protocol_gives(host):
    box = host(A100)
    gpu = key(Machine([A100]).gpus[0].uuid)
    job = box.start("--memory 8G", ["sh", "-c", "printenv GPUPREP_RESERVATION; read _"])
    version, slot, stamp = map(int, job.line().split("."))
    pid = os.stat("/proc/self/ns/pid").st_ino % 2**18 << 22 | job.pid
    started = int(Path(f"/proc/{job.pid}/stat").read_text().split()[21]) % 2**18 << 22 | job.pid
    fields = {0: stamp, 1: os.getuid(), 2: pid, 5: started}
    if (users := os.stat(f"/proc/{job.pid}/ns/user").st_ino) != 0xEFFFFFFD:
        fields[6] = users
    members = [offset(1, 0, slot << 44 | field << 40 | value) for field, value in fields.items()]
    assert (version, box.locks()) == (1, [*members, offset(1, 1, gpu << 32 | slot << 20 | 8192)])
    assert box.locks(box.nvml) == box.locks()

    other = slot ^ 1
    with box.opened(offset(1, 1, gpu << 32 | other << 20 | 30 * 1024)):
        assert mask(box.run("--memory 2G")) == "0"
        refusal(box.run("--memory 3G"))
    beat = int(time.monotonic() + 1000) * 1000 << 1 | 1
    waiting = offset(1, 0, other << 44 | 3 << 40 | beat), offset(1, 2, 1 << 12 | other), offset(1, 3, other << 24 | gpu)
    with box.opened(*waiting):
        assert "ahead in the queue" in refusal(box.run("--memory 1G"))


def test_additions_to_the_protocol_are_ignored_and_a_later_version_is_refused(host):
    box = host(A100)
    with box.opened(0, offset(1, 7, 5), offset(1, 0, 9 << 44 | 15 << 40)):
        assert mask(box.run("-n 1")) == "0"
    with box.opened(offset(2, 0, 0)):
        assert "a newer gpuprep holds reservations here by protocol 2" in refusal(box.run("-n 1 --wait"))
        assert box.listing()["host"]["gpus"][0]["holders"] is None
    with box.opened(0, length=0):
        assert "another program has locked /dev/shm" in refusal(box.run("-n 1 --wait"))


def test_a_crowd_with_kills_is_never_double_booked_leaked_or_starved(gpuprep):
    require_namespaces()
    outcome = stress(Path(gpuprep.path), count=120, at_once=30)
    assert (outcome.double_bookings, outcome.leaked_locks, outcome.failures) == (0, 0, [])
    assert outcome.killed > 0


def test_the_crowds_record_shows_a_double_booking():
    def job(gib, start, end):
        return Launch(None, 1, gib, 1, "", 0, cards=["0"], times=[start, end])

    assert double_bookings([job(25, 0, 2), job(8, 1, 4), job(25, 3, 5)]) == 0
    assert double_bookings([job(25, 0, 2), job(16, 1, 4)]) == 1
