"""What the networks are shown: each camera's newest frame, and those of the last few metres."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fleetfoot.arrays import Bytes, Doubles, Floats, Records, record
from fleetfoot.errors import InputError
from fleetfoot.geometry import wrapped, yaw_of
from fleetfoot.mapping.frames import Intrinsics, pinhole
from fleetfoot.planning.diffusion.marks import LIMITS, MARK, lay_out, mark, rub_out
from fleetfoot.planning.goal import Pose2
from fleetfoot.robot.derived import Mount, Robot
from fleetfoot_models.diffusion.layout import DROP, SHADES, SIDE

_ROWS, _COLUMNS = 36, 110
"""A frame is thinned to at most this."""
_MARKS_A_FRAME, _KEPT_MARKS = 2048, 24_576
_MOST_TRAINED = (0.8, 0, 0.45, 1.8, 0.3, 1.6, 1.8, 1.1, 1)
_KEEP_M, _KEEP_RAD = 0.35, 0.3
"""A frame is kept once its camera has moved or turned this far from the last that was."""


def cameras_of(robot: Robot) -> list[Mount]:
    return [mount for mount in robot.mounts if mount.kind == "depth"]


def describe(robot: Robot, speed_mps: float) -> Floats:
    """The body as the networks take it, in the order of `layout.BODY`."""
    shape, cameras = robot.shape, cameras_of(robot)
    leading = max(cameras, key=lambda mount: mount.body_from_sensor[0, 0]).body_from_sensor
    xs_m, ys_m = shape.footprint_m.T
    body = (xs_m.max(), xs_m.min(), np.abs(ys_m).max(), shape.top_m, shape.step_m, speed_mps)
    rig = (leading[2, 3] + shape.base_height_m, -math.asin(leading[2, 0]), len(cameras) / 4)
    # A body beyond the range that was trained on is better taken for the nearest within it.
    return np.array(np.clip([*body, *rig], -0.8, _MOST_TRAINED), np.float32)


class Glances:
    """Older frames are pushed out by newer ones. Nothing is fused, and nothing is searched."""

    SAVED = ("kept", "written", "kept_at", "newest", "counts")

    def __init__(self, robot: Robot) -> None:
        shape = robot.shape
        self._cameras = {mount.name: (i, mount) for i, mount in enumerate(cameras_of(robot))}
        (back_m, right_m), (front_m, left_m) = shape.self_mask_m.min(0), shape.self_mask_m.max(0)
        self._limits = record(
            LIMITS,
            base_height_m=shape.base_height_m,
            top_m=shape.top_m,
            step_m=max(shape.step_m, 0.05),
            slope=math.tan(shape.slope_rad),
            back_m=back_m,
            front_m=front_m,
            right_m=right_m,
            left_m=left_m,
        )
        self.kept = np.zeros(_KEPT_MARKS, MARK)
        self.newest = np.zeros((len(self._cameras), _MARKS_A_FRAME), MARK)
        self.counts = np.zeros(len(self._cameras), np.int64)
        self.forget()

    def forget(self) -> None:
        """All but the newest frames."""
        self.written = 0
        self.kept_at = np.full((len(self._cameras), 3), 1e12)

    def add(
        self,
        camera: str,
        image: ArrayLike,
        pose: Doubles,
        intrinsics: Intrinsics | None = None,
        colour: ArrayLike | None = None,
    ) -> None:
        """`colour` is (rows, columns, 3) bytes, of any size, over the depth's field of view."""
        index, mount = self._cameras[camera]
        depth_m, lens = _thinned(mount, np.asarray(image), intrinsics)
        colours = _shades(mount, colour, *depth_m.shape)
        placed, newest = mount.body_from_sensor, self.newest[index]
        rub_out(
            self.kept[: self.written], depth_m, lens, np.linalg.inv(pose @ placed).astype(float)
        )
        self.counts[index] = count = mark(
            depth_m, colours, lens, placed, pose, self._limits, newest
        )

        here, last = (pose[0, 3], pose[1, 3], yaw_of(pose)), self.kept_at[index]
        if math.dist(here[:2], last[:2]) > _KEEP_M or abs(wrapped(here[2] - last[2])) > _KEEP_RAD:
            self._keep(newest[:count])
            self.kept_at[index] = here

    def close(self, points_m: Doubles) -> None:
        """Mark points that the body cannot cross, though they look clear."""
        marks = np.zeros(len(points_m), MARK)
        marks["x_m"], marks["y_m"], marks["kind"] = *points_m.T, DROP
        self._keep(marks)

    def rehearse(self) -> None:
        """Run every kernel, on a frame that leaves no mark."""
        self.add(next(iter(self._cameras)), np.zeros((2, 2)), np.eye(4))
        self.view((0.0, 0.0, 0.0))
        self.forget()

    def view(self, pose: Pose2) -> Bytes:
        view = np.zeros((3, SIDE, SIDE), np.uint8)
        lay_out(self.kept[: self.written], *pose, view)
        for marks, count in zip(self.newest, self.counts, strict=True):
            lay_out(marks[:count], *pose, view)
        return view

    def _keep(self, marks: Records) -> None:
        np.put(self.kept, np.arange(len(marks)) + self.written, marks, mode="wrap")
        self.written += len(marks)


def _thinned(mount: Mount, image: Floats, intrinsics: Intrinsics | None) -> tuple[Floats, Doubles]:
    """A small image with zero for each invalid pixel, and its fx, fy, cx and cy."""
    rows, columns = image.shape
    fx, fy, cx, cy = pinhole(mount, rows, columns) if intrinsics is None else intrinsics
    down, across = math.ceil(rows / _ROWS), math.ceil(columns / _COLUMNS)
    depth_m = image[::down, ::across].astype(np.float32, order="C")
    depth_m[~((depth_m >= mount.range_m[0]) & (depth_m <= mount.range_m[1]))] = 0
    return depth_m, np.array([fx / across, fy / down, cx / across, cy / down])


def _shades(mount: Mount, colour: ArrayLike | None, rows: int, columns: int) -> Bytes:
    if colour is None:
        return np.zeros((rows, columns), np.uint8)
    image = np.asarray(colour)
    if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8 or not image.size:
        raise InputError(
            f"Sensor {mount.name!r}: colour must be (rows, columns, 3) of uint8, "
            f"not {image.shape} of {image.dtype}."
        )
    down, across = (np.arange(n) * image.shape[i] // n for i, n in enumerate((rows, columns)))
    levels = image[down[:, None], across].astype(np.int32) * SHADES // 256
    shades: Bytes = (1 + levels @ (SHADES**2, SHADES, 1)).astype(np.uint8)
    return shades
