"""Builds a map while the robot is driven round: each scan is matched against the last few."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from fleetfoot.errors import InputError
from fleetfoot.site.alignment import Target
from fleetfoot.site.drawing import draw_map
from fleetfoot.site.estimate import Sighting
from fleetfoot.site.keyframes import Keyframe, surfaces_in
from fleetfoot.site.loops import closed
from fleetfoot.site.map import SiteMap
from fleetfoot.site.planar import Placement, apart, compose, difference, relative
from fleetfoot.site.scans import RANGE_M, Scan
from fleetfoot.site.search import Follower

MOST_KEYFRAMES = 10_000
"""Up to 4 km of driving."""
_APART_M, _APART_RAD, _FIRST = 0.4, 0.35, 3
_RECENT, _COMPARED = 30, 6
_FAMILIAR = 0.6
"""With less of a scan on known surfaces, keyframes come closer together, to confirm new ones."""
_POINTS, _FEWEST, _LEAST_AGREEMENT = 300, 12, 0.15
_COMPANY_M, _JOINED_M, _PERSON_M = 4.0, 0.2, 0.35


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
        self._follower = Follower()

    def add(self, t: float, scan: Scan, guess: Placement, doubt_m: float) -> Sighting | None:
        """Match a scan, and keep it if it is from somewhere new."""
        if len(scan.points_m) < _FEWEST:
            return None
        sighting, pose, unfamiliar = None, guess, False
        if self._target is not None:
            walls = _without_companions(scan).thinned(_POINTS)
            aligned = self._follower.align(self._target, walls, guess, doubt_m)
            least = max(_FEWEST, _LEAST_AGREEMENT * len(walls.points_m))
            if aligned.on_surface.sum() >= least and aligned.directions:
                sighting = aligned.sighting
                shift = sighting.observed @ difference(sighting.pose, guess)
                pose = tuple((guess + shift).tolist())
            unfamiliar = aligned.agreement < _FAMILIAR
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


def _without_companions(scan: Scan) -> Scan:
    """Less the lone, person-sized things nearby.

    Whoever teaches walks along with the robot. In a bare corridor they would be the only landmark,
    and one that says that the robot has not moved.
    """
    near = np.flatnonzero(np.hypot(*scan.points_m.T) < _COMPANY_M)
    points_m = scan.points_m[near]
    pairs = cKDTree(points_m).query_pairs(_JOINED_M, output_type="ndarray")
    links = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (len(near), len(near)))
    count, thing = sparse.csgraph.connected_components(links, directed=False)
    sums_m, radius_m = np.zeros((count, 2)), np.zeros(count)
    np.add.at(sums_m, thing, points_m)
    centres_m = sums_m[thing] / np.bincount(thing)[thing, None]
    np.maximum.at(radius_m, thing, np.hypot(*(points_m - centres_m).T))
    return scan.only(np.delete(np.arange(len(scan.points_m)), near[radius_m[thing] < _PERSON_M]))
