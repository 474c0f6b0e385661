"""Simulated drives whose cycles the planner benchmarks time."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import msgspec

from fleetfoot.robot.derived import Robot
from fleetfoot.robot.descriptor import Sensor
from fleetfoot.robot.loading import build_robot, load_robot
from fleetfoot_tools.bench.peer import CIRCLES_M
from fleetfoot_tools.evaluate.buildings import Job, prepare
from fleetfoot_tools.sim.air import Air
from fleetfoot_tools.sim.episode import Lockstep, start_lockstep
from fleetfoot_tools.sim.faults import REALISTIC

DUST = Air(opacity=0.62)


def with_lidar(points: int) -> Robot:
    """A Go2 with one 32-ring LiDAR that gives a frame of so many beams in every cycle."""
    lidar = Sensor(
        name="lidar",
        kind="lidar",
        position=(0.25, 0.0, 0.08),
        horizontal_fov_deg=(-180.0, 180.0),
        vertical_fov_deg=(-30.0, 15.0),
        resolution=(points // 32, 32),
        range=(0.1, 60.0),
        rate=20.0,
    )
    return build_robot(msgspec.structs.replace(load_robot("go2").descriptor, sensors=(lidar,)))


def with_five_circles(robot: Robot) -> Robot:
    return dataclasses.replace(robot, shape=dataclasses.replace(robot.shape, circles_m=CIRCLES_M))


def trips(robot: Robot, count: int, planner: str = "mppi") -> Iterator[Lockstep]:
    """Each with its goal set, in a generated office or warehouse."""
    for number in range(count):
        site = ("office", "warehouse")[number % 2]
        world, trip = prepare(Job("go2", site, number, REALISTIC, 0, Path(), False))
        faults = msgspec.structs.replace(REALISTIC, late_s=0.0)
        lockstep = start_lockstep(robot, world, trip.start, faults=faults, planner=planner)
        lockstep.navigator.set_goal(*lockstep.simulation.to_odometry((*trip.goal, 0.0))[:2])
        yield lockstep
