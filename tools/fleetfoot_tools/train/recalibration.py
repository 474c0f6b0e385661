"""Recalibrating the predictor from recordings, against what the robot later saw from close by."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from fleetfoot.arrays import Doubles, Floats
from fleetfoot.errors import InputError
from fleetfoot.navigator import Navigator
from fleetfoot.own_weights import difference, rig_of
from fleetfoot.robot.derived import Robot
from fleetfoot.runtime import journal
from fleetfoot.runtime.journal_records import Reset, SetRobot, SetSpeedLimit, Snapshot, Step
from fleetfoot.settings import Settings
from fleetfoot.uncertainty.calibration import STRATA, Calibration, conformal_quantile, stratum_of
from fleetfoot_tools.logs.foreign import Frame
from fleetfoot_tools.logs.remap import remap

FEWEST_PLACES = 100
"""In one stratum. The scores from one place are far from independent."""
APART_M = 0.05
"""A robot that stands still sees nothing from closer, and must not outvote the rest."""


@dataclass(frozen=True)
class Finding:
    stratum: str
    places: int
    ranges: int
    coverage_before: float | None
    needed: float | None
    """The quantile that these ranges call for, over the one before. None if there are too few."""
    widening: float


class Evidence:
    """Runs recordings of one rig through a Navigator with no goal, and keeps its hindsight."""

    def __init__(self, robot: Robot, weights: str | None) -> None:
        self.robot = robot
        self._navigator = navigator = Navigator(
            robot, settings=Settings(weights=weights, device="cpu")
        )
        navigator.caution.always = True
        navigator.caution.hindsight.listener = self._hear
        self.before = navigator.caution.calibration
        self.scores: list[list[Floats]] = [[] for _ in self.before.per_query]
        """For each stratum, a place's (candidates, times) scores. NaN where never measured."""
        self._here_m = self._kept_m = (0.0, 0.0)
        self._seen: set[tuple[str, int]] = set()

    def require_rig_of(self, robot: Robot) -> None:
        if cause := difference(rig_of(self.robot), rig_of(robot)):
            raise InputError(f"recorded with another sensor rig: {cause}")

    def add_run(self, entries: Iterable[Snapshot | Step]) -> None:
        """One of our own logs. A cycle that is also in a clip counts once."""
        navigator, expected = self._navigator, None
        navigator.set_speed_limit(None)
        for entry in entries:
            changes = entry.standing if isinstance(entry, Snapshot) else entry.cycle.changes
            if isinstance(entry, Snapshot):
                self.require_rig_of(journal.robot_of(entry.setup))
            for change in changes:
                if isinstance(change, SetRobot):
                    self.require_rig_of(journal.robot_of(change))
                elif isinstance(change, Reset | SetSpeedLimit):
                    journal.give(navigator, change)
            if isinstance(entry, Snapshot) or (entry.run, entry.number) in self._seen:
                continue
            if entry.number != expected:
                navigator.reset()  # The pose may have jumped in what is missing.
            self._seen.add((entry.run, entry.number))
            expected = entry.number + 1
            if entry.outcome is not None:
                self._move_to(entry.cycle.pose.numpy())
                journal.apply(navigator, replace(entry.cycle, changes=()))

    def add_frames(self, frames: Iterable[Frame | None]) -> None:
        """A recording from another program."""

        def followed() -> Iterator[Frame | None]:
            for frame in frames:
                if frame is not None:
                    self._move_to(frame.odom_from_body)
                yield frame

        self._navigator.reset()
        self._navigator.set_speed_limit(None)
        remap(self._navigator, followed())

    def _move_to(self, pose: Doubles) -> None:
        self._here_m = float(pose[0, 3]), float(pose[1, 3])

    def _hear(self, index: float, scores: Floats) -> None:
        moved = math.dist(self._here_m, self._kept_m) >= APART_M
        if moved and index <= self.before.limit and np.isfinite(scores).any():
            self._kept_m = self._here_m
            self.scores[stratum_of(index)].append(scores)


def recalibrate(
    before: Calibration, scores: list[list[Floats]]
) -> tuple[Calibration, list[Finding]]:
    """Widen each stratum that the ranges fall outside of too often.

    None is narrowed: what dust hid from the predictor may have stayed hidden from the map, so these
    scores can prove an envelope too tight but never wide enough. Whole trajectories are seldom
    measured, so their quantile widens in proportion.
    """
    findings = [
        _finding(name, places, quantile, before.alpha)
        for name, places, quantile in zip(STRATA, scores, before.per_query, strict=False)
    ]
    if all(finding.needed is None for finding in findings):
        most = max(finding.places for finding in findings)
        raise InputError(
            f"too little driving to calibrate on: ranges were checked from {most} places in the "
            f"fullest stratum, and {FEWEST_PLACES} are needed; record at least a minute on the move"
        )
    widenings = np.array([finding.widening for finding in findings])
    after = replace(
        before,
        per_query=tuple((widenings * before.per_query).tolist()),
        per_trajectory=tuple((widenings * before.per_trajectory).tolist()),
    )
    return after, findings


def _finding(stratum: str, places: list[Floats], quantile: float, alpha: float) -> Finding:
    if not places:
        return Finding(stratum, 0, 0, None, None, 1.0)
    known = np.concatenate([scores[np.isfinite(scores)] for scores in places])
    needed = conformal_quantile(known, alpha) / quantile if len(places) >= FEWEST_PLACES else None
    coverage = float((known <= quantile).mean())
    return Finding(stratum, len(places), len(known), coverage, needed, max(needed or 1.0, 1.0))
