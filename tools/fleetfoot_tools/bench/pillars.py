"""A planning problem among pillars, made without a Navigator so that only MPPI has to compile."""

import numpy as np
from scipy.spatial import KDTree

from fleetfoot.arrays import Floats, record
from fleetfoot.mapping.cells import CELL_M, CELLS, SIDE_M
from fleetfoot.mapping.clearance import FINE_M, PAD, STRIDE
from fleetfoot.planning.guidance import PATH_STEP_M
from fleetfoot.planning.model import declared_model, speed_margin_s
from fleetfoot.planning.problem import Problem
from fleetfoot.planning.rollouts import LANES, PROBLEM, STEPS
from fleetfoot.planning.sampling import Batch
from fleetfoot.robot.loading import load_robot

_UNIT_M = 0.8 / 255
_PILLAR_M = 0.15
_START_M = np.full(2, SIDE_M / 2)
_GOAL_M = _START_M + np.array([5.0, 0.0])


def among_pillars(name: str = "go2", steps: int = STEPS, seed: int = 0) -> Problem:
    """The robot is under way toward a goal 5 m ahead, with a pillar to every two square metres."""
    robot = load_robot(name)
    pillars_m = np.random.default_rng(seed).uniform(0, SIDE_M, (80, 2))
    pillars_m = pillars_m[np.hypot(*(pillars_m - _START_M).T) > robot.shape.radius_m + 0.6]
    fine_m = (np.moveaxis(np.indices((STRIDE, STRIDE)), 0, -1) + 0.5 - PAD) * FINE_M
    room_m = KDTree(pillars_m).query(fine_m)[0] - _PILLAR_M
    seen = (room_m / _UNIT_M).clip(0, 255).astype(np.uint8)
    to_goal_m = _GOAL_M[:, None, None] - (np.indices((CELLS, CELLS)) + 0.5) * CELL_M
    left_m = np.hypot(*to_goal_m)
    path = np.linspace(_START_M, _GOAL_M, int(5 / PATH_STEP_M))
    scalars = record(
        PROBLEM, x_m=_START_M[0], y_m=_START_M[1], cos=1, dt_s=2.8 / steps, margin_m=0.02,
        speed_margin_s=speed_margin_s(robot), radius_m=robot.shape.radius_m, unit_m=_UNIT_M,
        strict_steps=steps // 4, strict_margin_m=0.01, wider_m=0.03, here_m=5, top_square=1.4,
        nose_m=0.15, barrier_weight=2.2, goal_x_m=_GOAL_M[0], goal_y_m=_GOAL_M[1], goal_sin=1,
        goal_yaw_weight=0.5, goal_near_m=0.8, heading_weight=0.7, lateral_weight=0.12,
        reverse_weight=0.1, spin_weight=0.04, yaw_weight=0.015, smooth_weight=0.08,
        smooth_yaw_weight=0.03,
    )  # fmt: skip
    twist = np.array([0.4, 0.0, 0.1], np.float32)
    return Problem(
        scalars=scalars,
        model=declared_model(robot),
        start=np.array([twist, twist]),
        flight=np.tile(twist, (steps, 1)),
        late=np.array([0, 0, 2], np.int32),
        circles=robot.shape.circles_m.astype(np.float32),
        fields=np.array([seen, np.minimum(seen, 200)]),
        guidance=np.array([left_m, *(to_goal_m / left_m)], np.float32),
        path=np.column_stack([path, np.full(len(path), 150)]).astype(np.float32),
        half_width_m=robot.shape.width_m / 2,
        origin_m=np.zeros(2),
    )


def cruise(steps: int = STEPS) -> Floats:
    return np.tile(np.array([0.8, 0.0, 0.0], np.float32), (steps, 1))


def batch_of(samples: int, steps: int = STEPS, serial: int = 1) -> Batch:
    """Two groups of noise, and one block of manoeuvres."""
    groups = np.arange(samples // LANES, dtype=np.int32) % 2 * 2
    groups[1] = 1
    bases = np.array([cruise(steps), 0 * cruise(steps), 0.7 * cruise(steps)])
    return Batch(bases, groups, np.where(groups == 1, 0, 0.45).astype(np.float32), serial)
