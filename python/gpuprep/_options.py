"""Turns keyword arguments into the texts of a request. What the texts mean is for the engine to judge."""

from __future__ import annotations

import datetime
import operator
import os
import sys
from collections.abc import Iterable
from typing import Any, Literal, Union

from ._errors import UsageError

Backend = Literal["auto", "gpu", "cpu"]
Path = Union[str, "os.PathLike[str]"]
Devices = Union[int, str, Iterable[Union[int, str]]]


def _wrong(name: str, value: object, wanted: str) -> UsageError:
    return UsageError(f"{name}: {value!r} is not {wanted}")


def text(name: str, value: Any, wanted: str) -> str:
    """A string as it is, or a whole number of any type but bool."""
    if isinstance(value, str):
        return value
    try:
        if not isinstance(value, bool):
            return str(operator.index(value))
    except TypeError:
        pass
    raise _wrong(name, value, wanted)


def several(value: Any) -> list[Any]:
    """One item, or many."""
    if value is None:
        return []
    return [value] if isinstance(value, (str, bytes)) or not isinstance(value, Iterable) else list(value)


def path(name: str, value: Any) -> str:
    if not isinstance(value, (str, bytes, os.PathLike)):
        raise _wrong(name, value, "a path")
    return os.fsdecode(value)


def flag(name: str, value: object) -> tuple[str, str]:
    if value not in (True, False):
        raise _wrong(name, value, "True or False")
    return name, "1" if value else "0"


def devices(value: Devices) -> str:
    return ",".join(text("devices", item, "a GPU's number or UUID") for item in several(value))


def memory(value: object) -> str:
    # A bare number could be bytes, megabytes or a fraction.
    if not isinstance(value, str):
        raise _wrong("memory", value, 'a size such as "8G" or a percentage such as "50%"')
    return value


def wait(value: object) -> str:
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if value is True or value == float("inf"):
        return ""
    return f"{value:.3f}" if isinstance(value, float) else text("wait", value, 'True, seconds or a text such as "2h"')


def rank(value: object) -> str:
    if isinstance(value, str):
        return value
    if not isinstance(value, (tuple, list)) or len(value) != 2:
        raise _wrong("rank", value, "a pair such as (0, 4)")
    return "/".join(text("rank", part, "a whole number") for part in value)


def target(backend: object, framework: object, library: object) -> list[tuple[str, str]]:
    return [
        ("backend", text("backend", backend, "one of auto, gpu, cpu")),
        *(("framework", text("framework", name, "a framework's name")) for name in several(framework)),
        *(("library", path("library", file)) for file in several(library)),
    ]


def search_path() -> list[str]:
    """`sys.path`, without what the import system would pass over."""
    return [entry for entry in sys.path if isinstance(entry, str) and "\0" not in entry]


def interpreter() -> list[tuple[str, str]]:
    """This interpreter, as it is now."""
    # Where Python is embedded, sys.executable is the host program or a guess. Only a real command line has orig_argv.
    executable = sys.executable or ""
    started_as_python = getattr(sys, "orig_argv", True) and os.path.basename(executable).startswith(("python", "pypy"))
    modules = [name for name in list(sys.modules) if isinstance(name, str) and name.isascii() and name.isidentifier()]
    return [
        ("sys.prefix", sys.prefix),
        ("sys.executable", executable if started_as_python else ""),
        *(("sys.path", entry) for entry in search_path()),
        *(("sys.modules", name) for name in modules),
        *(("sys.meta_path", finder.__name__) for finder in sys.meta_path if isinstance(finder, type)),
    ]
