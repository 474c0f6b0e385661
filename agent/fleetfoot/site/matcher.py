"""Matches scans against a site map, and judges whether the result can be believed."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from fleetfoot.errors import InputError
from fleetfoot.site.alignment import ON_SURFACE_M, Alignment, Target
from fleetfoot.site.estimate import Sighting
from fleetfoot.site.map import SiteMap, moved
from fleetfoot.site.planar import Placement, apart
from fleetfoot.site.scans import RANGE_M, Scan
from fleetfoot.site.search import Follower, candidates, distinct, peaks
from fleetfoot.site.surfaces import surfaces_of

SEED_M, SEED_RAD = 1.5, math.radians(30)
"""How rough a seed may be."""
_POINTS, _FEWEST = 300, 12
_RETARGET_M = 0.5
_MOVED_M, _MORE_THAN_FURNITURE = 0.25, 45
_SEARCH_EVERY, _MUCH_BETTER = 15, 0.25
_ELSEWHERE_M = (6.0, 50.0)
_CLEAR_LEAD = 0.04
"""The share of a scan by which the best pose must beat every other."""

Verdict = Literal["fits", "unclear", "wrong", "misplaced"]
"""`wrong` may pass, as a crowd does. `misplaced`: a pose nearby fits much better."""


@dataclass(frozen=True)
class Match:
    verdict: Verdict
    sighting: Sighting | None = None
    """Only if it fits."""
    agreement: float = 0.0
    """The share of the scan that lies on the map's walls."""


@dataclass(frozen=True)
class _Evidence:
    """Counts of points. Those that end in the map's unknown space say nothing."""

    aligned: Alignment
    agree: int
    through: int
    """Seen through a mapped wall. People and new furniture can only shorten a beam."""
    short: int
    """In the map's free space."""

    @property
    def merit(self) -> float:
        return (self.agree - self.through) / len(self.aligned.on_surface)

    def judged(self, verdict: Verdict) -> Match:
        if verdict != "fits":
            return Match(verdict, None, self.aligned.agreement)
        # The little that is in view may be one piece of furniture, which may have been moved.
        moved_m = _MOVED_M * max(1 - self.agree / _MORE_THAN_FURNITURE, 0.0)
        sighting = self.aligned.sighting.loosened(moved_m, moved_m / 3)
        return Match(verdict, sighting, self.aligned.agreement)


class ScanMatcher:
    """Building one takes a moment on a large map."""

    def __init__(self, site_map: SiteMap) -> None:
        self.map = site_map
        self._surfaces = surfaces_of(site_map)
        if len(self._surfaces.points_m) < _FEWEST:
            raise InputError("the map shows no walls; check `negate` and `occupied_thresh`")
        self._target: Target | None = None
        self._follower = Follower()
        self._poor_fits = 0

    def track(self, scan: Scan, guess: Placement, doubt_m: float) -> Match:
        """Refine a pose that is already close."""
        if len(scan.points_m) < _FEWEST:
            return Match("unclear")
        scan = scan.thinned(_POINTS)
        found = self._weigh(scan, self._follower.align(self._near(guess), scan, guess, doubt_m))
        agree, through, short = found.agree, found.through, found.short
        # One wall can fit while the rest do not. Only a search tells that from a changed room.
        self._poor_fits = self._poor_fits + 1 if through + short > agree / 2 else 0
        if self._poor_fits % _SEARCH_EVERY == 2:
            others = self._around(scan, guess)
            if others and others[0].merit > found.merit + _MUCH_BETTER:
                self._poor_fits = 0
                return found.judged("misplaced")
        if agree >= max(_FEWEST, 3 * through, 0.25 * short) and found.aligned.directions:
            return found.judged("fits")
        wrong = through > max(_FEWEST, 0.6 * agree) or short > max(4 * _FEWEST, 6 * agree)
        return found.judged("wrong" if wrong else "unclear")

    def seek(self, scan: Scan, seed: Placement) -> Match:
        """Search round a rough pose. It fits only if one pose clearly does, in every direction."""
        if len(scan.points_m) < 4 * _FEWEST:
            return Match("unclear")
        scan = scan.thinned(2 * _POINTS)
        if not (found := self._around(scan, seed)):
            return Match("wrong")
        best, *others = found
        count = len(scan.points_m)
        if best.agree < max(2 * _FEWEST, 6 * best.through, 1.5 * best.short, 0.3 * count):
            return best.judged("wrong")
        rivalled = bool(others) and best.merit - others[0].merit < _CLEAR_LEAD
        if rivalled or best.aligned.directions < 3:
            return best.judged("unclear")
        return best.judged("wrong" if self._better_elsewhere(scan, best) else "fits")

    def _around(self, scan: Scan, seed: Placement) -> list[_Evidence]:
        """The best first."""
        target = Target(self._surfaces, seed, RANGE_M + SEED_M, SEED_M)
        poses = candidates(target, scan, seed, SEED_M, SEED_RAD)
        return sorted((self._weigh(scan, pose) for pose in poses), key=lambda found: -found.merit)

    def _better_elsewhere(self, scan: Scan, found: _Evidence) -> bool:
        """Rooms look alike, so a wrong seed may fit fairly well. The right place fits better.

        Between places that fit equally, the seed decides.
        """
        if found.merit + _CLEAR_LEAD >= 1:
            return False
        here, free = found.aligned.sighting.pose, partial(self.map.holds, self.map.free)
        for reach_m in _ELSEWHERE_M:
            for start in peaks(
                self._surfaces.points_m, scan, here, reach_m, math.pi, 0.2, 12, free
            ):
                aligned = Target(self._surfaces, start, RANGE_M + 1, 0.5).align(scan, start, 0.3)
                better = self._weigh(scan, aligned).merit > found.merit + _CLEAR_LEAD
                if better and distinct(aligned.sighting.pose, here):
                    return True
        return False

    def _near(self, pose: Placement) -> Target:
        if self._target is None or apart(self._target.place, pose)[0] > _RETARGET_M:
            self._target = Target(self._surfaces, pose, RANGE_M + 1, _RETARGET_M)
        return self._target

    def _weigh(self, scan: Scan, aligned: Alignment) -> _Evidence:
        pose, off, site_map = aligned.sighting.pose, ~aligned.on_surface, self.map
        ends_m, starts_m = moved(pose, scan.points_m[off]), moved(pose, scan.origins_m[off])
        length_m = np.hypot(*(ends_m - starts_m).T)
        # Each beam is sampled to just short of its end.
        step_m = max(site_map.cell_m, 0.05)
        steps = np.maximum((length_m - 0.3) / step_m, 0).astype(np.intp)
        beam = np.repeat(np.arange(len(steps)), steps)
        along_m = (np.arange(len(beam)) - (np.cumsum(steps) - steps)[beam]) * step_m
        samples_m = starts_m[beam] + (ends_m - starts_m)[beam] * (along_m / length_m[beam])[:, None]
        through = np.bincount(beam[site_map.holds(site_map.occupied, samples_m)], None, len(steps))
        beyond_m = ends_m + (ends_m - starts_m) * (ON_SURFACE_M / length_m)[:, None]
        short = site_map.holds(site_map.free, np.array([ends_m, beyond_m])).all(0) & (through == 0)
        agree = int(aligned.on_surface.sum())
        return _Evidence(aligned, agree, int(np.count_nonzero(through)), int(short.sum()))
