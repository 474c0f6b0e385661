"""The planning thread. It alone touches the Navigator."""

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import numpy as np

from fleetfoot.command import Command, Twist
from fleetfoot.errors import InputError
from fleetfoot.navigator import Navigator
from fleetfoot.planning.checking import StoppingCheck
from fleetfoot.runtime import journal_records as entries
from fleetfoot.runtime.answers import Threaded
from fleetfoot.runtime.journal import Journal, apply
from fleetfoot.runtime.records import STATE_RING, BaseState, decode_frame, frame_ring
from fleetfoot.runtime.ring import RingReader
from fleetfoot.runtime.site_records import SiteChange
from fleetfoot.safety.limiter import STILL
from fleetfoot.safety.motion import POSE_STALE_S
from fleetfoot.safety.sensors import STALE_S

log = logging.getLogger(__name__)

# A cycle starts as soon as there is a new frame and SOONEST_S has passed, or else at LATEST_S.
# That locks the cycles onto a 10 Hz sensor within a few frames, at 20 Hz.
SOONEST_S, LATEST_S = 0.040, 0.052
_FRAMES_PER_CYCLE = 2


@dataclass(frozen=True)
class Orders:
    """What the loop wants of the Navigator. The worker brings the Navigator into line."""

    goal: entries.SetGoal | None = None
    limit: entries.SetSpeedLimit = field(default_factory=lambda: entries.SetSpeedLimit(None))
    samples: int | None = None
    sent: Twist = STILL
    map_from_s: float = -math.inf
    """When this changes the map starts again, from the frames captured since."""
    robot: entries.SetRobot | None = None
    """None is the robot that the Navigator was built with."""
    caution: entries.SetCaution = field(default_factory=entries.SetCaution)
    standing: tuple[SiteChange, ...] = ()
    """Each is given when it is a new object, and again to a Navigator that starts afresh."""


@dataclass(frozen=True)
class Planned:
    orders: Orders
    command: Command
    check: StoppingCheck
    duration_s: float
    frame_arrived_s: float | None


class Worker:
    def __init__(
        self, navigator: Navigator, journal: Journal | None, folder: Path, sensors: int
    ) -> None:
        self.orders = Orders()
        """Replaced whole by the loop."""
        self.alive_s = time.monotonic()
        self.after_cycle: Callable[[Navigator, Command], object] = lambda navigator, command: None
        """Called on this thread once the plan is handed on. It must not change the Navigator."""
        self._navigator = navigator
        navigator.models.source = self._answers = Threaded()
        self._journal = journal
        self._states = RingReader(folder / STATE_RING)
        self._state: BaseState | None = None
        self._folder = folder
        self._frames: list[RingReader] = []
        self._open_rings(sensors)
        self._applied = Orders()
        self._wake = threading.Event()
        self._closing = False
        self._logged: set[str] = set()
        navigator.collision_guard().filter(np.eye(4), STILL, (0.1, 0.0, 0.0))  # Compiles it.

    def wake(self) -> None:
        self._wake.set()

    def close(self) -> None:
        self._closing = True

    def run(self, planned: Callable[[Planned], object], failed: Callable[[str], object]) -> None:
        while not self._closing:
            self.alive_s = started_s = time.monotonic()
            self._wake.clear()
            try:
                self._cycle(started_s, planned)
            except Exception as error:
                failed(f"the planner failed: {error!r}")
                self._log_once(type(error).__name__, "The planner failed", exc_info=True)
            time.sleep(max(0.0, started_s + SOONEST_S - time.monotonic()))
            self._wake.wait(started_s + LATEST_S - time.monotonic())

    def _cycle(self, now_s: float, planned: Callable[[Planned], object]) -> None:
        # Orders before state: a new map must never be started at the pose from before a jump.
        orders = self.orders
        for _, record in self._states.drain(newest=1):
            self._state = msgspec.msgpack.decode(record, type=BaseState)
        if self._state is None or now_s - self._state.t > POSE_STALE_S:
            return
        if orders.robot is not None:
            self._open_rings(len(orders.robot.descriptor["sensors"]))
        frames = [
            frame
            for ring in self._frames
            for _, record in ring.drain(newest=_FRAMES_PER_CYCLE)
            if (frame := decode_frame(record)).t >= max(orders.map_from_s, now_s - STALE_S)
        ]
        frames.sort(key=lambda frame: frame.t)
        cycle = entries.Cycle(
            now_s,
            entries.Array.of(np.reshape(self._state.pose, (4, 4))),
            self._state.twist,
            changes=_changes(self._applied, orders),
            frames=tuple(map(entries.Frame.of, frames)),
            sent=orders.sent,
            samples=orders.samples,
        )
        command = None
        try:
            command = apply(self._navigator, cycle, self._refused)
            # Only now: after a failure the changes are given again, never silently lost.
            self._applied = orders
            guard = self._navigator.collision_guard()
            arrived_s = min((frame.arrived_s for frame in frames), default=None)
            planned(Planned(orders, command, guard, time.monotonic() - now_s, arrived_s))
        finally:
            answers = self._answers.told()
            if self._journal is not None:
                self._journal.record(msgspec.structs.replace(cycle, answers=answers), command)
        self.after_cycle(self._navigator, command)

    def _open_rings(self, sensors: int) -> None:
        wanted = range(len(self._frames), sensors)
        self._frames += [RingReader(self._folder / frame_ring(index)) for index in wanted]

    def _refused(self, frame: entries.Frame, error: InputError) -> None:
        self._log_once(frame.sensor, f"Dropping frames of {frame.sensor}: {error}")

    def _log_once(self, topic: str, text: str, *, exc_info: bool = False) -> None:
        if topic not in self._logged:
            self._logged.add(topic)
            log.error("%s", text, exc_info=exc_info)


def _changes(before: Orders, after: Orders) -> tuple[entries.Change, ...]:
    changes: list[entries.Change] = []
    if after.robot is not None and after.robot is not before.robot:
        changes.append(after.robot)
        before = replace(before, caution=entries.SetCaution(), standing=())  # It lifts these.
    if after.caution != before.caution:
        changes.append(after.caution)
    reset = after.map_from_s != before.map_from_s
    if reset:
        changes.append(entries.Reset())
    if reset or after.limit != before.limit:
        changes.append(after.limit)
    if reset or after.goal is not before.goal:
        changes.append(after.goal or entries.Cancel())
    given = set() if reset else set(map(id, before.standing))
    return (*changes, *(record for record in after.standing if id(record) not in given))
