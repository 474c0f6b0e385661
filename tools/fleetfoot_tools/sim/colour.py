"""Colour for a depth camera's frames: painted surfaces under one lamp, with no shadows."""

import numpy as np

from fleetfoot.arrays import Bytes, Doubles, Floats
from fleetfoot.robot.derived import Mount

_PAINTS = 64


class Painter:
    """One random scheme. A place keeps its colour from frame to frame."""

    def __init__(self, rng: np.random.Generator) -> None:
        greys = rng.uniform(0.25, 1.0, (2, _PAINTS, 1))
        self._paints = greys * rng.uniform(rng.uniform(0.2, 0.9), 1.0, (2, _PAINTS, 3))
        self._paints[0] = self._paints[0, 0] * rng.uniform(0.8, 1.0, (_PAINTS, 1))  # One flooring.
        self._paints = (255 * rng.uniform(0.4, 1.0) * self._paints).astype(np.float32)
        self._patch_m = rng.uniform((0.3, 0.8), (1.2, 4.0))

    def render(self, mount: Mount, depth_m: Floats, world_from_body: Doubles) -> Bytes:
        """(rows, columns, 3), pixel for pixel with the depth. Where that is invalid it is black."""
        rows, columns = depth_m.shape
        (right, left), (low, high) = np.tan([mount.azimuth_rad, mount.elevation_rad])
        across = np.linspace(left, right, 2 * columns + 1, dtype=np.float32)[1::2]
        down = np.linspace(high, low, 2 * rows + 1, dtype=np.float32)[1::2, None]
        placed = (world_from_body @ mount.body_from_sensor).astype(np.float32)
        x, y, z = (depth_m * (a + b * across + c * down) + at for a, b, c, at in placed[:3])
        upright = (z > 0.04).astype(np.intp)
        patch_m = self._patch_m[upright]
        paint = (7 * np.floor(x / patch_m) + 13 * np.floor(y / patch_m)).astype(np.intp) % _PAINTS
        light = (depth_m > 0) / (1 + 0.08 * depth_m)
        image: Bytes = (self._paints[upright, paint] * light[..., None]).astype(np.uint8)
        return image
