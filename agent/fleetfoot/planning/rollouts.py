"""What a rollout is and what it costs, one sample and one step at a time.

The CPU kernel (`lanes`) and the CUDA kernel (`cuda_kernels`) both call these functions. They use
only float32 operations that IEEE 754 defines exactly, so the two agree to the last bit. They are
arithmetic and not choices, because a choice compiles to masked stores, which are slow on AMD.
"""

import math
from typing import Any

import numpy as np

from fleetfoot.arrays import Floats, Records, f32, u32
from fleetfoot.jit import exact_inline, fma
from fleetfoot.mapping.cells import CELL_M, CELLS, SIDE_M
from fleetfoot.mapping.clearance import FINE_M, PAD, STRIDE
from fleetfoot.planning.dynamics import HALF, ONE, ZERO, effective, moved, toward

LANES = 128
"""Samples come in blocks of so many, which vary one base sequence."""
STEPS = 56
KNOT_STEPS = np.array([0, 3, 7, 13, 22, 36, STEPS])
"""Noise is drawn at these steps and interpolated between them."""
STOP_ROW = 3 * len(KNOT_STEPS)
"""A sample is a column: three rows a knot, then the step from which it commands zero."""
TERMS = ("goal", "heading", "clearance", "smoothness", "gait", "collision", "movers")
TRACE = ("x_m", "y_m", "cos", "sin", "vx", "vy", "wz")
COLLISION = 20.0
"""The least that a rollout pays for breaking its margin. All costs are in metres of route."""
PROGRESS_WEIGHTS = np.zeros(STEPS, np.float32)
"""Progress is judged at these steps, so that it pays to make it early."""
PROGRESS_WEIGHTS[6::7], PROGRESS_WEIGHTS[-1] = 0.1, 0.3
GAIT_STEPS = 4
MOVER_STEPS = 2
"""These two costs are taken once in so many steps."""


def layout(*fields: str | tuple[Any, ...]) -> np.dtype[np.void]:
    """A record in which a bare name is a float. Unless it is aligned, a GPU reads it bytewise."""
    return np.dtype([(f, np.float32) if isinstance(f, str) else f for f in fields], align=True)


PROBLEM = layout(
    *("x_m", "y_m", "cos", "sin", "dt_s"),
    *("margin_m", "speed_margin_s", "radius_m", "unit_m"),
    "strict_steps",  # For so many steps, unseen ground counts as an obstacle.
    *("strict_margin_m", "wider_m", "here_m", "top_square", "nose_m", "barrier_weight"),
    *("goal_x_m", "goal_y_m", "goal_cos", "goal_sin", "goal_yaw_weight", "goal_near_m"),
    *("heading_weight", "lateral_weight", "reverse_weight", "spin_weight", "yaw_weight"),
    *("smooth_weight", "smooth_yaw_weight"),
)

_BARRIER_M = 0.11
_BARRIER_AT_REST = 0.015
_SWERVE_WEIGHT = 0.15
_OVERSPEED_WEIGHT = 3.0

_BERTH_M = 0.55
_BERTH_GROWTH_MPS = 0.15
"""A prediction grows less sure, as people change pace and heading."""
_MOVER_AT_REST = 4.0
_MOVER_PER_MPS = 10.0
"""Standing while someone passes is cheap, and stepping aside is cheaper."""
_MOST_FOR_MOVERS = 0.75 * COLLISION
"""A prediction never outweighs measured geometry."""

Pose = tuple[float, float, float, float]
"""x and y in the map frame, then the heading's cosine and sine."""
Speeds = tuple[float, float, float]


@exact_inline
def clamped(value: float, low: float, high: float) -> float:
    return min(max(value, f32(low)), f32(high))


@exact_inline
def wanted_at(base: float, before: float, after: float, share: float, moving: bool) -> float:
    return fma(share, after - before, base + before) if moving else ZERO


@exact_inline
def commanded(axis: Records, wanted: float, last: float, cost: float) -> tuple[float, float]:
    """One axis's next command, and `cost` with the price of the change added."""
    command = toward(last, clamped(wanted, axis.lowest, axis.highest), axis.rise, axis.fall)
    return command, fma(axis.smooth_weight * (command - last), command - last, cost)


