"""Under the supervisor, a command ends, stops and gets its signals as it would alone."""

import os
import shlex
import signal
import subprocess

import pytest

from supervision.commands import eventually, has_pending_signals, python, session_members, state_of
from supervision.terminal import PATIENCE_S

# Names each signal that it gets. SIGRTMIN ends it, and reaches it after every signal that was sent earlier.
WITNESS = """
    awaited = {signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGRTMIN}
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    print("ready")
    while (number := signal.sigwait(awaited)) != signal.SIGRTMIN:
        print("got", number.name)
"""


def signals_seen(terminal, first):
    terminal.expect(f"got {first.name}")
    terminal.process.send_signal(signal.SIGRTMIN)
    assert terminal.wait() == 0
    assert b"factory" not in terminal.shown
    return terminal.shown.count(b"got ")


@pytest.mark.parametrize("status", [0, 7, 125, 255])
def test_the_exit_status_is_the_commands(runs, status):
    terminal = runs.on_terminal(f"sys.exit({status})")
    assert (terminal.wait(), terminal.shown) == (status, b"")


@pytest.mark.parametrize("death", [signal.SIGTERM, signal.SIGSEGV, signal.SIGKILL, signal.SIGPIPE])
def test_death_by_a_signal_stays_one(runs, death):
    terminal = runs.on_terminal(f"signal.signal(signal.SIGPIPE, signal.SIG_DFL); os.kill(os.getpid(), {death:d})")
    assert (terminal.wait(), terminal.shown) == (-death, b"")


@pytest.mark.parametrize(("name", "status", "cause"), [("absent", 127, b"No such file"), (".", 126, b"denied")])
def test_a_command_that_cannot_start_is_reported_as_env_does(runs, tmp_path, name, status, cause):
    terminal = runs.terminal(runs.line([f"{tmp_path}/{name}"]))
    assert terminal.wait() == status
    assert cause in terminal.shown


@pytest.mark.parametrize(("key", "number"), [("\x03", signal.SIGINT), ("\x1c", signal.SIGQUIT)])
def test_a_key_signals_once(runs, key, number):
    terminal = runs.on_terminal(WITNESS)
    terminal.expect("ready")
    terminal.type(key)
    assert signals_seen(terminal, number) == 1


def to_each(order):
    return lambda leader, number: subprocess.run(["kill", f"-{number:d}", *map(str, order(session_members(leader)))])


SENDERS = {
    "to gpuprep alone": os.kill,
    "to the group, as mpirun does": os.killpg,
    "to each process, as Slurm does": to_each(list),
    "to each process, the youngest first": to_each(reversed),
}


@pytest.mark.parametrize("own_group", [False, True], ids=["in gpuprep's group", "in a group of its own"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
@pytest.mark.parametrize("sender", SENDERS)
def test_a_signal_is_delivered_once(runs, sender, number, own_group):
    terminal = runs.on_terminal("\n    os.setpgid(0, 0)" * own_group + WITNESS)
    terminal.expect("ready")
    leader = terminal.process.pid
    # It takes gpuprep a moment to follow the command out of the group.
    eventually(lambda: not own_group or len(set(map(os.getpgid, session_members(leader)))) == 3)
    SENDERS[sender](leader, number)
    assert signals_seen(terminal, number) == 1


def test_each_of_several_signals_is_delivered(runs):
    terminal = runs.on_terminal(WITNESS)
    terminal.expect("ready")
    for send in [os.killpg, os.kill, os.kill, os.killpg]:
        send(terminal.process.pid, signal.SIGUSR1)
        terminal.expect("got SIGUSR1")
        # The kernel merges a signal into one of its number that is still pending.
        eventually(lambda: not has_pending_signals(terminal.process.pid))
    terminal.type("\x03")
    assert signals_seen(terminal, signal.SIGINT) == 5


def test_ctrl_c_ends_a_shells_loop(runs):
    # A shell goes on with its loop unless the child died of the signal.
    shell = runs.shell()
    line = shlex.join(runs.line(python("print('round', 1); time.sleep(600)"))).replace("\n", ";")
    shell.type(f"for i in 1 2; do {line}; done\n")
    shell.expect("round 1")
    shell.type("\x03")
    shell.expect("(?s)KeyboardInterrupt.*shell> ")
    shell.type("echo status $?\n")
    shell.expect("status 130")
    assert shell.shown.count(b"round 1") == 1


def test_ctrl_z_stops_the_job_and_fg_resumes_it(runs):
    shell = runs.shell()
    program = python("print('pid', os.getpid()); print('read', input()); print('read', input()); sys.exit(3)")
    shell.type(shlex.join(runs.line(program)).replace("\n", ";") + "\n")
    pid = int(shell.expect(r"pid (\d+)\r")[1])
    for word in ["one", "two"]:
        shell.type("\x1a")
        shell.expect("(?s)Stopped.*shell> ")
        assert state_of(pid) == "T"
        shell.type("fg\n")
        eventually(lambda: state_of(pid) != "T")
        shell.type(f"{word}\n")
        shell.expect(f"read {word}")
    shell.expect("shell> ")
    shell.type("echo status $?\n")
    shell.expect("status 3")
    assert b"factory" not in shell.shown


def test_a_background_job_that_reads_the_terminal_is_stopped(runs):
    shell = runs.shell()
    shell.type("set -b; " + shlex.join(runs.line(python("print('read', input())"))).replace("\n", ";") + " &\n")
    shell.expect("Stopped")
    shell.type("fg\nword\n")
    shell.expect("read word")


def test_the_supervisor_stops_and_goes_on_with_its_command(runs):
    process = runs.piped("print(os.getpid()); input()")
    pid = int(process.stdout.readline())
    os.kill(pid, signal.SIGSTOP)
    eventually(lambda: state_of(process.pid) == "T")
    os.kill(pid, signal.SIGCONT)
    assert process.communicate(b"\n", PATIENCE_S) == (b"", b"")
    assert process.returncode == 0


def test_killing_the_supervisor_leaves_nothing_behind(runs):
    process = runs.piped("print('ready'); time.sleep(600)")
    process.stdout.readline()
    assert len(session_members(process.pid)) > 1
    process.kill()
    eventually(lambda: not session_members(process.pid))


def test_closing_the_terminal_hangs_the_command_up(runs):
    terminal = runs.on_terminal("print('ready'); time.sleep(600)")
    terminal.expect("ready\r\n")
    terminal.hang_up()
    assert terminal.process.wait(PATIENCE_S) == -signal.SIGHUP
    eventually(lambda: not session_members(terminal.process.pid))


def test_the_command_inherits_what_it_would_have(runs):
    def as_under_nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})

    command = ["sh", "-c", "grep '^Sig[BI]' /proc/self/status; ls /proc/self/fd"]
    with open(os.devnull) as extra:
        options = {"preexec_fn": as_under_nohup, "pass_fds": [extra.fileno()]}
        alone, supervised = (runs.start(line, **options).communicate() for line in (command, runs.line(command)))
        assert str(extra.fileno()).encode() in alone[0].split()
    assert supervised == alone
