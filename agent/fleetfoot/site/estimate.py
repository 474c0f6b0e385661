"""A Kalman filter on the body's site pose, and on the errors that its odometry repeats.

The state is x, y and yaw, then odometry's error of scale, its yaw drift per metre, and its yaw
drift per second. Errors that repeat make the uncertainty grow with distance, not its root.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from fleetfoot.arrays import Doubles
from fleetfoot.site.planar import Placement, compose, difference, inverse, relative

_BIAS_SIGMA = np.array([0.015, 0.002, math.radians(1.5) / 60])
_BIAS_LASTS_M, _BIAS_LASTS_S = 200.0, 1800.0
"""A new floor or a warmer gyroscope changes the errors, so what was learnt of them fades."""
# Variances added by chance: for each metre, radian and second.
_SLIP_M2 = (0.02**2, 0.02**2, 0.002**2)
_SLIP_RAD2 = (0.01**2, 0.03**2, 0.001**2)
_MOST_SLIPPING = 16.0


@dataclass(frozen=True)
class Sighting:
    """Where the body was on the site, at a moment when odometry put it at `odom`."""

    odom: Placement
    pose: Placement
    information: Doubles
    """(3, 3), the inverse of the covariance. It is singular if a direction went unobserved."""
    floor_m: float
    """The part of the error that no averaging removes."""
    observed: Doubles = field(default_factory=lambda: np.eye(3))
    """(3, 3), the projection that removes the unobserved directions."""

    def loosened(self, sigma_m: float, sigma_rad: float) -> "Sighting":
        """The same, with a further error that no averaging removes."""
        added = self.information * np.square([sigma_m, sigma_m, sigma_rad])
        information = np.linalg.solve(np.eye(3) + added, self.information).astype(np.float64)
        return replace(self, information=information, floor_m=math.hypot(self.floor_m, sigma_m))

    @property
    def site_from_odom(self) -> Placement:
        return compose(self.pose, inverse(self.odom))


class Estimate:
    def __init__(self, t: float, odom: Placement, pose: Placement, covariance: Doubles) -> None:
        self.t, self.odom = t, odom
        self._state = np.array([*pose, 0.0, 0.0, 0.0])
        self._covariance = np.diag([0.0, 0.0, 0.0, *_BIAS_SIGMA**2])
        self._covariance[:3, :3] = covariance
        self._slipping = 1.0
        self._publish()

    @property
    def doubt_m(self) -> float:
        """How far the estimate may misplace a point a few metres off."""
        return 3 * math.sqrt(self.sigma_m**2 + 16 * self._covariance[2, 2])

    @property
    def covariance(self) -> Doubles:
        return self._covariance[:3, :3].copy()

    def advance(self, t: float, odom: Placement) -> None:
        elapsed_s, (ahead, left, turn) = t - self.t, relative(self.odom, odom)
        self.t, self.odom = t, odom
        _, _, yaw, scale, per_m, per_s = self._state.tolist()
        dx, dy, _ = compose((0.0, 0.0, yaw), (ahead, left, 0.0))
        moved_m = math.hypot(dx, dy)
        kept = math.exp(-moved_m / _BIAS_LASTS_M - elapsed_s / _BIAS_LASTS_S)
        drift = per_m * ahead + per_s * elapsed_s
        self._state[:3] += (dx * (1 + scale), dy * (1 + scale), turn + drift)
        self._state[3:] *= kept

        change = np.diag([1.0, 1.0, 1.0, kept, kept, kept])
        change[:2, 2:4] = (-dy, dx), (dx, dy)
        change[2, 4:] = ahead, elapsed_s
        causes = self._slipping * moved_m, self._slipping * abs(turn), elapsed_s
        slip_m2, slip_rad2 = np.dot((_SLIP_M2, _SLIP_RAD2), causes)
        noise = np.diag([slip_m2, slip_m2, slip_rad2, *_BIAS_SIGMA**2 * (1 - kept**2)])
        self._covariance = change @ self._covariance @ change.T + noise
        self._publish()

    def offset(self, sighting: Sighting) -> Doubles:
        """How far a sighting is from where the body was thought to be at its capture."""
        expected = compose(self.site_from_odom, sighting.odom)
        offset: Doubles = sighting.observed @ difference(sighting.pose, expected)
        return offset

    def surprise(self, sighting: Sighting) -> float:
        """The offset's squared length in standard deviations."""
        offset = self.offset(sighting)
        return float(offset @ self._weigh(sighting)[1] @ offset)

    def judge_odometry(self, surprise: float) -> None:
        """Odometry that often surprises a precise source slips more than was assumed."""
        change = 2.0 if surprise > 6 else 0.99
        self._slipping = min(max(self._slipping * change, 1.0), _MOST_SLIPPING)

    def correct(self, sighting: Sighting, *, jumped: bool = False) -> None:
        """With `jumped`, the offset is put down to a slip and teaches nothing about drift."""
        offset = self.offset(sighting)
        if jumped:
            self._covariance[:3, :3] += 100 * np.diag(offset**2)
        sensitivity, weight = self._weigh(sighting)
        gain = self._covariance @ sensitivity.T @ weight
        # Noise in a corridor's measured direction must not pass for news of the place along it.
        gain[:3] = sighting.observed @ gain[:3]
        self._state += gain @ offset
        kept = np.eye(6) - gain @ sensitivity
        noise = np.linalg.pinv(sighting.information, 1e-9, hermitian=True)
        self._covariance = kept @ self._covariance @ kept.T + gain @ noise @ gain.T
        self._publish()

    def _weigh(self, sighting: Sighting) -> tuple[Doubles, Doubles]:
        """How the pose at capture depends on the state, and the offset's inverse covariance."""
        then = compose(self.site_from_odom, sighting.odom)
        sensitivity = np.eye(3, 6)
        sensitivity[:2, 2] = self._state[1] - then[1], then[0] - self._state[0]
        spread = sensitivity @ self._covariance @ sensitivity.T
        information = sighting.information
        return sensitivity, np.linalg.solve(np.eye(3) + information @ spread, information)

    def _publish(self) -> None:
        x, y, yaw = compose(tuple(self._state[:3].tolist()), inverse(self.odom))
        self.site_from_odom: Placement = (x, y, math.remainder(yaw, math.tau))
        (xx, xy, _), (_, yy, _), (_, _, turning) = self._covariance[:3, :3].tolist()
        self.sigma_m = math.sqrt((xx + yy) / 2 + math.hypot((xx - yy) / 2, xy) + turning)
        """The standard deviation along the worst direction, 1 m from the body's origin."""
