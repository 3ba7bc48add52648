"""actor.py STEPS: does what a random program of programs.py says. It imports nothing of the project."""

import ast
import ctypes
import getpass
import os
import signal
import sys
import termios

LIBC = ctypes.CDLL(None)


def put(how, stream, data):
    if how == "write":
        while data:
            data = data[os.write(stream, data) :]
        return
    file = ctypes.c_void_p.in_dll(LIBC, "stdout" if stream == 1 else "stderr")
    if how == "fwrite":
        LIBC.fwrite(data, 1, len(data), file)
    else:
        LIBC.fprintf(file, b"%s", data)
    LIBC.fflush(file)


def prompt(how):
    """The other side answers when it has seen the question."""
    if how == "getpass" and os.isatty(0):
        answer = getpass.getpass("<ask>").encode()
    else:
        modes = termios.tcgetattr(1) if how == "hidden" and os.isatty(1) else None
        if modes:
            termios.tcsetattr(1, termios.TCSANOW, [*modes[:3], modes[3] & ~termios.ECHO, *modes[4:]])
        os.write(2, b"<ask>")
        answer = os.read(0, 99)
        if modes:
            termios.tcsetattr(1, termios.TCSANOW, modes)
    os.write(1, answer[::-1])


def await_signal(route, number):
    signal.pthread_sigmask(signal.SIG_BLOCK, {number})
    os.write(2, b"<%s %d>" % (route.encode(), number))
    os.write(1, b"got %d" % signal.sigwait({number}))


def describe():
    facts = [(os.isatty(n), os.fstat(n).st_mode, os.get_blocking(n)) for n in range(3)]
    os.write(1, repr([facts, os.path.sameopenfile(1, 2), sorted(os.listdir("/proc/self/fd"))]).encode())


def command(steps):
    return [sys.executable, "-S", __file__, repr(steps)]


def child(how, steps):
    if how == "system":
        import shlex

        status = os.system(shlex.join(["exec", *command(steps)]))
    elif how == "spawn":
        status = os.waitpid(os.posix_spawn(sys.executable, command(steps), os.environ), 0)[1]
    elif pid := os.fork():
        status = os.waitpid(pid, 0)[1]
    else:
        perform(steps)
    os.write(1, b"status %d" % status)


def die(number):
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {number})
    signal.raise_signal(number)


ACTIONS = {
    "put": lambda how, stream, data, copies: put(how, stream, data * copies),
    "prompt": prompt,
    "signal": await_signal,
    "describe": describe,
    "child": child,
    "exec": lambda steps: os.execv(sys.executable, command(steps)),
    "exit": os._exit,
    "die": die,
}


def perform(steps):
    for action, *arguments in steps:
        ACTIONS[action](*arguments)


if __name__ == "__main__":
    perform(ast.literal_eval(sys.argv[1]))
