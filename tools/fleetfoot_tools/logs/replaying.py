"""Gives a log's cycles to a new Navigator, and compares its answers with the recorded ones."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from fleetfoot.errors import InputError
from fleetfoot.files import convert
from fleetfoot.navigator import Navigator
from fleetfoot.robot.derived import Robot
from fleetfoot.runtime import journal
from fleetfoot.runtime.answers import Recorded
from fleetfoot.runtime.journal_records import (
    Cycle,
    Outcome,
    Reset,
    SetCaution,
    SetRobot,
    Setup,
    Snapshot,
    Step,
    encode,
)
from fleetfoot.runtime.site_records import SiteChange
from fleetfoot.settings import Settings
from fleetfoot_tools.logs.comparison import (
    TOLERANCE_MPS,
    TOLERANCE_RPS,
    Answer,
    Comparison,
    Difference,
)

_PLACES = {"weights": None, "device": "cpu", "threads": 1}
"""Settings that say where things are or run. What matters of them is compared by itself."""


@dataclass(frozen=True)
class WhatIf:
    """What to change from the recording."""

    robot: Robot | None = None
    planner: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)


def replay_run(entries: Iterable[Snapshot | Step], what_if: WhatIf) -> Comparison | None:
    """None if there is no snapshot to start from."""
    replay = None
    for entry in entries:
        if replay is not None:
            replay.take(entry)
        elif isinstance(entry, Snapshot):
            replay = _Replay(entry, what_if)
    return None if replay is None else replay.comparison


class _Replay:
    def __init__(self, opening: Snapshot, what_if: WhatIf) -> None:
        self._start_s = opening.t
        self._what_if = what_if
        self._counted_to = opening.number
        self._setup = opening.setup
        self._answers = Recorded()
        self._navigator = _build(opening.setup, what_if, self._answers)
        self.comparison = _begin(opening.setup, what_if, self._navigator)
        self._restore(opening)

    def _restore(self, snapshot: Snapshot) -> None:
        if snapshot.setup != self._setup:
            self._setup = snapshot.setup
            self._navigator = _build(snapshot.setup, self._what_if, self._answers)
        self._expected = snapshot.number
        # The state leaves out what depends on the body, a pending one included.
        cautions = (change for change in snapshot.standing if isinstance(change, SetCaution))
        journal.give(self._navigator, next(cautions, SetCaution()))
        for change in snapshot.standing:
            if isinstance(change, SiteChange):
                journal.give(self._navigator, change)
        recorded = journal.robot_of(snapshot.setup)
        try:
            if self._navigator.robot.descriptor.sensors != recorded.descriptor.sensors:
                raise InputError("It was made with other sensors.")
            self._navigator.restore(snapshot.state)
        except InputError as error:
            self.comparison.rebuilt = True
            self.comparison.note(
                f"A snapshot could not be restored. {error} "
                "The map was rebuilt from the frames, so commands may differ."
            )
            for change in (Reset(), *snapshot.standing):
                journal.give(self._navigator, change)

    def take(self, entry: Snapshot | Step) -> None:
        comparison = self.comparison
        comparison.skipped += max(0, entry.number - self._counted_to)
        self._counted_to = entry.number + isinstance(entry, Step)
        in_step = entry.number == self._expected
        if isinstance(entry, Snapshot):
            # Rounding on another machine would otherwise build up without bound.
            if not in_step or (comparison.mode == "tolerance" and not comparison.rebuilt):
                self._restore(entry)
        elif in_step:
            self._expected += 1
            self._compare(entry, *self._run(entry.cycle))
        else:
            comparison.skipped += 1

    def _run(self, cycle: Cycle) -> tuple[Outcome | None, str]:
        if "samples" in self._what_if.settings:
            cycle = replace(cycle, samples=None)
        if self._what_if.robot is not None:
            changes = tuple(c for c in cycle.changes if not isinstance(c, SetRobot))
            cycle = replace(cycle, changes=changes)
        self._answers.expect(cycle.answers)
        try:
            return Outcome.of(journal.apply(self._navigator, cycle)), ""
        except Exception as error:  # A crash on the robot is the thing to reproduce.
            failure = f"{type(error).__name__}: {error}"
            self.comparison.note(f"The Navigator raised {failure}")
            return None, failure

    def _compare(self, step: Step, outcome: Outcome | None, failure: str) -> None:
        comparison = self.comparison
        recorded, replayed = Answer.of(step.outcome), Answer.of(outcome, failure)
        comparison.cycles += 1
        comparison.recorded_states[recorded.state] += 1
        comparison.replayed_states[replayed.state] += 1
        same = recorded.state == replayed.state
        if recorded.twist and replayed.twist:
            pairs = list(zip(recorded.twist, replayed.twist, strict=True))
            dx, dy, dw = (abs(a - b) for a, b in pairs)
            comparison.worst_mps = max(comparison.worst_mps, dx, dy)
            comparison.worst_rps = max(comparison.worst_rps, dw)
            motion = self._navigator.robot.motion
            same &= all(_close(*pair, TOLERANCE_MPS, motion.dead_speed_mps) for pair in pairs[:2])
            same &= _close(*pairs[2], TOLERANCE_RPS, motion.dead_yaw_rps)
        if comparison.mode == "exact":
            same = encode(outcome) == encode(step.outcome)
        if not same:
            comparison.differing += 1
            difference = Difference(step.number, step.t - self._start_s, recorded, replayed)
            comparison.first_difference = comparison.first_difference or difference


def _close(a: float, b: float, tolerance: float, dead_zone: float) -> bool:
    """A command jumps from zero to the edge of the dead zone, and the last bit can decide which."""
    return abs(a - b) <= tolerance + (dead_zone if 0 in (a, b) else 0)


def _begin(setup: Setup, what_if: WhatIf, navigator: Navigator) -> Comparison:
    robot, planner, settings = _parts(setup, WhatIf())
    other_robot, other_planner, other_settings = _parts(setup, what_if)
    sensors, others = ({(m.name, m.kind) for m in r.mounts} for r in (robot, other_robot))
    if missing := ", ".join(f"{name} ({kind})" for name, kind in sorted(sensors - others)):
        if not sensors & others:
            raise InputError(f"{other_robot.name} has none of the log's sensors: {missing}")
        return Comparison(setup.run, "what-if", notes=[f"Frames were left out: {missing}."])
    checksums = navigator.models.checksums
    if (
        (robot.handle, planner) != (other_robot.handle, other_planner)
        or replace(settings, **_PLACES) != replace(other_settings, **_PLACES)
        or ("weights" in what_if.settings and checksums != setup.weights)
    ):
        return Comparison(setup.run, "what-if")
    then = setup.versions | {"processor": setup.machine} | _brief(setup.weights)
    now = journal.versions() | {"processor": journal.machine()} | _brief(checksums)
    notes = [
        f"Recorded with {key} {then.get(key, 'none')}, replayed with {now[key]}."
        for key in now
        if now[key] != then.get(key)
    ]
    return Comparison(setup.run, "tolerance" if notes else "exact", notes=notes)


def _brief(checksums: dict[str, str]) -> dict[str, str]:
    return {f"{name} weights": checksum[:12] for name, checksum in checksums.items()}


def _parts(setup: Setup, what_if: WhatIf) -> tuple[Robot, str, Settings]:
    known = {k: v for k, v in setup.settings.items() if k in Settings.__struct_fields__}
    settings = convert(known | {"device": "cpu"} | what_if.settings, Settings, source="settings")
    robot = what_if.robot or journal.robot_of(setup)
    return robot, what_if.planner or setup.planner, settings


def _build(setup: Setup, what_if: WhatIf, answers: Recorded) -> Navigator:
    robot, planner, settings = _parts(setup, what_if)
    if settings.cost_terms and "cost_terms" not in what_if.settings:
        # A log may come from anyone, and must not choose which code is imported here.
        terms = shlex.quote(f"cost_terms={msgspec.json.encode(settings.cost_terms).decode()}")
        raise InputError(f"this log names Python code to run; if you trust it, add --set {terms}")
    folder = settings.weights
    if folder is not None and "weights" not in what_if.settings and not Path(folder).is_dir():
        raise InputError(
            f"this log was made with the weights in {folder}; copy that folder here, and name it "
            "with --weights"
        )
    navigator = Navigator(robot, planner, setup.seed, settings)
    navigator.models.source = answers
    return navigator
