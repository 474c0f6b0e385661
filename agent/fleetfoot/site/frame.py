"""The site frame: where odometry's origin lies on the site, and how sure that is.

Odometry is never altered. Corrections move only `site_from_odom`.
"""

import math
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass

import numpy as np

from fleetfoot.arrays import Doubles
from fleetfoot.site.estimate import Estimate, Sighting
from fleetfoot.site.fix import HOLD_M, Fix, Source
from fleetfoot.site.planar import Placement, apart, compose, difference

LATEST_S = 5.0
"""How long after its capture a correction can still be placed."""
_STEP_M, _STEP_RAD, _STEP_S = 0.05, 0.05, 0.5
_SURPRISING = 16.3
"""Chi-squared with three degrees of freedom exceeds this once in a thousand times."""
_CONFIRMATIONS, _CONFIRMING_S = 3, 0.5
_AGREEING_M, _AGREEING_RAD = 0.25, 0.1
_SLIP_M = 0.5
"""A scan that fits this near is believed at once: by a second one the walls may be out of reach."""


@dataclass
class _Rival:
    """A run of sightings that agree with each other and not with the estimate."""

    site_from_odom: Placement
    since_s: float
    count: int = 0
    offset_m: float = 0.0


class SiteFrame:
    def __init__(self) -> None:
        self.estimate: Estimate | None = None
        self.corrected_s = -math.inf
        self._times_s: deque[float] = deque()
        self._trail: deque[Placement] = deque()
        self._without = Fix()
        self._source: Source = ""
        self._floor_m = 0.0
        self._rival: _Rival | None = None

    @property
    def newest(self) -> tuple[float, Placement] | None:
        """The last odometry, and its time."""
        return (self._times_s[-1], self._trail[-1]) if self._trail else None

    @property
    def fix(self) -> Fix:
        if self.estimate is None:
            return self._without
        uncertainty_m = 2 * math.hypot(self.estimate.sigma_m, self._floor_m)
        noisy = self._floor_m > self.estimate.sigma_m
        why = "the localiser is too noisy" if noisy else "no correction has come"
        if self._rival is not None and self._rival.offset_m > uncertainty_m:
            uncertainty_m, why = self._rival.offset_m, "a jump is being confirmed"
        site_from_odom = self.estimate.site_from_odom
        x, y, yaw = compose(site_from_odom, self._trail[-1])
        place = site_from_odom, (x, y, math.remainder(yaw, math.tau)), uncertainty_m, self._source
        if uncertainty_m < HOLD_M:
            return Fix("fixed", "", *place)
        reason = f"the site position is uncertain by {uncertainty_m:.1f} m, over {HOLD_M}: {why}"
        return Fix("uncertain", reason, *place)

    def advance(self, t: float, odom: Placement) -> None:
        """Follow odometry. `t` must rise."""
        while self._trail and t - self._times_s[0] > LATEST_S:
            self._times_s.popleft()
            self._trail.popleft()
        self._times_s.append(t)
        self._trail.append(odom)
        if (estimate := self.estimate) is not None:
            moved_m, turned_rad = apart(odom, estimate.odom)
            if moved_m > _STEP_M or turned_rad > _STEP_RAD or t - estimate.t > _STEP_S:
                estimate.advance(t, odom)

    def odom_at(self, t: float) -> Placement | None:
        """None from before the trail's start. A moment after its end is taken as the end."""
        after = bisect_left(self._times_s, t)
        if after == len(self._trail):
            return self._trail[-1] if self._trail and t - self._times_s[-1] < 0.1 else None
        if after == 0:
            return self._trail[0] if t == self._times_s[0] else None
        share = (self._times_s[after] - t) / (self._times_s[after] - self._times_s[after - 1])
        x, y, yaw = self._trail[after]
        dx, dy, turn = difference(self._trail[after - 1], (x, y, yaw))
        return x + share * dx, y + share * dy, yaw + share * turn

    def place(self, odom: Placement, pose: Placement, covariance: Doubles, source: Source) -> None:
        """Start afresh from one pose. There must have been odometry."""
        now_s, newest = self._times_s[-1], self._trail[-1]
        self.estimate = Estimate(now_s, odom, pose, covariance)
        self.estimate.advance(now_s, newest)
        self._accepted(source, 0.0)

    def sight(self, sighting: Sighting, source: Source) -> bool:
        """Correct the estimate, unless this is a jump that has yet to be confirmed."""
        estimate = self.estimate
        if estimate is None:
            covariance = np.asarray(np.linalg.inv(sighting.information), np.float64)
            self.place(sighting.odom, sighting.pose, covariance, source)
        else:
            surprise = estimate.surprise(sighting)
            jumped, slipped = surprise > _SURPRISING, False
            if source != "localiser":
                estimate.judge_odometry(surprise)
                slipped = math.hypot(*estimate.offset(sighting)) < _SLIP_M
            if jumped and not slipped and not self._confirms(sighting, estimate):
                return False
            estimate.correct(sighting, jumped=jumped)
        self._accepted(source, float(sighting.floor_m))
        return True

    def drop(self, without: Fix) -> None:
        """Give up the estimate, and report `without` until there is another."""
        self.estimate, self._without = None, without

    def restart(self) -> None:
        """Odometry has broken off, so nothing captured so far can be placed."""
        self._times_s.clear()
        self._trail.clear()
        self.estimate = None

    def _accepted(self, source: Source, floor_m: float) -> None:
        self._source, self._floor_m, self._rival = source, floor_m, None
        self.corrected_s = self._times_s[-1]

    def _confirms(self, sighting: Sighting, estimate: Estimate) -> bool:
        now_s, rival = self._times_s[-1], self._rival
        if rival is not None:
            expected = compose(rival.site_from_odom, sighting.odom)
            off_m, off_rad = apart(expected, sighting.pose)
        if rival is None or off_m > _AGREEING_M or off_rad > _AGREEING_RAD:
            self._rival = rival = _Rival(sighting.site_from_odom, now_s)
        rival.site_from_odom = sighting.site_from_odom
        rival.count += 1
        # One wild sighting among good ones is ignored. Any more is cause for doubt.
        if rival.count > 1 or now_s - self.corrected_s > 1.0:
            rival.offset_m = math.hypot(*estimate.offset(sighting))
        return rival.count >= _CONFIRMATIONS and now_s - rival.since_s >= _CONFIRMING_S
