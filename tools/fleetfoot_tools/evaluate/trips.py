"""Chooses trips by geometry alone. No planner is run here, and no result may change the rule."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from scipy import ndimage

from fleetfoot.arrays import Flags, Floats, Ints
from fleetfoot.robot.descriptor import Descriptor
from fleetfoot.site.planar import compose
from fleetfoot_tools.evaluate.routes import (
    Cell,
    drivable,
    in_sight,
    search,
    taut_length,
    trace_back,
)
from fleetfoot_tools.sim.rosmap import FloorPlan
from fleetfoot_tools.sim.world import OBJECT, Pit, Placement, Point, Span, World

LENGTH_M = (6.0, 16.0)
DETOUR = 1.05
"""The least ratio of the shortest path to the straight line: more than stepping round a post."""
SPARE_M = 0.08
"""Beside the body, all along some route."""
TURNING_SPARE_M = 0.2
"""Round the body's turning circle, at the start and the goal."""
SQUEEZE_GAIN = 1.1
"""A trip is ambiguous if gaps with less to spare would shorten it by more than this factor."""
_CORRIDOR_M = 0.6
_STARTS, _GOALS_PER_START = 60, 8
_CELL_M = 0.05


@dataclass(frozen=True)
class Trip:
    start: Placement
    goal: Point
    shortest_m: float
    """For a disc as wide as the body, with nothing to spare."""


class Floor:
    """A plan with the fields that trips are chosen from."""

    def __init__(self, plan: FloorPlan) -> None:
        self.cell_m = plan.cell_m
        self.free: Flags = np.pad(plan.free, 2)
        self._first_centre = compose(plan.origin, (-1.5 * plan.cell_m, -1.5 * plan.cell_m, 0.0))

    @cached_property
    def room(self) -> Floats:
        """From each cell's centre to the nearest solid face, in cells."""
        room: Floats = (ndimage.distance_transform_edt(self.free) - 0.5).astype(np.float32)
        return room

    @cached_property
    def indoors(self) -> Flags:
        """Cells with something solid in all four directions, short of the image's edge."""
        solid = ~self.free[2:-2, 2:-2]
        walled = ~solid
        for axis in (0, 1):
            walled &= np.logical_or.accumulate(solid, axis)
            walled &= np.flip(np.logical_or.accumulate(np.flip(solid, axis), axis), axis)
        return np.pad(walled, 2)

    def to_world(self, cell: Cell) -> Point:
        return compose(self._first_centre, (cell[0] * self.cell_m, cell[1] * self.cell_m, 0.0))[:2]


def choose_trip(floor: Floor, descriptor: Descriptor, rng: np.random.Generator) -> Trip | None:
    """A trip that meets the rule in docs/evaluation.md, or None if none was found."""
    ring = shapely.segmentize(shapely.LinearRing(descriptor.body.footprint), floor.cell_m)
    outline = shapely.get_coordinates(ring) / floor.cell_m
    radius, half_width = np.hypot(*outline.T).max(), np.ptp(outline[:, 1]) / 2
    least, most, spare = (metres / floor.cell_m for metres in (*LENGTH_M, SPARE_M))
    ends = floor.indoors & (floor.room >= radius + TURNING_SPARE_M / floor.cell_m)
    roomy, tight = floor.room >= half_width + spare, floor.room >= half_width
    starts = np.flatnonzero(ends)
    for _ in range(_STARTS if len(starts) else 0):
        start = divmod(int(rng.choice(starts)), ends.shape[1])
        lengths, moves = search(roomy, start, (-1, -1), most)
        goals = np.flatnonzero(ends & (lengths >= least) & (lengths <= most))
        drawn = rng.choice(goals, min(len(goals), 200), replace=False).tolist()
        cells = (divmod(index, ends.shape[1]) for index in drawn)
        indirect = (goal for goal in cells if lengths[goal] >= DETOUR * math.dist(start, goal))
        hidden = [goal for goal in indirect if not in_sight(floor.free, start, goal)]
        for goal in hidden[:_GOALS_PER_START]:
            route = trace_back(moves, start, goal)
            squeezed = trace_back(search(tight, start, goal, math.inf)[1], start, goal)
            shortest = taut_length(tight, squeezed)
            if (
                shortest >= max(least, DETOUR * math.dist(start, goal))
                and taut_length(roomy, route) <= SQUEEZE_GAIN * shortest
                and drivable(floor.room, beside(floor, route), outline, spare, start, goal)
            ):
                placement = (*floor.to_world(start), rng.uniform(-math.pi, math.pi))
                return Trip(placement, floor.to_world(goal), shortest * floor.cell_m)
    return None


def beside(floor: Floor, route: Ints) -> Flags:
    near, reach = np.zeros_like(floor.free), round(_CORRIDOR_M / floor.cell_m)
    for x, y in route.tolist():
        near[max(x - reach, 0) : x + reach + 1, max(y - reach, 0) : y + reach + 1] = True
    return near & floor.free


def plan_of(world: World, descriptor: Descriptor, size_m: Span) -> FloorPlan:
    """Where this body can stand in a world that spans (0, 0) to `size_m`.

    An overhang counts as solid unless it leaves the body `SPARE_M` of headroom.
    """
    axes = (np.arange(-0.5, extent / _CELL_M + 1) * _CELL_M for extent in size_m)
    xs, ys = np.meshgrid(*axes, indexing="ij")
    ground, solid = np.zeros_like(xs), np.zeros(xs.shape, bool)
    limits, headroom_m = descriptor.limits, descriptor.top_m + SPARE_M
    for part in sorted(world.parts, key=lambda part: getattr(part, "role", None) == OBJECT):
        if isinstance(part, Pit):
            solid |= (part.x0 < xs) & (xs < part.x1) & (part.y0 < ys) & (ys < part.y1)
            continue
        u = part.cos * (xs - part.x) + part.sin * (ys - part.y)
        v = part.cos * (ys - part.y) - part.sin * (xs - part.x)
        # Half a cell more, so that nothing thin falls between the centres.
        length, width = part.half_length + _CELL_M / 2, part.half_width + _CELL_M / 2
        inside = u * u + v * v < length**2 if part.round else (abs(u) < length) & (abs(v) < width)
        if part.role == OBJECT:
            solid |= (
                inside & (part.top > ground + limits.step) & (part.bottom < ground + headroom_m)
            )
        else:
            ground = np.where(inside, np.maximum(ground, part.top + part.grade * u), ground)
            solid |= inside & (abs(part.grade) > math.tan(math.radians(limits.slope_deg)))
    solid |= ground - ndimage.minimum_filter(ground, 3) > limits.step
    return FloorPlan(~solid, _CELL_M, (-_CELL_M, -_CELL_M, 0.0))
