"""The boundary: any sensor's data becomes float32 points in the sensor frame."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from fleetfoot.arrays import Doubles, Flags, Floats
from fleetfoot.errors import InputError
from fleetfoot.jit import kernel
from fleetfoot.limits import MAX_POINTS
from fleetfoot.robot.derived import Mount

Intrinsics = tuple[float, float, float, float]
_MOST_PIXELS = 20_000
"""A larger depth image is thinned, at an offset that moves so that thin things still show."""


@dataclass(frozen=True)
class Frame:
    points_m: Floats
    """(n, 3). A valid no-return lies beyond the sensor's range; a failed reading is NaN."""
    beams: int
    """How many beams were cast, those that gave nothing included."""
    intensity: Floats | None = None
    arriving: float = 1.0
    """The share of returns that get through the air."""
    unheard: Flags | None = None
    """For each azimuth of a LiDAR, evenly spread, whether it has dropped out."""
    fading_per_m: float = 0.0
    """The dust's two-way extinction."""

    @property
    def sure_m(self) -> float:
        """How far silence means anything. Dust may be thicker further off."""
        return 0.6 + 1.8 * self.arriving**2 if self.arriving < 1 else math.inf


def decode(mount: Mount, data: ArrayLike, intrinsics: Intrinsics | None, serial: int) -> Frame:
    try:
        values = np.asarray(data)
    except ValueError as error:
        raise InputError(f"Sensor {mount.name!r}: the frame is not an array.") from error
    if values.dtype.kind not in "fiu":
        raise InputError(f"Sensor {mount.name!r}: expected numbers, got {values.dtype}.")
    count = len(values) if mount.kind == "lidar" and values.ndim == 2 else values.size
    if count > MAX_POINTS:
        raise InputError(f"Sensor {mount.name!r}: {count} points; the limit is {MAX_POINTS}.")
    if values.size == 0:
        return Frame(np.empty((0, 3), np.float32), 1)
    with np.errstate(invalid="ignore", over="ignore"):
        if mount.kind == "lidar" and values.ndim == 2 and values.shape[1] in (3, 4):
            points = np.require(values[:, :3], np.float32, ["C", "A", "W"])
            intensity = values[:, 3].astype(np.float32) if values.shape[1] == 4 else None
            return Frame(points, max(count, mount.columns * mount.rows), intensity)
        if mount.kind == "scan" and values.ndim == 1:
            return _scan(mount, values.astype(np.float32))
        if mount.kind == "depth" and values.ndim == 2:
            return _depth(mount, values, intrinsics, serial)
    expected = {"lidar": "(N, 3) or (N, 4)", "scan": "(N,)", "depth": "(rows, columns)"}
    raise InputError(
        f"Sensor {mount.name!r}: expected shape {expected[mount.kind]}, got {values.shape}."
    )


def deskewed(frame: Frame, mount: Mount, offsets_s: ArrayLike, twist: Doubles) -> Frame:
    """Move each point to where it lay at the frame's own time, given the body's steady twist."""
    after_s = np.array(offsets_s, np.float32).reshape(-1)
    if len(after_s) != len(frame.points_m) or not (np.abs(after_s) <= 1.0).all():
        raise InputError(
            f"Sensor {mount.name!r}: point_times needs one offset from t for each point, "
            "each within 1 s."
        )
    rotation, (x_m, y_m, _) = mount.body_from_sensor[:3, :3], mount.body_from_sensor[:3, 3]
    velocity = rotation.T @ (twist[0] - twist[2] * y_m, twist[1] + twist[2] * x_m, 0.0)
    carried_m = _carried(frame.points_m, after_s, velocity, twist[2] * rotation[2])
    return replace(frame, points_m=carried_m)


@kernel
def _carried(points_m: Floats, after_s: Floats, velocity: Doubles, spin: Doubles) -> Floats:
    """To second order in time. Velocity and spin are in the sensor's frame."""
    result = np.zeros_like(points_m)
    wx, wy, wz = spin[0], spin[1], spin[2]
    for i in range(len(points_m)):
        x, y, z, t_s = points_m[i, 0], points_m[i, 1], points_m[i, 2], after_s[i]
        if x == y == z == 0:
            continue  # Some drivers write a lost return as zeros, which must not become a point.
        vx, vy, vz = (
            velocity[0] + wy * z - wz * y,
            velocity[1] + wz * x - wx * z,
            velocity[2] + wx * y - wy * x,
        )
        result[i, 0] = x + t_s * (vx + 0.5 * t_s * (wy * vz - wz * vy))
        result[i, 1] = y + t_s * (vy + 0.5 * t_s * (wz * vx - wx * vz))
        result[i, 2] = z + t_s * (vz + 0.5 * t_s * (wx * vy - wy * vx))
    return result


def _scan(mount: Mount, ranges_m: Floats) -> Frame:
    ranges_m = np.where(ranges_m > 0, np.minimum(ranges_m, 2 * mount.range_m[1]), np.nan)
    angles = np.linspace(*mount.azimuth_rad, len(ranges_m), dtype=np.float32)
    points = np.zeros((len(ranges_m), 3), np.float32)
    points[:, 0] = ranges_m * np.cos(angles)
    points[:, 1] = ranges_m * np.sin(angles)
    return Frame(points, len(points))


def _depth(mount: Mount, image: Doubles, intrinsics: Intrinsics | None, serial: int) -> Frame:
    fx, fy, cx, cy = pinhole(mount, *image.shape) if intrinsics is None else intrinsics
    if not (fx > 0 and fy > 0 and math.isfinite(fx + fy + cx + cy)):
        raise InputError(f"Sensor {mount.name!r}: intrinsics must be finite (fx, fy, cx, cy).")
    stride = math.ceil(math.sqrt(image.size / _MOST_PIXELS))
    top, left = serial % stride, (serial // stride + serial) % stride
    depth_m = image[top::stride, left::stride].astype(np.float32)
    depth_m[~(depth_m >= max(mount.range_m[0], 1e-3))] = np.nan
    points = np.empty((*depth_m.shape, 3), np.float32)
    points[..., 0] = depth_m
    points[..., 1] = depth_m * (cx - np.arange(left, image.shape[1], stride, dtype=np.float32)) / fx
    points[..., 2] = (
        depth_m * (cy - np.arange(top, len(image), stride, dtype=np.float32))[:, None] / fy
    )
    return Frame(points.reshape(-1, 3), max(depth_m.size, 1))


def pinhole(mount: Mount, rows: int, columns: int) -> Intrinsics:
    """The field of view spans the image from edge to edge."""
    right, left = (math.tan(angle) for angle in mount.azimuth_rad)
    bottom, top = (math.tan(angle) for angle in mount.elevation_rad)
    fx, fy = columns / (left - right), rows / (top - bottom)
    return fx, fy, fx * left - 0.5, fy * top - 0.5
