"""Judges the true outline against the true scene. Shares nothing with the planner's checks."""

import math
from typing import Literal, NamedTuple

import numpy as np
import shapely

from fleetfoot.arrays import Doubles, Floats
from fleetfoot.jit import inline, kernel
from fleetfoot.robot.descriptor import Descriptor
from fleetfoot_tools.sim.world import (
    BOTTOM,
    COS,
    GRADE,
    HALF_LENGTH,
    HALF_WIDTH,
    OBJECT,
    ROLE,
    ROUND,
    SIN,
    STAIR,
    TOP,
    Placement,
    Surroundings,
    World,
    X,
    Y,
)

Mishap = Literal["contact", "fall", "steep"]
CLEARANCE_CAP_M = 2.0
_PROBE_SPACING_M = 0.02
_SHAFT_DEPTH_M = 100.0


class Stance(NamedTuple):
    """How the body stands at one placement."""

    mishap: Mishap | None
    clearance_m: float
    """To the nearest object that this body could hit, up to `CLEARANCE_CAP_M`."""
    ground_m: float
    grade_forward: float
    grade_left: float
    slope_deg: float
    """Of the surface under the body's origin."""


@inline
def _local(solids: Floats, i: int, x: float, y: float) -> tuple[float, float]:
    dx, dy = x - solids[i, X], y - solids[i, Y]
    return solids[i, COS] * dx + solids[i, SIN] * dy, solids[i, COS] * dy - solids[i, SIN] * dx


@kernel
def surface(ground: Floats, pits: Floats, x: float, y: float) -> tuple[float, int]:
    """The height of the highest of these solids at a point, and its row or -1 for the floor."""
    height, row = 0.0, -1
    for p in range(len(pits)):
        if pits[p, 0] < x < pits[p, 1] and pits[p, 2] < y < pits[p, 3]:
            height = -min(pits[p, 4], _SHAFT_DEPTH_M)
    for i in range(len(ground)):
        u, v = _local(ground, i, x, y)
        # The excess closes the seam that rounding leaves between neighbours.
        length, width = ground[i, HALF_LENGTH] + 1e-4, ground[i, HALF_WIDTH] + 1e-4
        if abs(u) <= length and abs(v) <= width:
            top = ground[i, TOP] + ground[i, GRADE] * u
            if top > height and not (ground[i, ROUND] and math.hypot(u, v) > length):
                height, row = top, i
    return height, row


@inline
def _to_segment(x: float, y: float, ax: float, ay: float, bx: float, by: float) -> float:
    ex, ey = bx - ax, by - ay
    along = min(max(((x - ax) * ex + (y - ay) * ey) / (ex * ex + ey * ey + 1e-18), 0.0), 1.0)
    return math.sqrt((x - ax - along * ex) ** 2 + (y - ay - along * ey) ** 2)


@inline
def _gap(solids: Floats, i: int, outline: Doubles) -> float:
    """The distance from a closed outline (2, n), in the world, to a solid seen from above."""
    length, width = solids[i, HALF_LENGTH], solids[i, HALF_WIDTH]
    gap, encloses = np.inf, False
    for k in range(outline.shape[1] - 1):
        ax, ay = _local(solids, i, outline[0, k], outline[1, k])
        bx, by = _local(solids, i, outline[0, k + 1], outline[1, k + 1])
        cross = ax * by - ay * bx
        if (ay > 0) != (by > 0) and (cross > 0) == (by > ay):
            encloses = not encloses
        if solids[i, ROUND]:
            gap = min(gap, _to_segment(0.0, 0.0, ax, ay, bx, by) - length)
            continue
        apart = (
            min(ax, bx) > length
            or max(ax, bx) < -length
            or min(ay, by) > width
            or max(ay, by) < -width
            or abs(cross) > length * abs(by - ay) + width * abs(bx - ax)
        )
        if not apart:
            return 0.0
        gap = min(gap, math.sqrt(max(abs(ax) - length, 0) ** 2 + max(abs(ay) - width, 0) ** 2))
        for u, v in ((length, width), (length, -width), (-length, width), (-length, -width)):
            gap = min(gap, _to_segment(u, v, ax, ay, bx, by))
    return 0.0 if encloses else max(gap, 0.0)