@exact_inline
def followed(axis: Records, command: float, speed: float) -> float:
    return fma(axis.takes, effective(command, axis.dead), axis.keeps * speed)


@exact_inline
def advanced(pose: Pose, speeds: Speeds, dt_s: float) -> Pose:
    x_m, y_m, cos, sin = pose
    x_m, y_m, cos, sin = moved(
        x_m, y_m, cos, sin, speeds[0] * dt_s, speeds[1] * dt_s, speeds[2] * dt_s
    )
    low_m, high_m = f32(CELL_M), f32(SIDE_M - CELL_M)
    return clamped(x_m, low_m, high_m), clamped(y_m, low_m, high_m), cos, sin


@exact_inline
def gait_cost(p: Records, speeds: Speeds, alive: float) -> float:
    vx, vy, wz = speeds
    on_the_spot, swerve = max(ONE - f32(5) * abs(vx), ZERO), vx * wz
    rate = (
        p.lateral_weight * abs(vy)
        + p.reverse_weight * max(-vx, ZERO)
        + (p.spin_weight * on_the_spot + p.yaw_weight) * abs(wz)
        + f32(_SWERVE_WEIGHT) * swerve * swerve
        + f32(_OVERSPEED_WEIGHT) * max(vx * vx + vy * vy - p.top_square, ZERO)
    )
    return f32(f32(GAIT_STEPS) * p.dt_s * alive * rate)


@exact_inline
def in_fine_cells(at_m: float) -> float:
    return fma(at_m, f32(1 / FINE_M), f32(PAD))


@exact_inline
def circle_cell(x: float, y: float, cos: float, sin: float, circle: Records) -> int:
    """Where a circle's centre lies in a flat clearance field. `x` and `y` are in fine cells."""
    row = np.int32(fma(cos, circle.ahead, fma(-sin, circle.left, x)))
    column = np.int32(fma(sin, circle.ahead, fma(cos, circle.left, y)))
    return u32(row * STRIDE + column)


@exact_inline
def barrier(clearance_m: float) -> float:
    """Close to exp(-clearance / _BARRIER_M), and exactly zero from four times that."""
    value = max(fma(max(clearance_m, f32(-0.1)), f32(-0.25 / _BARRIER_M), ONE), ZERO)
    value *= value
    return value * value


@exact_inline
def _speed_square(p: Records, speeds: Speeds) -> float:
    vx, vy, tip = speeds[0], speeds[1], f32(0.7) * p.radius_m * speeds[2]
    return fma(vx, vx, fma(vy, vy, tip * tip))


@exact_inline
def room_costs(
    p: Records, room: float, margin_m: float, speeds: Speeds, alive: float
) -> tuple[float, float]:
    """The cost of a clearance, given in the field's levels, and 1 if it ends the rollout.

    A rollout that breaks its margin stays there, so it earns nothing by going through.
    """
    square, room_m = _speed_square(p, speeds), room * p.unit_m
    weight = p.barrier_weight * p.dt_s * alive
    cost = weight * barrier(room_m - p.wider_m) * (square + f32(_BARRIER_AT_REST))
    short_m = fma(p.speed_margin_s, math.sqrt(square), margin_m - room_m)
    return cost, clamped(short_m * f32(1e9), ZERO, alive)


@exact_inline
def nearness(hull: Records, mover: Records, after_s: float, pose: Pose) -> float:
    """How far the body intrudes on the berth of a mover that keeps its velocity for `after_s`."""
    x_m, y_m, cos, sin = pose
    dx, dy = mover.x_m + mover.vx * after_s - x_m, mover.y_m + mover.vy * after_s - y_m
    ahead_m, left_m = cos * dx + sin * dy, cos * dy - sin * dx
    ahead_m -= clamped(ahead_m, hull.back_m, hull.front_m)
    left_m -= clamped(left_m, hull.right_m, hull.left_m)
    gap_m = math.sqrt(ahead_m * ahead_m + left_m * left_m) - (hull.radius_m + mover.radius_m)
    per_m = ONE / (f32(_BERTH_M) + f32(_BERTH_GROWTH_MPS) * after_s)
    near = clamped(ONE - gap_m * per_m, ZERO, f32(1.5))
    return near * near


