"""Paths as the goals to pass along them, and the trail that a robot leaves."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import pairwise

import shapely

Point = tuple[float, float]

PASSED_M = 0.6
"""The next goal is set this early, so that the robot does not brake for each."""
_SPACING_M = 2.0
_STRAY_M = 0.15
_CRUMB_M = 0.25
_GAP_M = 1.0
DETOUR = 1.4
"""Where no path is known, the way is taken to be this much longer than a straight line."""


def simplified(path: Sequence[Point], stray_m: float) -> list[Point]:
    if len(path) < 3:
        return list(path)
    line = shapely.LineString(path).simplify(stray_m, preserve_topology=False)
    return [(x, y) for x, y in shapely.get_coordinates(line).tolist()]


def spots_along(path: Sequence[Point]) -> list[Point]:
    """Its corners, and enough between them to keep a robot near it. The last is its end."""
    if len(set(corners := simplified(path, _STRAY_M))) < 2:
        return corners[-1:]
    spots = shapely.get_coordinates(shapely.LineString(corners).segmentize(_SPACING_M))
    return [(x, y) for x, y in spots.tolist()]


class Way:
    def __init__(self, spots: Sequence[Point] = (), taken_m: float = 1.5) -> None:
        """The last spot is no waypoint. One that is blocked within `taken_m` is given up."""
        self._taken_m = taken_m
        self.ahead = deque(spots[:-1])

    @property
    def next(self) -> Point | None:
        return self.ahead[0] if self.ahead else None

    def advance(self, here: Point, state: str = "driving") -> None:
        """Drop what is passed, and a waypoint that the planner's `state` shows to be occupied."""
        reach_m = {"unreachable": math.inf, "blocked": self._taken_m}.get(state, PASSED_M)
        while self.ahead and math.dist(here, self.ahead[0]) < reach_m:
            self.ahead.popleft()
            reach_m = PASSED_M

    def rejoin(self, here: Point, spots: int) -> None:
        """Skip ahead to the nearest of the next few, for a robot that was moved by hand."""
        near = [math.dist(here, spot) for spot in list(self.ahead)[:spots]]
        for _ in range(next((i for i, far_m in enumerate(near) if far_m < min(near) + 0.3), 0)):
            self.ahead.popleft()


class Trail:
    """Where the robot has driven, with its loops cut out: a way back that is known to be there."""

    def __init__(self, points: Iterable[Point] = ()) -> None:
        self.points: list[Point] = []
        self._along_m: list[float] = []
        self._index: dict[tuple[int, int], int] = {}
        for point in points:
            self.add(point)

    @property
    def length_m(self) -> float:
        return self._along_m[-1] if self._along_m else 0.0

    def add(self, point: Point) -> None:
        # Cells are narrower than any robot, so a cut never leads through a wall.
        if (earlier := self._index.get(_cell(point))) is not None:
            for dropped in self.points[earlier + 1 :]:
                del self._index[_cell(dropped)]
            del self.points[earlier + 1 :], self._along_m[earlier + 1 :]
            return
        step_m = math.dist(point, self.points[-1]) if self.points else 0.0
        self._along_m.append(self.length_m + step_m * (DETOUR if step_m > _GAP_M else 1.0))
        self._index[_cell(point)] = len(self.points)
        self.points.append(point)

    def way_back(self, to_index: int = 0) -> list[Point]:
        """Spots, with none inside a gap in the trail, since a straight line may cross walls."""
        back = self.points[to_index:][::-1]
        gaps = [i + 1 for i, step in enumerate(pairwise(back)) if math.dist(*step) > _GAP_M]
        pieces = (back[start:end] for start, end in pairwise([0, *gaps, len(back)]))
        return [spot for piece in pieces for spot in spots_along(piece)]


def _cell(point: Point) -> tuple[int, int]:
    return math.floor(point[0] / _CRUMB_M), math.floor(point[1] / _CRUMB_M)
