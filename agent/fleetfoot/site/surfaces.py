"""What a scan is matched against: points on the faces of walls, each with its normal."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from fleetfoot.arrays import Doubles, Flags
from fleetfoot.site.map import SiteMap, moved
from fleetfoot.site.scans import group, means

_SPACING_M = 0.05
_NEIGHBOURS, _NEIGHBOURHOOD_M = 7, 0.25
_BEHIND_M = 0.15
"""Points whose sides differ count as this much further apart, to keep a wall's faces distinct."""
_CHUNK = 4096


@dataclass(frozen=True)
class Surfaces:
    points_m: Doubles
    normals: Doubles
    """Unit vectors of either sign. Zero where too few points are near to tell."""
    sides: Doubles
    """Roughly toward the open space before each point. Zero where it is open on both sides."""

    def facing(self, x: float, y: float, reach_m: float, slack_m: float) -> "Surfaces":
        """Those within reach that do not have their backs to anywhere within `slack_m`."""
        dx, dy = x - self.points_m[:, 0], y - self.points_m[:, 1]
        near = np.flatnonzero(dx * dx + dy * dy < reach_m**2)
        normals = self.normals[near]
        side = np.einsum("ij,ij->i", normals, self.sides[near])
        before_m = np.sign(side) * (normals[:, 0] * dx[near] + normals[:, 1] * dy[near])
        kept = near[(np.abs(side) < 0.3) | (before_m > -slack_m)]
        return Surfaces(self.points_m[kept], self.normals[kept], self.sides[kept])


def fit_surfaces(points_m: Doubles, sides: Doubles) -> Surfaces:
    """Fit a short line through each point and its neighbours, and move the point onto it."""
    placed = np.hstack([points_m, sides * _BEHIND_M / 2])
    tree, smooth, normals = cKDTree(placed), np.empty_like(points_m), np.empty_like(points_m)
    for first in range(0, len(points_m), _CHUNK):
        part = slice(first, first + _CHUNK)
        distance_m, index = tree.query(placed[part], _NEIGHBOURS, 0, 2, _NEIGHBOURHOOD_M)
        found = np.isfinite(distance_m)
        share = found / found.sum(axis=1, keepdims=True)
        x, y = (points_m[index * found, axis] - points_m[part, axis, None] for axis in (0, 1))
        mean_x, mean_y = (share * x).sum(axis=1), (share * y).sum(axis=1)
        xy = (share * x * y).sum(axis=1) - mean_x * mean_y
        excess = (share * (x * x - y * y)).sum(axis=1) - mean_x**2 + mean_y**2
        along = np.arctan2(2 * xy, excess) / 2
        normal = np.column_stack([-np.sin(along), np.cos(along)])
        # A wall seen at a glance is a row of lone points, which move along it with the sensor.
        normal[~found[:, 2]] = 0
        off_m = normal[:, 0] * mean_x + normal[:, 1] * mean_y
        smooth[part], normals[part] = points_m[part] + normal * off_m[:, None], normal
    return Surfaces(smooth, normals, sides)


def surfaces_of(site_map: SiteMap) -> Surfaces:
    """The occupied cells that front on free space, across the grey rim that mappers leave."""
    block, occupied = np.ones((3, 3), bool), site_map.occupied
    rim = math.ceil(0.1 / site_map.cell_m)
    open_: Flags = ndimage.binary_dilation(site_map.free, None, rim, ~occupied)
    cells = np.argwhere(occupied & ndimage.binary_dilation(open_, block))
    if not len(cells):
        return fit_surfaces(np.empty((0, 2)), np.empty((0, 2)))
    steps = np.argwhere(block) - 1
    # Free cells outweigh the rim, which can leak round a thin wall.
    weight = np.pad(open_.astype(np.int8) + 3 * site_map.free.astype(np.int8), 1)
    around = np.column_stack([weight[tuple((cells + 1 + step).T)] for step in steps])
    sides = around @ steps / around.sum(axis=1, keepdims=True)
    rows = np.hstack([site_map.centres_m(cells), moved((0.0, 0.0, site_map.origin[2]), sides)])
    if site_map.cell_m < 0.8 * _SPACING_M:
        order, starts = group(rows[:, :2], _SPACING_M)
        rows = means(rows[order], starts)
    return fit_surfaces(rows[:, :2], rows[:, 2:])
