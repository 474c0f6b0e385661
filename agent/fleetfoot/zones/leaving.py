"""The shortest way out of keep-out zones, for a body that finds itself in one."""

import math
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
import shapely

from fleetfoot.arrays import Doubles, Records

EXIT_MPS = 0.2
CLEAR_M = 0.08
"""A body has left once it is this far out."""
_CANDIDATES = 12
_DEEPER_M = 0.03
_FURTHER_M = 3.0
"""When the shortest way is shut, another may be longer by this much."""


def way_out(
    zones: Sequence[Doubles], body: shapely.Polygon, is_open: Callable[[Doubles], bool]
) -> Doubles | None:
    """The least shift that takes `body` clear, never deeper, along which `is_open` holds.

    `zones` are their corners. `is_open` is given (n, 2) shifts on the way.
    """
    hull = shapely.get_coordinates(body.convex_hull.simplify(0.01))
    overlapping = []  # The shifts at which the body would touch a zone.
    for corners in zones:
        edges = np.stack([corners, np.roll(corners, 1, axis=0)], axis=1)
        swept = (edges[:, :, None] - hull).reshape(len(edges), -1, 2)
        overlapping += [shapely.Polygon(corners - hull[0])]
        overlapping += list(shapely.convex_hull(shapely.multipoints(swept)))
    rim = shapely.union_all(overlapping).buffer(CLEAR_M + 0.04, quad_segs=1).boundary
    rings = [shapely.get_coordinates(ring) for ring in shapely.get_parts(rim)]
    starts = np.concatenate([ring[:-1] for ring in rings])
    runs = np.concatenate([np.diff(ring, axis=0) for ring in rings])
    along = (-(starts * runs).sum(axis=1) / ((runs**2).sum(axis=1) + 1e-12)).clip(0, 1)
    shifts = starts + along[:, None] * runs
    lengths_m = np.hypot(*shifts.T)
    for i in np.argsort(lengths_m)[:_CANDIDATES]:
        if lengths_m[i] > lengths_m.min() + _FURTHER_M:
            break
        steps = np.linspace(0, 1, min(int(lengths_m[i] / 0.1) + 2, 100))[1:, None] * shifts[i]
        # Past a thin zone's middle the far side is nearer, and a wall of glass lies between.
        deepest_m = shapely.distance(rim, shapely.points(steps)).max()
        if deepest_m <= lengths_m.min() + _DEEPER_M and is_open(steps):
            return cast(Doubles, shifts[i])
    return None


def exit_twist(bearing_rad: float, model: Records, radius_m: float) -> Doubles:
    """How a base makes for a bearing from its nose, turning as little as it can."""
    forward, lateral, yaw = model
    speed_mps = max(EXIT_MPS, float(forward["dead"]))
    cos, sin = math.cos(bearing_rad), math.sin(bearing_rad)
    backward = cos < -0.2
    if backward and forward["lowest"] == 0:
        return np.array([0.0, 0.0, math.copysign(max(0.4, float(yaw["dead"])), sin)])
    if lateral["highest"] > 0:
        return np.array([cos * speed_mps, sin * speed_mps, 0.0])
    # A wide arc, since the other end of the body swings deeper in.
    sign, most_rps = -1 if backward else 1, max(speed_mps / (3 * radius_m), float(yaw["dead"]))
    turn_rps = min(max(math.atan2(sign * sin, sign * cos), -most_rps), most_rps)
    return np.array([sign * speed_mps, 0.0, turn_rps])
