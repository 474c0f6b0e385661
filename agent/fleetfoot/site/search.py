"""Finds the poses at which a scan might fit, by trying all of them coarsely."""

import math
from collections.abc import Callable

import numpy as np
from scipy import ndimage

from fleetfoot.arrays import Doubles, Flags
from fleetfoot.site.alignment import Alignment, Target
from fleetfoot.site.map import moved
from fleetfoot.site.planar import Placement, apart
from fleetfoot.site.scans import Scan

_POINTS = 84
"""Each scores up to three, and the sum must fit in a byte."""
_LEVER_M = 4.0
"""Headings are tried at steps that move a point this far off by one cell."""
_DISTINCT_M, _DISTINCT_RAD = 0.4, math.radians(8)
_SLIP_M, _SLIP_RAD = 0.3, 0.4
_WORSE, _FEWEST = 0.12, 30


def candidates(
    target: Target, scan: Scan, guess: Placement, reach_m: float, reach_rad: float
) -> list[Alignment]:
    """The best few poses near a guess, each refined, and no two alike."""
    found: list[Alignment] = []
    for start in peaks(target.surfaces.points_m, scan, guess, reach_m, reach_rad, 0.1, 6):
        aligned = target.align(scan, start, 0.15)
        if all(distinct(aligned.sighting.pose, other.sighting.pose) for other in found):
            found.append(aligned)
    return found


class Follower:
    """Aligns one scan after another, and searches nearby when one fits much worse than the last."""

    def __init__(self) -> None:
        self._agreement = 0.0

    def align(self, target: Target, scan: Scan, guess: Placement, doubt_m: float) -> Alignment:
        best = target.align(scan, guess, doubt_m)
        if best.agreement < self._agreement - _WORSE and len(scan.points_m) >= _FEWEST:
            others = candidates(target, scan, guess, _SLIP_M, _SLIP_RAD)
            other = max(others, key=lambda aligned: aligned.agreement, default=best)
            best = other if other.agreement > best.agreement + _WORSE else best
        self._agreement = max(best.agreement, self._agreement - _WORSE / 3)
        return best


def distinct(a: Placement, b: Placement) -> bool:
    apart_m, apart_rad = apart(a, b)
    return apart_m > _DISTINCT_M or apart_rad > _DISTINCT_RAD


def peaks(
    walls_m: Doubles,
    scan: Scan,
    guess: Placement,
    reach_m: float,
    reach_rad: float,
    cell_m: float,
    most: int,
    allowed: Callable[[Doubles], Flags] | None = None,
) -> list[Placement]:
    """Rough poses, the best first. `allowed` says where the body could stand."""
    points_m, shifts = scan.thinned(_POINTS).points_m, math.ceil(reach_m / cell_m)
    rim, width = math.ceil(np.hypot(*points_m.T).max() / cell_m) + 1, 2 * shifts + 1
    cells = np.rint((walls_m - guess[:2]) / cell_m).astype(np.intp) + shifts + rim
    fit = np.zeros((width + 2 * rim, width + 2 * rim), np.uint8)
    fit[tuple(cells[((cells >= 0) & (cells < len(fit))).all(axis=1)].T)] = 1
    fit += 2 * ndimage.maximum_filter(fit, 3)

    turns = math.ceil(reach_rad * _LEVER_M / cell_m)
    yaws = guess[2] + np.linspace(-reach_rad, reach_rad, 2 * turns + 1)
    best, best_turn = np.zeros((width, width), np.uint8), np.zeros((width, width), np.int16)
    for turn, yaw in enumerate(yaws):
        score = np.zeros_like(best)
        for i, j in (np.rint(moved((0, 0, yaw), points_m) / cell_m).astype(int) + rim).tolist():
            score += fit[i : i + width, j : j + width]
        best_turn[score > best] = turn
        np.maximum(best, score, out=best)
    places_m = (np.moveaxis(np.indices(best.shape), 0, -1) - shifts) * cell_m + guess[:2]
    if allowed is not None:
        best *= allowed(places_m)

    found: list[Placement] = []
    least = 0.6 * int(best.max())
    while len(found) < most and best.max() > least:
        i, j = divmod(int(best.argmax()), width)
        found.append((places_m[i, j, 0], places_m[i, j, 1], yaws[best_turn[i, j]]))
        best[max(i - 5, 0) : i + 6, max(j - 5, 0) : j + 6] = 0
    return found
