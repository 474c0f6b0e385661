"""Builds a map while the robot is driven round: each scan is matched against the last few."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from fleetfoot.errors import InputError
from fleetfoot.site.alignment import Target
from fleetfoot.site.drawing import draw_map
from fleetfoot.site.estimate import Sighting
from fleetfoot.site.keyframes import Keyframe, surfaces_in
from fleetfoot.site.loops import closed
from fleetfoot.site.map import SiteMap
from fleetfoot.site.planar import Placement, apart, compose, difference, relative
from fleetfoot.site.scans import RANGE_M, Scan

MOST_KEYFRAMES = 20_000
"""About 8 km of driving, and 400 MB."""
_APART_M, _APART_RAD, _FIRST = 0.4, 0.35, 3
_RECENT, _COMPARED = 30, 6
_FAMILIAR = 0.6
"""With less of a scan on known surfaces, keyframes come closer together, to confirm new ones."""
_POINTS, _FEWEST, _LEAST_AGREEMENT = 300, 12, 0.15


@dataclass(frozen=True)
class Taught:
    map: SiteMap
    _times_s: list[float]
    _before: list[Placement]
    _after: list[Placement]

    def moved(self, t: float, pose: Placement) -> Placement:
        """Where a site pose that was noted at time `t` lies on the finished map."""
        index = max(bisect_right(self._times_s, t) - 1, 0)
        x, y, yaw = compose(self._after[index], relative(self._before[index], pose))
        return x, y, difference((x, y, yaw), (x, y, 0.0))[2]


class MapBuilder:
    def __init__(self) -> None:
        self._keyframes: list[Keyframe] = []
        self._target: Target | None = None

    def add(self, t: float, scan: Scan, guess: Placement, doubt_m: float) -> Sighting | None:
        """Match a scan, and keep it if it is from somewhere new."""
        if len(scan.points_m) < _FEWEST:
            return None
        sighting, pose, unfamiliar = None, guess, False
        if self._target is not None:
            aligned = self._target.align(scan.thinned(_POINTS), guess, doubt_m)
            agree = aligned.on_surface
            if agree.sum() >= _FEWEST and agree.mean() >= _LEAST_AGREEMENT and aligned.directions:
                sighting = aligned.sighting
                shift = sighting.observed @ difference(sighting.pose, guess)
                pose = tuple((guess + shift).tolist())
            unfamiliar = agree.mean() < _FAMILIAR
        self._keep(t, scan, pose, sighting, 0.3 if unfamiliar else 1.0)
        return sighting

    def finish(self, width_m: float) -> Taught:
        keyframes = list(self._keyframes)
        if len(keyframes) < _FIRST:
            raise InputError("no map was made: the sensors saw no walls")
        poses = closed(keyframes)
        times_s, before = [k.t for k in keyframes], [k.pose for k in keyframes]
        after = [tuple(pose) for pose in poses.tolist()]
        return Taught(draw_map(keyframes, poses, width_m), times_s, before, after)

    def _keep(
        self, t: float, scan: Scan, pose: Placement, sighting: Sighting | None, spacing: float
    ) -> None:
        kept = self._keyframes
        moved_m, turned_rad = apart(kept[-1].pose, pose) if kept else (0.0, 0.0)
        new = len(kept) < _FIRST or max(moved_m / _APART_M, turned_rad / _APART_RAD) > spacing
        if not new or len(kept) >= MOST_KEYFRAMES:
            return
        slip_m, slip_rad = 0.01 + 0.05 * moved_m, 0.003 + 0.01 * moved_m + 0.03 * turned_rad
        information = np.diag(np.array([slip_m, slip_m, slip_rad]) ** -2.0)
        if sighting is not None:
            # Successive matches share most of their error, so a step is known better than a pose.
            information += 16 * sighting.information
        travelled_m = kept[-1].travelled_m + moved_m if kept else 0.0
        keyframe = Keyframe(t, travelled_m, scan, pose, information)
        for other in kept[-_COMPARED:]:
            keyframe.compare(other)
            other.compare(keyframe)
        kept.append(keyframe)
        recent = kept[-_RECENT:]
        surfaces = surfaces_in(recent, [k.pose for k in recent])
        self._target = Target(surfaces, pose, RANGE_M + 1, _APART_M)
