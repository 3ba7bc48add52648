from __future__ import annotations

import datetime
import os
from collections.abc import Iterable

from . import _native, _options, _variables
from ._options import Backend, Devices, Path
from ._values import Device, Finding, Report

# Those that have not been released. Holding them here keeps a reservation when the caller drops the result.
_standing: list[Setup] = []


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
        self._search_path = _options.search_path()
        changes = reply.variables()
        self._before = _variables.Snapshot(changes)
        _variables.put(changes)
        self._after = _variables.Snapshot([*changes, _variables.MASK])

    def release(self) -> None:
        """Frees the reserved GPUs, and puts the variables back unless CUDA has started. Libraries stay loaded."""
        if self not in _standing:
            return
        _standing.remove(self)
        self._reply.release()
        # Once CUDA has read the variables, they are the only record of which GPUs this process has.
        if not _native.cuda_started():
            self._before.restore(name for name in self._after.unchanged() if name in self._before.values)

    def __enter__(self) -> Setup:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def __repr__(self) -> str:
        devices = ", ".join(f"GPU {device.index} ({device.name})" for device in self.devices) or "the CPU"
        return f"<gpuprep.Setup: {devices}{'' if self in _standing else '; released'}>"

    def _answers(self, request: _native.Fields) -> bool:
        """Whether to do the same again would be to repeat this one."""
        if (request, os.getpid()) != (self._request, self._pid) or not self._after.is_current():
            return False
        return _options.search_path() == self._search_path or _native.cuda_started()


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

    for earlier in _standing:
        if earlier._answers(request):
            return earlier
    reply = _native.call("setup", [*request, _options.flag("verbose", verbose), *_options.interpreter()])
    try:
        done = Setup(request, reply)
        _standing.append(done)
    except BaseException:
        reply.release()
        raise
    return done
