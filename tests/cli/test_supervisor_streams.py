"""Under the filter, a command's terminal and streams behave as they would without it."""

import collections
import errno
import os
import random
import signal
import subprocess
import termios

import pytest

from supervision.commands import NOISE, PYTHON, eventually, python, session_members, state_of
from supervision.terminal import PATIENCE_S


def test_a_progress_bar_has_a_terminal_and_is_shown_as_it_goes(runs):
    terminal = runs.on_terminal(r"""
        for done in (10, 60):
            os.write(2, f"\r{done}% of {os.get_terminal_size(2).columns}".encode())
            sys.stdin.readline()
        os.write(2, b"\x1b[1mdone\n")
    """)
    for done in (10, 60):
        terminal.expect(f"{done}% of 132")
        terminal.type("\n")
    assert terminal.wait() == 0
    assert terminal.shown == b"\r10% of 132\r\n\r60% of 132\r\n\x1b[1mdone\r\n"


def test_a_new_window_size_reaches_the_command(runs):
    terminal = runs.on_terminal("""
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGWINCH})
        while True:
            print("size", *os.get_terminal_size(2))
            signal.sigwait({signal.SIGWINCH})
    """)
    terminal.expect("size 132 40")
    for rows, columns in [(50, 200), (10, 60)]:
        terminal.resize(rows, columns)
        terminal.expect(f"size {columns} {rows}")


def test_the_python_prompt_edits_interrupts_and_ends(runs):
    terminal = runs.terminal(runs.line([PYTHON, "-B", "-q"]))
    for keys, answer in [
        ("import tensorflow\n", ""),
        ("6 * 8\x7f7\n", "42\r\n"),
        ("\x1b[A + 100\n", "142\r\n"),
        ("import time; print('asleep' * 2); time.sleep(600)\n", "asleepasleep"),
    ]:
        terminal.expect(">>> ")
        terminal.type(keys)
        terminal.expect(answer)
    terminal.type("\x03")
    terminal.expect("KeyboardInterrupt\r\n.*>>> ")
    terminal.type("7 * 7\n")
    terminal.expect("49\r\n.*>>> ")
    terminal.type("\x04")
    assert terminal.wait() == 0
    assert b"factory" not in terminal.shown
    assert terminal.modes() == terminal.first_modes


def test_a_password_is_not_echoed(runs):
    terminal = runs.on_terminal("import getpass; print(getpass.getpass()[::-1])")
    terminal.expect("Password: ")
    terminal.type("secret\n")
    assert (terminal.wait(), terminal.shown) == (0, b"Password: \r\nterces\r\n")


def test_curses_gets_single_keys(runs):
    terminal = runs.on_terminal("""
        import curses
        print("key", curses.wrapper(lambda screen: screen.addstr("press") or screen.getkey()))
    """)
    terminal.expect("press")
    eventually(lambda: not terminal.modes()[3] & termios.ICANON)
    terminal.type("x")
    terminal.expect("key x")
    assert terminal.wait() == 0
    assert terminal.modes() == terminal.first_modes


@pytest.mark.parametrize("pager", ["less", "more"])
def test_the_pager_of_pythons_help_gets_its_keys(runs, pager):
    terminal = runs.on_terminal(f"os.environ['PAGER'] = {pager!r}; help(dict); print('read', input('more? '))")
    terminal.expect("Help on class dict")
    eventually(lambda: not terminal.modes()[3] & termios.ICANON)
    terminal.type("q")
    terminal.expect(r"more\? ")
    terminal.type("no\n")
    terminal.expect("read no")
    assert terminal.wait() == 0
    assert terminal.modes() == terminal.first_modes


def test_a_prompt_on_the_terminal_comes_after_what_was_written_before(runs):
    terminal = runs.on_terminal("import getpass; print('Key for bob. ', end=''); getpass.getpass('Token: ')")
    terminal.expect("Token: ")
    assert terminal.shown == b"Key for bob. Token: "


