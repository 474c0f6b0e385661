"""Point-to-line registration in the plane, which says which directions it could not measure."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from fleetfoot.arrays import Doubles, Flags
from fleetfoot.site.estimate import Sighting
from fleetfoot.site.map import moved
from fleetfoot.site.planar import Placement, difference
from fleetfoot.site.scans import Scan
from fleetfoot.site.surfaces import Surfaces

ON_SURFACE_M = 0.15
_SHARED_M, _SHARED_RAD = 0.03, 0.008
"""The error of a match that its points share, so that no number of them removes it."""
_POINT_M = 0.05
_THICKNESS_M = 0.04
"""How far from a wall's true face a map may draw it."""
_MOST_STEPS = 12
_SQUARELY = 0.5
_FEWEST, _LEAST_SHARE = 3.0, 0.02


@dataclass(frozen=True)
class Alignment:
    sighting: Sighting
    on_surface: Flags
    """For each point of the scan."""

    @property
    def agreement(self) -> float:
        return int(self.on_surface.sum()) / max(len(self.on_surface), 1)

    @property
    def directions(self) -> int:
        """How many of the three were measured."""
        return round(float(np.trace(self.sighting.observed)))


class Target:
    """The surfaces that face one place, indexed."""

    def __init__(
        self, surfaces: Surfaces, place: Placement, reach_m: float, slack_m: float
    ) -> None:
        self.place = place
        self.surfaces = surfaces.facing(place[0], place[1], reach_m, slack_m)
        self._tree = cKDTree(self.surfaces.points_m, balanced_tree=False, compact_nodes=False)

    def align(self, scan: Scan, guess: Placement, doubt_m: float) -> Alignment:
        """The nearest pose that fits. `doubt_m` is how far the guess may have put a point."""
        pose, inset_m = np.array(guess), 0.0
        scale_m = min(max(doubt_m, 3 * _POINT_M), 0.5)
        trust = (_POINT_M / np.maximum(scan.noise_m, _POINT_M)) ** 2
        stiffness = np.array([1 / scale_m, 1 / scale_m, 4 / scale_m, 1 / _THICKNESS_M]) ** 2
        for _ in range(_MOST_STEPS):
            slopes, error_m, distance_m = self._pair(scan, tuple(pose), 3 * scale_m)
            error_m += inset_m * slopes[:, 3]
            # Geman-McClure: people and moved furniture get next to no say.
            weight = trust * np.isfinite(distance_m) / (1 + (error_m / scale_m) ** 2) ** 2
            weighted = slopes.T * (weight / _POINT_M**2)
            normal = weighted @ slopes
            pull = stiffness * (*difference(tuple(pose), guess), inset_m)
            step = -np.linalg.solve(normal + np.diag(stiffness), weighted @ error_m + pull)
            pose, inset_m = pose + step[:3], inset_m + step[3]
            if scale_m <= 2 * _POINT_M and np.abs(step[:3] * (1, 1, 5)).max() < 0.004:
                break
            scale_m = max(0.6 * scale_m, 1.5 * _POINT_M)

        on_surface = distance_m < ON_SURFACE_M
        shared = np.outer(normal[:3, 3], normal[3, :3]) / (normal[3, 3] + stiffness[3])
        observed = _observed(slopes[on_surface, :3], weight[on_surface])
        information = observed.T @ (normal[:3, :3] - shared) @ observed
        # A wall at the limit of range gives only its short returns, so noise is also a bias.
        noise_m = float(scan.noise_m[on_surface].mean()) if on_surface.any() else 0.0
        sighting = Sighting(scan.odom, tuple(pose.tolist()), information, 0.0, observed)
        return Alignment(sighting.loosened(max(_SHARED_M, noise_m), _SHARED_RAD), on_surface)

    def _pair(self, scan: Scan, pose: Placement, gate_m: float) -> tuple[Doubles, Doubles, Doubles]:
        """For each point: its error's slopes, its error, and the distance to its surface."""
        points_m, count = moved(pose, scan.points_m), len(scan.points_m)
        slopes = np.zeros((count, 4))
        if not len(self.surfaces.points_m):
            return slopes, np.zeros(count), np.full(count, math.inf)
        distance_m, index = self._tree.query(points_m, distance_upper_bound=gate_m)
        index[np.isinf(distance_m)] = 0
        normals = self.surfaces.normals[index]
        arm_m = points_m - pose[:2]
        slopes[:, :2] = normals
        slopes[:, 2] = arm_m[:, 0] * normals[:, 1] - arm_m[:, 1] * normals[:, 0]
        slopes[:, 3] = np.sign(np.einsum("ij,ij->i", arm_m, normals))
        error_m = np.einsum("ij,ij->i", points_m - self.surfaces.points_m[index], normals)
        return slopes, error_m, distance_m


def _observed(slopes: Doubles, weight: Doubles) -> Doubles:
    """The projection onto the directions that enough points face squarely.

    The sum of squares will not do: hundreds of slightly crooked normals on a corridor's walls
    would add up to a firm, false measurement along it.
    """
    if weight.sum() < _FEWEST:
        return np.zeros((3, 3))
    units = np.array([1.0, 1.0, max(math.sqrt(np.average(slopes[:, 2] ** 2, 0, weight)), 0.3)])
    slopes = slopes / units
    axes = np.linalg.eigh((slopes.T * weight) @ slopes)[1]
    support = weight @ (np.abs(slopes @ axes) > _SQUARELY)
    axes = axes[:, support >= max(_FEWEST, _LEAST_SHARE * weight.sum())]
    projection: Doubles = axes @ axes.T * units / units[:, None]
    return projection
