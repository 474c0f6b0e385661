"""A sensor as a grid of directions, and the maths of placing a return."""

import math

import numpy as np

from fleetfoot.arrays import Flags, Floats, Records, f32, floats_named, record
from fleetfoot.jit import inline
from fleetfoot.mapping.cells import HEADROOM_M
from fleetfoot.robot.derived import Mount, Robot

MOST_CELLS = 24_000
_MOST_ROWS = 128
_DUE_M = 6.0

LENS = floats_named(
    *("near_m", "far_m", "noise_m", "depth", "scan", "step_m", "top_m"),
    *("right_rad", "columns_per_rad", "bottom_rad", "rows_per_rad"),
    *("back_m", "front_m", "right_m", "left_m", "roof_m"),  # Round the robot's own body.
)
GROUND = floats_named("height_m", "slope_x", "slope_y")
"""The plane under the body, from the sensor: the sensor's height above it, and its tilt."""


def lens_of(robot: Robot, mount: Mount) -> Records:
    shape, (columns, rows) = robot.shape, grid_of(mount)
    (right, left), (bottom, top) = mount.azimuth_rad, mount.elevation_rad
    (back_m, right_m), (front_m, left_m) = shape.self_mask_m.min(0), shape.self_mask_m.max(0)
    slack_m = 0.02 + 2 * mount.noise_m
    return record(
        LENS,
        near_m=max(mount.range_m[0], 0.01),
        far_m=mount.range_m[1],
        noise_m=mount.noise_m,
        depth=mount.kind == "depth",
        scan=top - bottom < 1e-3,
        step_m=max(shape.step_m, 0.04),
        top_m=shape.top_m + HEADROOM_M,
        right_rad=right - 1e-3,
        columns_per_rad=columns / (left - right),
        bottom_rad=bottom,
        rows_per_rad=rows / max(top - bottom, 1e-3),
        back_m=back_m - slack_m,
        front_m=front_m + slack_m,
        right_m=right_m - slack_m,
        left_m=left_m + slack_m,
        roof_m=shape.self_mask_top_m + slack_m - shape.base_height_m,
    )


def grid_of(mount: Mount) -> tuple[int, int]:
    """Columns and rows, with about one beam in each cell once a dense frame is thinned."""
    rows = min(mount.rows, _MOST_ROWS)
    return max(min(mount.columns, MOST_CELLS // rows), 1), rows


def directions(mount: Mount, columns: int, rows: int) -> Floats:
    """(columns, rows, 3) unit vectors through the cells' centres, in the sensor's frame."""
    turns, tilts = (
        np.linspace(*span, 2 * count + 1)[1::2]
        for span, count in ((mount.azimuth_rad, columns), (mount.elevation_rad, rows))
    )
    turn, tilt = np.meshgrid(turns, tilts, indexing="ij")
    if mount.kind == "depth":
        tilt = np.arctan(np.tan(tilt) * np.cos(turn))
    level = np.cos(tilt)
    return np.stack([level * np.cos(turn), level * np.sin(turn), np.sin(tilt)], -1, dtype="f4")


def due_cells(robot: Robot, mount: Mount) -> Flags:
    """Where clear air always gives a reading: at the floor, so that open sky is no loss."""
    beams = directions(mount, *grid_of(mount))
    if mount.kind == "scan":
        return np.ones(beams.shape[:2], np.bool_)
    fall = -beams @ mount.body_from_sensor[2, :3]
    range_m = (robot.shape.base_height_m + mount.body_from_sensor[2, 3]) / np.maximum(fall, 1e-6)
    measured_m = range_m * (beams[..., 0] if mount.kind == "depth" else 1)
    in_range = (measured_m > mount.range_m[0] + 0.1) & (measured_m < 0.8 * mount.range_m[1])
    due: Flags = in_range & (range_m < _DUE_M)
    return due


@inline
def bearing_rad(x: float, y: float) -> float:
    """atan2(y, x) to 0.0002 rad, in a form that vectorises."""
    ax, ay = abs(x), abs(y)
    ratio = min(ax, ay) / (max(ax, ay) + f32(1e-12))
    s = ratio * ratio
    angle = ratio + ratio * s * (f32(-0.327622764) + s * (f32(0.15931422) - s * f32(0.0464964749)))
    angle = f32(math.pi / 2) - angle if ay > ax else angle
    angle = f32(math.pi) - angle if x < 0 else angle
    return math.copysign(angle, y)


@inline
def sector_of(x: float, y: float, sectors: int) -> int:
    """Counted anticlockwise from straight behind."""
    share = bearing_rad(x, y) * f32(0.49999 / math.pi) + f32(0.5)
    return int(np.int32(share * f32(sectors)))


@inline
def turned_by(r: Floats, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        r[0, 0] * x + r[0, 1] * y + r[0, 2] * z,
        r[1, 0] * x + r[1, 1] * y + r[1, 2] * z,
        r[2, 0] * x + r[2, 1] * y + r[2, 2] * z,
    )


@inline
def height_of(ground: Records, x: float, y: float, z: float) -> float:
    """Above the ground, for an offset from the sensor along the odometry axes."""
    return float(ground.height_m + z - ground.slope_x * x - ground.slope_y * y)


@inline
def noise_at(lens: Records, range_m: float) -> float:
    return float(lens.noise_m * range_m * range_m if lens.depth else lens.noise_m)


@inline
def floor_slack_m(lens: Records, range_m: float, z_m: float) -> float:
    """A return less than this above the ground may be the ground."""
    noise_m = f32(3) * noise_at(lens, range_m) * abs(z_m) / range_m
    return f32(0.04) + f32(0.015) * range_m + noise_m


@inline
def on_own_body(lens: Records, body_from_sensor: Floats, x: float, y: float, z: float) -> bool:
    bx, by, bz = turned_by(body_from_sensor, x, y, z)
    bx, by, bz = (
        bx + body_from_sensor[0, 3],
        by + body_from_sensor[1, 3],
        bz + body_from_sensor[2, 3],
    )
    return bool(
        lens.back_m < bx < lens.front_m and lens.right_m < by < lens.left_m and bz < lens.roof_m
    )
