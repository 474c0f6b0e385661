"""The zones, placed round one body.

They are kept as outlines and never written into the map, so no beam clears them, and a correction
only changes one transform.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import shapely

from fleetfoot.arrays import Bytes, Doubles
from fleetfoot.errors import InputError
from fleetfoot.inputs import checked_number, checked_position
from fleetfoot.mapping.cells import CELL_M
from fleetfoot.mapping.clearance import FINE_M, PAD
from fleetfoot.planning.dynamics import DEAD_ZONE_SLACK
from fleetfoot.planning.marching import CLOSED, SLOWNESS
from fleetfoot.planning.model import declared_model
from fleetfoot.robot.derived import Robot
from fleetfoot.site.map import moved
from fleetfoot.site.planar import Placement, compose, inverse, relative
from fleetfoot.zones.bounds import UNBOUNDED, Bounds, shift
from fleetfoot.zones.leaving import CLEAR_M, EXIT_MPS, exit_twist, way_out
from fleetfoot.zones.raster import lower_round
from fleetfoot.zones.records import Zones, check_zones

if TYPE_CHECKING:
    from fleetfoot.mapping.terrain_map import TerrainMap

_WIDEST_M = 50.0
_UNPLACED_MPS = 0.3
_SLOWING = 0.6
"""The share of the brakes used before a speed zone. It is less than plans use, so they keep up."""
_BERTH_M = 0.6
"""The body is slow this near a speed zone too."""
_DEAREST = 3.0
"""A metre of speed zone costs the route what it costs in time, up to this."""


class Outlines:
    """One zones file, for one body. Coordinates are the site's."""

    def __init__(self, content: bytes, robot: Robot) -> None:
        zones = msgspec.msgpack.decode(content, type=Zones) if content else Zones()
        self.content, self.exits = content, zones.inside == "exit"
        self.names = [zone.name for zone in zones.zones]
        self.corners = [np.array(zone.corners, np.float64) for zone in zones.zones]
        self.polygons = np.array([shapely.Polygon(corners) for corners in self.corners], object)
        self.boxes = shapely.bounds(self.polygons).reshape(-1, 4)
        self.speeds_mps = np.array([zone.speed or 0.0 for zone in zones.zones])
        """Zero for a keep-out zone, and for one so slow that this base could not move in it."""
        self.speeds_mps[self.speeds_mps < robot.motion.dead_speed_mps * DEAD_ZONE_SLACK] = 0

    def near(self, x_m: float, y_m: float, reach_m: float) -> list[int]:
        apart_m = (self.boxes - (x_m, y_m, x_m, y_m)) * (1, 1, -1, -1)
        return np.flatnonzero(apart_m.max(axis=1) < reach_m).tolist()


def _checked(placement: Placement) -> Placement:
    if np.shape(placement) != (3,):
        raise InputError("odom_from_site must be (x, y, yaw).")
    x_m, y_m, yaw_rad = (checked_position("odom_from_site", value) for value in placement)
    return x_m, y_m, yaw_rad


