"""Keeps the harmless noise of a framework's start off standard error, and nothing else."""

from __future__ import annotations

import contextlib
import logging
import os
import subprocess
import sys
import warnings
from collections.abc import Iterator, Sequence

from . import _native
from ._errors import UsageError

_STDERR = 2
_DRAIN_SECONDS = 2


def _flush() -> None:
    with contextlib.suppress(AttributeError, OSError, ValueError):
        sys.stderr.flush()


@contextlib.contextmanager
def native_logs(expected: Sequence[str] = ()) -> Iterator[None]:
    """Sends descriptor 2 through gpuprep's log filter, which also drops the lines that hold one of `expected`.

    The filter is a process of its own, so what is written just before a crash still comes out.
    """
    try:
        inherited = os.get_inheritable(_STDERR)
    except OSError:
        inherited = False
    if not inherited:  # Standard error is closed, and the number may belong to some file.
        yield
        return
    command = [_native.executable(), "--internal-strain", *expected]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
    assert process.stdin and process.stdout
    with process.stdout:
        error = process.stdout.read()
    if error:  # A file under GPUPREP_KNOWLEDGE is bad.
        process.stdin.close()
        process.wait()
        raise UsageError(os.fsdecode(error))
    _flush()
    original = os.dup(_STDERR)
    try:
        with process.stdin:
            os.dup2(process.stdin.fileno(), _STDERR)
        yield
    finally:
        _flush()
        os.dup2(original, _STDERR)
        os.close(original)
        # A process that was started meanwhile may still write to it, and then the filter stays for that process.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_DRAIN_SECONDS)


def _is_no_deprecation(record: logging.LogRecord) -> bool:
    return record.levelno > logging.WARNING or "deprecated" not in str(record.msg)


@contextlib.contextmanager
def python_logs(name: str) -> Iterator[None]:
    """Silences deprecation warnings, and log records below a warning. Settings made meanwhile are kept."""
    pattern = "(?#gpuprep)"  # Matches every message, and tells these filters from others.
    for category in (DeprecationWarning, PendingDeprecationWarning, FutureWarning):
        warnings.filterwarnings("ignore", pattern, category)
    ours = warnings.filters[:3]
    # Abseil's logger is not asked for by name: it must be the first to make it, since it has a class of its own.
    disabled = logging.root.manager.disable
    logging.disable(max(disabled, logging.INFO))
    logger = logging.getLogger(name)
    logger.addFilter(_is_no_deprecation)
    try:
        yield
    finally:
        logger.removeFilter(_is_no_deprecation)
        logging.disable(disabled)
        warnings.filters[:] = [entry for entry in warnings.filters if entry not in ours]  # type: ignore[index]
