"""A depth frame, boiled down to marks on the ground plane, and marks laid out as a view."""

import math

import numpy as np

from fleetfoot.arrays import Bytes, Doubles, Floats, Records, floats_named
from fleetfoot.jit import inline, kernel
from fleetfoot.mapping.cells import HEADROOM_M
from fleetfoot_models.diffusion.layout import (
    COLOUR,
    DROP,
    FAR,
    FAR_CELL_M,
    FLOOR,
    NEAR,
    NEAR_CELL_M,
    NOTHING,
    OBSTACLE,
    RISE,
    SIDE,
)

MARK = np.dtype(
    [("x_m", "f8"), ("y_m", "f8"), ("z_m", "f4"), ("kind", "u1"), ("colour", "u1")], align=True
)
"""In the odometry frame."""
LIMITS = floats_named(
    *("base_height_m", "top_m", "step_m", "slope"),
    *("back_m", "front_m", "right_m", "left_m"),  # The box in which returns are the robot's own.
)
_CELL_M, _CELLS = 0.1, 132
_LEAST_RISE_M = 0.06
_SEEN_PAST_M = 0.15


@inline
def _placed(matrix: Doubles, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3],
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3],
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3],
    )


@inline
def _kind(height_m: float, rise_m: float, distance_m: float, limits: Records) -> int:
    if rise_m > limits.step_m + 0.02 or height_m > limits.step_m + limits.slope * distance_m:
        return OBSTACLE
    if height_m < -limits.step_m - 0.5 * limits.slope * distance_m:
        return DROP
    return RISE if rise_m > _LEAST_RISE_M else FLOOR


@kernel
def mark(
    depth_m: Floats,
    colours: Bytes,
    lens: Doubles,
    body_from_sensor: Doubles,
    pose: Doubles,
    limits: Records,
    marks: Records,
) -> int:
    """Fill `marks`, one for each kind in each small cell, and return how many there are."""
    fx, fy, cx, cy = lens[0], lens[1], lens[2], lens[3]
    # Points are kept along the odometry axes, but from the ground under the body.
    level = pose.copy()
    level[0, 3], level[1, 3], level[2, 3] = 0, 0, limits.base_height_m
    points = np.empty((depth_m.size, 4), np.float32)
    lowest_m = np.full((_CELLS, _CELLS), np.inf, np.float32)
    count, reach_m = 0, (_CELLS // 2 - 2) * _CELL_M
    for row in range(depth_m.shape[0]):
        for column in range(depth_m.shape[1]):
            ahead_m = depth_m[row, column]
            if not ahead_m > 0:
                continue
            left_m, up_m = ahead_m * (cx - column) / fx, ahead_m * (cy - row) / fy
            x, y, z = _placed(body_from_sensor, ahead_m, left_m, up_m)
            if limits.back_m < x < limits.front_m and limits.right_m < y < limits.left_m:
                continue
            x, y, z = _placed(level, x, y, z)
            if max(abs(x), abs(y)) < reach_m and z < limits.top_m + HEADROOM_M:
                points[count, 0], points[count, 1], points[count, 2] = x, y, z
                points[count, 3] = colours[row, column]
                ix, iy = int(x / _CELL_M + _CELLS // 2), int(y / _CELL_M + _CELLS // 2)
                lowest_m[ix, iy] = min(lowest_m[ix, iy], z)
                count += 1

    eye = _placed(level, body_from_sensor[0, 3], body_from_sensor[1, 3], body_from_sensor[2, 3])
    taken, made = np.zeros((2 * _CELLS, 2 * _CELLS), np.uint8), 0
    for i in range(count):
        x, y, z = float(points[i, 0]), float(points[i, 1]), float(points[i, 2])
        ix, iy = int(x / _CELL_M + _CELLS // 2), int(y / _CELL_M + _CELLS // 2)
        ground_m = z
        for jx in range(ix - 1, ix + 2):
            ground_m = min(ground_m, lowest_m[jx, iy - 1], lowest_m[jx, iy], lowest_m[jx, iy + 1])
        kind = _kind(z, z - ground_m, math.sqrt(x * x + y * y), limits)
        if kind == DROP and eye[2] > 0:  # The edge is no further than where the ray left the floor.
            share = eye[2] / (eye[2] - z)
            x, y = eye[0] + share * (x - eye[0]), eye[1] + share * (y - eye[1])
        ix, iy = int(2 * x / _CELL_M + _CELLS), int(2 * y / _CELL_M + _CELLS)
        if kind == FLOOR:
            ix, iy = ix & ~1, iy & ~1
        if made < len(marks) and not taken[ix, iy] >> kind & 1:
            taken[ix, iy] |= 1 << kind
            new = marks[made]
            new.x_m, new.y_m, new.z_m = x + pose[0, 3], y + pose[1, 3], z + pose[2, 3] - level[2, 3]
            new.kind, new.colour = kind, points[i, 3]
            made += 1
    return made


@kernel
def rub_out(marks: Records, depth_m: Floats, lens: Doubles, sensor_from_odom: Doubles) -> None:
    """Forget what stood where the camera now sees past."""
    for i in range(len(marks)):
        old = marks[i]
        if old.kind != OBSTACLE and old.kind != RISE:
            continue
        ahead_m, left_m, up_m = _placed(sensor_from_odom, old.x_m, old.y_m, old.z_m)
        if ahead_m < 0.1:
            continue
        column = round(lens[2] - lens[0] * left_m / ahead_m)
        row = round(lens[3] - lens[1] * up_m / ahead_m)
        if 0 < row < depth_m.shape[0] - 1 and 0 < column < depth_m.shape[1] - 1:
            past = 0
            for near in range(9):
                seen_m = depth_m[row + near // 3 - 1, column + near % 3 - 1]
                past += seen_m > 1.1 * ahead_m + _SEEN_PAST_M
            if past == 9:
                old.kind = NOTHING


@kernel
def lay_out(marks: Records, x_m: float, y_m: float, yaw_rad: float, view: Bytes) -> None:
    """Add marks to the view from a pose. In a cell, the graver kind wins."""
    cos, sin = math.cos(yaw_rad), math.sin(yaw_rad)
    for i in range(len(marks)):
        kind, dx, dy = marks[i].kind, marks[i].x_m - x_m, marks[i].y_m - y_m
        ahead_m, left_m = cos * dx + sin * dy, cos * dy - sin * dx
        extent_m = max(abs(ahead_m), abs(left_m))
        if kind == NOTHING or not extent_m < (SIDE / 2 - 0.01) * FAR_CELL_M:
            continue
        ix, iy = int(ahead_m / FAR_CELL_M + SIDE / 2), int(left_m / FAR_CELL_M + SIDE / 2)
        view[FAR, ix, iy] = max(view[FAR, ix, iy], kind)
        if extent_m < (SIDE / 2 - 0.01) * NEAR_CELL_M:
            ix, iy = int(ahead_m / NEAR_CELL_M + SIDE / 2), int(left_m / NEAR_CELL_M + SIDE / 2)
            if kind >= view[NEAR, ix, iy]:
                view[NEAR, ix, iy], view[COLOUR, ix, iy] = kind, marks[i].colour
