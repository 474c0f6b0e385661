"""Turns the latest frames of any rig into one flat scan of the upright things round the body."""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fleetfoot.arrays import Doubles, Flags, Ints
from fleetfoot.command import Twist
from fleetfoot.errors import InputError
from fleetfoot.geometry import yaw_of
from fleetfoot.mapping import frames
from fleetfoot.mapping.coverage import mapped_range_m
from fleetfoot.robot.derived import Mount, Robot
from fleetfoot.site.map import moved
from fleetfoot.site.planar import Placement, relative

RANGE_M = 20.0
CELL_M = 0.1
_BAND_M = (0.15, 1.8)
"""Heights above the ground under the body."""
_UPRIGHT_M = 0.08
"""The span of heights that tells a wall from a ramp, a table top or a stray return."""
_ENOUGH_BEAMS, _MOST_POINTS, _OLDEST_S = 12_000, 12_000, 0.4
_ENOUGH_POINTS = 50


@dataclass(frozen=True)
class Scan:
    odom: Placement
    """The body, in whose level frame the points are given."""
    points_m: Doubles
    """(n, 2), about `CELL_M` apart."""
    origins_m: Doubles
    """(n, 2), where each was seen from."""
    noise_m: Doubles
    """(n,), of the range to each."""

    def thinned(self, most: int) -> "Scan":
        count = len(self.points_m)
        return self.only(np.linspace(0, count - 1, min(count, most)).astype(np.intp))

    def only(self, some: Ints | Flags) -> "Scan":
        return Scan(self.odom, self.points_m[some], self.origins_m[some], self.noise_m[some])


class Captured(NamedTuple):
    """The arguments of `Navigator.observe`, with the twist at the time."""

    mount: Mount
    t: float
    data: ArrayLike
    pose: Doubles
    twist: Twist
    point_times: ArrayLike | None
    intrinsics: frames.Intrinsics | None


class RecentFrames:
    """Keeps references only, so that a frame that is never matched costs nothing."""

    def __init__(self, robot: Robot) -> None:
        self.mounts = {mount.name: mount for mount in robot.mounts}
        self._kept: dict[str, deque[Captured]] = {
            mount.name: deque(maxlen=_frames_wanted(mount)) for mount in robot.mounts
        }

    def add(self, frame: Captured) -> None:
        self._kept[frame.mount.name].append(frame)

    def take(self, now_s: float) -> list[Captured]:
        """The fresh frames, each once."""
        fresh = [f for kept in self._kept.values() for f in kept if now_s - f.t < 2 * _OLDEST_S]
        self.clear()
        newest_s = max((f.t for f in fresh), default=0.0)
        return [f for f in fresh if newest_s - f.t < _OLDEST_S]

    def clear(self) -> None:
        for kept in self._kept.values():
            kept.clear()


def flatten(robot: Robot, captured: list[Captured]) -> Scan:
    """One scan about the pose of the newest frame. Cameras only make up for a poor wide view."""
    wide = [f for f in captured if f.mount.kind != "depth" and np.ptp(f.mount.azimuth_rad) > 3]
    if 0 < len(wide) < len(captured):
        scan = _flatten(robot, wide)
        if len(scan.points_m) >= _ENOUGH_POINTS:
            return scan
    return _flatten(robot, captured)


def _flatten(robot: Robot, captured: list[Captured]) -> Scan:
    odom = planar(max(captured, key=lambda frame: frame.t).pose)
    rows = np.concatenate([_in_band(robot, frame, odom) for frame in captured])
    order, starts = group(rows[:, :2], CELL_M)
    rows = rows[order]
    if not len(rows):
        return Scan(odom, rows[:, :2], rows[:, :2], rows[:, 6])
    span_m = np.maximum.reduceat(rows[:, 2], starts) - np.minimum.reduceat(rows[:, 2], starts)
    mean = means(rows, starts)
    kept = mean[(span_m >= _UPRIGHT_M) | (mean[:, 5] > 0)]
    return Scan(odom, kept[:, :2], kept[:, 3:5], kept[:, 6])


