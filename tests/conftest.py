"""Holds for every test."""

import signal


def pytest_configure():
    """A run in the background or under nohup ignores these, and so would each command that a test starts.

    A handler that does nothing ignores them just as well, and is not inherited.
    """
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
