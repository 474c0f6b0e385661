"""Expert paths, by A* and a smoothing spline, and the randomised paths that they are told from."""

import heapq
import math

import numpy as np
from scipy import interpolate

from fleetfoot.arrays import Doubles, Floats, Ints
from fleetfoot.jit import kernel
from fleetfoot_models.diffusion.layout import FLOOR_M, STRIDE_M, WAYPOINTS

CELL_M = 0.05
NOWHERE = (-1, -1)
Cell = tuple[int, int]
_DX = np.array([1, 2, 1, 1, 0, -1, -1, -2, -1, -2, -1, -1, 0, 1, 1, 2])
_DY = np.roll(_DX, 4)
_LENGTH_M = (CELL_M * np.hypot(_DX, _DY)).astype(np.float32)


def tolls_for(spare_m: Floats, preferred_m: float) -> Floats:
    """The cost of a metre where the body has this much room. It is infinite under the floor."""
    tolls = 1 + 2.5 * np.clip(1 - spare_m / preferred_m, 0, 1) ** 2
    tolls += 6 * np.clip(1 - spare_m / 0.12, 0, 1)
    return np.where(spare_m < FLOOR_M + 0.01, np.inf, tolls).astype(np.float32)


@kernel
def search(tolls: Floats, goal: Cell, start: Cell, most: float) -> tuple[Floats, Ints]:
    """Costs to `goal`, and each cell's first move: by A* to `start`, or as far as `most` if that
    is NOWHERE. No toll may be under one, and the two outermost cells must be closed.
    """
    costs = np.full(tolls.shape, np.inf, np.float32)
    moves = np.full(tolls.shape, -1, np.int8)
    settled = np.zeros(tolls.shape, np.bool_)
    costs[goal] = 0
    columns, pull = tolls.shape[1], CELL_M if start[0] >= 0 else 0.0
    waiting = [goal[0] * columns + goal[1]]  # The bound is packed above the cell, for speed.
    while waiting:
        x, y = divmod(heapq.heappop(waiting) & 0xFFFFFF, columns)
        if settled[x, y]:
            continue
        if (x, y) == start or costs[x, y] > most:
            break
        settled[x, y] = True
        for move in range(16):
            u, v = x - _DX[move], y - _DY[move]
            cost = costs[x, y] + _LENGTH_M[move] * (tolls[u, v] + tolls[x, y]) / 2
            if cost < costs[u, v] - 1e-4 and not settled[u, v]:
                costs[u, v], moves[u, v] = cost, move
                bound = cost + pull * math.sqrt((u - start[0]) ** 2 + (v - start[1]) ** 2)
                heapq.heappush(waiting, int(bound * 4096) << 24 | u * columns + v)
    return costs, moves


@kernel
def follow(moves: Ints, x_m: float, y_m: float, most_m: float) -> Doubles:
    """Rows of x, y and distance travelled, from a point toward the goal. Cell i is at i CELL_M."""
    x, y = round(x_m / CELL_M), round(y_m / CELL_M)
    rows = np.empty((int(most_m / CELL_M) + 2, 3))
    rows[0, 0], rows[0, 1], rows[0, 2] = x_m, y_m, 0
    count = 1
    while moves[x, y] >= 0 and rows[count - 1, 2] < most_m and count < len(rows):
        move = moves[x, y]
        x, y = x + _DX[move], y + _DY[move]
        rows[count, 0], rows[count, 1] = x * CELL_M, y * CELL_M
        rows[count, 2] = rows[count - 1, 2] + _LENGTH_M[move]
        count += 1
    return rows[:count]


def _spline_fit(points: int, knots: int) -> Doubles:
    """The matrix that takes evenly spaced points to a cubic spline through both their ends."""
    at = np.linspace(0, 1, points)
    basis = interpolate.BSpline.design_matrix(
        at, np.r_[0, 0, 0, np.linspace(0, 1, knots), 1, 1, 1], 3
    )
    weights = np.r_[1e3, np.ones(points - 2), 1e3]
    fit: Doubles = basis @ np.linalg.pinv(basis.toarray() * weights[:, None]) * weights
    return fit


_OVERSHOOT = 6
"""A window is smoothed with this many more waypoints, so that its end is not on the grid."""
_WHOLE = _spline_fit(WAYPOINTS + 1, 5)
_LONGER = _spline_fit(WAYPOINTS + 1 + _OVERSHOOT, 6)
WINDOW_M = (WAYPOINTS + _OVERSHOOT) * STRIDE_M


def window(route: Doubles) -> Doubles:
    """The start and then the waypoints, from the rows of `follow`. A short route is taken whole."""
    length_m = route[-1, 2]
    fit = _LONGER if length_m >= WINDOW_M else _WHOLE
    along_m = np.arange(len(fit)) * min(STRIDE_M, length_m / WAYPOINTS)
    return (fit @ resampled(route, along_m))[: WAYPOINTS + 1]


def resampled(route: Doubles, along_m: Doubles) -> Doubles:
    return np.array([np.interp(along_m, route[:, 2], route[:, axis]) for axis in (0, 1)]).T


def randomised(
    spare_m: Floats, noise: Floats, ends_m: Doubles, rng: np.random.Generator
) -> Doubles | None:
    """Another way between two points, by A* over random costs. It too keeps above the floor.

    `noise` is a smooth field of unit variance, larger than any window.
    """
    ends = np.rint(ends_m / CELL_M).astype(int)
    low = np.maximum(ends.min(axis=0) - 22, 0)
    spare_m = spare_m[low[0] : ends[:, 0].max() + 22, low[1] : ends[:, 1].max() + 22]
    (rows, columns), (x, y) = spare_m.shape, rng.integers(np.subtract(noise.shape, spare_m.shape))
    tolls = np.exp(rng.uniform(0, 0.7) * noise[x : x + rows, y : y + columns])
    tolls = np.where(spare_m < FLOOR_M, np.inf, tolls / tolls.min()).astype(np.float32)
    tolls[:2] = tolls[-2:] = tolls[:, :2] = tolls[:, -2:] = np.inf
    start, goal = (tuple(cell) for cell in (ends - low).tolist())
    if not np.isfinite(tolls[start] + tolls[goal]) or start == goal:
        return None
    x_m, y_m = ends_m[0] - low * CELL_M
    route = follow(search(tolls, goal, start, np.inf)[1], x_m, y_m, 10.0)
    if len(route) < 2:
        return None
    route[:, :2] += low * CELL_M
    route[-1, :2] = ends_m[1]
    return _WHOLE @ resampled(route, np.linspace(0, route[-1, 2], WAYPOINTS + 1))
