"""Painting a polygon into a grid of clearances."""

import math

import numpy as np

from fleetfoot.arrays import Bytes, Doubles, f32
from fleetfoot.jit import kernel


@kernel
def lower_round(levels: Bytes, corners: Doubles, widen: float, per_cell: float) -> None:
    """Lower each cell to its distance from a widened polygon, which is zero inside.

    Lengths are in cells, with cell [0, 0] centred on the origin. A cell is `per_cell` levels.
    """
    rows, columns = levels.shape
    reach = widen + 255 / per_cell
    crossings = np.empty(len(corners), np.int64)
    for ix in range(rows):
        row, crossed = levels[ix], 0
        for i in range(len(corners)):
            ax, ay = corners[i - 1, 0] - ix, corners[i - 1, 1]
            ex, ey = corners[i, 0] - corners[i - 1, 0], corners[i, 1] - ay
            if min(ax, ax + ex) > reach or max(ax, ax + ex) < -reach:
                continue
            if (corners[i - 1, 0] > ix) != (corners[i, 0] > ix):
                at, place = math.ceil(min(max(ay - ey * ax / ex, 0.0), columns)), crossed
                while place and crossings[place - 1] > at:  # Keeps them in order.
                    crossings[place], place = crossings[place - 1], place - 1
                crossings[place], crossed = at, crossed + 1
            # The stretch of the edge that is within reach of this row.
            run = math.copysign(max(abs(ex), 1e-9), ex)
            y0 = ay + ey * min(max((-reach - ax) / run, 0.0), 1.0)
            y1 = ay + ey * min(max((reach - ax) / run, 0.0), 1.0)
            first = int(min(max(min(y0, y1) - reach, 0.0), columns))
            part = row[first : int(min(max(max(y0, y1) + reach + 1, 0.0), columns))]
            px, py, dx, dy = f32(-ax), f32(first - ay), f32(ex), f32(ey)
            inverse, less, scale = f32(1 / (ex * ex + ey * ey)), f32(widen), f32(per_cell)
            for k in range(len(part)):
                y = py + f32(k)
                along = min(max((px * dx + y * dy) * inverse, f32(0)), f32(1))
                u, v = px - along * dx, y - along * dy
                level = (math.sqrt(u * u + v * v) - less) * scale + f32(0.5)
                part[k] = min(part[k], np.uint8(min(max(level, f32(0)), f32(255))))
        for i in range(1, crossed, 2):
            row[crossings[i - 1] : crossings[i]].fill(0)
