"""Maps and plans as they travel."""

from __future__ import annotations

import msgspec

from fleetfoot.command import Twist

Point = tuple[float, float]


class MapImage(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A site map, as ROS keeps one."""

    image: bytes
    """A PNG with the highest y in its top row: 0 is occupied, 205 unknown and 254 free."""
    cell_m: float
    origin: tuple[float, float, float]
    """x, y and yaw of the image's lower left corner, in the site frame."""


class Grid(msgspec.Struct, frozen=True):
    origin_m: Point
    """The corner of cell [0, 0]."""
    cell_m: float
    shape: tuple[int, int]
    cells: bytes
    """A byte each, indexed [x, y] so that y varies fastest, and compressed with zlib."""


class View(msgspec.Struct, frozen=True, kw_only=True):
    """What the planner saw and meant in one recent cycle, in the odometry frame."""

    clock_s: float
    """When, on the clock that replies carry."""
    map: Grid
    """Of `fleetfoot.mapping.cells.Cell`, where 0 is unknown ground."""
    memory: Grid | None = None
    """The same for everywhere seen, if it was asked for."""
    footprint: tuple[Point, ...]
    """In the body frame."""
    limits: Twist
    """The fastest that teleop can go forward, sideways and round."""
    plan: tuple[Point, ...] = ()
    route: tuple[Point, ...] = ()
    """The way on, beyond the plan."""
    movers: tuple[tuple[float, float, float, float, float], ...] = ()
    """x, y, vx, vy and radius."""
