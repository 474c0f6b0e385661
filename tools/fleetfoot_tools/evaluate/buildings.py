"""Trips through buildings that the robot has never seen."""

import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from fleetfoot.errors import InputError
from fleetfoot.robot.derived import Robot
from fleetfoot_tools.evaluate.entrant import DEFAULT, Entrant
from fleetfoot_tools.evaluate.running import Result, draw, find_robot, group_of, label_of
from fleetfoot_tools.evaluate.trips import LENGTH_M, Floor, Trip, choose_trip, plan_of
from fleetfoot_tools.sim.episode import Episode, Lockstep
from fleetfoot_tools.sim.faults import Faults
from fleetfoot_tools.sim.generated import GENERATORS, SIZE_M, levelled
from fleetfoot_tools.sim.rosmap import load_map
from fleetfoot_tools.sim.simulation import Simulation
from fleetfoot_tools.sim.world import World

Site = Path | str
"""A map's YAML file, or the name of a generator."""


@dataclass(frozen=True)
class Job:
    robot: str
    site: Site
    number: int
    faults: Faults
    seed: int
    out: Path
    always_draw: bool
    entrant: Entrant = DEFAULT

    @property
    def name(self) -> str:
        site = self.site.stem if isinstance(self.site, Path) else self.site
        return f"{label_of(self.robot)}/{site}/{self.number}"


def find_sites(data: Path | None) -> list[Site]:
    """The maps in `data/maps` or else under `data`, each checked; without data, the generators."""
    if data is None:
        return list(GENERATORS)
    folder = data / "maps" if (data / "maps").is_dir() else data
    found = (p for p in folder.rglob("[!.]*") if p.suffix.lower() in (".yaml", ".yml"))
    paths = [data] if data.is_file() else sorted(found)
    if not paths:
        raise InputError(f"{folder} holds no map: expected a ROS map's .yaml file and its image.")
    for path in paths:
        load_map(path)
    return list(paths)


def prepare(job: Job) -> tuple[World, Trip]:
    """The same world and trip for the same name and seed, whatever else is run."""
    robot = find_robot(job.robot)
    rng = np.random.default_rng([job.seed, job.number, zlib.crc32(job.name.split("/")[1].encode())])
    if isinstance(job.site, Path):
        world, floor = _mapped(job.site)
    else:
        world = generated(job.site, robot, int(rng.integers(1 << 31)))
        floor = Floor(plan_of(world, robot.descriptor, SIZE_M))
    trip = choose_trip(floor, robot.descriptor, rng)
    if trip is None:
        raise InputError(
            f"{job.site} has no trip of {LENGTH_M[0]:g} to {LENGTH_M[1]:g} m with a detour that "
            f"{robot.name} can make."
        )
    return world, trip


def run(job: Job) -> Result:
    robot, (world, trip) = find_robot(job.robot), prepare(job)
    seed = job.seed * 1000 + job.number
    simulation = Simulation(robot, world, trip.start, faults=job.faults, seed=seed)
    lockstep = Lockstep(simulation, job.entrant.navigator(robot, seed))
    return make_trip(lockstep, trip, job.name, job.robot, job.out, job.always_draw)


def make_trip(
    lockstep: Lockstep, trip: Trip, name: str, robot_name: str, out: Path, always_draw: bool
) -> Result:
    """Drive the trip and score it by SPL. A failure is drawn."""
    robot = find_robot(robot_name)
    time_limit_s = 60 + 6 * trip.shortest_m / min(robot.motion.forward_mps, 1.0)
    episode = lockstep.drive(trip.goal, time_limit_s=time_limit_s)
    drawn = always_draw or episode.outcome != "arrived"
    return scored(episode, trip, name, robot_name, out if drawn else None)


def scored(episode: Episode, trip: Trip, name: str, robot_name: str, out: Path | None) -> Result:
    """By SPL. With a folder, the episode is drawn there."""
    arrived, path_m = episode.outcome == "arrived", episode.simulation.travelled_m
    return Result(
        name=name,
        robot=group_of(robot_name),
        outcome=episode.outcome,
        merit=trip.shortest_m / max(trip.shortest_m, path_m) if arrived else 0.0,
        time_s=episode.duration_s,
        path_m=path_m,
        reference_m=trip.shortest_m,
        least_clearance_m=episode.simulation.least_clearance_m,
        reason=episode.trace[-1].reason,
        picture=draw(out, name, find_robot(robot_name), episode) if out else None,
    )


@cache
def _mapped(path: Path) -> tuple[World, Floor]:
    plan = load_map(path)
    return plan.world(), Floor(plan)


def generated(kind: str, robot: Robot, seed: int) -> World:
    from fleetfoot.mapping.coverage import sees_ground

    world = GENERATORS[kind](seed)
    return world if sees_ground(robot) else levelled(world)