class Fences:
    SAVED = ("content", "serial", "placement", "widen_m", "eased_m", "leaving", "stamped")

    def __init__(self, robot: Robot) -> None:
        self._robot, self._model = robot, declared_model(robot)
        self.content = b""
        """The zones, encoded. Empty if there are none."""
        self.serial = 0
        self._outlines = Outlines(self.content, robot)
        self.place(None, 0.0)
        self.eased_m = 0.0
        """The widening that plans keep to: no more than the body has now, so it can drive clear."""
        self.leaving = False
        self.stamped: list[float] = []
        """The placement and widening that the clearance field was last stamped with."""
        self.bounds = UNBOUNDED

    def set(self, zones: Zones | None) -> None:
        zones = check_zones(zones or Zones())
        self.content = msgspec.msgpack.encode(zones) if zones.zones else b""
        self.serial += 1

    def place(self, odom_from_site: Placement | None, widen_m: float) -> None:
        widen_m = checked_number("widen_m", widen_m, 0, _WIDEST_M)
        placement = None if odom_from_site is None else _checked(odom_from_site)
        self.placement, self.widen_m = placement, widen_m

    @property
    def outlines(self) -> Outlines:
        if self._outlines.content is not self.content:
            self._outlines = Outlines(self.content, self._robot)
        return self._outlines

    def bind(self, pose: Placement, terrain: TerrainMap) -> Bounds:
        """Work out `bounds` for a body at this pose in the odometry frame."""
        if not self.content:
            self.bounds, self.leaving = UNBOUNDED, False
        elif self.placement is None:
            reason = "the zones have no place, for want of a site fix"
            self.bounds = Bounds(self._crawl_mps(_UNPLACED_MPS), reason, holds=True)
        else:
            self.bounds = self._bounds(self.placement, relative(self.placement, pose), terrain)
        return self.bounds

    def note_stamp(self) -> None:
        self.stamped = [*self.placement, self.eased_m] if self.content and self.placement else []

    def stamp(self, field: Bytes, origin_m: Doubles, unit_m: float) -> None:
        """Lower a clearance field round the keep-out zones, where `note_stamp` found them."""
        if self.stamped:
            x_m, y_m, yaw_rad, widen_m = self.stamped
            grid = compose(inverse((x_m, y_m, yaw_rad)), shift(origin_m - PAD * FINE_M))
            for i, corners in self._on(grid, field.shape, FINE_M, 0.0):
                if self.outlines.speeds_mps[i] == 0:
                    lower_round(field, corners, widen_m / FINE_M, FINE_M / unit_m)

    def narrow(self, room: Bytes, site_from_grid: Placement, cell_m: float, unit_m: float) -> None:
        """Lower a grid of room for routes, where a cell has that of its best point."""
        widen = self.eased_m / cell_m - 0.35
        for i, corners in self._on(site_from_grid, room.shape, cell_m, 255 * unit_m):
            if self.outlines.speeds_mps[i] == 0:
                lower_round(room, corners, widen, cell_m / unit_m)

    def surcharge(self, tolls: Bytes, site_from_grid: Placement, cell_m: float) -> None:
        """Raise a grid of tolls where the body would be held to a speed zone's speed."""
        reach_m, top_mps = self._robot.shape.width_m / 2 + _BERTH_M, self._robot.motion.forward_mps
        extras = None
        for i, corners in self._on(site_from_grid, tolls.shape, cell_m, reach_m):
            if 0 < (speed_mps := self.outlines.speeds_mps[i]) < top_mps:
                extras = np.zeros_like(tolls) if extras is None else extras
                widen = (reach_m + self.widen_m) / cell_m
                lower = np.clip(corners.min(axis=0) - widen, 0, tolls.shape).astype(int)
                upper = np.clip(corners.max(axis=0) + widen + 1, 0, tolls.shape).astype(int)
                part = extras[lower[0] : upper[0], lower[1] : upper[1]]
                outside = np.full(part.shape, 255, np.uint8)
                lower_round(outside, corners - lower, widen, 1e4)
                extra = np.uint8(np.searchsorted(SLOWNESS, min(top_mps / speed_mps, _DEAREST)) - 1)
                np.maximum(part, extra * (outside == 0), out=part)
        if extras is not None:
            tolls += np.minimum(extras, 255 - tolls) * (tolls != CLOSED)

    def blame(self, pose: Placement, goal_m: tuple[float, float]) -> str:
        """The keep-out zone that may be why a goal cannot be reached. Both are in odometry."""
        outlines, shape = self.outlines, self._robot.shape
        if not self.content or self.placement is None:
            return ""
        ends_m = moved(inverse(self.placement), np.array([pose[:2], goal_m]))
        suspects = (
            (shapely.Point(ends_m[1]), 0.0, "the goal is in {}"),
            (shapely.Point(ends_m[1]), shape.radius_m + self.widen_m, "the goal is too near {}"),
            (shapely.LineString(ends_m), shape.radius_m + self.widen_m, "{} lies on the way"),
        )
        for geometry, reach_m, words in suspects:
            gaps_m = shapely.distance(geometry, outlines.polygons)
            gaps_m[outlines.speeds_mps > 0] = np.inf
            if gaps_m.min() <= reach_m:
                return words.format(f"keep-out zone {outlines.names[gaps_m.argmin()]!r}")
        return ""

    def rehearse(self) -> None:
        lower_round(np.zeros((1, 1), np.uint8), np.eye(2), 0.0, 1.0)

    def _on(
        self, site_from_grid: Placement, size: tuple[int, ...], cell_m: float, reach_m: float
    ) -> Iterator[tuple[int, Doubles]]:
        """The zones that may come within reach of a grid, with their corners in its cells."""
        half_m = (size[0] * cell_m / 2, size[1] * cell_m / 2)
        x_m, y_m, _ = compose(site_from_grid, (*half_m, 0.0))
        for i in self.outlines.near(x_m, y_m, math.hypot(*half_m) + reach_m + self.widen_m):
            yield i, moved(inverse(site_from_grid), self.outlines.corners[i]) / cell_m - 0.5

    def _bounds(self, odom_from_site: Placement, at: Placement, terrain: TerrainMap) -> Bounds:
        outlines, shape = self.outlines, self._robot.shape
        stopping_m = self._robot.motion.stopping_distance_m(self._robot.motion.forward_mps)
        near = outlines.near(at[0], at[1], 3 * stopping_m + shape.radius_m + self.widen_m + 1)
        if not near:
            self.eased_m, self.leaving = self.widen_m, False
            return UNBOUNDED
        body = shapely.Polygon(moved(at, shape.footprint_m))
        gaps_m = dict(
            zip(near, shapely.distance(body, outlines.polygons[near]).tolist(), strict=True)
        )
        barred = sorted((i for i in near if outlines.speeds_mps[i] == 0), key=gaps_m.__getitem__)
        speed_mps, reason = min(
            (self._speed_limit(i, gaps_m[i]) for i in near if outlines.speeds_mps[i] > 0),
            default=(math.inf, ""),
        )
        gap_m = gaps_m[barred[0]] if barred else math.inf
        self.eased_m = min(self.widen_m, gap_m)
        self.leaving = gap_m == 0 or (self.leaving and gap_m < CLEAR_M and outlines.exits)
        only = None
        if self.leaving:
            only = self._exit(barred, body, at, odom_from_site, terrain) if outlines.exits else None
            self.leaving = only is not None or gap_m == 0
        if self.leaving:
            doing = "the site's rule is to hold" if not outlines.exits else "no way out is open"
            doing = doing if only is None else "leaving by the shortest way"
            reason = f"inside keep-out zone {outlines.names[barred[0]]!r}: {doing}"
            speed_mps = min(speed_mps, self._crawl_mps(EXIT_MPS))
            barred = [i for i in barred if gaps_m[i] >= CLEAR_M]
            only = np.zeros(3) if only is None else only
        map_from_site = compose(shift(-terrain.origin_m), odom_from_site)
        edges, names = [UNBOUNDED.edges], []
        for i in barred:
            corners = moved(map_from_site, outlines.corners[i])
            rows = np.full((len(corners), 5), self.widen_m)
            rows[:, :2], rows[1:, 2:4], rows[0, 2:4] = corners, corners[:-1], corners[-1]
            edges.append(rows)
            names += [outlines.names[i]] * len(rows)
        holds = only is not None and not only.any()
        return Bounds(speed_mps, reason, np.concatenate(edges), tuple(names), only, holds)

    def _speed_limit(self, i: int, gap_m: float) -> tuple[float, str]:
        """The speed from which the base can be down to a zone's before it gets there."""
        axis, zone_mps = self._model[0], float(self.outlines.speeds_mps[i])
        brake = _SLOWING * float(axis["brake"])
        lag_mps = brake * (float(axis["delay_s"] + 3 * axis["response_s"]) + 0.2)
        left_m = max(gap_m - self.widen_m, 0.0)
        speed_mps = math.sqrt(lag_mps**2 + zone_mps**2 + 2 * brake * left_m) - lag_mps
        name = f"speed zone {self.outlines.names[i]!r}"
        return (speed_mps, f"near {name}") if speed_mps > zone_mps else (zone_mps, name)

    def _exit(
        self,
        barred: list[int],
        body: shapely.Polygon,
        at: Placement,
        odom_from_site: Placement,
        terrain: TerrainMap,
    ) -> Doubles | None:
        shape, memory = self._robot.shape, terrain.memory

        def is_open(shifts_m: Doubles) -> bool:
            steps_m = moved(odom_from_site, shifts_m + at[:2])
            cells = np.floor(steps_m / CELL_M).astype(int) - memory.corner
            ix, iy = cells.clip(0, len(memory.room) - 1).T
            return bool(memory.room[ix, iy].min() * terrain.stamps.unit_m >= shape.narrowest_m / 2)

        shift_m = way_out([self.outlines.corners[i] for i in barred], body, is_open)
        if shift_m is None:
            return None
        return exit_twist(math.atan2(shift_m[1], shift_m[0]) - at[2], self._model, shape.radius_m)

    def _crawl_mps(self, speed_mps: float) -> float:
        return max(speed_mps, float(self._model[0]["dead"]))
