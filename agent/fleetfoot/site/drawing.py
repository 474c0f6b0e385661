"""Draws keyframes as an occupancy grid."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from fleetfoot.arrays import Doubles
from fleetfoot.site.keyframes import BEARINGS_RAD, Keyframe
from fleetfoot.site.map import MAX_CELLS, SiteMap, moved

_CELL_M = 0.05
_SHORT_M = 0.08
"""Free space stops this far short of a return, so that noise does not wear walls away."""
_LEAST_HIT_SHARE = 0.25
_RAYS = np.column_stack([np.cos(BEARINGS_RAD), np.sin(BEARINGS_RAD)])


def draw_map(keyframes: Sequence[Keyframe], poses: Doubles, width_m: float) -> SiteMap:
    """`width_m` is the body's: the ground that it covered is free, seen or not."""
    placed = [(keyframe, tuple(pose)) for keyframe, pose in zip(keyframes, poses, strict=True)]
    returns_m = [moved(pose, k.scan.points_m[k.lasting]) for k, pose in placed]
    fans_m = [
        moved(pose, k.eye_m + _RAYS * np.maximum(k.clear_m - _SHORT_M, 0)[:, None])
        for k, pose in placed
    ]
    everything_m = np.concatenate([*returns_m, *fans_m, poses[:, :2]])
    corner_m = np.floor(everything_m.min(axis=0)) - 1
    size_m = everything_m.max(axis=0) + 1 - corner_m
    cell_m = _CELL_M * math.ceil(math.sqrt(size_m.prod() / (0.9 * MAX_CELLS)) / _CELL_M)
    shape = np.ceil(size_m / cell_m).astype(int).tolist()

    hits, passes = np.zeros(shape, np.uint16), np.zeros(shape, np.uint16)
    for points_m, fan_m in zip(returns_m, fans_m, strict=True):
        hits[tuple(((points_m - corner_m) / cell_m).astype(np.intp).T)] += 1
        outline = ((fan_m - corner_m) / cell_m).astype(np.intp)
        (x0, y0), (x1, y1) = outline.min(axis=0), outline.max(axis=0) + 1
        fan = Image.new("L", (int(y1 - y0), int(x1 - x0)))
        ImageDraw.Draw(fan).polygon((outline - (x0, y0))[:, ::-1].ravel().tolist(), 1)
        passes[x0:x1, y0:y1] += np.asarray(fan)

    # A scan has a point for every second cell of a wall, so hits are counted with their neighbours.
    near = ndimage.correlate(hits, np.ones((3, 3)))
    ridge = 2 * hits >= ndimage.maximum_filter(hits, 3)
    occupied = (hits > 0) & ridge & (near >= 3) & (near >= _LEAST_HIT_SHARE * 3 * passes)
    trail = Image.new("1", shape[::-1])
    track = ((poses[:, :2] - corner_m) / cell_m)[:, ::-1].ravel().tolist()
    ImageDraw.Draw(trail).line(track, 1, max(int(width_m / cell_m) - 1, 1))
    occupied &= ~np.asarray(trail)
    free = ((passes > 1) | np.asarray(trail)) & ~occupied
    return SiteMap(free, occupied, cell_m, (float(corner_m[0]), float(corner_m[1]), 0.0))
