"""Keeps the site fix from whatever there is: an outside localiser, a map, or the operator's word.

Every method is quick. The slow work is handed out by `task`, to be done on any one thread.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from fleetfoot.arrays import Doubles
from fleetfoot.command import Twist
from fleetfoot.errors import InputError
from fleetfoot.mapping.frames import Intrinsics
from fleetfoot.robot.derived import Robot
from fleetfoot.site.builder import MapBuilder, Taught
from fleetfoot.site.estimate import Sighting
from fleetfoot.site.fix import Fix, FixState
from fleetfoot.site.frame import SiteFrame
from fleetfoot.site.map import SiteMap
from fleetfoot.site.matcher import SEED_M, SEED_RAD, Match, ScanMatcher
from fleetfoot.site.outside import SIGMA_M, SIGMA_RAD, OutsideLocaliser
from fleetfoot.site.planar import ORIGIN, Placement, apart, compose, inverse
from fleetfoot.site.scans import Captured, RecentFrames, Scan, flatten, joined, planar

_SEARCHING_S = {"seeking": 1.0, "lost": 4.0}
_TRACKING_S = (1.0, 0.2)
"""Between matches, at rest and on the move or in doubt."""
_WRONG_S, _WRONG_SCANS = 1.0, 3
_VIEWS = 6
_BY_HAND = np.diag([0.05, 0.05, math.radians(1)]) ** 2
_FURTHEST_M = 1e7

Task = Callable[[], Callable[[], None]]
"""Slow work that touches nothing shared. It returns the quick step that takes up its result."""


class Localiser:
    def __init__(self, robot: Robot) -> None:
        self._frame = SiteFrame()
        self._outside = OutsideLocaliser(self._frame)
        self._matcher: ScanMatcher | None = None
        self._builder: MapBuilder | None = None
        self._seed: Placement | None = None
        """A rough site-from-odometry, round which the map is being searched."""
        self._views: list[Scan] = []
        self._wrong_s: list[float] = []
        self._tried: tuple[float, Placement] = (-math.inf, ORIGIN)
        self._epoch = 0
        self._twist: Twist = (0.0, 0.0, 0.0)
        self.bind(robot)

    @property
    def fix(self) -> Fix:
        return self._frame.fix

    @property
    def map(self) -> SiteMap | None:
        return None if self._matcher is None else self._matcher.map

    @property
    def mapping(self) -> bool:
        return self._builder is not None

    def bind(self, robot: Robot) -> None:
        self._robot, self._recent = robot, RecentFrames(robot)

    def advance(self, t: float, pose: Doubles, twist: Twist, *, jumped: bool = False) -> None:
        """Follow odometry, whose time must rise. A jump or a reset loses the fix."""
        if jumped:
            if self.fix.state != "none":
                self._drop("lost", "the site fix was lost when odometry jumped; set it again")
            self._frame.restart()
            self._outside.restart(t)
            self._recent.clear()
        self._twist = twist
        self._frame.advance(t, planar(pose))

    def observe(
        self,
        sensor: str,
        t: float,
        data: ArrayLike,
        pose: Doubles,
        point_times: ArrayLike | None = None,
        intrinsics: Intrinsics | None = None,
    ) -> None:
        """As for `Navigator.observe`. The arrays are kept, and must not change."""
        if (self._matcher or self._builder) and self._frame.odom_at(min(t, self._now_s)):
            mount = self._recent.mounts[sensor]
            self._recent.add(Captured(mount, t, data, pose, self._twist, point_times, intrinsics))

    def correct(
        self, t: float, pose: Placement, sigma_m: float = SIGMA_M, sigma_rad: float = SIGMA_RAD
    ) -> bool:
        """A site pose from an outside localiser, captured at `t`. Returns whether it was used."""
        if not (1e-4 <= sigma_m <= 100 and 1e-5 <= sigma_rad <= math.pi):
            raise InputError("a correction's sigmas must be 0.0001 to 100 m, and 0.00001 to 3.14")
        return not self.mapping and self._outside.pose(t, _checked(pose), sigma_m, sigma_rad)

    def correct_frame(self, site_from_odom: Placement) -> None:
        """An outside localiser's map-to-odom transform, as it stands now."""
        if not self.mapping:
            self._outside.transform(_checked(site_from_odom))

    def seed(self, pose: Placement) -> None:
        """The operator's word for where the body is. A map refines it; without one it stands."""
        pose, odom = _checked(pose), self._odom()
        if self.mapping:
            raise InputError("a map is being taught; finish or cancel that first")
        if self._matcher is None:
            self._frame.place(odom, pose, _BY_HAND, "operator")
        else:
            self._seek(compose(pose, inverse(odom)), "seeking", "matching scans to the site map")

    def use(self, matcher: ScanMatcher | None) -> None:
        """Take up a map, or none. The map must bear out any fix that is not a localiser's."""
        fix, self._matcher, self._builder = self.fix, matcher, None
        self._epoch += 1
        if matcher is None:
            if fix.state == "seeking" or fix.source in ("scans", "mapping") or self._seed:
                self._drop("none", Fix().reason)
        elif fix.site_from_odom is not None and fix.source != "localiser":
            self._seek(fix.site_from_odom, "seeking", "matching scans to the site map")

    def start_mapping(self, now_s: float) -> None:
        """Start a new map. Without a fix, the site's origin is where the body stands."""
        odom, fix = self._odom(), self.fix
        if self._outside.alive(now_s):
            raise InputError("an outside localiser gives the site frame, so no map is needed")
        self._drop("none", "")
        self._frame.place(odom, fix.pose or ORIGIN, _BY_HAND, "mapping")
        self._builder = MapBuilder()

    def cancel_mapping(self) -> None:
        if self.mapping:
            self._builder = None
            self._drop("none", Fix().reason)

    def stop_mapping(self) -> Callable[[], tuple[Taught, ScanMatcher]]:
        """The slow work of finishing the map, for the thread that does the tasks. Then `adopt`."""
        if (builder := self._builder) is None:
            raise InputError("no map is being taught")
        width_m = self._robot.shape.narrowest_m

        def finish() -> tuple[Taught, ScanMatcher]:
            taught = builder.finish(width_m)
            return taught, ScanMatcher(taught.map)

        return finish

    def adopt(self, taught: Taught, matcher: ScanMatcher) -> None:
        """Carry the fix over to the map that was just taught."""
        fix, estimate = self.fix, self._frame.estimate
        self._matcher, self._builder = matcher, None
        self._epoch += 1
        if fix.pose is not None and estimate is not None:
            pose = taught.moved(self._now_s, fix.pose)
            self._frame.place(self._odom(), pose, estimate.covariance + _BY_HAND, "scans")

    def task(self, now_s: float) -> Task | None:
        """The matching that is due, if any. Finish one task before asking for the next."""
        newest, estimate = self._frame.newest, self._frame.estimate
        if estimate is not None:
            self._seed = None
        if newest is None or not (self._matcher or self._builder) or not (estimate or self._seed):
            return None
        moved_m, turned_rad = apart(newest[1], self._tried[1])
        unconfirmed = self._frame.corrected_s < self._tried[0] - 0.1
        busy = moved_m > 0.02 or turned_rad > 0.02 or unconfirmed
        period_s = _TRACKING_S[bool(busy)] if estimate else _SEARCHING_S[self.fix.state]
        if now_s - self._tried[0] < period_s - 0.01 or self._outside.alive(now_s):
            return None
        if not (captured := self._recent.take(now_s)):
            return None
        self._tried, epoch = (now_s, newest[1]), self._epoch
        robot, work = self._robot, self._work(now_s)

        def take_up(step: Callable[[], None]) -> None:
            if epoch == self._epoch:
                step()

        return lambda: partial(take_up, work(flatten(robot, captured)))

    def step(self, now_s: float) -> None:
        """Do the matching that is due, in line."""
        if (task := self.task(now_s)) is not None:
            task()()

    def _work(self, now_s: float) -> Callable[[Scan], Callable[[], None]]:
        """What to do with the next scan. It holds its own copy of all that it needs."""
        estimate, builder, matcher = self._frame.estimate, self._builder, self._matcher
        at = estimate.site_from_odom if estimate else self._seed or ORIGIN
        doubt_m = estimate.doubt_m if estimate else 0.0
        views = self._views

        def work(scan: Scan) -> Callable[[], None]:
            guess = compose(at, scan.odom)
            if builder is not None:
                return partial(self._mapped, builder.add(now_s, scan, guess, doubt_m))
            assert matcher is not None
            if estimate is not None:
                return partial(self._tracked, matcher.track(scan, guess, doubt_m))
            # One camera's view seldom settles it, so views from other poses are added to it.
            others = [view for view in views if _differ(view.odom, scan.odom)][1 - _VIEWS :]
            match = matcher.seek(joined([*others, scan]), guess)
            return partial(self._sought, match, [*others, scan])

        return work

    def _mapped(self, sighting: Sighting | None) -> None:
        if sighting is not None:
            self._frame.sight(sighting, "mapping")

    def _tracked(self, match: Match) -> None:
        if (estimate := self._frame.estimate) is None:
            return
        if match.sighting is not None:
            self._wrong_s.clear()
            self._frame.sight(match.sighting, "scans")
        elif match.verdict != "unclear":
            (times_s := self._wrong_s).append(self._now_s)
            lasting = len(times_s) >= _WRONG_SCANS and times_s[-1] - times_s[0] >= _WRONG_S
            if lasting or match.verdict == "misplaced":
                why = f"lost: only {match.agreement:.0%} of the scan fits the site map"
                self._seek(estimate.site_from_odom, "lost", f"{why}; set the site pose again")

    def _sought(self, match: Match, views: list[Scan]) -> None:
        self._views = views
        if self._frame.estimate is not None:
            return
        if match.sighting is not None:
            self._frame.sight(match.sighting, "scans")
        elif match.verdict == "unclear":
            reason = "the view fits the site map in several places; drive toward a corner or a door"
            self._frame.drop(Fix("seeking", reason))
        elif self.fix.state != "lost":
            reason = (
                f"the view fits the site map nowhere within {SEED_M} m and "
                f"{math.degrees(SEED_RAD):.0f} degrees of the pose given; set it again"
            )
            self._frame.drop(Fix("lost", reason))

    def _seek(self, site_from_odom: Placement, state: FixState, reason: str) -> None:
        self._drop(state, reason)
        self._seed, self._tried = site_from_odom, (-math.inf, ORIGIN)

    def _drop(self, state: FixState, reason: str) -> None:
        self._frame.drop(Fix(state, reason))
        self._seed, self._views, self._wrong_s = None, [], []
        self._epoch += 1

    @property
    def _now_s(self) -> float:
        return -math.inf if self._frame.newest is None else self._frame.newest[0]

    def _odom(self) -> Placement:
        if self._frame.newest is None:
            raise InputError("the robot has reported no pose yet")
        return self._frame.newest[1]


def _differ(a: Placement, b: Placement) -> bool:
    apart_m, apart_rad = apart(a, b)
    return apart_m > 0.3 or apart_rad > 0.3


def _checked(pose: Placement) -> Placement:
    x, y, yaw = map(float, pose)
    if not all(abs(value) < _FURTHEST_M for value in (x, y, yaw)):
        raise InputError(f"the site pose {(x, y, yaw)} must be finite, and within 10,000 km")
    return x, y, yaw