@exact_inline
def mover_cost(p: Records, near: float, speeds: Speeds) -> float:
    """`near` is the sum of every mover's `nearness`."""
    rate = f32(_MOVER_AT_REST) + f32(_MOVER_PER_MPS) * math.sqrt(_speed_square(p, speeds))
    return f32(f32(MOVER_STEPS) * p.dt_s * near * rate)


@exact_inline
def bounded(mover_costs: float) -> float:
    """Small costs are kept, and so is the order of large ones."""
    most = f32(_MOST_FOR_MOVERS)
    return most * mover_costs / (most + mover_costs)


@exact_inline
def _to_goal_m(p: Records, pose: Pose) -> float:
    dx, dy = pose[0] - p.goal_x_m, pose[1] - p.goal_y_m
    return math.sqrt(dx * dx + dy * dy)


@exact_inline
def _in_cells(pose: Pose) -> tuple[float, float]:
    return pose[0] * f32(1 / CELL_M) - HALF, pose[1] * f32(1 / CELL_M) - HALF


@exact_inline
def guidance_cells(p: Records, pose: Pose) -> tuple[int, int]:
    """The first of the four cells round the body, and the cell at which to read the way.

    The way is read near the nose, which is what has to find a door.
    """
    x, y = _in_cells(pose)
    ahead = f32(1 / CELL_M) * min(p.nose_m, HALF * _to_goal_m(p, pose))
    nose_x = clamped(x + HALF + ahead * pose[2], ZERO, f32(CELLS - 1))
    nose_y = clamped(y + HALF + ahead * pose[3], ZERO, f32(CELLS - 1))
    return u32(np.int32(x) * CELLS + np.int32(y)), u32(np.int32(nose_x) * CELLS + np.int32(nose_y))


@exact_inline
def guidance_at(guidance: Floats, corner: int, nose: int) -> tuple[float, ...]:
    """The cost-to-go at four cells, then the way's cosine and sine, from the flat layers."""
    layer = u32(CELLS * CELLS)
    return (
        guidance[corner], guidance[corner + u32(1)],
        guidance[corner + u32(CELLS)], guidance[corner + u32(CELLS + 1)],
        guidance[nose + layer], guidance[nose + layer + layer],
    )  # fmt: skip


@exact_inline
def progress_costs(p: Records, pose: Pose, found: tuple[float, ...]) -> tuple[float, float]:
    """The goal and heading costs, given what `guidance_at` found."""
    a, b, c, d, way_cos, way_sin = found
    x, y = _in_cells(pose)
    fx, fy = x - f32(np.int32(x)), y - f32(np.int32(y))
    # A far dearer corner is across a wall or a margin, and says nothing about this side.
    most_m = min(min(a, b), min(c, d)) + f32(5)
    a, b, c, d = min(a, most_m), min(b, most_m), min(c, most_m), min(d, most_m)
    near, far = a + fy * (b - a), c + fy * (d - c)
    distance_m = _to_goal_m(p, pose)
    # The grid blurs the last few centimetres; the straight line does not.
    route_m = near + fx * (far - near) + HALF * min(distance_m, f32(0.3))
    cos, sin = pose[2], pose[3]
    astray = HALF - HALF * (cos * way_cos + sin * way_sin)
    astray = f32(0.7) * astray + f32(0.3) * math.sqrt(max(astray, ZERO))
    astray *= clamped(f32(2) * distance_m - HALF, ZERO, ONE)
    off_cos, off_sin = cos - p.goal_cos, sin - p.goal_sin
    chord = math.sqrt(off_cos * off_cos + off_sin * off_sin)
    arriving = clamped(f32(2) - distance_m * (f32(2) / p.goal_near_m), ZERO, ONE)
    turn = f32(2) + arriving * (chord - f32(2))
    return route_m - p.here_m, p.heading_weight * astray + p.goal_yaw_weight * turn
