from __future__ import annotations

import contextlib
import datetime
import os
import threading
from collections.abc import Iterable, Iterator

from . import _native, _options, _variables
from ._errors import UsageError
from ._options import Backend, Devices, Path
from ._values import Device, Finding, Report

# The setups whose variables are in force, oldest first. Holding them here keeps a reservation when the caller drops the
# result. Each builds on those before it, so one that is released stays here until all later ones are released too.
_standing: list[Setup] = []
# The threads that are inside a call that reserves.
_reserving: list[threading.Thread] = []
_lock = threading.RLock()


def _forget_other_threads() -> None:
    global _lock
    _lock = threading.RLock()
    _reserving[:] = [thread for thread in _reserving if thread is threading.current_thread()]


os.register_at_fork(after_in_child=_forget_other_threads)


class Setup:
    """What `setup` did. It stands until `release`, the end of its `with` block, or the end of the process."""

    def __init__(self, request: _native.Fields, reply: _native.Reply) -> None:
        self.devices: tuple[Device, ...] = reply.devices()  # In the order that the framework numbers them.
        self.device: str = reply.all("compute_on")[0]  # "/gpu:0" or "/cpu:0".
        self.report: Report = reply.report()  # The program as it will now run.
        self.findings: tuple[Finding, ...] = self.report.findings  # Those that were cured are `repairable`.
        self._request = request
        self._reply = reply
        self._pid = os.getpid()
        self._thread = threading.current_thread()
        self._released = False
        self._calls = 1  # How many of the `setup()` calls that returned this object have not been released.
        self._blocks = 0  # Open `with` blocks.
        self._search_path = _options.search_path()
        changes = reply.variables()
        self._before = _variables.Snapshot(changes)
        _variables.put(changes)
        self._after = _variables.Snapshot([*changes, _variables.MASK])

    def release(self) -> None:
        """Frees the reserved GPUs, and puts the variables back unless CUDA has started. Libraries stay loaded."""
        with _lock:
            # A helper that made the same call inside a block ends only its own use.
            if 0 < self._blocks < self._calls:
                self._calls -= 1
            else:
                self._end()

    def __enter__(self) -> Setup:
        with _lock:
            self._blocks += 1
        return self

    def __exit__(self, *exception: object) -> None:
        with _lock:
            self._blocks -= 1
            self._calls -= 1
            if self._blocks <= 0 and self._calls <= 0:
                self._end()

    def _end(self) -> None:
        self._released = True
        self._reply.release()
        while _standing and _standing[-1]._released:
            last = _standing.pop()
            # Once CUDA has read the variables, they are the only record of which GPUs this process has.
            if not _native.cuda_started():
                last._before.restore(name for name in last._after.unchanged() if name in last._before.values)

    def __repr__(self) -> str:
        devices = ", ".join(f"GPU {device.index} ({device.name})" for device in self.devices) or "the CPU"
        return f"<gpuprep.Setup: {devices}{'; released' if self._released else ''}>"

    def _answers(self, request: _native.Fields) -> bool:
        """Whether this setup is still in effect and was made for the same request, so that it can be reused."""
        if self._released or (request, os.getpid()) != (self._request, self._pid) or not self._after.is_current():
            return False
        return _options.search_path() == self._search_path or _native.cuda_started()


def _reserves(request: _native.Fields) -> bool:
    return any(name in ("gpus", "memory") for name, _ in request)


@contextlib.contextmanager
def _as_only_reserver() -> Iterator[None]:
    """Threads have one mask between them, so a second thread would be given the first one's GPUs."""
    this = threading.current_thread()
    with _lock:
        holders = [one._thread for one in _standing if _reserves(one._request) and not one._released]
        for other in [*_reserving, *holders]:
            if other is not this and other.is_alive():
                raise UsageError(
                    f"thread {other.name!r} holds or waits for this process's GPUs, and threads cannot have GPUs of "
                    "their own: reserve once, before the threads start, or use a process for each job"
                )
        _reserving.append(this)
    try:
        yield
    finally:
        with _lock:
            _reserving.remove(this)


def _set_up(request: _native.Fields, verbose: bool) -> Setup:
    with _lock:
        for earlier in _standing:
            if earlier._answers(request):
                earlier._calls += 1
                return earlier
    reply = _native.call("setup", [*request, _options.flag("verbose", verbose), *_options.interpreter()])
    try:
        with _lock:
            _standing.append(done := Setup(request, reply))
    except BaseException:
        reply.release()
        raise
    return done


def setup(
    *,
    backend: Backend = "auto",
    devices: Devices | None = None,
    gpus: int | str | None = None,
    memory: str | None = None,
    wait: bool | float | str | datetime.timedelta | None = False,
    per_rank: bool = False,
    rank: tuple[int, int] | str | None = None,
    tf_config: bool | int | None = False,
    growth: bool = True,
    check: bool = True,
    framework: str | Iterable[str] | None = None,
    library: Path | Iterable[Path] | None = None,
    verbose: bool = False,
) -> Setup:
    """Does for this process and its children what `gpuprep run` does. Call it before importing the framework.

    The keywords are the options of `gpuprep run`; `growth=False` is `--no-growth`, and `check=False` is `--no-check`.
    The same call again gives the same result. On an error, a subclass of `gpuprep.Error`, no variable has changed.
    """
    request = _options.target(backend, framework, library)
    request += map(_options.flag, ("per_rank", "growth", "check"), (per_rank, growth, check))
    if devices is not None:
        request.append(("devices", _options.devices(devices)))
    if gpus is not None:
        request.append(("gpus", _options.text("gpus", gpus, 'a count or "all"')))
    if memory is not None:
        request.append(("memory", _options.memory(memory)))
    if wait is not False and wait is not None:
        request.append(("wait", _options.wait(wait)))
    if rank is not None:
        request.append(("rank", _options.rank(rank)))
    if tf_config is not False and tf_config is not None:
        request.append(("tf_config", "" if tf_config is True else _options.text("tf_config", tf_config, "a port")))

    with _as_only_reserver() if _reserves(request) else contextlib.nullcontext():
        return _set_up(request, verbose)
