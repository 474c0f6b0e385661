"""Short trips on floor plans that the networks were not trained on, with a depth camera."""

import math
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import shapely

from fleetfoot.errors import InputError
from fleetfoot.robot.descriptor import Descriptor
from fleetfoot_tools.evaluate.buildings import find_sites
from fleetfoot_tools.evaluate.entrant import Entrant
from fleetfoot_tools.evaluate.routes import drivable, in_sight, search, taut_length, trace_back
from fleetfoot_tools.evaluate.running import Result, draw, find_robot, group_of, label_of
from fleetfoot_tools.evaluate.trips import SPARE_M, TURNING_SPARE_M, Floor, Trip
from fleetfoot_tools.sim.episode import Lockstep
from fleetfoot_tools.sim.faults import Faults
from fleetfoot_tools.sim.rosmap import load_map
from fleetfoot_tools.sim.simulation import Simulation
from fleetfoot_tools.sim.world import World

LENGTH_M = (3.0, 10.0)
_STARTS, _GOALS = 200, 40
_TOLERANCE_M = 0.2
_BLOCKED_S = 5.0


@dataclass(frozen=True)
class Job:
    robot: str
    plan: Path
    number: int
    """An odd one has no straight line to its goal."""
    seed: int
    faults: Faults
    entrant: Entrant
    critic: str
    proposals: bool
    pictures: Path | None

    @property
    def name(self) -> str:
        return f"{label_of(self.robot)}/{self.plan.stem}/{self.number}"


def held_out(plan: Path) -> bool:
    """A plan's name alone decides, so it stays on its side whatever else is in its folder."""
    return zlib.crc32(plan.stem.encode()) % 2 == 1


def find_plans(data: Path, for_training: bool) -> tuple[Path, ...]:
    plans = [Path(site) for site in find_sites(data)]
    chosen = tuple(plan.absolute() for plan in plans if held_out(plan) != for_training)
    if not chosen:
        use = "held out from training" if for_training else "kept for training"
        raise InputError(
            f"Every map in {data} is {use}, by the checksum of its file's name. "
            "Add other maps, or rename one."
        )
    return chosen


def choose_trip(
    floor: Floor, descriptor: Descriptor, hidden: bool, rng: np.random.Generator
) -> Trip | None:
    """By geometry alone. If `hidden`, a wall crosses the straight line; if not, the body fits it."""
    ring = shapely.segmentize(shapely.LinearRing(descriptor.body.footprint), floor.cell_m)
    outline = shapely.get_coordinates(ring) / floor.cell_m
    radius, half_width = np.hypot(*outline.T).max(), np.ptp(outline[:, 1]) / 2
    least, most, spare = (metres / floor.cell_m for metres in (*LENGTH_M, SPARE_M))
    starts = np.flatnonzero(floor.indoors & (floor.room >= radius + TURNING_SPARE_M / floor.cell_m))
    for _ in range(_STARTS if len(starts) else 0):
        centre = np.array(divmod(int(rng.choice(starts)), floor.room.shape[1]))
        low = np.maximum(centre - int(most) - 3, 0)
        around = tuple(slice(a, b) for a, b in zip(low, centre + int(most) + 4, strict=True))
        room = np.pad(floor.room[around][2:-2, 2:-2], 2)
        roomy, tight = room >= half_width + spare, room >= half_width
        ends = floor.indoors[around] & (room >= radius + TURNING_SPARE_M / floor.cell_m)
        start = (int(centre[0] - low[0]), int(centre[1] - low[1]))
        lengths = search(roomy, start, (-1, -1), most)[0]
        # A length is drawn first, or most trips would be of the longest.
        goals = np.argwhere(ends & (np.abs(lengths - rng.uniform(least, most)) < 4))
        for x, y in rng.permutation(goals)[:_GOALS].tolist():
            if in_sight(room > 0 if hidden else roomy, start, (x, y)) == hidden:
                continue
            route = trace_back(search(tight, start, (x, y), math.inf)[1], start, (x, y))
            shortest = taut_length(tight, route)
            if least <= shortest <= most and drivable(
                room, lengths <= most, outline, spare, start, (x, y)
            ):
                placement = (*floor.to_world(tuple(centre)), rng.uniform(-math.pi, math.pi))
                return Trip(placement, floor.to_world(tuple(low + (x, y))), shortest * floor.cell_m)
            break
    return None


def prepare(job: Job) -> tuple[Lockstep, Trip]:
    robot, (world, floor) = find_robot(job.robot), _mapped(job.plan)
    rng = np.random.default_rng([job.seed, job.number, zlib.crc32(job.plan.stem.encode())])
    trip = choose_trip(floor, robot.descriptor, job.number % 2 == 1, rng)
    if trip is None:
        raise InputError(f"{job.plan} has no trip of 3 to 10 m of the kind that {job.name} needs.")
    seed = job.seed * 1000 + job.number
    navigator = job.entrant.navigator(robot, seed, proposals=job.proposals)
    if navigator.pilot.proposer is not None:
        navigator.pilot.proposer.critic = job.critic
    simulation = Simulation(robot, world, trip.start, faults=job.faults, seed=seed)
    return Lockstep(simulation, navigator), trip


def run(job: Job) -> Result:
    robot, (lockstep, trip) = find_robot(job.robot), prepare(job)
    episode = lockstep.drive(
        trip.goal,
        time_limit_s=30 + 4 * trip.shortest_m / min(robot.motion.forward_mps, 1.0),
        blocked_limit_s=_BLOCKED_S,
        tolerance_m=_TOLERANCE_M,
    )
    arrived, path_m = episode.outcome == "arrived", episode.simulation.travelled_m
    return Result(
        name=job.name,
        robot=group_of(job.robot),
        outcome=episode.outcome,
        merit=trip.shortest_m / max(trip.shortest_m, path_m) if arrived else 0.0,
        time_s=episode.duration_s,
        path_m=path_m,
        reference_m=trip.shortest_m,
        least_clearance_m=episode.simulation.least_clearance_m,
        reason=episode.trace[-1].reason,
        picture=draw(job.pictures, job.name, robot, episode) if job.pictures else None,
    )


@cache
def _mapped(path: Path) -> tuple[World, Floor]:
    plan = load_map(path)
    return plan.world(), Floor(plan)