@kernel
def _clearance(
    objects: Floats,
    terrain: Floats,
    footprint: Doubles,
    placement: Placement,
    radius_m: float,
    band_m: tuple[float, float],
) -> float:
    x, y, yaw = placement
    outline = np.empty_like(footprint)
    outline[0] = x + math.cos(yaw) * footprint[0] - math.sin(yaw) * footprint[1]
    outline[1] = y + math.sin(yaw) * footprint[0] + math.cos(yaw) * footprint[1]
    no_pits = np.empty((0, 5), np.float32)
    least = CLEARANCE_CAP_M
    for i in range(len(objects)):
        u, v = _local(objects, i, x, y)
        du = min(max(u, -objects[i, HALF_LENGTH]), objects[i, HALF_LENGTH]) - u
        dv = min(max(v, -objects[i, HALF_WIDTH]), objects[i, HALF_WIDTH]) - v
        if du * du + dv * dv > (least + radius_m) ** 2:
            continue
        cos, sin = objects[i, COS], objects[i, SIN]
        foot = surface(terrain, no_pits, x + cos * du - sin * dv, y + sin * du + cos * dv)[0]
        if objects[i, TOP] > foot + band_m[0] and objects[i, BOTTOM] < foot + band_m[1]:
            least = min(least, _gap(objects, i, outline))
    return least


@kernel
def _probe(ground: Floats, pits: Floats, probes: Doubles, placement: Placement) -> Doubles:
    x, y, yaw = placement
    cos, sin = math.cos(yaw), math.sin(yaw)
    heights = np.empty(len(probes))
    for k in range(len(probes)):
        u, v = probes[k, 0], probes[k, 1]
        heights[k] = surface(ground, pits, x + cos * u - sin * v, y + sin * u + cos * v)[0]
    return heights


class Judge:
    """Says how one body stands in one world.

    Objects are measured exactly. The ground is probed round the outline: an edge higher than
    `step` that passes under any part of it is a contact going up, and a fall going down.
    """

    def __init__(self, descriptor: Descriptor, world: World) -> None:
        self._world, self._limits = world, descriptor.limits
        ring = shapely.LinearRing(descriptor.body.footprint)
        self._footprint = np.ascontiguousarray(shapely.get_coordinates(ring).T)
        self._radius_m = float(np.hypot(*self._footprint).max())
        self._probes = shapely.get_coordinates(shapely.segmentize(ring, _PROBE_SPACING_M))
        self._fit = np.linalg.pinv(np.column_stack([np.ones(len(self._probes)), self._probes]))
        self._band_m = (descriptor.limits.step + 1e-6, float(descriptor.top_m))

        fixed = world.fixed
        is_object = fixed[:, ROLE] == OBJECT
        self._terrain, objects = fixed[~is_object], fixed[is_object]
        highest_m = self._terrain[:, TOP].max(initial=0.0) * 2 + self._band_m[0]
        low = objects[objects[:, TOP] <= highest_m]
        feet = [surface(self._terrain, world.pits[:0], x, y)[0] for x, y in low[:, :2].tolist()]
        self._ground = np.concatenate([self._terrain, low[low[:, TOP] - feet <= self._band_m[0]]])
        self._objects = Surroundings(objects, self._radius_m + CLEARANCE_CAP_M)

    def stance(self, placement: Placement, t_s: float = 0.0) -> Stance:
        objects = self._world.solids_at(t_s, self._objects.around(*placement[:2]), people=False)
        clearance_m = _clearance(
            objects, self._terrain, self._footprint, placement, self._radius_m, self._band_m
        )
        mishap: Mishap | None = "contact" if clearance_m <= 0 else None
        ground, pits = self._ground, self._world.pits
        if not len(ground) and not len(pits):
            return Stance(mishap, clearance_m, 0.0, 0.0, 0.0, 0.0)

        under_m, row = surface(ground, pits, *placement[:2])
        slope_deg = math.degrees(math.atan(abs(ground[row, GRADE]))) if row >= 0 else 0.0
        heights = _probe(ground, pits, self._probes, placement)
        jumps = np.abs(heights[1:] - heights[:-1])
        worst = int(jumps.argmax())
        if jumps[worst] > self._band_m[0] + _PROBE_SPACING_M * math.tan(math.radians(slope_deg)):
            edge = "contact" if heights[worst : worst + 2].mean() > under_m else "fall"
            return Stance(mishap or edge, 0.0, under_m, 0.0, 0.0, slope_deg)  # type: ignore[arg-type]
        on_stairs = row >= 0 and ground[row, ROLE] == STAIR
        if slope_deg > self._limits.slope_deg + 1e-3 or (on_stairs and not self._limits.stairs):
            mishap = mishap or "steep"
        height_m, forward, left = (self._fit @ heights).tolist()
        return Stance(mishap, clearance_m, height_m, forward, left, slope_deg)
