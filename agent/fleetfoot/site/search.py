"""Finds the poses near a rough one at which a scan fits, by trying all of them coarsely."""

import math

import numpy as np
from scipy import ndimage

from fleetfoot.site.alignment import Alignment, Target
from fleetfoot.site.map import moved
from fleetfoot.site.planar import Placement, apart
from fleetfoot.site.scans import Scan

_CELL_M, _TURN_RAD = 0.1, math.radians(1.5)
_POINTS, _CANDIDATES = 150, 6
DISTINCT_M, DISTINCT_RAD = 0.4, math.radians(8)


def candidates(
    target: Target, scan: Scan, guess: Placement, reach_m: float, reach_rad: float
) -> list[Alignment]:
    """The best few poses, each refined, and no two alike."""
    points_m, shifts = scan.thinned(_POINTS).points_m, math.ceil(reach_m / _CELL_M)
    half = math.ceil(np.hypot(*points_m.T).max() / _CELL_M) + shifts + 2
    cells = np.rint((target.surfaces.points_m - guess[:2]) / _CELL_M).astype(np.intp) + half
    cells = cells[((cells >= 0) & (cells <= 2 * half)).all(axis=1)]
    fit = np.zeros((2 * half + 1, 2 * half + 1), np.uint8)
    fit[tuple(cells.T)] = 1
    near = ndimage.maximum_filter(fit, 3)
    fit += 2 * near + ndimage.maximum_filter(near, 3)
    windows = np.lib.stride_tricks.sliding_window_view(fit, (2 * shifts + 1, 2 * shifts + 1))

    turns = math.ceil(reach_rad / _TURN_RAD)
    yaws = guess[2] + _TURN_RAD * np.arange(-turns, turns + 1)
    corners = (np.rint(moved((0.0, 0.0, yaw), points_m) / _CELL_M).astype(np.intp) for yaw in yaws)
    scores = np.array(
        [windows[tuple((at + half - shifts).T)].sum(axis=0, dtype=np.int16) for at in corners]
    )
    found: list[Alignment] = []
    best = scores.max()
    for _ in range(_CANDIDATES):
        turn, i, j = map(int, np.unravel_index(scores.argmax(), scores.shape))
        if scores[turn, i, j] <= 0.6 * best:
            break
        scores[max(turn - 5, 0) : turn + 6, max(i - 5, 0) : i + 6, max(j - 5, 0) : j + 6] = 0
        start = guess[0] + (i - shifts) * _CELL_M, guess[1] + (j - shifts) * _CELL_M, yaws[turn]
        aligned = target.align(scan, start, 0.15)
        if all(_distinct(aligned, other) for other in found):
            found.append(aligned)
    return found


def _distinct(a: Alignment, b: Alignment) -> bool:
    apart_m, apart_rad = apart(a.sighting.pose, b.sighting.pose)
    return apart_m > DISTINCT_M or apart_rad > DISTINCT_RAD
