from __future__ import annotations

from collections.abc import Iterable, Sequence

from . import _native, _options
from ._options import Backend, Path
from ._values import Report


def doctor(
    *,
    backend: Backend = "auto",
    framework: str | Iterable[str] | None = None,
    library: Path | Iterable[Path] | None = None,
    python: Path | None = None,
    command: Sequence[Path] | None = None,
    build_only: bool = False,
    verify: bool = False,
    verbose: bool = False,
) -> Report:
    """Says whether this process will get its GPU, and why not. It imports no framework and changes nothing.

    The keywords are the options of `gpuprep doctor`. With `python` or `command`, that program is examined instead.
    """
    request = _options.target(backend, framework, library)
    if python is not None:
        request.append(("python", _options.path("python", python)))
    request += [("command", _options.path("command", word)) for word in _options.several(command)]
    request += map(_options.flag, ("build_only", "verify", "verbose"), (build_only, verify, verbose))
    return _native.call("doctor", request + _options.interpreter()).report()