def test_echo_can_be_turned_off_through_any_stream(runs):
    terminal = runs.on_terminal("""
        import termios
        modes = termios.tcgetattr(1)
        modes[3] &= ~termios.ECHO
        termios.tcsetattr(1, termios.TCSANOW, modes)
        print("Key:")
        input()
    """)
    terminal.expect("Key:\r\n")
    terminal.type("secret\n")
    assert (terminal.wait(), terminal.shown) == (0, b"Key:\r\n")


def test_a_shell_that_the_command_starts_has_job_control(runs):
    terminal = runs.on_terminal("os.execve('/bin/bash', ['bash', '--norc', '+o', 'history'], {'PS1': 'inner> '})")
    terminal.expect("inner> ")
    terminal.type("[[ $- == *m* ]]; exit $((7 + $?))\n")
    assert terminal.wait() == 7


def test_the_command_has_the_very_files_that_it_was_given(runs, tmp_path):
    with open(tmp_path / "log", "ab") as log:
        program = "os.fsync(2); print(os.fstat(1).st_ino, os.fstat(2).st_ino)"
        assert runs.piped(program, stdout=log, stderr=log).wait() == 0
        assert (tmp_path / "log").read_text().split() == [str(os.fstat(log.fileno()).st_ino)] * 2


@pytest.mark.parametrize("noise", ["", NOISE], ids=["plain", "beside noise"])
def test_a_full_disk_fails_the_write(runs, noise):
    program = f"try: os.write(2, {noise.encode()!r} + b'word')\nexcept OSError as error: sys.exit(error.errno)"
    with open("/dev/full", "wb") as full:
        assert runs.piped(program, stderr=full).wait() == errno.ENOSPC


def test_a_short_write_beside_noise_reports_how_far_it_got(runs):
    process = runs.piped(f"""
        os.set_blocking(2, False)
        print(os.write(2, {NOISE.encode()!r} + b"x" * 500000))
    """)
    written = int(process.stdout.readline())
    assert 0 < len(process.stderr.read()) == written - len(NOISE) < 500000


def test_lines_of_ranks_that_share_a_pipe_stay_whole(runs):
    reader, writer = os.pipe()
    program = "for i in range(3000): os.write(2, b'<%d>' % {0} * 20 + b'\\n')"
    for rank in range(4):
        runs.piped(program.format(rank), stderr=writer)
    os.close(writer)
    with open(reader, "rb") as lines:
        assert collections.Counter(lines) == {b"<%d>" % rank * 20 + b"\n": 3000 for rank in range(4)}


def test_last_words_survive_a_kill_of_the_whole_job(runs):
    process = runs.piped("os.write(2, b'last words'); os.killpg(0, signal.SIGKILL)")
    assert process.communicate() == (b"", b"last words")


ALTERNATING = "for i in range(2000): os.write(1 + i % 2, b'%d\\n' % i)"
IN_ORDER = b"".join(b"%d\n" % i for i in range(2000))


def test_joined_streams_keep_their_order(runs, tmp_path):
    terminal = runs.on_terminal(ALTERNATING)
    assert (terminal.wait(), terminal.shown) == (0, IN_ORDER.replace(b"\n", b"\r\n"))
    assert runs.piped(ALTERNATING, stderr=subprocess.STDOUT).communicate()[0] == IN_ORDER
    with open(tmp_path / "log", "wb") as log:
        runs.piped(ALTERNATING, stdout=log, stderr=subprocess.STDOUT).wait()
    assert (tmp_path / "log").read_bytes() == IN_ORDER


def test_standard_output_is_left_alone_and_other_bytes_pass_unchanged(runs):
    data = random.Random(1).randbytes(1 << 20) + NOISE.encode()[:-20]
    process = runs.piped(f"print({NOISE!r}, end=''); sys.stderr.buffer.write(sys.stdin.buffer.read())")
    assert process.communicate(data) == (NOISE.encode(), data)


