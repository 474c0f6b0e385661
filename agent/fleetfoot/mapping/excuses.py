"""Returns that dust or a dead sector took are no sign of a hole. The ground there stays unknown."""

import math

import numpy as np

from fleetfoot.arrays import Floats, Records
from fleetfoot.mapping.cells import CELL_M
from fleetfoot.mapping.frames import Frame

_FORGIVEN = 0.7
"""What each dusty frame leaves of the count against ground that it could not reach."""


def excuse(
    frame: Frame,
    view: Records,
    map_from_sensor: Floats,
    void: Floats,
    before: Floats,
    ground_m: Floats,
) -> None:
    """Take back part of what this frame added to `void`, which held `before`."""
    ix, iy = np.nonzero(void if frame.arriving < 1 else void > before)
    x_m, y_m = (ix + 0.5) * CELL_M - view["x_m"], (iy + 0.5) * CELL_M - view["y_m"]
    earlier, added = before[ix, iy], void[ix, iy] - before[ix, iy]
    if frame.unheard is not None:
        ahead, left, _ = map_from_sensor.T @ (x_m, y_m, ground_m[ix, iy] - view["z_m"])
        turn = (np.arctan2(left, ahead) - view["right_rad"]) % math.tau
        columns = turn * len(frame.unheard) / (view["left_rad"] - view["right_rad"])
        added *= ~frame.unheard.take(columns.astype(int), mode="clip")
    if frame.arriving < 1:
        reached = np.hypot(x_m, y_m) < frame.sure_m
        earlier, added = np.where(reached, earlier, _FORGIVEN * earlier - 0.1), added * reached
    void[ix, iy] = np.maximum(earlier + frame.arriving * added, 0)
