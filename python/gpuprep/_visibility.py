"""Which GPUs are shown, with no repair and no reservation."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from . import _native, _options, _variables
from ._options import Devices
from ._variables import HIP_MASK, MASK, Snapshot


class _Choice(NamedTuple):
    grant: Snapshot  # The variables as they were before.
    mask: str | None  # What was written.


_choice: _Choice | None = None


def _standing_grant() -> Snapshot:
    """What the last choice narrowed. If someone else has written the mask since, theirs is the grant."""
    return _choice.grant if _choice and _choice.mask == _variables.get(MASK) else Snapshot(())


def _changes_for(devices: Devices | None, grant: Snapshot) -> dict[str, str | None]:
    if devices is None:
        return {}
    wanted = _options.devices(devices)
    if wanted in ("", "-1"):
        # HIP heeds CUDA's mask only while its own is unset.
        return dict.fromkeys([MASK, *([HIP_MASK] if _variables.get(HIP_MASK) is not None else [])], wanted)
    undone = [("variable", name if value is None else f"{name}={value}") for name, value in grant.values.items()]
    return _native.call("choose_devices", [("devices", wanted), *undone]).variables()


def _choose(devices: Devices | None) -> Snapshot:
    """Makes the choice, and gives what it overwrote."""
    global _choice
    grant = _standing_grant()
    changes = _changes_for(devices, grant)
    overwritten = Snapshot([MASK, *grant.values, *changes])
    grant.restore()
    _choice = _Choice(Snapshot(changes), changes[MASK]) if changes else None
    _variables.put(changes)
    if (
        any(name.endswith("_VISIBLE_DEVICES") for name in set(overwritten.values) - set(overwritten.unchanged()))
        and _native.cuda_started()
    ):
        _native.say(
            f"gpuprep: CUDA has already started, so the new {MASK} has no effect on this process, only on those it "
            "starts; restart, and choose the GPUs first"
        )
    return overwritten


def set_visible_devices(devices: Devices | None = None) -> None:
    """Shows only these GPUs: numbers as in `gpuprep list`, or UUIDs. An empty list hides them all.

    With no argument it clears that choice, which brings back the mask that the process had, or none. A GPU outside
    that mask raises `ImpossibleRequestError`.
    """
    _choose(devices)


@contextlib.contextmanager
def visible_devices(devices: Devices | None = None) -> Iterator[None]:
    """`set_visible_devices` for one block. Afterwards the variables are exactly as they were, even after an error."""
    global _choice
    outer = _choice
    overwritten = _choose(devices)
    try:
        yield
    finally:
        _standing_grant().restore()  # A choice made inside the block may have written other variables.
        overwritten.restore()
        _choice = outer
