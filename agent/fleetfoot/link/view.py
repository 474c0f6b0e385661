"""Maps as they travel. A grid's bytes are indexed [x, y], so y varies fastest, and are deflated."""

from __future__ import annotations

from typing import Annotated

import msgspec

from fleetfoot.command import Twist

Point = tuple[float, float]
Pose2 = tuple[float, float, float]
Side = Annotated[int, msgspec.Meta(ge=1, le=20_000)]
Finite = Annotated[float, msgspec.Meta(ge=-1e7, le=1e7)]

UNKNOWN, FREE, OCCUPIED = range(3)
"""The cells of a site map."""


class Grid(msgspec.Struct, frozen=True, kw_only=True):
    origin_m: tuple[Finite, Finite]
    """The corner of cell [0, 0]."""
    yaw_rad: Finite = 0.0
    """Of the grid's x axis. Only a site map may be turned."""
    cell_m: Annotated[float, msgspec.Meta(ge=0.005, le=2)]
    shape: tuple[Side, Side]
    cells: bytes
    """One byte each, compressed with zlib."""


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
