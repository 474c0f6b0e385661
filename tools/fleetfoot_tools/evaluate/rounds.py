"""Inspection rounds among walking people, through the real mission and site logic."""

import math
import zlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from fleetfoot.errors import InputError
from fleetfoot.missions.mission import SCHEMA, Mission, Stop
from fleetfoot.missions.teaching import Teacher
from fleetfoot.robot.derived import Robot
from fleetfoot.site.localiser import Localiser
from fleetfoot.site.map import SiteMap, load_map
from fleetfoot.site.matcher import ScanMatcher
from fleetfoot.site.planar import Placement, apart, compose, inverse
from fleetfoot_tools.evaluate.buildings import Site, generated
from fleetfoot_tools.evaluate.entrant import DEFAULT, Entrant
from fleetfoot_tools.evaluate.running import draw, find_robot, label_of
from fleetfoot_tools.evaluate.stops import LEG_M, STOPS, Leg, choose_round
from fleetfoot_tools.evaluate.trips import Floor, plan_of
from fleetfoot_tools.sim.episode import Episode, Lockstep
from fleetfoot_tools.sim.faults import REALISTIC, Faults
from fleetfoot_tools.sim.generated import SIZE_M
from fleetfoot_tools.sim.leading import LedSimulation, lead, localise, stand
from fleetfoot_tools.sim.localiser import SimulatedLocaliser
from fleetfoot_tools.sim.patrol import Patrol
from fleetfoot_tools.sim.people import Contact, Crowd
from fleetfoot_tools.sim.rosmap import FloorPlan
from fleetfoot_tools.sim.simulation import Simulation
from fleetfoot_tools.sim.world import World

WITHIN_M, WITHIN_DEG = 0.15, 5.0
PEOPLE = 4
_ROUGH = (0.7, 0.7, math.radians(15))
"""How far out the operator's seed may be."""

Fixing = Literal["localiser", "map", "taught"]
"""An outside localiser; scan matching on the user's map; or on a map made while teaching."""
FIXINGS: tuple[Fixing, ...] = ("localiser", "map", "localiser", "taught")


@dataclass(frozen=True)
class Job:
    robot: str
    site: Site
    number: int
    seed: int
    out: Path
    always_draw: bool
    entrant: Entrant = DEFAULT

    @property
    def fixing(self) -> Fixing:
        return FIXINGS[self.number % len(FIXINGS)]

    @property
    def name(self) -> str:
        site = self.site.stem if isinstance(self.site, Path) else self.site
        return f"{label_of(self.robot)}/{site}/{self.number}"


@dataclass(frozen=True)
class Visit:
    outcome: str
    """`reached`; `off`, if the mission said so but the truth did not; `skipped`; or `missed`."""
    reason: str
    error_m: float | None = None
    error_deg: float | None = None


@dataclass(frozen=True)
class Round:
    name: str
    robot: str
    fixing: Fixing
    visits: list[Visit]
    collisions: int
    """With the building at any time, or with a person while moving."""
    walked_into: int
    """By a person, at rest."""
    contacts: list[Contact]
    """Every one with a person."""
    worst_fix_m: float | None
    """The largest true error of a usable fix. A taught map has no true frame to compare with."""
    time_s: float
    path_m: float
    picture: str | None


@dataclass(frozen=True)
class _Place:
    world: World
    plan: FloorPlan
    floor: Floor
    matcher: ScanMatcher


