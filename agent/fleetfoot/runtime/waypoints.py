"""A path from another planner, as the goals to pass on the way to its end."""

import math
from collections.abc import Sequence

import numpy as np
import shapely

from fleetfoot.missions.way import PASSED_M, Way, spots_along

Point = tuple[float, float]

MAX_PATH_POINTS = 100_000
MAX_PATH_M = 10_000.0


def checked_path(points: Sequence[Point]) -> list[Point]:
    path = np.array(points, np.float64).reshape(-1, 2)
    if len(path) > MAX_PATH_POINTS or not (np.abs(path) < 1e6).all():
        raise ValueError(f"a path holds up to {MAX_PATH_POINTS} finite points within 1000 km")
    if np.hypot(*np.diff(path, axis=0).T).sum() > MAX_PATH_M:
        raise ValueError(f"a path may be up to {MAX_PATH_M:.0f} m long")
    return [(x, y) for x, y in path.tolist()]


def joined(path: Sequence[Point] = (), here: Point = (0.0, 0.0)) -> Way:
    """The way on from the path's first close approach to `here`."""
    if len(set(path)) < 2:
        return Way()
    dense = shapely.get_coordinates(shapely.LineString(path).segmentize(PASSED_M))
    distances_m = np.hypot(*(dense - here).T)
    receding = np.diff(distances_m, append=math.inf) > 0
    rest = dense[np.argmax(receding & (distances_m <= distances_m.min() + PASSED_M)) :]
    way = Way(spots_along([(x, y) for x, y in rest.tolist()]))
    way.advance(here)
    return way
