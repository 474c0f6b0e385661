"""Slowing for corners and doorways from which someone may step out."""

import math

import numpy as np

from fleetfoot.arrays import Doubles, Floats
from fleetfoot.movers.sightings import SECTORS
from fleetfoot.robot.derived import Robot

_WALKER_MPS = 1.3
_NOTICING_S = 0.35
_LEAST_MPS = 0.45
"""No speed is safe from someone who is hidden at arm's length, and doors must still be passed."""
_OPENING_M = 0.6
_HIDES_M = 0.6
"""The least width that hides a person, with the border that a view leaves round things."""
_NEXT = np.roll(np.arange(SECTORS), -1)


def blind_corner_m(view: Floats, reach_m: Doubles, bearings_rad: Doubles) -> float:
    """The distance to the nearest edge ahead behind which a person could be. Else infinite.

    `view` is how far space is open in each sector, `reach_m` how far the rig can see there, and
    `bearings_rad` are from the nose.
    """
    jumps_m, near_m = view[_NEXT] - view, np.minimum(view, view[_NEXT]) + 0.2
    edges = (np.abs(jumps_m) > _OPENING_M + 0.08 * near_m**2) & (np.cos(bearings_rad) > 0)
    edges &= near_m < np.minimum(reach_m, reach_m[_NEXT])
    nearest_m = math.inf
    for sector in np.flatnonzero(edges).tolist():
        range_m = float(near_m[sector])
        across = math.copysign(min(_HIDES_M / range_m, 1.2) * SECTORS / math.tau, -jumps_m[sector])
        if view[(sector + round(across)) % SECTORS] < range_m + _OPENING_M:
            nearest_m = min(nearest_m, range_m)
    return nearest_m


def corner_speed_mps(robot: Robot, distance_m: float) -> float:
    """The speed from which the body is at rest before a walker from so far off could meet it."""
    motion = robot.motion
    lag_s, brake = _NOTICING_S + motion.latency_s + motion.response_s, motion.brake_mps2
    # Solves walker * (lag + v / brake) + v * lag + v² / (2 * brake) = distance.
    half = _WALKER_MPS + brake * lag_s
    speed_mps = math.sqrt(max(half**2 + 2 * brake * (distance_m - _WALKER_MPS * lag_s), 0)) - half
    return max(speed_mps, _LEAST_MPS, 1.5 * motion.dead_speed_mps)
