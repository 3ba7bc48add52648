"""Changes to the environment that can be undone exactly."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Iterable, Mapping
from typing import Any

MASK = "CUDA_VISIBLE_DEVICES"
HIP_MASK = "HIP_VISIBLE_DEVICES"


@functools.cache
def _getenv() -> Any:
    function = ctypes.PyDLL("libc.so.6").getenv
    function.restype = ctypes.c_char_p
    return function


def get(name: str) -> str | None:
    """The value that CUDA would read. `os.environ` misses what C code, such as an embedding program, has set."""
    value = _getenv()(os.fsencode(name))
    return None if value is None else os.fsdecode(value)


def put(values: Mapping[str, str | None]) -> None:
    """Sets each variable, or with None unsets it."""
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
            os.unsetenv(name)
        else:
            os.environ[name] = value


class Snapshot:
    """Some variables as they are now, both to Python and to C."""

    def __init__(self, names: Iterable[str]) -> None:
        self.values = {name: get(name) for name in names}
        self._in_python = {name: os.environ.get(name) for name in self.values}

    def unchanged(self) -> list[str]:
        return [name for name, value in self.values.items() if get(name) == value]

    def is_current(self) -> bool:
        return len(self.unchanged()) == len(self.values)

    def restore(self, names: Iterable[str] | None = None) -> None:
        for name in self.values if names is None else names:
            put({name: self._in_python[name]})
            value = self.values[name]
            if value is None:
                os.unsetenv(name)
            else:
                os.putenv(name, value)
