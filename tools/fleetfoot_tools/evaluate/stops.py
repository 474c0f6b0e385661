"""Chooses the stops of a round by geometry alone. No result may change the rule."""

import math
from dataclasses import dataclass

import numpy as np
import shapely

from fleetfoot.robot.descriptor import Descriptor
from fleetfoot_tools.evaluate.routes import Cell, drivable, search, trace_back
from fleetfoot_tools.evaluate.trips import SPARE_M, TURNING_SPARE_M, Floor, beside
from fleetfoot_tools.sim.world import Placement, Point

STOPS = 8
LEG_M = (4.0, 10.0)
_APART_M = 2.0
"""Between any two stops."""
_STARTS, _TRIES = 40, 6


@dataclass(frozen=True)
class Leg:
    path: list[Point]
    stop: Placement

    @property
    def length_m(self) -> float:
        return shapely.LineString(self.path).length


def choose_round(
    floor: Floor, descriptor: Descriptor, rng: np.random.Generator
) -> tuple[Placement, list[Leg]] | None:
    """A start, and legs that this body can drive with room to spare. None if none was found."""
    ring = shapely.segmentize(shapely.LinearRing(descriptor.body.footprint), floor.cell_m)
    outline = shapely.get_coordinates(ring) / floor.cell_m
    radius, half_width = np.hypot(*outline.T).max(), np.ptp(outline[:, 1]) / 2
    least, most, spare, apart = (m / floor.cell_m for m in (*LEG_M, SPARE_M, _APART_M))
    ends = floor.indoors & (floor.room >= radius + TURNING_SPARE_M / floor.cell_m)
    roomy = floor.room >= half_width + spare

    def leg_from(visited: list[Cell]) -> tuple[Cell, list[Point]] | None:
        here = visited[-1]
        lengths, moves = search(roomy, here, (-1, -1), most)
        goals = np.argwhere(ends & (lengths >= least) & (lengths <= most))
        goals = goals[np.linalg.norm(goals[:, None] - np.array(visited), axis=2).min(1) >= apart]
        for x, y in rng.choice(goals, min(len(goals), _TRIES), replace=False).tolist():
            route = trace_back(moves, here, (x, y))
            if drivable(floor.room, beside(floor, route), outline, spare, here, (x, y)):
                return (x, y), [floor.to_world(cell) for cell in route.tolist()]
        return None

    starts = np.flatnonzero(ends)
    for _ in range(_STARTS if len(starts) else 0):
        visited, legs = [divmod(int(rng.choice(starts)), ends.shape[1])], list[Leg]()
        while len(legs) < STOPS and (found := leg_from(visited)):
            visited.append(found[0])
            legs.append(Leg(found[1], (*found[1][-1], rng.uniform(-math.pi, math.pi))))
        if len(legs) == STOPS:
            return (*legs[0].path[0], rng.uniform(-math.pi, math.pi)), legs
    return None
