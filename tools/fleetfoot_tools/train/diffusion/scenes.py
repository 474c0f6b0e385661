"""What the data set is made in: a patch of a building, a body, and rigs of cameras for it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from scipy import ndimage

from fleetfoot.arrays import Flags, Floats
from fleetfoot.robot.derived import Robot
from fleetfoot.robot.descriptor import Descriptor, Sensor
from fleetfoot.robot.loading import build_robot
from fleetfoot_tools.sim.bodies import random_descriptor
from fleetfoot_tools.sim.interiors import interior
from fleetfoot_tools.sim.rosmap import FloorPlan, load_map
from fleetfoot_tools.sim.world import Pit, World
from fleetfoot_tools.train.diffusion.experts import CELL_M

SIDE_M = 18.0
_CELLS = round(SIDE_M / CELL_M)
_FROM_PLANS = 0.2


@dataclass(frozen=True)
class Scene:
    world: World
    distance_m: Floats
    """To the nearest thing that the body could hit; negative inside. Cell i is at i CELL_M."""
    body: Descriptor


def make_scene(plans: Sequence[Path], rng: np.random.Generator) -> Scene:
    body = random_descriptor(int(rng.integers(1 << 20, 1 << 30)))
    body = replace(body, limits=replace(body.limits, step=body.limits.step * rng.uniform(0.8, 1.3)))
    if plans and rng.random() < _FROM_PLANS:
        free = _patch(_plan(plans[int(rng.integers(len(plans)))]), rng)
        world = FloorPlan(free, CELL_M, (-CELL_M / 2, -CELL_M / 2, 0.0)).world()
    else:
        world = interior(
            int(rng.integers(1 << 30)), SIDE_M, float(np.ptp(body.body.footprint, 0)[1])
        )
        free = _free_in(world, body)
    outside, inside = (ndimage.distance_transform_edt(side) - 0.5 for side in (free, ~free))
    return Scene(world, CELL_M * np.where(free, outside, -inside).astype(np.float32), body)


def with_cameras(body: Descriptor, rng: np.random.Generator) -> Robot:
    """The body with a camera in front, and perhaps others round it. Some see little ground."""
    (tail, _), (nose, flank) = np.min(body.body.footprint, 0), np.max(body.body.footprint, 0)
    height_m = body.body.height[1] * rng.uniform(0.55, 1.0)
    half_deg, range_m = rng.choice((33.0, 43.5, 43.5, 52.0)), rng.choice((3.5, 5.0, 5.0, 8.0))
    tall_deg = math.degrees(math.atan(rng.uniform(0.55, 0.75) * math.tan(math.radians(half_deg))))
    places = ((nose, 0.0, 0.0), (tail, 0.0, 180.0), (0.0, flank, 90.0), (0.0, -flank, -90.0))
    cameras = tuple(
        Sensor(
            name=f"camera{number}",
            kind="depth",
            position=(float(x), float(y), height_m - body.body.base_height),
            rpy_deg=(0.0, round(rng.uniform(0, 45) + 10 * min(height_m, 1.0)), yaw),
            horizontal_fov_deg=(-float(half_deg), float(half_deg)),
            vertical_fov_deg=(-tall_deg, tall_deg),
            resolution=(int(rng.choice((80, 106))), int(rng.choice((24, 30)))),
            range=(0.2, float(range_m)),
            rate=15,
            noise=rng.uniform(0.001, 0.008),
        )
        for number, (x, y, yaw) in enumerate(places[: rng.choice((1, 1, 1, 1, 2, 4))])
    )
    return build_robot(replace(body, sensors=cameras))


@cache
def _plan(path: Path) -> FloorPlan:
    return load_map(path)


def _patch(plan: FloorPlan, rng: np.random.Generator) -> Flags:
    """A square about a free cell, turned and scaled at random."""
    centre = np.unravel_index(rng.choice(np.flatnonzero(plan.free)), plan.free.shape)
    yaw, scale = rng.uniform(0, math.tau), CELL_M / plan.cell_m * rng.uniform(0.9, 2.2)
    matrix = scale * np.array([[math.cos(yaw), -math.sin(yaw)], [math.sin(yaw), math.cos(yaw)]])
    offset = np.array(centre) - matrix @ (_CELLS / 2, _CELLS / 2)
    share = ndimage.affine_transform(plan.free, matrix, offset, (_CELLS, _CELLS), np.float32, 1)
    return np.pad(share[3:-3, 3:-3] > 0.8, 3)


def _free_in(world: World, body: Descriptor) -> Flags:
    free = np.pad(np.ones((_CELLS - 6, _CELLS - 6), bool), 3)
    for part in world.parts:
        if isinstance(part, Pit):
            x0, x1, y0, y1 = (round(at_m / CELL_M) for at_m in part[:4])
            free[x0 : x1 + 1, y0 : y1 + 1] = False
        elif part.top > body.limits.step and part.bottom < body.top_m + 0.05:
            cos, sin, length, width = part.cos, part.sin, part.half_length, part.half_width
            reach = (abs(cos) * length + abs(sin) * width, abs(sin) * length + abs(cos) * width)
            xs, ys = (
                np.arange(
                    max(int((at - half) / CELL_M), 0), min(int((at + half) / CELL_M) + 2, _CELLS)
                )
                for at, half in zip((part.x, part.y), reach, strict=True)
            )
            dx, dy = xs[:, None] * CELL_M - part.x, ys * CELL_M - part.y
            u, v = cos * dx + sin * dy, cos * dy - sin * dx
            # A little more, so that nothing thin falls between the cells' centres.
            length, width = max(length, 0.75 * CELL_M), max(width, 0.75 * CELL_M)
            inside = (
                u * u + v * v < length**2 if part.round else (abs(u) < length) & (abs(v) < width)
            )
            free[np.ix_(xs, ys)] &= ~inside
    return free
