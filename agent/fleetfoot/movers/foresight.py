"""Movers as the rollouts take them."""

import numpy as np

from fleetfoot.arrays import Doubles, Floats, Records

_KEEP_RIGHT_M = 0.1
"""Whatever comes head-on is widened on its left, so two robots dodge to opposite sides."""


def foreseen(movers: Doubles, problem: Records, model: Records) -> Floats:
    """Where they will be when the rollouts start."""
    rows = movers.astype(np.float32)
    if len(rows):
        cos, sin = float(problem["cos"]), float(problem["sin"])
        rows[:, :2] += rows[:, 2:4] * min(model[0]["delay_s"], model[2]["delay_s"])
        oncoming = rows[:, 2:4] @ (cos, sin) < -0.85 * np.hypot(rows[:, 2], rows[:, 3])
        rows[oncoming] += _KEEP_RIGHT_M * np.array([-sin, cos, 0, 0, 1], np.float32)
    return rows