def joined(scans: list[Scan]) -> Scan:
    """Several scans as one, about the pose of the last."""
    odom = scans[-1].odom
    places = [(relative(odom, scan.odom), scan) for scan in scans]
    whole = Scan(
        odom,
        np.concatenate([moved(at, scan.points_m) for at, scan in places]),
        np.concatenate([moved(at, scan.origins_m) for at, scan in places]),
        np.concatenate([scan.noise_m for scan in scans]),
    )
    order, starts = group(whole.points_m, CELL_M)
    return whole.only(order[starts])


def planar(pose: Doubles) -> Placement:
    return float(pose[0, 3]), float(pose[1, 3]), yaw_of(pose)


def group(points_m: Doubles, cell_m: float) -> tuple[Ints, Ints]:
    """An order that brings the points of each cell together, and where each cell starts in it."""
    cells = np.floor(points_m / cell_m).astype(np.int64)
    keys = (cells[:, 0] << 24) + cells[:, 1]
    order = np.argsort(keys)
    return order, np.flatnonzero(np.diff(keys[order], prepend=-(1 << 62)))


def means(rows: Doubles, starts: Ints) -> Doubles:
    result: Doubles = np.add.reduceat(rows, starts) / np.diff(starts, append=len(rows))[:, None]
    return result


def _frames_wanted(mount: Mount) -> int:
    beams = mount.columns * mount.rows
    return math.ceil(_ENOUGH_BEAMS / beams) if mount.kind == "lidar" else 1


def _in_band(robot: Robot, frame: Captured, odom: Placement) -> Doubles:
    """Rows of x, y, height, the sensor's x and y, 1 if the sensor is planar, and the noise."""
    mount = frame.mount
    try:
        decoded = frames.decode(mount, frame.data, frame.intrinsics, 0)
        if frame.point_times is not None and mount.kind != "depth":
            decoded = frames.deskewed(decoded, mount, frame.point_times, np.array(frame.twist))
    except InputError:  # The planner reports it.
        return np.empty((0, 7))
    sensor = frame.pose @ mount.body_from_sensor
    sensor[:3, 3] -= (odom[0], odom[1], frame.pose[2, 3] - robot.shape.base_height_m)
    sensor[:2] = moved((0.0, 0.0, -odom[2]), sensor[:2].T).T
    flat = mount.rows == 1
    lowest_m = min(_BAND_M[0], sensor[2, 3] / 2) if flat else _BAND_M[0]
    highest_m = max(_BAND_M[1], sensor[2, 3] + 0.5)
    furthest_m = min(RANGE_M, mount.range_m[1], 1.5 * mapped_range_m(mount))

    points = decoded.points_m
    with np.errstate(invalid="ignore", over="ignore"):
        height_m = points @ sensor[2, :3].astype(np.float32) + np.float32(sensor[2, 3])
        chosen = np.flatnonzero((height_m > lowest_m) & (height_m < highest_m))
        if len(chosen) > _MOST_POINTS:  # At random, since a stride could keep whole rings only.
            chosen = chosen[np.random.default_rng(0).integers(len(chosen), size=_MOST_POINTS)]
        points = points[chosen].astype(np.float64)
        range_m = np.sqrt(np.einsum("ij,ij->i", points, points))
        points = points[(range_m > max(mount.range_m[0], 0.01)) & (range_m < furthest_m)]
    rows = np.empty((len(points), 7))
    rows[:, :3] = points @ sensor[:3, :3].T + sensor[:3, 3]
    rows[:, 3:] = *sensor[:2, 3], flat, mount.noise_m
    if mount.kind == "depth":
        rows[:, 6] *= points[:, 0] ** 2
    body = moved(relative(planar(frame.pose), odom), rows[:, :2])
    mask = robot.shape.self_mask_m
    own = (body > mask.min(axis=0) - 0.05) & (body < mask.max(axis=0) + 0.05)
    outside: Doubles = rows[~(own[:, 0] & own[:, 1])]
    return outside
