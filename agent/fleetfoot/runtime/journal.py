"""Feeds the Navigator from typed records, and publishes them so that a run can be replayed."""

from __future__ import annotations

import math
import platform
import uuid
from collections.abc import Callable
from importlib.metadata import version
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from fleetfoot.command import Command
from fleetfoot.errors import InputError
from fleetfoot.robot.derived import Robot
from fleetfoot.robot.loading import robot_from_dict
from fleetfoot.runtime.journal_records import (
    Array,
    Cancel,
    Change,
    Cycle,
    Frame,
    MapView,
    Outcome,
    Reset,
    SetCaution,
    SetGoal,
    SetRobot,
    SetSpeedLimit,
    Setup,
    Snapshot,
    Step,
    encode,
)
from fleetfoot.runtime.site_records import MoveGoal, SiteChange
from fleetfoot.settings import Settings

if TYPE_CHECKING:
    from fleetfoot.navigator import Navigator

SNAPSHOT_PERIOD_S = 10.0
MAP_PERIOD_S = 1.0


def apply(
    navigator: Navigator,
    cycle: Cycle,
    refused: Callable[[Frame, InputError], None] = lambda frame, error: None,
) -> Command:
    """Run one cycle. The live agent and replay change the Navigator only through this.

    A frame that the Navigator refuses is passed to `refused`, and the cycle goes on.
    """
    for change in cycle.changes:
        give(navigator, change)
    for frame in cycle.frames:
        try:
            give(navigator, frame)
        except InputError as error:
            refused(frame, error)
    return navigator.step(
        cycle.t, cycle.pose.numpy(), cycle.twist, sent=cycle.sent, samples=cycle.samples
    )


def give(navigator: Navigator, item: Change | Frame) -> None:
    match item:
        case Frame():
            navigator.observe(
                item.sensor,
                item.t,
                item.data.numpy(),
                item.pose.numpy(),
                colour=None if item.colour is None else item.colour.numpy(),
                point_times=None if item.point_times is None else item.point_times.numpy(),
                intrinsics=item.intrinsics,
                fingerprint=item.fingerprint,
            )
        case SetGoal():
            navigator.set_goal(
                item.x,
                item.y,
                yaw=item.yaw,
                tolerance=item.tolerance,
                yaw_tolerance=item.yaw_tolerance,
            )
        case Cancel():
            navigator.cancel()
        case Reset():
            navigator.reset()
        case SetSpeedLimit():
            navigator.set_speed_limit(item.mps, item.yaw_rps)
        case SetRobot():
            navigator.set_robot(robot_of(item))
        case SetCaution():
            navigator.set_caution(item.reason, robot_of(item.pending) if item.pending else None)
        case _:
            item.give(navigator)


def robot_change(robot: Robot) -> SetRobot:
    return SetRobot(msgspec.to_builtins(robot.descriptor), robot.shape.circles)


def robot_of(record: SetRobot | Setup) -> Robot:
    return robot_from_dict(record.descriptor, record.circles)


def versions() -> dict[str, str]:
    """The software on which a plan's last bit depends."""
    packages = {name: version(name) for name in ("fleetfoot", "numba", "numpy")}
    return {**packages, "python": platform.python_version()}


def machine() -> str:
    """The processor that the kernels are compiled for."""
    import llvmlite.binding
    from numba import config

    return f"{platform.machine()} {config.CPU_NAME or llvmlite.binding.get_host_cpu_name()}"


def describe(robot: Robot, planner: str, seed: int, settings: Settings, epoch_ns: int) -> Setup:
    """`epoch_ns` is `time.time_ns() - time.monotonic_ns()` for an agent on the monotonic clock."""
    return Setup(
        run=uuid.uuid4().hex[:12],
        epoch_ns=epoch_ns,
        descriptor=msgspec.to_builtins(robot.descriptor),
        planner=planner,
        seed=seed,
        settings=msgspec.to_builtins(settings),
        versions=versions(),
        machine=machine(),
        circles=robot.shape.circles,
    )


class Journal:
    """Publishes each cycle, with a map every second and a snapshot every ten. One thread only."""

    def __init__(
        self, navigator: Navigator, setup: Setup, publish: Callable[[bytes], object], now_s: float
    ) -> None:
        """Build it before the Navigator's first cycle. `publish` must never wait."""
        self._navigator = navigator
        self._setup = msgspec.structs.replace(setup, weights=navigator.models.checksums)
        self._publish = publish
        self._number = 0
        self._goal: SetGoal | None = None
        self._limit: SetSpeedLimit | None = None
        self._caution: SetCaution | None = None
        self._site: dict[type, SiteChange] = {}
        self._map_due_s = now_s
        self._snapshot(now_s)

    def record(self, cycle: Cycle, command: Command | None) -> None:
        """Call after every `apply`, once the plan is handed on. `command` is None if it raised."""
        outcome = None if command is None else Outcome.of(command)
        self._publish(encode(Step(self._setup.run, self._number, cycle, outcome)))
        self._number += 1
        for change in cycle.changes:
            self._note(change)
        if cycle.t >= self._snapshot_due_s:
            self._snapshot(cycle.t)
        elif cycle.t >= self._map_due_s:
            self._map(cycle)

    def _note(self, change: Change) -> None:
        match change:
            case SetGoal() | Cancel() | Reset():
                self._goal = change if isinstance(change, SetGoal) else None
                self._site.pop(MoveGoal, None)
            case SetSpeedLimit():
                self._limit = change
            case SetCaution():
                self._caution = change
            case SetRobot(descriptor, circles):
                if descriptor != self._setup.descriptor:
                    self._snapshot_due_s = -math.inf  # The recorder learns the new rig from it.
                self._setup = msgspec.structs.replace(
                    self._setup, descriptor=descriptor, circles=circles
                )
                self._caution = None
            case _:
                self._site[type(change)] = change

    def _snapshot(self, now_s: float) -> None:
        held: list[Change | None] = [self._limit, self._goal, self._caution, *self._site.values()]
        standing = tuple(filter(None, held))
        state = self._navigator.snapshot()
        self._publish(encode(Snapshot(self._number, now_s, self._setup, standing, state)))
        self._snapshot_due_s = now_s + SNAPSHOT_PERIOD_S

    def _map(self, cycle: Cycle) -> None:
        view = self._navigator.map
        x, y = view.origin_m
        floor_m = cycle.pose.numpy()[2, 3] - self._setup.descriptor["body"]["base_height"]
        cells = Array.of(view.cells, np.uint8)
        self._publish(encode(MapView(cycle.t, (x, y), view.cell_m, floor_m, cells)))
        self._map_due_s = cycle.t + MAP_PERIOD_S
