"""A sink that keeps everything, and ways to wait for what real peers do."""

import asyncio
import time
from contextlib import asynccontextmanager
from types import SimpleNamespace

import numpy as np
from scipy.spatial.transform import Rotation

from fleetfoot import load_robot
from fleetfoot.files import convert
from fleetfoot.poses import PoseHistory
from fleetfoot.runtime.health import Health


class Still(PoseHistory):
    """A body that has always been at the origin, so that a busy computer loses no frame."""

    def when_known(self, t, then):
        then(np.eye(4))


class Kept:
    def __init__(self, robot="anymal_c", poses=None):
        self.robot = load_robot(robot) if isinstance(robot, str) else robot
        self.poses, self.health = poses or PoseHistory(), Health()
        self.states, self.frames, self.routes, self.remotes = [], [], [], 0
        self.corrections = []

    def state(self, t, pose, twist):
        self.states.append(SimpleNamespace(t=t, pose=pose, twist=twist))
        if self.poses.newest is None or t > self.poses.newest[0]:
            self.poses.add(t, pose)

    def frame(self, sensor, t, data, pose, **extras):
        self.frames.append(SimpleNamespace(sensor=sensor, t=t, data=data, pose=pose, **extras))

    def route(self, points, yaw_rad, source):
        self.routes.append((points, yaw_rad))

    def located(self, site_from_odom):
        self.corrections.append(site_from_odom)

    def remote(self):
        self.remotes += 1


def build(kind, **keys):
    return kind(convert(keys, kind.Options, source="test"))


@asynccontextmanager
async def running(driver, sink):
    task = asyncio.ensure_future(driver.run(sink))
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


async def until(find, limit_s=60.0, every_s=0.01):
    deadline_s = time.monotonic() + limit_s
    while not (found := find()):
        assert time.monotonic() < deadline_s, "gave up waiting"
        await asyncio.sleep(every_s)
    return found


def placed(x=0.0, y=0.0, yaw=0.0, z=0.0):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler("z", yaw).as_matrix(), (x, y, z)
    return pose


def floor_depth_m(points, reach_m=15.0):
    """How far below the origin lies the level plane with most points on it and fewest under it."""
    points = points[np.isfinite(points).all(axis=1), :3].astype(float)
    below = points[(points[:, 2] < -0.1) & (np.hypot(*points[:, :2].T) < reach_m)]
    dice = np.random.default_rng(0)
    below = dice.choice(below, 3000)
    a, b, c = (dice.choice(below, 1500) for _ in range(3))
    normals = np.cross(b - a, c - a)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    level = np.abs(normals[:, 2]) > np.cos(np.radians(10))
    normals = normals[level] * np.sign(normals[level, 2:])
    offsets = (normals * a[level]).sum(axis=1)
    above_m = below @ normals.T - offsets
    support = (np.abs(above_m) < 0.03).sum(axis=0) - 0.5 * (above_m < -0.1).sum(axis=0)
    return abs(offsets[support.argmax()])
