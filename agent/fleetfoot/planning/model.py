"""The planner's model of the base, from the descriptor and what driving has shown."""

import math

import numpy as np

from fleetfoot.arrays import Records
from fleetfoot.jit import kernel
from fleetfoot.planning.dynamics import AXIS, DEAD_ZONE_SLACK
from fleetfoot.robot.derived import Robot

_GRIP_MPS2 = 5.0
"""Tyres and feet slip before the motors' own limit is reached."""
_REVERSE_MPS = 0.3
"""People do not expect a robot to back up, and most rigs see little behind."""
_BIPED_LATERAL_MPS = 0.3


def declared_model(robot: Robot) -> Records:
    motion = robot.motion
    accel, brake = min(motion.accel_mps2, _GRIP_MPS2), min(motion.brake_mps2, _GRIP_MPS2)
    dead, dead_yaw = DEAD_ZONE_SLACK * motion.dead_speed_mps, DEAD_ZONE_SLACK * motion.dead_yaw_rps
    reverse = min(motion.reverse_mps, max(_REVERSE_MPS, dead))
    lateral = {
        "quad": motion.lateral_mps,
        "biped": min(motion.lateral_mps, max(_BIPED_LATERAL_MPS, dead)),
        "skid": 0.0,
    }[motion.locomotion]
    linear = (accel, brake, dead, motion.latency_s, motion.response_s, 1.0)
    yaw_accel, yaw_rate = motion.yaw_accel_rps2, motion.yaw_rate_rps
    yaw = (yaw_accel, yaw_accel, dead_yaw, motion.yaw_latency_s, motion.response_s, 1.0)
    model = np.array(
        [
            (-reverse, motion.forward_mps, *linear),
            (-lateral, lateral, *linear),
            (-yaw_rate, yaw_rate, *yaw),
        ],
        AXIS,
    )
    return slowed(model, math.inf, math.inf)


def speed_margin_s(robot: Robot) -> float:
    """How much the margin grows for each m/s of the body's fastest point. Legs swing with speed."""
    return 0.04 + 0.4 * min(robot.shape.swing_m, 0.15)


def yaw_authority(robot: Robot, slope: float) -> float:
    """The share of a commanded yaw rate that is reached on a slope, given as a tangent."""
    steepness = math.atan(slope) / max(robot.shape.slope_rad, 0.01)
    return max(1 - robot.motion.slope_yaw_loss * min(steepness, 1.0), 0.1)


@kernel
def slowed(model: Records, speed_mps: float, yaw_rate_rps: float) -> Records:
    """The model with its commands held to a speed and a yaw rate."""
    result = model.copy()
    for i in range(3):
        axis = result[i]
        cap = (speed_mps if i < 2 else yaw_rate_rps) / max(axis.gain, 1.0)
        axis.lowest, axis.highest = max(axis.lowest, -cap), min(axis.highest, cap)
        # A range that lies wholly inside the dead zone moves nothing.
        least = axis.dead / DEAD_ZONE_SLACK - 1e-6
        axis.lowest = axis.lowest if -axis.lowest >= least else 0.0
        axis.highest = axis.highest if axis.highest >= least else 0.0
        for end in (-axis.lowest, axis.highest):
            axis.dead = min(axis.dead, end) if end > 0 else axis.dead
    return result


def stopping_speed_mps(
    model: Records, distance_m: float, braking: float, wait_s: float = 0.0
) -> float:
    """The speed from which the base stops within a distance, on a share of its brakes."""
    axis = model[0]
    lag_s = float(axis["delay_s"] + axis["response_s"]) + wait_s
    return braking_speed_mps(distance_m, braking * float(axis["brake"]), lag_s)


def braking_speed_mps(distance_m: float, brake_mps2: float, lag_s: float) -> float:
    """The speed from which a body stops within a distance."""
    lag_mps = brake_mps2 * lag_s
    return math.sqrt(lag_mps**2 + 2 * brake_mps2 * max(distance_m, 0.0)) - lag_mps
