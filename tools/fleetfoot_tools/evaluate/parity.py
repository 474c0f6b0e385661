"""Plan parity: how often a plan is as good as that of a reference with 32 times the samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

from fleetfoot_tools.evaluate import buildings
from fleetfoot_tools.evaluate.entrant import DEFAULT, Entrant
from fleetfoot_tools.evaluate.parity_ablations import uncached_ms, unvalidated, without_rig
from fleetfoot_tools.evaluate.parity_reference import TOLERANCE, Reference
from fleetfoot_tools.evaluate.reuse import module_reuse
from fleetfoot_tools.evaluate.running import find_robot, wilson_interval
from fleetfoot_tools.sim.episode import CYCLE_S, start_lockstep
from fleetfoot_tools.sim.faults import REALISTIC

BODIES = ("go2", "b2", "g1", "rover")
SCENARIOS = [
    *((robot, site) for site in ("office", "warehouse", "car_park") for robot in BODIES),
    *((robot, "slopes") for robot in ("go2", "b2", "rover")),
]
SEEDS, REPLANS = 5, 40
_CYCLES_APART = 4
_ABLATIONS = ("no_validation", "no_rig_abstraction")


@dataclass(frozen=True)
class Job:
    robot: str
    site: str
    number: int
    seed: int
    ablate: bool
    entrant: Entrant = DEFAULT


class Replan(NamedTuple):
    job: Job
    planner: str
    feasible: bool
    cost_m: float
    reference_m: float

    @property
    def on_a_par(self) -> bool:
        return self.feasible and self.cost_m <= (1 + TOLERANCE) * self.reference_m


def jobs_for(quick: bool, seed: int, ablations: bool, entrant: Entrant) -> list[Job]:
    seeds = range(1 if quick else SEEDS)
    return [Job(*scenario, n, seed, ablations, entrant) for n in seeds for scenario in SCENARIOS]


def summary_of(runs: Sequence[list[Replan]], ablations: bool) -> dict[str, Any]:
    replans = [replan for replans in runs for replan in replans]
    ours = [replan for replan in replans if replan.planner == "default"]
    slopes = [replan for replan in ours if (replan.job.robot, replan.job.site) == SCENARIOS[-1]]
    result = {
        "replans": len(ours),
        "parity": _parity(ours),
        "parity_ci95": wilson_interval(sum(replan.on_a_par for replan in ours), len(ours)),
        "rover_on_slopes": _parity(slopes),
        **{robot: _parity([r for r in ours if r.job.robot == robot]) for robot in BODIES},
        "feasible": fmean(replan.feasible for replan in ours),
        "median_reference_cost_m": median(replan.reference_m for replan in ours),
        "median_excess_cost_m": median(replan.cost_m - replan.reference_m for replan in ours),
        "module_reuse": module_reuse([find_robot(name) for name in BODIES]),
    }
    if ablations:
        result |= {name: _parity([r for r in replans if r.planner == name]) for name in _ABLATIONS}
        result["no_cache_ms_a_cycle"] = median(uncached_ms(find_robot(name)) for name in BODIES)
    return result


def _parity(replans: Sequence[Replan]) -> float:
    return fmean(replan.on_a_par for replan in replans)


def run(job: Job) -> list[Replan]:
    """Trips follow one another until there have been enough replans."""
    replans: list[Replan] = []
    wanted = REPLANS * (1 + len(_ABLATIONS) * job.ablate)
    for trip in range(10):
        if len(replans) < wanted:
            replans += _drive(job, job.number + SEEDS * trip, wanted - len(replans))
    return replans


def _drive(job: Job, number: int, wanted: int) -> list[Replan]:
    """Ablated planners ride along: they get the same frames, and are told what was really sent."""
    robot = find_robot(job.robot)
    world, trip = buildings.prepare(
        buildings.Job(job.robot, job.site, number, REALISTIC, job.seed, Path(), False)
    )
    lockstep = start_lockstep(
        robot,
        world,
        trip.start,
        faults=REALISTIC,
        settings=job.entrant.settings(),
        seed=job.seed * 1000 + number,
    )
    sim, driver = lockstep.simulation, lockstep.navigator
    planners = {"default": driver}
    if job.ablate:
        bodies = (
            unvalidated(robot, number + SCENARIOS.index((job.robot, job.site))),
            without_rig(robot),
        )
        planners |= {
            name: job.entrant.navigator(body) for name, body in zip(_ABLATIONS, bodies, strict=True)
        }
    for navigator in planners.values():
        navigator.set_goal(*sim.to_odometry((*trip.goal, 0.0))[:2])

    replans: list[Replan] = []
    frames, sent = lockstep.frames, (0.0, 0.0, 0.0)
    for cycle in range(1, 1200):
        warm, commands = driver.pilot.mppi.sequence, []
        for navigator in planners.values():
            names = [mount.name for mount in navigator.robot.mounts]
            for frame in (frame for frame in frames if frame.sensor in names):
                navigator.observe(*frame)
            commands.append(navigator.step(sim.t_s, sim.odometry_pose, sim.twist, sent=sent))
        if (
            commands[0].state in ("arrived", "blocked", "unreachable")
            or sim.mishap
            or len(replans) >= wanted
        ):
            break
        if cycle % _CYCLES_APART == 0 and driver.costs:
            reference = Reference(driver, sim, REALISTIC, warm, cycle)
            for name, navigator in planners.items():
                mppi = navigator.pilot.mppi
                cost_m, feasible = reference.cost_of(mppi.sequence, mppi.dt_s)
                replans.append(Replan(job, name, bool(feasible), cost_m, reference.cost_m))
        sent = commands[0].vx, commands[0].vy, commands[0].wz
        sim.command(sent)
        frames = sim.advance(CYCLE_S)
    return replans
