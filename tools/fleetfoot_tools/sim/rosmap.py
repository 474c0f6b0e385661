"""A ROS map as a world to simulate."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from fleetfoot.arrays import Flags
from fleetfoot.site import map as site_map
from fleetfoot_tools.sim.world import WALL_HEIGHT_M, Placement, World, extrude


@dataclass(frozen=True)
class FloorPlan:
    free: Flags
    """[ix, iy]. Occupied and unknown cells are both solid."""
    cell_m: float
    origin: Placement
    """Of the corner of cell [0, 0]."""

    def world(self) -> World:
        """The plan as walls under a ceiling, closed at the image's edge."""
        free = np.pad(self.free, 1)
        faces = ndimage.binary_dilation(free, np.ones((3, 3), bool)) & ~free
        x, y, yaw = self.origin
        cos, sin = self.cell_m * math.cos(yaw), self.cell_m * math.sin(yaw)
        return World(
            extrude(faces, self.cell_m, (x - cos + sin, y - sin - cos, yaw)), WALL_HEIGHT_M
        )


def load_map(path: Path) -> FloorPlan:
    plan = site_map.load_map(path)
    return FloorPlan(plan.free, plan.cell_m, plan.origin)
