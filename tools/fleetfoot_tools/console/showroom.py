"""`demo --console`: real agents, whose simulated robots share one hall and can see each other."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from fleetfoot.client import RefusedError
from fleetfoot.missions.mission import mission_toml
from fleetfoot.runtime.shared import shared_dir
from fleetfoot.zones import zones_toml
from fleetfoot_drivers.simulated import wire
from fleetfoot_tools.bench.rig import Rig
from fleetfoot_tools.console.hall import HALL, ROUNDS, RUNNING, STARTS, ZONES, hall_map
from fleetfoot_tools.sim.company import body_solid
from fleetfoot_tools.sim.localiser import SimulatedLocaliser
from fleetfoot_tools.sim.server import Server
from fleetfoot_tools.sim.simulation import Simulation
from fleetfoot_tools.sim.world import table_of

STEP_S = 0.02
"""Of each simulator. Four at the usual rate would take most of a core."""
ENDURANCE_S = 8 * 3600.0


class Exhibit(Rig):
    def __init__(self, folder: Path, robot: str, company: list["Exhibit"]) -> None:
        super().__init__(folder, robot, max_speed=0.8, recorder={"enabled": False})
        names = (f"sim-{robot}{f'-{number}' * (number > 1)}" for number in itertools.count(1))
        self.name = next(name for name in names if not shared_dir(name).exists())
        self._deployment["name"] = self.name
        self.simulation = Simulation(self.robot, HALL.own_copy(), STARTS[robot])
        self._company = company
        self._round = RUNNING.get(robot)
        self._charge = 0.95 - 0.12 * len(company)

    def move_in(self) -> None:
        """Give it the hall's files, arm it, and start its round if it has one."""

        def settled() -> bool:
            # It is refused until it has a fix, and whenever a busy computer holds it up.
            with contextlib.suppress(RefusedError), self.client.control() as control:
                for name, mission in ROUNDS.items():
                    self.client.put_mission(name, mission_toml(mission).decode())
                control.set_site_map(hall_map())
                control.set_zones(zones_toml(ZONES))
                self.arm(control)
                if self._round:
                    control.run_mission(self._round)
                return True
            return False

        self.wait_for(settled, f"{self.name} to take the hall's files")

    def _start_simulator(self, stack: contextlib.ExitStack, socket: str) -> dict[str, Any]:
        base = super()._start_simulator(stack, socket)
        assert isinstance(self.server, Server)
        self.server.step_s = STEP_S
        self.server.localiser = SimulatedLocaliser(self.simulation)
        self.server.tamper = self._furnish
        return base

    def _furnish(self, report: wire.Report) -> wire.Report:
        """At each step: move the other robots in this one's world, and add a battery."""
        if not isinstance(report, wire.State):
            return report
        others = (other for other in self._company if other is not self)
        self.simulation.world.robots = table_of(body_solid(o.robot, o.simulation) for o in others)
        return replace(report, battery=max(0.0, self._charge - self.simulation.t_s / ENDURANCE_S))


@contextlib.contextmanager
def showroom(folder: Path, say: Callable[[str], None]) -> Iterator[list[Exhibit]]:
    """Two of the four are on rounds, and two wait armed."""
    company: list[Exhibit] = []
    with contextlib.ExitStack() as stack:
        for robot in STARTS:
            say(f"Starting {robot}, {len(company) + 1} of {len(STARTS)}")
            (folder / robot).mkdir()
            company.append(stack.enter_context(Exhibit(folder / robot, robot, company)))
        for exhibit in company:
            exhibit.move_in()
        yield company
