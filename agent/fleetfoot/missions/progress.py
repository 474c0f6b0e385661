"""How far a run has got, which is all that must outlive a restart, and how far is left."""

import math
from itertools import accumulate, pairwise

import msgspec

from fleetfoot.missions.mission import Mission, Stop, length_m
from fleetfoot.missions.report import StopReport
from fleetfoot.missions.way import DETOUR, Point, spots_along

FORMAT = 1
_CLOSED_M = 1.0


class Progress(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    name: str
    mission: Mission
    home: Point
    lap: int = 1
    index: int = 0
    """The stop that the robot is bound for, or dwells at if it has its report."""
    stops: list[StopReport] = []
    elapsed_s: float = 0.0
    """Into the lap, with pauses left out."""
    distance_m: float = 0.0
    dwell_until_s: float = 0.0
    trail: list[Point] = []


class Course:
    """Estimates of a mission's lengths."""

    def __init__(self, mission: Mission, home: Point) -> None:
        self._stops = stops = mission.stops
        legs_m = [_leg_m(before.position, stop) for before, stop in pairwise(stops)]
        self._beyond_m = list(accumulate(reversed(legs_m), initial=0.0))[::-1]
        gap_m = math.dist(stops[-1].position, home)
        self._closed = gap_m <= _CLOSED_M
        self._return_m = DETOUR * gap_m
        self.dwell_s = sum(map(mission.dwell_s, range(len(stops))))

    def lap_m(self, start: Point) -> float:
        """From `start` through every stop, and home."""
        return _leg_m(start, self._stops[0]) + self._beyond_m[0] + self._return_m

    def onward_m(self, here: Point, ahead: list[Point], index: int) -> float:
        """Home by the rest of this leg and the later stops. Infinite unless they end there."""
        if not self._closed:
            return math.inf
        return _along_m(here, ahead) + self._beyond_m[index]

    def beyond(self, index: int) -> list[Point]:
        return [spot for stop in self._stops[index + 1 :] for spot in spots_to(stop)]


def spots_to(stop: Stop) -> list[Point]:
    return spots_along([*stop.path, stop.position])


def _leg_m(start: Point, stop: Stop) -> float:
    return _along_m(start, [*stop.path, stop.position])


def _along_m(start: Point, points: list[Point]) -> float:
    return DETOUR * math.dist(start, points[0]) + length_m(points)
