"""Corrections from the user's own localiser."""

import math

import numpy as np

from fleetfoot.site.estimate import Sighting
from fleetfoot.site.frame import SiteFrame
from fleetfoot.site.planar import Placement, apart, compose

SIGMA_M, SIGMA_RAD = 0.05, 0.02
"""The noise that is assumed of a localiser that states none."""
_ALIVE_S = 2.0
_SOONEST_S, _REPEAT_S = 0.04, 0.2
_FROZEN_M, _FROZEN_RAD = 1.0, 0.8
"""A working localiser revises its transform within so much motion."""
_SETTLING_S = 1.0


class OutsideLocaliser:
    def __init__(self, frame: SiteFrame) -> None:
        self._frame = frame
        self._heard_s = self._deaf_until_s = -math.inf
        self._transform: Placement | None = None
        self._revised_at: Placement | None = None
        """The odometry when the transform last changed. None once that is too far behind."""
        self._scatter = np.zeros(3)

    def alive(self, now_s: float) -> bool:
        return now_s - self._heard_s < _ALIVE_S

    def restart(self, t: float) -> None:
        """Odometry jumped: transforms already on their way are for the old frame."""
        self._revised_at, self._heard_s, self._deaf_until_s = None, -math.inf, t + _SETTLING_S

    def pose(self, t: float, pose: Placement, sigma_m: float, sigma_rad: float) -> bool:
        """Site from body at the capture time `t`. Returns whether it was used."""
        odom, newest, frame = self._frame.odom_at(t), self._frame.newest, self._frame
        if odom is None or newest is None:
            return False
        self._heard_s = newest[0]
        # A localiser that scatters more than it says is believed less.
        variance = np.maximum(np.square([sigma_m, sigma_m, sigma_rad]), self._scatter)
        sighting = Sighting(odom, pose, np.diag(1 / variance), math.sqrt(variance[:2].max()))
        if frame.estimate is not None:
            unexplained = (
                frame.estimate.offset(sighting) ** 2 - frame.estimate.covariance.diagonal()
            )
            self._scatter += 0.03 * (unexplained.clip(0, 6 * variance) - self._scatter)
        return frame.sight(sighting, "localiser")

    def transform(self, site_from_odom: Placement) -> None:
        """ROS's map to odom. It has no useful stamp: localisers post-date it, and repeat it."""
        if (newest := self._frame.newest) is None:
            return
        now_s, odom = newest
        revised = site_from_odom != self._transform
        if revised:
            self._transform = site_from_odom
            self._revised_at = odom if now_s >= self._deaf_until_s else None
        if self._revised_at is None:
            return
        moved_m, turned_rad = apart(odom, self._revised_at)
        if moved_m > _FROZEN_M or turned_rad > _FROZEN_RAD:
            self._revised_at = None
        elif now_s - self._heard_s >= (_SOONEST_S if revised else _REPEAT_S):
            self.pose(now_s, compose(site_from_odom, odom), SIGMA_M, SIGMA_RAD)
