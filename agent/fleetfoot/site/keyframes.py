"""The scans that are kept while teaching, and the surfaces that several of them agree on."""

import math
from collections.abc import Sequence

import numpy as np

from fleetfoot.arrays import Doubles, Flags
from fleetfoot.site.map import moved
from fleetfoot.site.planar import Placement, relative
from fleetfoot.site.scans import CELL_M, Scan, group, means
from fleetfoot.site.surfaces import Surfaces, fit_surfaces

BEARINGS_RAD = np.radians(np.arange(-179.5, 180))
_BEYOND_M = 0.25


class Keyframe:
    def __init__(
        self, t: float, travelled_m: float, scan: Scan, pose: Placement, information: Doubles
    ) -> None:
        self.t, self.travelled_m, self.scan = t, travelled_m, scan
        self.pose = pose
        """Where it was thought to be while teaching, before any loop was closed."""
        self.information = information
        """Of the step from the keyframe before, along the site's axes."""
        self.eye_m = scan.origins_m.mean(axis=0)
        self.clear_m = _clear_ranges(scan.points_m - self.eye_m)
        """By bearing from the eye, how far nothing stands. Zero where nothing returned."""
        self._seen_through = np.zeros(len(scan.points_m), np.int16)

    @property
    def lasting(self) -> Flags:
        """The points that were not someone passing by."""
        return self._seen_through < 2

    def compare(self, other: "Keyframe") -> None:
        """Note which of this one's points the other saw through."""
        x, y = (moved(relative(other.pose, self.pose), self.scan.points_m) - other.eye_m).T
        bearing = np.floor(np.degrees(np.arctan2(y, x)) + 180).astype(np.intp) % 360
        self._seen_through += other.clear_m[bearing] > np.hypot(x, y) + _BEYOND_M


def surfaces_in(keyframes: Sequence[Keyframe], poses: Sequence[Placement]) -> Surfaces:
    """Places that were hit from two keyframes, which whoever walks beside the robot is not."""
    parts: list[Doubles] = []
    for keyframe, pose in zip(keyframes, poses, strict=True):
        scan, lasting = keyframe.scan, keyframe.lasting
        points_m = moved(pose, scan.points_m[lasting])
        sides = moved(pose, scan.origins_m[lasting]) - points_m
        sides /= np.hypot(*sides.T)[:, None] + 1e-9
        parts.append(np.column_stack([points_m, sides, np.full(len(sides), len(parts))]))
    rows = np.concatenate(parts)
    order, starts = group(rows[:, :2], CELL_M)
    rows = rows[order]
    if len(rows):
        twice = np.maximum.reduceat(rows[:, 4], starts) > np.minimum.reduceat(rows[:, 4], starts)
        rows = means(rows, starts)[twice]
    return fit_surfaces(rows[:, :2], rows[:, 2:4])


def _clear_ranges(points_m: Doubles) -> Doubles:
    range_m = np.hypot(*points_m.T)
    bearing_deg = np.degrees(np.arctan2(points_m[:, 1], points_m[:, 0])) + 180
    # Each point stands for a cell, and hides the bearings that the cell covers.
    half_deg = np.degrees(np.arctan2(0.7 * CELL_M, range_m)) + 0.5
    first = np.floor(bearing_deg - half_deg).astype(np.intp)
    counts = np.floor(bearing_deg + half_deg).astype(np.intp) - first + 1
    point = np.repeat(np.arange(len(counts)), counts)
    bearings = (first[point] + np.arange(len(point)) - (np.cumsum(counts) - counts)[point]) % 360
    clear_m = np.full(360, math.inf)
    np.minimum.at(clear_m, bearings, range_m[point])
    return np.where(np.isfinite(clear_m), clear_m, 0.0)
