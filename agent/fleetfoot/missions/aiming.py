"""From a place on the site to a goal in the odometry frame that follows each correction."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from fleetfoot.site.fix import Fix
from fleetfoot.site.planar import apart, compose, inverse

if TYPE_CHECKING:
    from fleetfoot.navigator import Navigator

YAW_TOLERANCE_RAD = math.radians(5)
_LEAST_SHIFT_M, _LEAST_TURN_RAD = 0.01, 0.005
_FAR_SHARE = 0.02
"""A distant goal is moved only once it is out by this share of its distance."""


@dataclass(frozen=True, eq=False)
class Target:
    """In the site frame. Another object is another goal, even at the same place."""

    x_m: float
    y_m: float
    yaw_rad: float | None
    tolerance_m: float
    yaw_tolerance_rad: float = YAW_TOLERANCE_RAD


class Aim(NamedTuple):
    """Where a target now is in the odometry frame."""

    target: Target
    x_m: float
    y_m: float
    yaw_rad: float | None


def aim(target: Target | None, fix: Fix, before: Aim | None) -> Aim | None:
    """`before` itself, unless the target is new or has moved enough to matter."""
    if target is None or not fix.usable or fix.site_from_odom is None or fix.pose is None:
        return None
    place = target.x_m, target.y_m, target.yaw_rad or 0.0
    now = compose(inverse(fix.site_from_odom), place)
    if before is not None and before.target is target:
        old_yaw_rad = now[2] if before.yaw_rad is None else before.yaw_rad
        shift_m, turn_rad = apart(now, (before.x_m, before.y_m, old_yaw_rad))
        slack = _FAR_SHARE * apart(place, fix.pose)[0]
        if shift_m < max(_LEAST_SHIFT_M, slack) and turn_rad < max(_LEAST_TURN_RAD, slack):
            return before
    return Aim(target, now[0], now[1], None if target.yaw_rad is None else now[2])


class Helm:
    """Keeps a Navigator aimed, in a loop of your own. The agent does this through its journal."""

    def __init__(self, navigator: Navigator) -> None:
        self._navigator = navigator
        self._aim: Aim | None = None

    def steer(self, target: Target | None, fix: Fix, speed_mps: float | None = None) -> None:
        navigator, before = self._navigator, self._aim
        self._aim = now = aim(target, fix, before)
        navigator.set_speed_limit(speed_mps)
        if now is before:
            return
        if now is not None and before is not None and now.target is before.target:
            navigator.move_goal(now.x_m, now.y_m, now.yaw_rad)
            return
        navigator.cancel()
        if now is not None:
            limits = now.target.tolerance_m, now.target.yaw_tolerance_rad
            navigator.set_goal(now.x_m, now.y_m, now.yaw_rad, *limits)
