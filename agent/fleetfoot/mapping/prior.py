"""The site's map, as the route reads it. It is a hint, and never makes ground seen."""

import math
import zlib
from dataclasses import dataclass

import numpy as np
from PIL import Image

from fleetfoot.arrays import Bytes, Flags
from fleetfoot.mapping.cells import CELL_M
from fleetfoot.site.map import SiteMap
from fleetfoot.site.planar import ORIGIN, Placement

_MOST_CELLS = 9_000_000
"""A site of over 300 m square is read in larger cells."""


@dataclass(frozen=True)
class Codes:
    """A cell's code is its room in levels of clearance, with the lowest bit set if unmapped."""

    fine: Bytes
    coarse: Bytes
    """Cells twice as large: the most room in each, or none if it holds any wall."""


class Prior:
    SAVED = ("content", "size", "cell_m", "origin", "placement", "serial")

    def __init__(self, unit_m: float) -> None:
        self._unit_m = unit_m
        self._read_from: bytes | None = None
        self.placement: Placement | None = None
        """Odometry from site."""
        self.serial = 0
        self.set(None)

    def set(self, site_map: SiteMap | None) -> None:
        self.content, self.size, self.cell_m, self.origin = b"", [0, 0], CELL_M, ORIGIN
        self.serial += 1
        if site_map is None:
            return
        self.cell_m = max(CELL_M, site_map.cell_m * math.sqrt(site_map.free.size / _MOST_CELLS))
        scale = site_map.cell_m / self.cell_m
        self.size = [2 * math.ceil(side * scale / 2) for side in site_map.free.shape]
        free, occupied = (
            _resampled(layer, self.size, scale) for layer in (site_map.free, site_map.occupied)
        )
        self.content = zlib.compress(np.packbits([free >= 128, occupied > 0]).tobytes(), 1)
        self.origin = site_map.origin
        self.restored()

    def restored(self) -> None:
        if self.content:
            _ = self.codes  # Now, rather than in a cycle.

    @property
    def codes(self) -> Codes:
        if self._read_from is not self.content:
            bits = np.unpackbits(np.frombuffer(zlib.decompress(self.content), np.uint8))
            free, occupied = bits[: 2 * math.prod(self.size)].reshape(2, *self.size)
            fine = _room(occupied, self.cell_m / self._unit_m) & 0xFE | free ^ 1
            quarters = [fine[i::2, j::2] for i in (0, 1) for j in (0, 1)]
            coarse = np.maximum.reduce(quarters) * (np.minimum.reduce(quarters) > 1)
            self._codes, self._read_from = Codes(fine, coarse), self.content
        return self._codes


def _resampled(layer: Flags, size: list[int], scale: float) -> Bytes:
    """How much of each new cell is set, out of 255."""
    rows, columns = (side / scale for side in size)
    image = Image.fromarray(layer.astype(np.uint8) * np.uint8(255))
    image = image.crop((0, 0, math.ceil(columns), math.ceil(rows)))
    return np.asarray(image.resize((size[1], size[0]), Image.Resampling.BOX, (0, 0, columns, rows)))


def _room(occupied: Bytes, per_cell: float) -> Bytes:
    """Distance to the nearest wall, in levels. Few cells count, so shifting beats a transform."""
    reach = math.ceil(255 / per_cell)
    squares = np.where(occupied, np.uint16(0), np.uint16(reach**2))
    for _ in range(2):
        least = squares.copy()
        for k in range(1, reach):
            further = squares + np.uint16(k * k)
            np.minimum(least[k:], further[:-k], out=least[k:])
            np.minimum(least[:-k], further[k:], out=least[:-k])
        squares = np.ascontiguousarray(least.T)
    levels = (np.sqrt(np.arange(reach**2 + 1)) * per_cell).clip(0, 255).astype(np.uint8)
    return levels[squares]
