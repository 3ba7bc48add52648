"""Reservations between a host and containers that have their own namespaces, root and /dev/shm."""

import os
from pathlib import Path

from contention.fixtures import host_fixture, needs_root, require_namespaces  # noqa: F401
from contention.host import FIRST_UID, HOLD, SHOW, eventually
from contention.stress import stress
from sim.machine import A100, GIB, Machine, Process

REFUSED = 125
ISOLATED = "may not see the reservations made outside it"


def test_a_host_and_its_containers_avoid_each_others_gpus(host):
    box = host(*[A100] * 4)
    places = [[], box.container(), box.container(rootless=True), []]
    assert [box.start("-n 1", inside=place).line() for place in places] == list("0123")
    for place in places:
        done = box.run("-n 1", inside=place)
        assert (done.returncode, "in another PID namespace" in done.stderr) == (REFUSED, True), done.stderr


def test_a_container_that_shares_the_library_says_nothing(host):
    box = host(A100)
    done = box.run("-n 1", inside=box.container())
    assert (done.stdout, ISOLATED in done.stderr) == ("0\n", False)
    assert box.listing(inside=box.container())["isolated"] is False


def test_a_container_that_shares_no_inode_says_so_and_still_reserves_for_itself(host):
    box = host(A100, A100)
    box.hold("-n 1")
    apart = box.container(nvml="copied")
    twice = ["sh", "-c", 'unset GPUPREP_RESERVATION CUDA_VISIBLE_DEVICES; gpuprep run -qn1 "$@"', "sh", *SHOW]
    done = box.run("-n 1", twice, inside=apart)
    assert (done.stdout, done.stderr.count(ISOLATED)) == ("1\n", 2)
    assert box.listing(inside=apart)["isolated"] is True
    assert "may not see the reservations" in box.call("gpuprep", "list", inside=apart).stdout


def test_a_driver_on_nfs_is_never_locked(host):
    box = host(A100)
    mounts = box.folder / "mounts"
    mounts.write_text(f"1 0 8:1 / / rw - ext4 /dev/sda1 rw\n2 1 0:50 / {box.nvml.parent} ro - nfs4 server:/driver ro\n")
    show_mounts = f'mount --bind {mounts} /proc/$$/mountinfo && exec "$@"'
    box.hold("-n 1", inside=["unshare", "--map-root-user", "--mount", "sh", "-c", show_mounts, "sh"])
    assert box.locks() and not box.locks(box.nvml)


def test_shares_add_up_across_containers(host):
    box = host(A100)
    box.hold("--memory 20G", inside=box.container())
    box.hold("--memory 12G")
    assert "which leaves 8 GiB" in box.run("--memory 9G", inside=box.container()).stderr
    assert box.run("--memory 8G", inside=box.container()).stdout == "0\n"


def test_the_host_does_not_count_a_containers_use_twice(host):
    box = host(A100)
    box.hold("--memory 20G", inside=box.container())
    (holder,) = box.listing()["host"]["gpus"][0]["holders"]
    box.become(Machine([A100.but(processes=[Process(holder["pid"], 18 * GIB)])]))
    assert box.run("--memory 20G").stdout == "0\n"


def test_one_queue_serves_all_in_order_as_holders_are_killed(host):
    box = host(A100)
    holder = box.hold("-n 1", inside=box.container())
    waiters = [box.queue("-n 1", inside=place) for place in (box.container(), [], box.container())]
    for served, waiter in enumerate(waiters):
        assert len(box.listing(inside=box.container())["waiters"]) == len(waiters) - served
        holder.kill_all()
        assert waiter.line() == "0"
        holder = waiter
    holder.kill_all()
    eventually(lambda: not box.locks() and not box.locks(box.nvml))


def test_a_child_that_closed_its_descriptors_keeps_the_gpu_from_containers(host):
    box = host(A100)
    job = box.start("-n 1", ["python3", "-c", "import subprocess; print(subprocess.Popen(['sleep', '99']).pid)"])
    job.line()
    job.process.wait()
    try:
        assert box.run("-n 1", inside=box.container()).returncode == REFUSED
    finally:
        job.kill_all()


def test_a_container_that_is_given_the_token_works_inside_the_reservation(host):
    box = host(A100, A100)
    box.hold("-n 1")
    assert box.run("-n 1", [*box.container(), "gpuprep", "run", "-n1", *SHOW]).stdout == "1\n"


@needs_root
def test_list_shows_what_each_side_can_know_of_the_other(host):
    box = host(A100, A100)
    outside = box.hold("-n 1", user=0)
    box.hold("-n 1", user=1, inside=box.container(rootless=True))

    def holders(**how):
        found = [gpu["holders"][0] for gpu in box.listing(**how)["host"]["gpus"]]
        return [(one["pid"], one["uid"], one["command"], one["other_pid_namespace"]) for one in found]

    on_host, contained = holders()
    assert on_host == (outside.pid, FIRST_UID, "sh -c ...", False)
    assert contained[1:] == (FIRST_UID + 1, "sh -c ...", True)
    assert HOLD[2] in Path(f"/proc/{contained[0]}/cmdline").read_text()
    assert os.readlink(f"/proc/{contained[0]}/ns/pid") != os.readlink("/proc/self/ns/pid")
    assert "sh -c ... (in a container)" in box.call("gpuprep", "list").stdout
    # The container's root is not the host's.
    assert holders(user=2)[1] == (None, None, None, True)
    assert holders(inside=box.container()) == [(None, FIRST_UID, None, True), (None, None, None, True)]
    assert "a process in another PID namespace" in box.run("-n 1", user=2).stderr


def test_a_lock_that_hides_the_containers_reservations_is_refused(host):
    box = host(A100)
    with box.opened(0, length=0, file=box.nvml):
        assert f"another program has locked {box.nvml}" in box.run("-n 1").stderr
    with box.opened(0, length=box.nvml.stat().st_size, file=box.nvml):
        assert box.run("-n 1").stdout == "0\n"


def test_a_crowd_of_containers_with_kills_is_never_double_booked_leaked_or_starved(gpuprep):
    require_namespaces()
    outcome = stress(Path(gpuprep.path), count=90, at_once=24, containers=True)
    assert (outcome.double_bookings, outcome.leaked_locks, outcome.failures) == (0, 0, [])
    assert outcome.killed > 0
