"""What the worker gives the Navigator and gets back. Times are on the agent's clock.

These are a stored format. A new field needs a default; any other change needs a new `FORMAT`.
"""

from __future__ import annotations

from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fleetfoot.command import Command, Doubt, Twist
from fleetfoot.robot.descriptor import Circle
from fleetfoot.runtime import records
from fleetfoot.runtime.site_records import SiteChange

FORMAT = 2


class Record(msgspec.Struct, frozen=True, tag=True):
    pass


class Array(msgspec.Struct, frozen=True):
    """An array, bit for bit."""

    dtype: str
    shape: tuple[int, ...]
    # Not bytes: a read-only array is another type to Numba, which would compile in mid-walk.
    data: bytearray

    @classmethod
    def of(cls, values: ArrayLike, dtype: DTypeLike | None = None) -> Array:
        array = np.asarray(values, dtype, order="C")
        return cls(array.dtype.str, array.shape, bytearray(array.data))

    def numpy(self) -> NDArray[Any]:
        return np.frombuffer(self.data, self.dtype).reshape(self.shape)


class Frame(msgspec.Struct, frozen=True):
    """One call of `Navigator.observe`."""

    sensor: str
    t: float
    data: Array
    pose: Array
    colour: Array | None = None
    point_times: Array | None = None
    intrinsics: tuple[float, float, float, float] | None = None
    fingerprint: str | None = None

    @classmethod
    def of(cls, live: records.Frame) -> Frame:
        return cls(
            live.sensor,
            live.t,
            Array.of(live.data, np.float32),
            Array.of(live.pose, np.float64),
            None if live.colour is None else Array.of(live.colour),
            None if live.point_times is None else Array.of(live.point_times),
            live.intrinsics,
            live.fingerprint,
        )


class SetGoal(Record, frozen=True):
    x: float
    y: float
    yaw: float | None = None
    tolerance: float = 0.15
    yaw_tolerance: float = 0.087


class Cancel(Record, frozen=True):
    pass


class Reset(Record, frozen=True):
    pass


class SetSpeedLimit(Record, frozen=True):
    mps: float | None
    yaw_rps: float | None = None


class SetRobot(Record, frozen=True):
    descriptor: dict[str, Any]
    """`msgspec.to_builtins(robot.descriptor)`."""
    circles: tuple[Circle, ...] | None = None
    """Its circle cover, which a registry may have found differently from this computer."""


class SetCaution(Record, frozen=True):
    reason: str | None = None
    pending: SetRobot | None = None


Change = SetGoal | Cancel | Reset | SetSpeedLimit | SetRobot | SetCaution | SiteChange


class Answer(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the Navigator was told when it looked for a model's answer."""

    model: str
    outputs: dict[str, Array] | None = None
    """None if the model had not finished, or had failed."""
    key: int = 0
    """Identifies the network and the inputs that gave the outputs."""
    device: str = ""
    failure: str | None = None


class Cycle(msgspec.Struct, frozen=True):
    """All that the Navigator is given in one cycle: changes, then frames, then one step."""

    t: float
    pose: Array
    """(4, 4) odometry-from-body."""
    twist: Twist
    changes: tuple[Change, ...] = ()
    frames: tuple[Frame, ...] = ()
    sent: Twist | None = None
    samples: int | None = None
    answers: tuple[Answer, ...] = ()
    """Known only once the cycle has run. A model with none was run in line."""


class Outcome(msgspec.Struct, frozen=True):
    """What the Navigator answered."""

    twist: Twist
    state: str
    reason: str
    plan_twists: Array
    path_odom: Array
    doubt: Doubt | None = None
    """None in a log of format 1."""

    @classmethod
    def of(cls, command: Command) -> Outcome:
        return cls(
            (float(command.vx), float(command.vy), float(command.wz)),
            command.state,
            command.reason,
            Array.of(command.plan.twists, np.float64),
            Array.of(command.plan.path_odom, np.float64),
            command.doubt,
        )


class Step(Record, frozen=True):
    run: str
    number: int
    """Counts from 0 in each run, so a gap is a loss."""
    cycle: Cycle
    outcome: Outcome | None
    """None if the Navigator raised an exception."""

    @property
    def t(self) -> float:
        return self.cycle.t


class Setup(msgspec.Struct, frozen=True):
    """What it takes to build the same Navigator. Plain values, so that old logs always open."""

    run: str
    """New at every start of the agent."""
    epoch_ns: int
    """Unix time at the agent clock's zero. Fixed for a run, so a clock jump reorders nothing."""
    descriptor: dict[str, Any]
    planner: str
    seed: int
    settings: dict[str, Any]
    versions: dict[str, str]
    machine: str
    circles: tuple[Circle, ...] | None = None
    weights: dict[str, str] = {}
    """The checksum of each model in use."""

    def unix_ns(self, t: float) -> int:
        return max(0, self.epoch_ns + round(t * 1e9))


class Snapshot(Record, frozen=True):
    """The Navigator's state just before step `number`."""

    number: int
    t: float
    setup: Setup
    standing: tuple[Change, ...]
    """The goal, speed limit, caution and site in force. `state` does not hold all of them."""
    state: bytes


class MapView(Record, frozen=True):
    t: float
    origin_m: tuple[float, float]
    cell_m: float
    floor_m: float
    cells: Array


Entry = Step | Snapshot | MapView

_encoder = msgspec.msgpack.Encoder(enc_hook=lambda numpy_value: numpy_value.tolist())
encode = _encoder.encode
decode = msgspec.msgpack.Decoder(Entry).decode
