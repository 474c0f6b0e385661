"""What the zones demand of one cycle."""

import math
from dataclasses import dataclass, field

import numpy as np

from fleetfoot.arrays import Doubles
from fleetfoot.site.planar import Placement


def shift(corner_m: Doubles) -> Placement:
    """The placement of a grid that is not turned."""
    x_m, y_m = corner_m.tolist()
    return x_m, y_m, 0.0


@dataclass(frozen=True)
class Bounds:
    speed_mps: float = math.inf
    reason: str = ""
    """What sets that speed."""
    edges: Doubles = field(default_factory=lambda: np.empty((0, 5)))
    """Of keep-out zones nearby: both ends in the map frame, and by how much it is widened."""
    names: tuple[str, ...] = ()
    """Each edge's zone."""
    only: Doubles | None = None
    """From inside a keep-out zone, the one twist that is allowed. Zero, if there is none."""
    holds: bool = False
    """Whether the robot may not drive on its own."""

    def nearest(self, at_m: Doubles) -> str:
        """The name of the zone with the edge nearest a point."""
        starts, runs = self.edges[:, :2] - at_m, self.edges[:, 2:4] - self.edges[:, :2]
        along = (-(starts * runs).sum(axis=1) / (runs**2).sum(axis=1)).clip(0, 1)
        return self.names[int(np.hypot(*(starts + along[:, None] * runs).T).argmin())]


UNBOUNDED = Bounds()
