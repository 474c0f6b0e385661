"""Which robots stand near each other. Time is an argument, with no I/O."""

import itertools
import math

from msgspec.structs import replace

from fleetfoot.fleet.messages import Neighbour, Place

REACH_M = 12.0
MAX_NEIGHBOURS = 8
MAX_AGE_S = 3.0

Square = tuple[str, int, int]


class Neighbourhood:
    """Robots are filed by square, so that a heartbeat's cost does not grow with the whole fleet."""

    def __init__(self) -> None:
        self._squares: dict[Square, dict[str, tuple[Place, float]]] = {}
        self._filed: dict[str, Square] = {}

    def meet(self, robot: str, place: Place | None, now_s: float) -> tuple[Neighbour, ...]:
        """Note where a robot is, and return the others within reach, nearest first."""
        if square := self._filed.pop(robot, None):
            del self._squares[square][robot]
            if not self._squares[square]:
                del self._squares[square]
        if place is None:
            return ()
        here = place.pose[:2]
        site, ix, iy = square = place.site, int(here[0] // REACH_M), int(here[1] // REACH_M)
        near = sorted(
            (apart_m, other, there, heard_s)
            for dx, dy in itertools.product((-1, 0, 1), repeat=2)
            for other, (there, heard_s) in self._squares.get((site, ix + dx, iy + dy), {}).items()
            if (apart_m := math.dist(here, there.pose[:2])) <= REACH_M
            and there.age_s + now_s - heard_s <= MAX_AGE_S
        )
        self._filed[robot] = square
        self._squares.setdefault(square, {})[robot] = place, now_s
        return tuple(
            Neighbour(other, aged(there, now_s - heard_s))
            for _, other, there, heard_s in near[:MAX_NEIGHBOURS]
        )


def aged(place: Place, by_s: float) -> Place:
    return replace(place, age_s=place.age_s + max(0.0, by_s))