def run(job: Job) -> Round:
    robot, seed = find_robot(job.robot), job.seed * 1000 + job.number
    rng = np.random.default_rng([seed, zlib.crc32(job.name.split("/")[1].encode())])
    place = _mapped(job.site) if isinstance(job.site, Path) else _made_up(job.site, robot, seed)
    if (chosen := choose_round(place.floor, robot.descriptor, rng)) is None:
        raise InputError(
            f"{job.site} has no round of {STOPS} stops, {LEG_M[0]:g} to {LEG_M[1]:g} m apart, that "
            f"{robot.name} can make."
        )
    start, legs = chosen
    truths, matcher, site_start = [leg.stop for leg in legs], place.matcher, start
    stops = tuple(Stop(position=(x, y), heading_deg=math.degrees(yaw)) for x, y, yaw in truths)
    if job.fixing == "taught":
        stops, truths, matcher = _teach(robot, place, start, legs, rng)
        start = (*start[:2], rng.uniform(-math.pi, math.pi))
        site_start = compose(inverse(site_start), start)

    sim = Simulation(robot, place.world.own_copy(), start, faults=_drifting(rng), seed=seed)
    crowd = _crowd(robot, place, sim, legs, rng)
    lockstep = Lockstep(sim, job.entrant.navigator(robot, seed))
    outside = SimulatedLocaliser(sim, seed) if job.fixing == "localiser" else None
    patrol = Patrol(lockstep, matcher, outside, crowd.advance)
    rough = compose(site_start, tuple(rng.uniform(-1, 1, 3) * _ROUGH))
    patrol.get_fix(rough, legs[0].stop[:2])
    mission = Mission(schema=SCHEMA, dwell=1.0, when_blocked="skip", stops=stops)
    limit_s = 120 + 6 * sum(leg.length_m for leg in legs) / min(robot.motion.forward_mps, 1.0)
    done, why = patrol.run(mission, limit_s)

    visits = [_judged(*stop, truth) for stop, truth in zip(done, truths, strict=False)]
    visits += [Visit("missed", why)] * (STOPS - len(visits))
    moving = sum(contact.moving for contact in crowd.contacts)
    collisions = moving + bool(sim.mishap)
    picture = None
    if job.always_draw or collisions or any(visit.outcome != "reached" for visit in visits):
        failed = (truth for v, truth in zip(visits, truths, strict=True) if v.outcome != "reached")
        goal = next(failed, truths[-1])[:2]
        episode = Episode(sim.mishap or "stopped", lockstep.trace, goal, sim, lockstep.navigator)
        picture = draw(job.out, job.name, robot, episode)
    return Round(
        name=job.name,
        robot=label_of(job.robot),
        fixing=job.fixing,
        visits=visits,
        collisions=collisions,
        walked_into=len(crowd.contacts) - moving,
        contacts=[Contact(*map(float, contact)) for contact in crowd.contacts],
        worst_fix_m=None if job.fixing == "taught" else patrol.worst_fix_m,
        time_s=sim.t_s,
        path_m=sim.travelled_m,
        picture=picture,
    )


def _judged(outcome: str, reason: str, stood: Placement, truth: Placement) -> Visit:
    if outcome != "reached":
        return Visit(outcome, reason)
    error_m, error_rad = apart(stood, truth)
    within = error_m <= WITHIN_M and math.degrees(error_rad) <= WITHIN_DEG
    return Visit("reached" if within else "off", "", error_m, math.degrees(error_rad))


def _teach(
    robot: Robot, place: _Place, start: Placement, legs: list[Leg], rng: np.random.Generator
) -> tuple[tuple[Stop, ...], list[Placement], ScanMatcher]:
    """The taught stops, where each truly was, and the map, whose origin is the start."""
    seed = int(rng.integers(1 << 31))
    sim = LedSimulation(robot, place.world.own_copy(), start, faults=_drifting(rng), seed=seed)
    crowd, localiser, teacher = _crowd(robot, place, sim, legs, rng), Localiser(robot), Teacher("")
    localise(localiser, sim, [])
    localiser.start_mapping(sim.t_s)
    truths = []
    for leg in (None, *legs):
        for frames in lead(sim, robot.motion, leg.path, leg.stop[2]) if leg else stand(sim, 3.0):
            crowd.advance()
            localise(localiser, sim, frames)
            teacher.note(sim.t_s, localiser.fix)
        if leg:
            teacher.mark(sim.t_s, localiser.fix)
            truths.append(sim.placement)
    taught, matcher = localiser.stop_mapping()()
    return teacher.mission(taught.moved).stops, truths, matcher


def _drifting(rng: np.random.Generator) -> Faults:
    """1 to 2% of distance, and 0.06 to 0.17 degrees a metre, either way."""
    distance, yaw = (rng.choice((-1, 1), 2) * rng.uniform((0.01, 0.001), (0.02, 0.003))).tolist()
    return msgspec.structs.replace(REALISTIC, distance_drift=distance, yaw_drift_rad_per_m=yaw)


def _crowd(
    robot: Robot, place: _Place, sim: Simulation, legs: list[Leg], rng: np.random.Generator
) -> Crowd:
    haunts = [leg.stop[:2] for leg in legs]
    return Crowd(place.plan, robot, sim, haunts, PEOPLE, int(rng.integers(1 << 31)))


@lru_cache(maxsize=2)
def _mapped(path: Path) -> _Place:
    site_map = load_map(path)
    plan = FloorPlan(site_map.free, site_map.cell_m, site_map.origin)
    return _Place(plan.world(), plan, Floor(plan), ScanMatcher(site_map))


def _made_up(kind: str, robot: Robot, seed: int) -> _Place:
    world = generated(kind, robot, seed)
    plan = plan_of(world, robot.descriptor, SIZE_M)
    site_map = SiteMap(plan.free, ~plan.free, plan.cell_m, plan.origin)
    return _Place(world, plan, Floor(plan), ScanMatcher(site_map))
