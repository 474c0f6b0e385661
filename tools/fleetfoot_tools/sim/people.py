"""People who walk from place to place through a floor plan, and meet the robot on the way."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage

from fleetfoot.arrays import Doubles, Floats
from fleetfoot.planning.marching import CLOSED, March
from fleetfoot.robot.derived import Robot
from fleetfoot.site.map import moved
from fleetfoot.site.planar import compose, inverse
from fleetfoot_tools.sim.rosmap import FloorPlan
from fleetfoot_tools.sim.simulation import Simulation
from fleetfoot_tools.sim.world import Point, Solid, cylinder, table_of

RADIUS_M = 0.25
SPEED_MPS = (0.8, 1.5)
_ACCEL_MPS2 = 2.5
_NOTICE_M, _FAR_M = 3.0, 8.0
_MINDFUL_S = 6.0
_PATIENCE_S = 4.0
_SWERVES_RAD = np.radians([0, -20, 20, -40, 40, -65, 65, -90, 90])
"""The least first, and to the right before the left."""
_LOOKS_M = np.array([0.15, 0.3, 0.5, 0.75, 1.0])
_MOVING_MPS = 0.05


class Contact(NamedTuple):
    t_s: float
    speed_mps: float
    """Of the fastest point of the robot."""
    closing_mps: float
    """How fast the robot was driving toward the person."""

    @property
    def moving(self) -> bool:
        """If not, the robot was walked into at rest."""
        return self.speed_mps > _MOVING_MPS


@dataclass
class Person:
    at_m: Doubles
    speed_mps: float
    polite: bool
    velocity_mps: Doubles = field(default_factory=lambda: np.zeros(2))
    route_m: Doubles = field(default_factory=lambda: np.empty((0, 2)))
    heading_rad: float = 0.0
    walked_m: float = 0.0
    stuck_s: float = 0.0
    rests_until_s: float = 0.0
    stepped_s: float = 0.0
    followed_s: float = -math.inf
    bumped_s: list[float] = field(default_factory=lambda: [-math.inf, -math.inf])
    """When they last touched the robot at rest, and moving."""

    def solids(self) -> list[Solid]:
        """A trunk, on two legs that swing."""
        stride_m = 0.15 * math.sin(self.walked_m * math.tau / 1.4)
        x_m, y_m = self.at_m.tolist()
        dx, dy, _ = compose((0.0, 0.0, self.heading_rad), (stride_m, 0.09, 0.0))
        legs = (cylinder(x_m + side * dx, y_m + side * dy, 0.07, 0.85) for side in (1, -1))
        return [cylinder(x_m, y_m, 0.2, 1.7, 0.85), *legs]


class Crowd:
    """Call `advance` once a cycle. People do not get in each other's way.

    The polite step round the robot, or wait. The rest keep their line and walk into it, unless they
    are behind it and going its way: then they have been watching it for a while.
    """

    def __init__(
        self,
        plan: FloorPlan,
        robot: Robot,
        simulation: Simulation,
        haunts: Sequence[Point],
        count: int,
        seed: int = 0,
        polite_share: float = 0.7,
    ) -> None:
        """People walk between spots near `haunts`. The simulation needs a `World.own_copy()`."""
        self._plan, self._shape, self._simulation = plan, robot.shape, simulation
        self._rng = rng = np.random.default_rng(seed)
        stride = max(round(0.1 / plan.cell_m), 1)
        self._cell_m = stride * plan.cell_m
        room_m = ndimage.distance_transform_edt(np.pad(plan.free, 1))[1:-1, 1:-1] * plan.cell_m
        self._room_m = room_m - plan.cell_m / 2
        spare_m = self._room_m[stride // 2 :: stride, stride // 2 :: stride] - RADIUS_M
        tolls = 1 + 40 * np.clip(1 - spare_m / 0.4, 0, 1)
        self._tolls = np.where(spare_m > 0.03, tolls, CLOSED).astype(np.uint8)
        self._spots = np.argwhere(spare_m > 0.1)
        self._spots_m = moved(plan.origin, (self._spots + 0.5) * self._cell_m)
        off_m = np.linalg.norm(self._spots_m[:, None] - np.array(haunts), axis=2).min(axis=1)
        self._haunted = np.flatnonzero(off_m < 4.0)
        away = np.linalg.norm(self._spots_m[self._haunted] - simulation.placement[:2], axis=1) > 2
        self.people = [
            Person(self._spots_m[spot].copy(), rng.uniform(*SPEED_MPS), rng.random() < polite_share)
            for spot in rng.choice(self._haunted[away], count)
        ]
        self.contacts: list[Contact] = []
        self.least_gap_m = math.inf
        """To anyone who was walking, while the robot moved."""

    def advance(self) -> None:
        """Catch up with the simulation's time. Those far from the robot take longer steps."""
        simulation = self._simulation
        for person in self.people:
            dt_s = simulation.t_s - person.stepped_s
            away_m = math.dist(person.at_m, simulation.placement[:2])
            if dt_s < (0.19 if away_m > _FAR_M else 0.01):
                continue
            person.stepped_s, body = simulation.t_s, None
            if away_m < _NOTICE_M:
                body = shapely.Polygon(moved(simulation.placement, self._shape.footprint_m))
            self._walk(person, min(dt_s, 0.25), body)
        simulation.world.people = table_of(s for person in self.people for s in person.solids())

    def _walk(self, person: Person, dt_s: float, body: shapely.Polygon | None) -> None:
        now_s = self._simulation.t_s
        if len(person.route_m) < 3 or person.stuck_s > _PATIENCE_S:
            pause_s = 0.0 if person.stuck_s or not person.walked_m else self._rng.uniform(0, 4)
            person.route_m = self._route(person.at_m, int(self._rng.choice(self._haunted)))
            person.stuck_s, person.rests_until_s = 0.0, now_s + pause_s
        passed = np.linalg.norm(person.route_m[:15] - person.at_m, axis=1).argmin()
        person.route_m = person.route_m[passed:]
        wanted_mps = np.zeros(2)
        if now_s >= person.rests_until_s:
            wanted_mps = person.speed_mps * self._way(person, body)
            person.stuck_s = 0.0 if passed else person.stuck_s + dt_s
        change_mps = wanted_mps - person.velocity_mps
        change_mps *= min(_ACCEL_MPS2 * dt_s / (math.hypot(*change_mps) + 1e-9), 1.0)
        person.velocity_mps += change_mps
        to_m = person.at_m + dt_s * person.velocity_mps
        if self._in_wall(to_m) or (body is not None and self._bumps(person, to_m, body)):
            person.velocity_mps[:] = 0
        elif person.velocity_mps.any():
            person.walked_m += math.dist(to_m, person.at_m)
            person.at_m, person.heading_rad = to_m, math.atan2(*person.velocity_mps[::-1])

    def _way(self, person: Person, body: shapely.Polygon | None) -> Doubles:
        """The unit vector to walk along, or zero to wait."""
        dx, dy = person.route_m[min(6, len(person.route_m) - 1)] - person.at_m
        angles_rad = math.atan2(dy, dx) + _SWERVES_RAD
        ways: Doubles = np.column_stack([np.cos(angles_rad), np.sin(angles_rad)])
        heeds = body is not None and self._heeds(person, ways[0])
        steps_m = person.at_m + _LOOKS_M[: None if heeds else 1, None, None] * ways
        clear = ~self._in_wall(steps_m[:2]).any(axis=0)
        if heeds:
            vx, vy, _ = self._simulation.twist
            velocity_mps = compose((0.0, 0.0, self._simulation.placement[2]), (vx, vy, 0.0))[:2]
            steps_m -= (_LOOKS_M / person.speed_mps)[:, None, None] * velocity_mps
            gaps_m = shapely.distance(body, shapely.points(steps_m)).min(axis=0)
            here_m = shapely.distance(body, shapely.Point(person.at_m))
            clear &= gaps_m >= min(RADIUS_M + 0.12, here_m)
        way: Doubles = ways[clear.argmax()] * clear.any()
        return way

    def _heeds(self, person: Person, way: Doubles) -> bool:
        x_m, y_m, yaw_rad = self._simulation.placement
        ahead = np.array([math.cos(yaw_rad), math.sin(yaw_rad)])
        if way @ ahead > 0.5 and (person.at_m - (x_m, y_m)) @ ahead < 0:
            person.followed_s = self._simulation.t_s
        noticed_s = max(person.followed_s, *person.bumped_s)
        return person.polite or self._simulation.t_s < noticed_s + _MINDFUL_S

    def _bumps(self, person: Person, to_m: Doubles, body: shapely.Polygon) -> bool:
        """Judge a step. Returns whether the robot stops it."""
        simulation = self._simulation
        parts = [solid for solid in person.solids() if solid.bottom < self._shape.top_m]
        x_m, y_m, radii_m = np.array([solid[:3] for solid in parts]).T
        centres_m = np.column_stack([x_m, y_m]) + np.array([[[0, 0]], [to_m - person.at_m]])
        was_m, gap_m = (shapely.distance(body, shapely.points(centres_m)) - radii_m).min(axis=1)
        vx, vy, wz = simulation.twist
        speed_mps = math.hypot(vx, vy) + abs(wz) * self._shape.radius_m
        if speed_mps > _MOVING_MPS and math.hypot(*person.velocity_mps) > 0.5:
            self.least_gap_m = min(self.least_gap_m, gap_m)
        if gap_m > 0:
            return False
        x_m, y_m = moved(inverse(simulation.placement), to_m).tolist()
        contact = Contact(simulation.t_s, speed_mps, (vx * x_m + vy * y_m) / math.hypot(x_m, y_m))
        # One touch counts once. Drawing away from someone who leans on the robot is no other.
        draws_away = contact.closing_mps <= 0 and simulation.t_s < max(person.bumped_s) + 1.0
        if simulation.t_s > person.bumped_s[contact.moving] + 1.0 and not draws_away:
            self.contacts.append(contact)
        person.bumped_s[contact.moving and not draws_away] = simulation.t_s
        return bool(gap_m < was_m)

    def _in_wall(self, points_m: Doubles) -> np.typing.NDArray[np.bool_]:
        cells = (moved(inverse(self._plan.origin), points_m) / self._plan.cell_m).astype(int)
        ix, iy = np.moveaxis(cells.clip(0, np.array(self._room_m.shape) - 1), -1, 0)
        return np.asarray(self._room_m[ix, iy] < RADIUS_M - 0.03)

    def _route(self, from_m: Doubles, spot: int) -> Doubles:
        """Only the start, if there is no way to the spot."""
        x, y = (moved(inverse(self._plan.origin), from_m) / self._cell_m).astype(int).tolist()
        seeds = np.full(self._tolls.shape, np.inf, np.float32)
        seeds[tuple(self._spots[spot])] = 0
        march = March()
        march.start(self._tolls, seeds)
        march.advance(seeds.size, (x, y), 1.0)
        cells = _downhill(march.costs, x + 1, y + 1)
        return moved(self._plan.origin, (np.array(cells) - 0.5) * self._cell_m)


def _downhill(costs: Floats, x: int, y: int) -> list[tuple[int, int]]:
    cells = [(x, y)]
    while True:
        lowest = int(costs[x - 1 : x + 2, y - 1 : y + 2].argmin())
        u, v = x + lowest // 3 - 1, y + lowest % 3 - 1
        if not costs[u, v] < costs[x, y]:
            return cells
        x, y = u, v
        cells.append((x, y))
