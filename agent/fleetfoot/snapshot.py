"""Saving and restoring the Navigator's state exactly, as plain data.

A stateful class lists its changing attributes in `SAVED`. If it has a method `restored`, that runs
afterwards to rebuild what follows from them. Those in `OF_THE_RIG` are passed over if they were
saved for other sensors.
"""

from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from fleetfoot.arrays import Bytes
from fleetfoot.errors import InputError
from fleetfoot.planning.goal import Goal

_RUN = 1024


def dump(root: Any) -> bytes:
    return msgspec.msgpack.encode(_gather(root))


def load(root: Any, blob: bytes) -> None:
    """Changes nothing unless the whole snapshot fits."""
    try:
        changes: list[tuple[Any, str, Any]] = []
        _scatter(root, msgspec.msgpack.decode(blob), changes)
    except (msgspec.DecodeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"The snapshot is damaged or from another version ({error}).") from error
    for owner, name, value in changes:
        setattr(owner, name, value)
    for owner in {id(owner): owner for owner, _, _ in changes}.values():
        if hasattr(owner, "restored"):
            owner.restored()


def _packed(raw: Bytes) -> list[memoryview]:
    """Runs of one repeated byte are left out. Most of the memory is blank, and encoding it all
    would hold the interpreter lock long enough to delay a stop."""
    whole = len(raw) // _RUN * _RUN
    runs = raw[:whole].reshape(-1, _RUN)
    firsts = runs.min(axis=1)
    varied = runs.max(axis=1) != firsts
    return [
        part.reshape(-1).view(np.uint8).data for part in (firsts, varied, runs[varied], raw[whole:])
    ]


def _unpacked(firsts: bytes, varied: bytes, kept: bytes, tail: bytes) -> Bytes:
    runs = np.repeat(np.frombuffer(firsts, np.uint8)[:, None], _RUN, axis=1)
    runs[np.frombuffer(varied, np.bool_)] = np.frombuffer(kept, np.uint8).reshape(-1, _RUN)
    return np.concatenate([runs.reshape(-1), np.frombuffer(tail, np.uint8)])


def _are_owners(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and hasattr(value[0], "SAVED")


def _gather(value: Any) -> Any:
    if hasattr(value, "SAVED"):
        return {name: _gather(getattr(value, name)) for name in value.SAVED}
    if _are_owners(value):
        return [_gather(owner) for owner in value]
    if isinstance(value, np.ndarray | np.void):
        array = np.asarray(value, order="C")
        return [str(array.dtype), array.shape, _packed(array.reshape(-1).view(np.uint8))]
    return value.item() if isinstance(value, np.generic) else value


def _scatter(owner: Any, saved: Any, changes: list[tuple[Any, str, Any]]) -> None:
    for name in owner.SAVED:
        current, value = getattr(owner, name), saved[name]
        if name in getattr(owner, "OF_THE_RIG", ()):
            with suppress(ValueError):
                own: list[tuple[Any, str, Any]] = []
                _scatter(current, value, own)
                changes += own
            continue
        if hasattr(current, "SAVED"):
            _scatter(current, value, changes)
            continue
        if _are_owners(current):
            for each, its in zip(current, value, strict=True):
                _scatter(each, its, changes)
            continue
        if isinstance(current, np.ndarray | np.void):
            dtype, shape, data = value
            # Kernels check no bounds, so a grid of another size must never reach them.
            resized = tuple(shape) != current.shape and name not in getattr(owner, "RESIZABLE", ())
            if dtype != str(current.dtype) or len(shape) != current.ndim or resized:
                raise ValueError(f"{name} has another layout")
            value = _unpacked(*data).view(current.dtype).reshape(shape)[()]
        elif name in ("goal", "viewpoint"):
            value = msgspec.convert(value, Goal | None)
        changes.append((owner, name, value))
