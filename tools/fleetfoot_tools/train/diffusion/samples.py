"""One scene's samples. A body walks expert paths, and five windows of each are taken.

Each window also gets the expert's paths to other goals. Without them, a network would learn to
carry on the way that it came, and never to turn back from a dead end.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from fleetfoot.arrays import Doubles, Floats, Ints
from fleetfoot.geometry import wrapped
from fleetfoot.planning.diffusion.glances import Glances, cameras_of, describe
from fleetfoot.planning.goal import Pose2
from fleetfoot.robot.derived import Robot
from fleetfoot_models.diffusion.layout import BODY, NEAR_CELL_M, SIDE, WAYPOINTS
from fleetfoot_tools.sim.colour import Painter
from fleetfoot_tools.sim.sensors import Optics, Scanner, pose_matrix
from fleetfoot_tools.train.archives import Arrays
from fleetfoot_tools.train.diffusion import experts
from fleetfoot_tools.train.diffusion.experts import CELL_M, NOWHERE
from fleetfoot_tools.train.diffusion.scenes import Scene, make_scene, with_cameras

GOALS = 8
FIELD_UNIT_M = 0.01
SAMPLE = np.dtype(
    [
        ("view", "u1", (3, SIDE, SIDE)),
        ("field", "i1", (1, SIDE, SIDE)),  # The true distance over the near view.
        ("body", "f4", (len(BODY),)),
        ("goals_m", "f4", (GOALS, 2)),  # The first is the one that the body was making for.
        ("paths_m", "f4", (GOALS, WAYPOINTS, 2)),
        ("negative_m", "f4", (WAYPOINTS, 2)),  # Between the ends of the first path.
    ]
)
_WINDOWS, _WALKS, _RIGS, _DESTINATIONS = 5, 32, 4, 12
_DEAREST = 17.0
_GLANCE_M, _GLANCE_RAD = 0.36, 0.45
_CENTRES_M = (np.indices((SIDE, SIDE)).reshape(2, -1).T + 0.5 - SIDE / 2) * NEAR_CELL_M


@dataclass(frozen=True)
class Job:
    seed: int
    number: int
    plans: tuple[Path, ...]


def samples_of(job: Job) -> Arrays:
    rng = np.random.default_rng([job.seed, job.number])
    walker = _Walker(make_scene(job.plans, rng), rng)
    rigs = [with_cameras(walker.scene.body, rng) for _ in range(_RIGS)]
    rows = np.array([row for robot in rigs for row in walker.walk(robot)], SAMPLE)
    return {name: np.ascontiguousarray(rows[name]) for name in SAMPLE.names or ()}


class _Walker:
    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        self.scene, self._rng = scene, rng
        outline_m = np.array(scene.body.body.footprint)
        half_m, radius_m = np.abs(outline_m[:, 1]).max(), np.hypot(*outline_m.T).max()
        self._speed_mps = rng.uniform(0.3, 1.6)
        self._spare_m = (scene.distance_m - half_m).astype(np.float32)
        preferred_m = 0.25 + 0.15 * self._speed_mps + 0.6 * (radius_m - half_m)
        tolls = experts.tolls_for(self._spare_m, preferred_m)
        noise = ndimage.gaussian_filter(rng.standard_normal((160, 160), np.float32), 5)
        self._noise = noise / noise.std()

        regions = ndimage.label(np.isfinite(tolls))[0]
        roomy = (np.bincount(regions.ravel())[regions] > 4000) & (self._spare_m > 0.1)
        cells = np.argwhere(roomy)
        self._goals = cells[rng.integers(len(cells), size=_DESTINATIONS)] if len(cells) else cells
        self._searches: list[tuple[Floats, Ints]] = [
            experts.search(tolls, (x, y), NOWHERE, _DEAREST) for x, y in self._goals.tolist()
        ]

    def walk(self, robot: Robot) -> Iterator[tuple[object, ...]]:
        rng, body = self._rng, describe(robot, self._speed_mps)
        descriptor, painter = robot.descriptor, Painter(rng)
        scanners = [
            Scanner(sensor, descriptor.body, Optics(), self.scene.world, rng)
            for sensor in descriptor.sensors
        ]
        for _ in range(_WALKS // _RIGS if self._searches else 0):
            goal = int(rng.integers(len(self._searches)))
            costs, moves = self._searches[goal]
            starts = np.flatnonzero((costs > 3.5) & (costs < 13))
            if not len(starts):
                continue
            x, y = divmod(int(rng.choice(starts)), costs.shape[1])
            poses = self._poses(experts.follow(moves, x * CELL_M, y * CELL_M, 14.0))
            windows = set(rng.choice(len(poses), min(_WINDOWS, len(poses)), replace=False).tolist())
            glances, coloured, holes = Glances(robot), rng.random() < 0.4, rng.choice((0, 0, 0.15))
            for index, (x_m, y_m, yaw_rad) in enumerate(poses[: max(windows) + 1]):
                roll, pitch = rng.normal(0, 0.01, 2)
                pose = pose_matrix((x_m, y_m, robot.shape.base_height_m), (roll, pitch, yaw_rad))
                for scanner, mount in zip(scanners, cameras_of(robot), strict=True):
                    depth_m = scanner.capture(0.0, pose)
                    colour = painter.render(mount, depth_m, pose) if coloured else None
                    if holes:
                        depth_m[rng.random(depth_m.shape, np.float32) < holes] = 0
                    glances.add(mount.name, depth_m, pose, None, colour)
                if index in windows:
                    facing_rad = rng.uniform(0, math.tau)  # No path depends on the heading.
                    yield from self._sample(glances, body, (x_m, y_m, facing_rad), goal)

    def _poses(self, route: Doubles) -> list[Pose2]:
        """Where frames are taken: while turning to face the route, then along it, a little off."""
        rng = self._rng
        along_m = np.append(np.arange(0, route[-1, 2] - 0.3, _GLANCE_M), route[-1, 2] - 0.2)
        points_m = experts.resampled(route, along_m)
        ahead_m = experts.resampled(route, along_m + 0.4) - points_m
        yaws = np.arctan2(ahead_m[:, 1], ahead_m[:, 0]) + rng.normal(0, 0.15, len(along_m))
        spare_m = self._spare_m[tuple(np.rint(points_m / CELL_M).astype(int).T)]
        points_m += rng.uniform(-0.65, 0.65, points_m.shape) * (spare_m[:, None] - 0.04).clip(
            0, 0.4
        )
        turn_rad = wrapped(rng.uniform(0, math.tau))
        turning = yaws[0] + np.arange(turn_rad, 0, -math.copysign(_GLANCE_RAD, turn_rad))
        return [(*points_m[0], yaw) for yaw in turning] + list(zip(*points_m.T, yaws, strict=True))

    def _sample(
        self, glances: Glances, body: Floats, pose: Pose2, own: int
    ) -> Iterator[tuple[object, ...]]:
        rng, here_m = self._rng, np.array(pose[:2])
        cell = tuple(np.rint(here_m / CELL_M).astype(int))
        reached = [i for i, (_, moves) in enumerate(self._searches) if moves[cell] >= 0]
        if own not in reached:
            return
        others = [i for i in rng.permutation(reached).tolist() if i != own]
        goals_m, paths_m = [], []
        for order, goal in enumerate(np.resize([own, *others], GOALS).tolist()):
            route = experts.follow(self._searches[goal][1], *pose[:2], 20.0)
            if order > len(others) or order == GOALS - 1:  # Some nearer goal on the way.
                route = route[: 2 + int((len(route) - 1) * rng.random() ** 1.5)]
            goals_m.append(route[-1, :2])
            paths_m.append(experts.window(route))
        negative_m = experts.randomised(self._spare_m, self._noise, paths_m[0][[0, -1]], rng)
        if negative_m is None:
            return
        cos, sin = math.cos(pose[2]), math.sin(pose[2])
        turn = np.array([[cos, -sin], [sin, cos]])
        cells = (_CENTRES_M @ turn.T + here_m).T / CELL_M
        field_m = ndimage.map_coordinates(self.scene.distance_m, cells, order=1, cval=-0.1)
        field = np.rint(field_m / FIELD_UNIT_M).clip(-127, 127).reshape(1, SIDE, SIDE)
        local = (np.array(goals_m), np.array(paths_m)[:, 1:], negative_m[1:])
        yield glances.view(pose), field, body, *((points_m - here_m) @ turn for points_m in local)
