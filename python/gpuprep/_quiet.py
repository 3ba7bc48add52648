"""Keeps the harmless noise of a framework's start off standard error, and nothing else."""

from __future__ import annotations

import contextlib
import logging
import sys
import warnings
from collections.abc import Iterator, Sequence

from . import _native


def _flush() -> None:
    with contextlib.suppress(AttributeError, OSError, ValueError):
        sys.stderr.flush()


@contextlib.contextmanager
def native_logs(expected: Sequence[str] = ()) -> Iterator[None]:
    """Drops harmless messages, and the lines that hold one of `expected`, where this process writes them."""
    _flush()
    _native.call("filter_logs", [("expected", text) for text in expected])
    try:
        yield
    finally:
        _flush()
        _native.call("filter_logs", [("filter", "0")])


def _is_no_deprecation(record: logging.LogRecord) -> bool:
    return record.levelno > logging.WARNING or "deprecated" not in str(record.msg)


@contextlib.contextmanager
def python_logs(name: str) -> Iterator[None]:
    """Silences deprecation warnings, and log records below a warning. Settings made meanwhile are kept."""
    pattern = "(?#gpuprep)"  # Matches every message, and tells these filters from others.
    for category in (DeprecationWarning, PendingDeprecationWarning, FutureWarning):
        warnings.filterwarnings("ignore", pattern, category)
    ours = warnings.filters[:3]
    # Abseil's logger has its own class, so calling `getLogger` for it before Abseil does would make the wrong one.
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
