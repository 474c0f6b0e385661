"""`fleetfoot sim`: a simulated robot for a real agent to drive."""

from __future__ import annotations

import asyncio
import os
import shlex
import signal
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from fleetfoot.errors import InputError
from fleetfoot_drivers.simulated.wire import DEFAULT_SOCKET
from fleetfoot_tools.cli.common import parse, report, require
from fleetfoot_tools.sim.faults import REALISTIC

if TYPE_CHECKING:
    from fleetfoot.robot.derived import Robot
    from fleetfoot.runtime.deployment import Deployment
    from fleetfoot_tools.sim.emulator import Emulator
    from fleetfoot_tools.sim.simulation import Simulation
    from fleetfoot_tools.sim.world import Placement, World


def sim(
    robot: str | None = None,
    wire: str | None = None,
    policy: Path | None = None,
    map: Path | None = None,
    start: tuple[float, float, float] = (0.0, 0.0, 0.0),
    socket: str = DEFAULT_SOCKET,
    localiser: bool = False,
    json: bool = False,
) -> int:
    """Simulate a robot in real time, until Ctrl-C or a mishap.

    Args:
        robot: A preset, or a descriptor file. Default: go2.
        wire: A deployment, shipped or a file, whose robot and real protocol to emulate on loopback.
            Default: talk to the `simulated` driver.
        policy: A folder with a walking policy and its MuJoCo model. Default: a kinematic body.
        map: A ROS map's YAML file. Default: a 10 x 6 m room with a crate 2.2 m ahead.
        start: x, y and yaw in the world. Odometry starts from zero there.
        socket: The name that the `simulated` driver's `socket` key gives.
        localiser: Also act as an outside localiser, noisy and late, whose site frame is the world.
        json: At the end, print what truly happened as one JSON object.
    """
    # Not at the top, so that --help does not wait for Numba.
    from fleetfoot.robot.loading import load_robot
    from fleetfoot_tools.sim.course import COURSE
    from fleetfoot_tools.sim.localiser import SimulatedLocaliser
    from fleetfoot_tools.sim.rosmap import load_map
    from fleetfoot_tools.sim.server import Server
    from fleetfoot_tools.sim.wire import emulate, find_deployment

    if not all(abs(value) < 1e6 for value in start):
        raise InputError(f"--start {start} must be three finite numbers")
    if robot is not None and wire is not None:
        raise InputError("--wire takes the robot from its deployment, so leave out --robot")
    real = None if wire is None else find_deployment(wire)
    body = load_robot(real.robot if real else robot or "go2")
    simulation = _simulate(body, COURSE if map is None else load_map(map).world(), start, policy)
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: signals.append(received))
    with tempfile.TemporaryDirectory(prefix="fleetfoot-sim-") as folder:
        if real is None:
            emulator: Emulator = Server(simulation, socket)
            print(f"Simulating {body.name} for the driver at socket = {socket!r}", file=sys.stderr)
        else:
            emulator = emulate(simulation, body, real.base)
            config = shlex.quote(str(_write_deployment(real, emulator, Path(folder))))
            print(f"Emulating {real.name}. Drive it with: fleetfoot run {config}", file=sys.stderr)
        if localiser:
            emulator.localiser = SimulatedLocaliser(simulation)
        asyncio.run(emulator.serve(lambda: bool(signals or simulation.mishap)))
    text = f"Travelled {simulation.travelled_m:.1f} m; {simulation.mishap or 'no mishap'}"
    report(emulator.journey(), text, json=json)
    return 1 if simulation.mishap else 0


def _simulate(robot: Robot, world: World, start: Placement, policy: Path | None) -> Simulation:
    from fleetfoot_tools.sim.simulation import Simulation

    if policy is None:
        simulation = Simulation(robot, world, start, faults=REALISTIC)
    else:
        for module in ("mujoco", "onnxruntime"):
            require(module, "physics")
        from fleetfoot_tools.sim.walking import WalkingSimulation

        simulation = WalkingSimulation(robot, world, start, policy=policy, faults=REALISTIC)
    if simulation.mishap:
        raise InputError(f"the robot does not fit at {start}; choose another --start")
    return simulation


def _write_deployment(real: Deployment, emulator: Emulator, folder: Path) -> Path:
    """It drives as the real one does, but shares no name, state or network with it."""
    kept = {key: getattr(real, key) for key in ("schema", "robot", "max_speed", "planner", "seed")}
    own = {"name": f"emulated-{os.getpid()}", "state_dir": ".", "metrics": {"listen": ""}}
    # TOML has no null.
    settings = {k: v for k, v in msgspec.structs.asdict(real.settings).items() if v is not None}
    table = {**kept, **own, "settings": settings, "base": emulator.base}
    config = folder / "emulated.toml"
    config.write_bytes(msgspec.toml.encode(table))
    return config


def main(args: list[str]) -> int:
    return parse(sim, args, "sim")
