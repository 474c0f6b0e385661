"""Closes the loops of a taught drive, so that a place passed twice is drawn once."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from fleetfoot.arrays import Doubles
from fleetfoot.site.alignment import Alignment, Target
from fleetfoot.site.keyframes import Keyframe, surfaces_in
from fleetfoot.site.planar import Placement, relative
from fleetfoot.site.scans import RANGE_M
from fleetfoot.site.search import candidates

_LOOP_M = 10.0
"""Two keyframes with less travel between them were already matched while teaching."""
_EVERY_M, _BESIDE_M, _AROUND = 1.5, 3.0, 12
_DRIFT, _WIDEST_M = 0.02, 4.0
_LEAST_AGREEMENT, _CLEAR_LEAD = 0.6, 0.08


class _Edge(NamedTuple):
    first: int
    second: int
    step: Placement
    """The second, seen from the first."""
    information: Doubles
    """Along the site's axes."""


def closed(keyframes: Sequence[Keyframe]) -> Doubles:
    """(n, 3) poses that agree with each step and each revisit. The first stays where it is."""
    poses = np.array([keyframe.pose for keyframe in keyframes])
    travelled_m = np.array([keyframe.travelled_m for keyframe in keyframes])
    edges = [
        _Edge(
            i - 1, i, relative(keyframes[i - 1].pose, keyframes[i].pose), keyframes[i].information
        )
        for i in range(1, len(keyframes))
    ]
    steps, tried_m, tied_m = len(edges), -math.inf, 0.0
    for late, keyframe in enumerate(keyframes):
        here_m = keyframe.travelled_m
        if here_m - tried_m < _EVERY_M and late < steps:
            continue
        apart_m = np.hypot(*(poses[:, :2] - poses[late, :2]).T)
        reach_m = min(0.3 + _DRIFT * (here_m - tied_m), _WIDEST_M)
        older = (travelled_m < here_m - _LOOP_M) & (apart_m < _BESIDE_M + reach_m)
        if not older.any():
            continue
        tried_m, early = here_m, int(np.where(older, apart_m, math.inf).argmin())
        around = range(max(early - _AROUND, 0), min(early + _AROUND, late))
        surfaces = surfaces_in([keyframes[i] for i in around], [tuple(poses[i]) for i in around])
        guess = tuple(poses[late])
        found = _revisit(Target(surfaces, guess, RANGE_M, reach_m), keyframe, guess, reach_m)
        if found is not None:
            sighting = found.sighting
            step = relative(tuple(poses[early]), sighting.pose)
            edges.append(_Edge(early, late, step, sighting.information))
            if found.directions == 3:
                tied_m = here_m
            if math.dist(sighting.pose[:2], guess[:2]) > 0.1:
                poses = _relaxed(poses, edges, steps)
    return _relaxed(poses, edges, steps) if len(edges) > steps else poses


def _revisit(
    target: Target, keyframe: Keyframe, guess: Placement, reach_m: float
) -> Alignment | None:
    scan, lasting = keyframe.scan, keyframe.lasting
    if lasting.sum() < 30:
        return None
    scan = scan.only(lasting).thinned(300)
    if reach_m < 0.5:
        found = [target.align(scan, guess, 0.2)]
    else:
        found = candidates(target, scan, guess, reach_m, 0.03 + 0.06 * reach_m)
    found.sort(key=lambda aligned: -aligned.agreement)
    shares = [*(aligned.agreement for aligned in found), 0.0, 0.0]
    clear = shares[0] >= _LEAST_AGREEMENT and shares[0] - shares[1] >= _CLEAR_LEAD
    return found[0] if clear else None


def _relaxed(poses: Doubles, edges: list[_Edge], steps: int) -> Doubles:
    """Gauss-Newton on the pose graph. A revisit that the rest contradict loses its weight."""
    first, second, step, information = map(np.array, zip(*edges, strict=True))
    poses, count = poses.copy(), len(edges)
    blocks = np.column_stack([first, second]).ravel(), np.arange(0, 2 * count + 1, 2)
    for round_ in range(6):
        cos, sin = np.cos(poses[first, 2]), np.sin(poses[first, 2])
        dx, dy = cos * step[:, 0] - sin * step[:, 1], sin * step[:, 0] + cos * step[:, 1]
        error = poses[second] - poses[first] - np.column_stack([dx, dy, step[:, 2]])
        error[:, 2] = (error[:, 2] + math.pi) % math.tau - math.pi
        trust = np.ones(count)
        if round_ > 1:
            surprise = np.einsum("ni,nij,nj->n", error, information, error)
            trust[steps:] = 1 / (1 + surprise[steps:] / 9) ** 2
        slopes = np.tile([-np.eye(3), np.eye(3)], (count, 1, 1, 1))
        slopes[:, 0, 0, 2], slopes[:, 0, 1, 2] = dy, -dx
        shape = (3 * count, poses.size)
        jacobian = sparse.bsr_array((slopes.reshape(-1, 3, 3), *blocks), shape).tocsc()[:, 3:]
        weight = sparse.bsr_array(
            (information * trust[:, None, None], np.arange(count), np.arange(count + 1))
        )
        weighted = jacobian.T @ weight
        poses[1:] -= spsolve((weighted @ jacobian).tocsc(), weighted @ error.ravel()).reshape(-1, 3)
    return poses
