"""All that a cycle's rollouts share, worked out once and laid out as one record."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from fleetfoot.arrays import Bytes, Floats, Ints, Records
from fleetfoot.jit import kernel
from fleetfoot.mapping.clearance import FINE_M
from fleetfoot.planning.dynamics import PLANNED_BRAKING
from fleetfoot.planning.problem import Problem
from fleetfoot.planning.rollouts import (
    COLLISION,
    KNOT_STEPS,
    PROBLEM,
    PROGRESS_WEIGHTS,
    STEPS,
    layout,
)
from fleetfoot.robot.cover import MAX_CIRCLES

CIRCLE_RUN = 8
"""A GPU looks up so many circles at once. The last circle is repeated to fill a run."""
MOST_MOVERS = 16
"""Of more, the nearest are kept."""
MOST_STEPS = 128
_MOST_CIRCLES = CIRCLE_RUN * math.ceil(MAX_CIRCLES / CIRCLE_RUN)

_AXIS = layout(
    *("lowest", "highest", "dead", "smooth_weight"),
    *("rise", "fall"),  # The most that a command changes in a step.
    *("keeps", "takes"),  # The shares of the old speed and of the command in the new speed.
    *("speed", "command"),  # At the start.
)
_CIRCLE = layout("ahead", "left", ("radius", np.int32))
"""The centre in fine cells, and the radius in the field's levels."""
_HULL = layout("back_m", "front_m", "right_m", "left_m", "radius_m")
"""A rounded box that holds every circle."""
_MOVER = layout("x_m", "y_m", "vx", "vy", "radius_m")
_STEP = layout(("knot", np.int32), "share", "progress_weight", "penalty")
_COUNTS = ("step_count", "circle_count", "mover_count", "sidesteps")
STAGE = layout(
    *((name, np.int32) for name in _COUNTS),
    ("scalars", PROBLEM),
    ("hull", _HULL),
    ("axes", _AXIS, 3),
    ("late", np.int32, 3),
    ("circles", _CIRCLE, _MOST_CIRCLES),
    ("movers", _MOVER, MOST_MOVERS),
    ("steps", _STEP, MOST_STEPS),
    ("flight", np.float32, (MOST_STEPS, 3)),
)


class Scene(NamedTuple):
    """What the kernels read. They take the two clearance fields, and the guidance, flat."""

    stage: Records
    noise: Records
    fields: Bytes
    guidance: Floats


def scene_of(problem: Problem, noise: Records) -> Scene:
    return Scene(_stage_of(problem), noise, problem.fields.reshape(2, -1), problem.guidance.ravel())


def _stage_of(problem: Problem) -> Records:
    """An array of one record. The horizon is as long as `problem.flight`."""
    movers = problem.movers
    if len(movers) > MOST_MOVERS:
        away_m = movers[:, :2] - (problem.scalars["x_m"], problem.scalars["y_m"])
        movers = movers[np.argsort(np.hypot(*away_m.T) - movers[:, 4], kind="stable")[:MOST_MOVERS]]
    stage: Records = np.frombuffer(bytearray(_blank(len(problem.flight))), STAGE)
    _fill(
        stage, problem.scalars, problem.model, problem.start, problem.flight, problem.late,
        problem.circles, np.ascontiguousarray(movers, np.float32),
    )  # fmt: skip
    return stage


@cache
def _blank(count: int) -> bytes:
    """A stage with only its steps filled in. Other horizons are the usual one, stretched."""
    stage = np.zeros(1, STAGE)
    stage["step_count"] = count
    steps, at = stage["steps"][0, :count], np.arange(count) * STEPS / count
    steps["knot"] = knots = np.searchsorted(KNOT_STEPS, at, side="right") - 1
    steps["share"] = (at - KNOT_STEPS[knots]) / np.diff(KNOT_STEPS)[knots]
    steps["progress_weight"][np.arange(1, STEPS + 1) * count // STEPS - 1] = PROGRESS_WEIGHTS
    steps["penalty"] = COLLISION * (1 + 5 * (STEPS - at) / STEPS)
    return stage.tobytes()


@kernel
def _fill(
    stages: Records,
    p: Records,
    model: Records,
    start: Floats,
    flight: Floats,
    late: Ints,
    circles: Floats,
    movers: Floats,
) -> None:
    stage = stages[0]
    stage.scalars = p
    stage.circle_count, stage.mover_count = len(circles), len(movers)
    stage.sidesteps = model[1].highest > 0 or start[0, 1] != 0
    for i in range(3):
        axis, m = stage.axes[i], model[i]
        axis.lowest, axis.highest, axis.dead = m.lowest, m.highest, m.dead
        axis.smooth_weight = p.smooth_yaw_weight if i == 2 else p.smooth_weight
        axis.rise, axis.fall = m.accel * p.dt_s, PLANNED_BRAKING * m.brake * p.dt_s
        axis.keeps = math.exp(-p.dt_s / max(m.response_s, 1e-6))
        axis.takes = (1 - axis.keeps) * m.gain
        axis.speed, axis.command, stage.late[i] = start[0, i], start[1, i], late[i]
        for step in range(len(flight)):
            stage.flight[step, i] = flight[step, i]
    hull = stage.hull
    for j in range(_MOST_CIRCLES):
        circle, given = stage.circles[j], circles[min(j, len(circles) - 1)]
        x_m, y_m, radius_m = given[0], given[1], given[2]
        circle.ahead, circle.left = x_m / FINE_M, y_m / FINE_M
        circle.radius = int(radius_m / p.unit_m + 0.5)
        hull.radius_m = max(hull.radius_m, radius_m)
    for j in range(len(circles)):
        x_m, y_m, spare_m = circles[j, 0], circles[j, 1], hull.radius_m - circles[j, 2]
        hull.back_m, hull.front_m = (
            min(hull.back_m, x_m + spare_m),
            max(hull.front_m, x_m - spare_m),
        )
        hull.right_m, hull.left_m = (
            min(hull.right_m, y_m + spare_m),
            max(hull.left_m, y_m - spare_m),
        )
    for j in range(len(movers)):
        mover = stage.movers[j]
        mover.x_m, mover.y_m, mover.radius_m = movers[j, 0], movers[j, 1], movers[j, 4]
        mover.vx, mover.vy = movers[j, 2], movers[j, 3]
