"""The clearance that the planner would like to keep: wide in the open, tight in a doorway."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from fleetfoot.arrays import Bytes, Doubles, Floats
from fleetfoot.errors import InputError
from fleetfoot.jit import kernel
from fleetfoot.mapping.clearance import FINE_M, PAD
from fleetfoot.planning.guidance import PATH_STEP_M
from fleetfoot_models import weights
from fleetfoot_models.diffusion.layout import ACROSS_M, FLOOR_M, OPEN_M

if TYPE_CHECKING:
    from fleetfoot.mapping.terrain_map import TerrainMap
    from fleetfoot.settings import Settings

_AHEAD_S = 1.5
_BARRIER_SHARE = 0.3
"""The barrier is soft and reaches well past its edge, so the edge moves by less than the margin."""


class PreferredMargin:
    """The critic's margin head, read from its table. A fixed margin is a table of one entry."""

    def __init__(self, settings: Settings) -> None:
        fixed_m = settings.preferred_margin_m
        if fixed_m is None:
            try:
                critic = weights.load("critic", settings.weights)
            except weights.ModelError as error:
                raise InputError(str(error)) from None
            self._speeds_mps, self._margins_m = _table(critic)
        else:
            self._speeds_mps, self._margins_m = np.zeros(1), np.full((1, 1), fixed_m)

    def margin_m(self, passage_m: float, speed_mps: float) -> float:
        """`passage_m` is the room on each side of a body in the middle of the passage."""
        row = self._margins_m[np.abs(self._speeds_mps - speed_mps).argmin()]
        return float(row[round(min(max(passage_m / OPEN_M, 0.0), 1.0) * (len(row) - 1))])

    def widening_m(
        self, terrain: TerrainMap, path: Floats, kept_m: float, speed_mps: float
    ) -> float:
        """How far to move the clearance barrier out, for the tightest place on the route ahead.

        `path` is in the map frame. `kept_m` is the hard margin, with whatever doubt has added.
        """
        shape = terrain.shape
        ahead = path[: int((shape.radius_m + max(_AHEAD_S * speed_mps, 1.0)) / PATH_STEP_M)]
        middle_m = _tightest(ahead, terrain.fields[0]) * terrain.stamps.unit_m
        passage_m = middle_m - shape.width_m / 2 - (kept_m - FLOOR_M)
        return _BARRIER_SHARE * max(self.margin_m(passage_m, speed_mps) - FLOOR_M, 0.0)


@lru_cache(maxsize=4)
def _table(critic: weights.Weights) -> tuple[Doubles, Doubles]:
    return np.array(critic.extras["speeds_mps"]), np.array(critic.extras["margins_m"])


@kernel
def _tightest(path: Floats, field: Bytes) -> int:
    """The least, along a path, of the most clearance to be had across it."""
    least = 255
    for i in range(0, len(path), 2):
        before, after = max(i - 2, 0), min(i + 2, len(path) - 1)
        dx, dy = path[after, 0] - path[before, 0], path[after, 1] - path[before, 1]
        scale, most = 1 / max(np.hypot(dx, dy), 1e-6), 0
        for aside_m in ACROSS_M:
            x_m, y_m = path[i, 0] - aside_m * scale * dy, path[i, 1] + aside_m * scale * dx
            most = max(most, field[int(x_m / FINE_M + PAD), int(y_m / FINE_M + PAD)])
        least = min(least, most)
    return least
