"""The twist that follows a path, within the body's limits."""

import math

import numpy as np

from fleetfoot.arrays import Doubles, Records
from fleetfoot.geometry import wrapped
from fleetfoot.planning.dynamics import PLANNED_BRAKING
from fleetfoot.planning.goal import Goal, Pose2
from fleetfoot.planning.model import stopping_speed_mps
from fleetfoot.planning.situation import Situation
from fleetfoot.robot.derived import Shape

_CRAWL_MPS = 0.2
_NEAR_GOAL_M = 0.45
"""From here in, the body moves straight to the goal if it can, rather than turning to face it."""


def foreseen(now: Situation) -> Pose2:
    """Where the body will be when a new command has taken hold, in the odometry frame."""
    lag_s = now.model["delay_s"] + now.model["response_s"]
    (x_m, y_m, yaw_rad), (ahead_m, left_m, turn_rad) = now.pose, (now.twist * lag_s).tolist()
    cos, sin = math.cos(yaw_rad + turn_rad / 2), math.sin(yaw_rad + turn_rad / 2)
    return (
        x_m + cos * ahead_m - sin * left_m,
        y_m + sin * ahead_m + cos * left_m,
        yaw_rad + turn_rad,
    )


def turn_rps(model: Records, error_rad: float) -> float:
    yaw, size_rad = model[2], abs(error_rad)
    rate_rps = min(3 * size_rad, math.sqrt(float(yaw["brake"]) * size_rad)) / float(yaw["gain"])
    return math.copysign(min(rate_rps, float(yaw["highest"])), error_rad)


def follow(
    path_m: Doubles, spare_m: Doubles, goal: Goal, now: Situation, shape: Shape
) -> tuple[Doubles, float]:
    """Pure pursuit that slows for bends, tight places and the goal. Also gives the heading wanted.

    `spare_m` is the room beside the body at each point of the path.
    """
    model, (x_m, y_m, yaw_rad) = now.model, foreseen(now)
    cos, sin = math.cos(yaw_rad), math.sin(yaw_rad)
    local_m = (path_m - (x_m, y_m)) @ ((cos, -sin), (sin, cos))
    along_m = np.append(0, np.hypot(*np.diff(local_m, axis=0).T).cumsum())
    nearest = int(np.hypot(*local_m[: len(local_m) // 2].T).argmin())
    along_m -= along_m[nearest]
    left_m = float(along_m[-1] + math.dist(path_m[-1], (goal.x_m, goal.y_m)))
    if max(left_m, math.hypot(*local_m[-1])) < _NEAR_GOAL_M:
        return _close_in(goal, now, local_m[-1], yaw_rad)

    speed_mps = abs(float(now.twist[0]))
    soon = (along_m >= 0) & (along_m <= shape.radius_m + 0.3 + 0.5 * speed_mps)
    room_m = max(float(spare_m[soon].min()), 0.0)
    # In a tight place it is the nose that must be aimed, and lined up before moving.
    reach_m = max(0.45 + 0.3 * speed_mps, 1.1 * shape.radius_m - room_m)
    aim_m, beyond_m = (
        [np.interp(distance_m, along_m, axis) for axis in local_m.T]
        for distance_m in (reach_m, 2 * reach_m)
    )
    error_rad = math.atan2(aim_m[1], aim_m[0])
    bend_rad = abs(wrapped(math.atan2(beyond_m[1], beyond_m[0]) - error_rad))
    approach_mps = stopping_speed_mps(model, left_m, 0.9 * PLANNED_BRAKING)
    forward_mps = min(
        float(model[0]["highest"]),
        0.3 + 3.5 * room_m,
        max(approach_mps, _CRAWL_MPS),
        max(0.35 * float(model[2]["highest"]) * reach_m / max(bend_rad, 0.01), 0.3),
    )
    forward_mps *= max(1 - (error_rad / min(0.25 + 2 * room_m, 0.9)) ** 2, 0.0)
    aside_m = float(np.interp(0.15, along_m, local_m[:, 1]))
    lateral_mps = 2 * aside_m if room_m < 0.25 and abs(error_rad) < 0.8 else 0.0
    return np.array([forward_mps, lateral_mps, turn_rps(model, error_rad)]), yaw_rad + error_rad


def _close_in(goal: Goal, now: Situation, goal_m: Doubles, yaw_rad: float) -> tuple[Doubles, float]:
    """`goal_m` is in the frame of the foreseen pose, whose heading is `yaw_rad`."""
    model, distance_m = now.model, math.hypot(*goal_m)
    there = distance_m < goal.tolerance_m * (0.4 if math.hypot(*now.twist[:2]) > 0.05 else 0.8)
    speed_mps = max(min(1.5 * distance_m, 0.4), 1.1 * float(model[0]["dead"]), 0.05)
    sidesteps = model[1]["highest"] > 0
    if there or sidesteps:
        error_rad = 0.0 if goal.yaw_rad is None else wrapped(goal.yaw_rad - yaw_rad)
        vx, vy = goal_m * (0.0 if there else speed_mps / distance_m)
        if not there and vx < 0 and model[0]["lowest"] == 0:
            error_rad = math.atan2(goal_m[1], goal_m[0])
    else:
        way = -1 if goal_m[0] < 0 and model[0]["lowest"] < 0 else 1
        error_rad = math.atan2(way * goal_m[1], way * goal_m[0])
        vx, vy = way * speed_mps * (abs(error_rad) < 0.4), 0.0
    rate_rps = turn_rps(model, error_rad)
    if abs(error_rad) > 0.4 * goal.yaw_tolerance_rad:
        rate_rps = math.copysign(max(abs(rate_rps), float(model[2]["dead"])), error_rad)
    return np.array([vx, vy, rate_rps]), yaw_rad + error_rad