LAST_WORDS = "os.write(2, b'.' * 99 * 600 + b'\\nlast words'); os.kill(os.getpid(), signal.SIGKILL)"


@pytest.mark.parametrize("attempt", range(5))
def test_last_words_are_through_before_the_end_is_seen(runs, tmp_path, attempt):
    terminal = runs.on_terminal(LAST_WORDS)
    assert (terminal.wait(), terminal.shown) == (-signal.SIGKILL, b"." * 99 * 600 + b"\r\nlast words")
    with open(tmp_path / "log", "wb") as log:
        runs.piped(LAST_WORDS, stderr=log).wait()
    assert (tmp_path / "log").read_bytes().endswith(b".\nlast words")


def test_a_closed_reader_breaks_the_commands_pipe(runs):
    process = runs.piped("""
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        while True:
            os.write(2, b"more\\n")
    """)
    assert process.stderr.readline() == b"more\n"
    process.stderr.close()
    assert process.wait(PATIENCE_S) == -signal.SIGPIPE


def test_a_closed_reader_does_not_end_a_command_that_is_silent(runs):
    process = runs.piped("os.write(2, b'first\\n'); print(input())")
    assert process.stderr.readline() == b"first\n"
    process.stderr.close()
    assert process.communicate(b"alive\n")[0] == b"alive\n"
    assert process.returncode == 0


FLOOD = """
    print(os.getpid())
    for i in range(4000):
        os.write(2, b"%999d\\n" % i)
"""


def held_up(process):
    pid = int(process.stdout.readline())
    eventually(lambda: all(state_of(member) == "S" for member in session_members(process.pid)))
    return pid


def test_a_slow_reader_holds_the_command_up_and_loses_nothing(runs):
    process = runs.piped(FLOOD)
    assert state_of(held_up(process)) != "Z"
    assert process.stderr.read() == b"".join(b"%999d\n" % i for i in range(4000))
    assert process.wait(PATIENCE_S) == 0


def test_a_stuck_reader_does_not_hold_up_a_signal(runs):
    process = runs.piped(FLOOD)
    held_up(process)
    process.terminate()
    assert process.wait(PATIENCE_S) == -signal.SIGTERM


def test_a_stream_that_the_command_closes_is_seen_to_close(runs):
    process = runs.piped("os.close(1); input()")
    assert process.stdout.read() == b""
    assert process.poll() is None


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/null", "<&- >&-"])
def test_closed_and_discarded_streams_do_no_harm(runs, redirection):
    line = runs.line(["sh", "-c", "echo word >&2; exit 9"])
    process = runs.start(["sh", "-c", f'exec "$@" {redirection}', "sh", *line])
    assert process.communicate()[1] == (b"" if "2" in redirection else b"word\n")
    assert process.returncode == 9


def test_a_background_child_outlives_the_command_and_is_still_heard(runs, tmp_path):
    os.mkfifo(tmp_path / "go")
    program = f"""
        if os.fork() == 0:
            open({str(tmp_path / "go")!r}).read()
            os.write(2, {NOISE.encode()!r} + b"late words\\n")
    """
    process = runs.piped(program)
    assert process.wait(PATIENCE_S) == 0
    (tmp_path / "go").write_text("")
    assert process.stderr.read() == b"late words\n"
    eventually(lambda: not session_members(process.pid))

    # The terminal's leader stays, as a shell would.
    terminal = runs.terminal(["sh", "-c", '"$@"; echo status $?; read -r _', "sh", *runs.line(python(program))])
    terminal.expect("status 0")
    (tmp_path / "go").write_text("")
    terminal.expect("late words")
    assert terminal.shown == b"status 0\r\nlate words\r\n"


def test_a_background_child_that_never_pauses_does_not_delay_the_end(runs):
    process = runs.piped("import subprocess; subprocess.Popen(['yes'], stdout=2); sys.exit(4)")
    runs.start(["cat"], stdin=process.stderr, stdout=subprocess.DEVNULL)
    assert process.wait(PATIENCE_S) == 4
