"""The true answers to the predictor's queries."""

import math

import numpy as np

from fleetfoot.arrays import Floats
from fleetfoot.robot.derived import Robot
from fleetfoot_tools.sim.rays import free_ranges
from fleetfoot_tools.sim.simulation import Simulation
from fleetfoot_tools.sim.world import BOTTOM, GRADE, HALF_LENGTH, HALF_WIDTH, TOP, Placement, X, Y

_FURTHEST_M = 9.0


def true_ranges_m(
    robot: Robot, simulation: Simulation, rays: Floats, body: Placement | None = None
) -> Floats:
    """For rays in the body frame, the range to the first thing in the body's band, on the level."""
    (x_m, y_m, yaw), shape = body or simulation.placement, robot.shape
    solids = simulation.world.solids_at(simulation.t_s)
    apart_m = np.hypot(solids[:, X] - x_m, solids[:, Y] - y_m)
    near = apart_m < _FURTHEST_M + solids[:, HALF_LENGTH] + solids[:, HALF_WIDTH]
    in_band = (solids[:, TOP] > shape.step_m) & (solids[:, BOTTOM] < shape.top_m)
    turn = np.array([[math.cos(yaw), math.sin(yaw)], [-math.sin(yaw), math.cos(yaw)]])
    placed = np.column_stack([rays[:, :2] @ turn + (x_m, y_m), rays[:, 2:4] @ turn, rays[:, 4]])
    return free_ranges(solids[near & in_band & (solids[:, GRADE] == 0)], placed.astype(np.float32))
