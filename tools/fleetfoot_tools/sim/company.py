"""Several robots in one world, each of which sees the others and can hit them."""

from collections.abc import Sequence

from fleetfoot.robot.derived import Robot
from fleetfoot.site.planar import compose
from fleetfoot_tools.sim.episode import Lockstep, Sample
from fleetfoot_tools.sim.simulation import Simulation
from fleetfoot_tools.sim.world import Solid, table_of


class Company:
    """Each robot needs its `World.own_copy()`. If `linked`, they tell each other where they are."""

    def __init__(self, robots: Sequence[Lockstep], linked: bool = False) -> None:
        self.robots, self._linked = robots, linked

    def cycle(self) -> list[Sample]:
        for i, robot in enumerate(self.robots):
            others = {j: other for j, other in enumerate(self.robots) if j != i}
            simulation = robot.simulation
            simulation.world.robots = table_of(
                body_solid(other.navigator.robot, other.simulation) for other in others.values()
            )
            if self._linked:
                peers = [
                    (
                        f"robot-{j}",
                        *simulation.to_odometry(other.simulation.placement),
                        other.navigator.robot.shape.radius_m,
                    )
                    for j, other in others.items()
                ]
                robot.navigator.set_peers(f"robot-{i}", peers)
        return [robot.cycle() for robot in self.robots]


def body_solid(robot: Robot, simulation: Simulation) -> Solid:
    """The box round a body."""
    lower, upper = robot.shape.footprint_m.min(axis=0), robot.shape.footprint_m.max(axis=0)
    (ahead_m, left_m), (length_m, width_m) = ((lower + upper) / 2).tolist(), upper - lower
    x_m, y_m, yaw_rad = compose(simulation.placement, (ahead_m, left_m, 0.0))
    return Solid(x_m, y_m, length_m / 2, width_m / 2, 0.0, robot.shape.top_m).turned(yaw_rad)
