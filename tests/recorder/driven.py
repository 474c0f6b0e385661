"""A real Navigator drives a simulated robot through the journal, in simulated time."""

import msgspec
import numpy as np

from fleetfoot import Navigator, Settings, load_robot
from fleetfoot.robot.loading import robot_from_dict
from fleetfoot.runtime import journal_records as jr
from fleetfoot.runtime import records
from fleetfoot.runtime.answers import Threaded
from fleetfoot.runtime.journal import Journal, apply, describe
from fleetfoot.runtime.recorder.translate import Item
from fleetfoot_tools.sim.faults import REALISTIC
from fleetfoot_tools.sim.simulation import Simulation
from recorder.made_up import CYCLE_S, EPOCH_NS, Agent


def planar_robot():
    """Cheap to simulate and to store."""
    table = msgspec.to_builtins(load_robot("jackal").descriptor)
    scan = {"name": "scan", "kind": "scan", "position": [0.1, 0, 0.2], "resolution": [360, 1]}
    scan |= {"horizontal_fov_deg": [-180, 179], "range": [0.1, 10], "rate": 10}
    return robot_from_dict(table | {"name": "planar", "sensors": [scan]})


class Driver(Agent):
    """Stands in for the made-up agent. Put changes for the next cycle in `changes`."""

    def __init__(self, robot, world, settings=None):
        settings = settings or Settings()
        self.start_s = self.number = self.event_count = 0
        self.entries, self.commands, self.events, self.changes = [], [], [], []
        self.simulation = Simulation(robot, world, faults=REALISTIC)
        self.navigator = Navigator(robot, seed=7, settings=settings)
        self.setup = describe(robot, "mppi", 7, settings, EPOCH_NS)
        self._journal = Journal(
            self.navigator, self.setup, lambda entry: self.entries.append(jr.decode(entry)), 0.0
        )

    def cycle(self):
        simulation = self.simulation
        frames = [
            jr.Frame.of(records.Frame(sensor, t_s, t_s, data, pose))
            for sensor, t_s, data, pose in simulation.advance(CYCLE_S)
        ]
        self.number += 1
        cycle = jr.Cycle(
            self.t,
            jr.Array.of(simulation.odometry_pose, np.float64),
            tuple(map(float, simulation.twist)),
            tuple(self.changes),
            tuple(frames),
            samples=512 if self.number % 7 == 0 else None,
        )
        self.changes = []
        self.command = command = apply(self.navigator, cycle)
        if isinstance(source := self.navigator.models.source, Threaded):
            cycle = msgspec.structs.replace(cycle, answers=source.told())
        self._journal.record(cycle, command)
        twist = (command.vx, command.vy, command.wz)
        simulation.command(twist)
        sent = records.Sent(self.t, twist, "move", "autonomy", command.reason, True, None, None)
        self.commands.append(Item(self.number - 1, sent))
