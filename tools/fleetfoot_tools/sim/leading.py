"""A person leads the robot along a path, as when teaching. No Navigator takes part."""

import math
from collections.abc import Iterator, Sequence

from fleetfoot.robot.derived import Motion
from fleetfoot.site.localiser import Localiser
from fleetfoot.site.planar import relative
from fleetfoot_tools.sim.contact import Mishap
from fleetfoot_tools.sim.simulation import Frame, Simulation
from fleetfoot_tools.sim.world import Point

_STEP_S = 0.1
_LEAD_M, _THERE_M = 0.6, 0.1
_FACING_RAD = 0.03


class LedSimulation(Simulation):
    """Contact is not judged, since whoever leads the robot is not under test."""

    @property
    def mishap(self) -> Mishap | None:
        return None


def lead(
    simulation: Simulation, motion: Motion, path: Sequence[Point], yaw_rad: float | None = None
) -> Iterator[list[Frame]]:
    """Follow closely spaced points, face `yaw_rad` and stop. Yields the frames of each step."""
    speed_mps, turn_rps = min(motion.forward_mps, 0.9), min(motion.yaw_rate_rps, 1.0)
    aim = 0
    while aim < len(path) - 1 or math.dist(simulation.placement[:2], path[-1]) > _THERE_M:
        while aim < len(path) - 1 and math.dist(simulation.placement[:2], path[aim]) < _LEAD_M:
            aim += 1
        ahead_m, left_m, _ = relative(simulation.placement, (*path[aim], 0.0))
        off_rad = math.atan2(left_m, ahead_m)
        forward_mps = min(speed_mps, 0.15 + 1.5 * ahead_m) * max(1 - (off_rad / 0.7) ** 2, 0)
        simulation.command((forward_mps, 0.0, min(max(2 * off_rad, -turn_rps), turn_rps)))
        yield simulation.advance(_STEP_S)
    while yaw_rad is not None:
        off_rad = math.remainder(yaw_rad - simulation.placement[2], math.tau)
        if abs(off_rad) < _FACING_RAD:
            break
        simulation.command((0.0, 0.0, math.copysign(min(0.15 + abs(off_rad), turn_rps), off_rad)))
        yield simulation.advance(_STEP_S)
    yield from stand(simulation, 0.8)


def stand(simulation: Simulation, duration_s: float) -> Iterator[list[Frame]]:
    simulation.command((0.0, 0.0, 0.0))
    for _ in range(round(duration_s / _STEP_S)):
        yield simulation.advance(_STEP_S)


def localise(localiser: Localiser, simulation: Simulation, frames: list[Frame]) -> None:
    """Give a Localiser one step of a simulation, as the agent would."""
    localiser.advance(simulation.t_s, simulation.odometry_pose, simulation.twist)
    for frame in frames:
        localiser.observe(frame.sensor, frame.t_s, frame.data, frame.pose)
    localiser.step(simulation.t_s)
