"""`fleetfoot eval`: scores the Navigator in simulation."""

import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import tyro

from fleetfoot.errors import InputError
from fleetfoot.files import suggest
from fleetfoot.robot.loading import preset_names
from fleetfoot_tools.cli.common import Verb, dispatch, progress, report, require
from fleetfoot_tools.evaluate import barn, buildings, physics
from fleetfoot_tools.evaluate.running import Result, find_robot, label_of, run_all, summarise
from fleetfoot_tools.sim.barn import load_courses
from fleetfoot_tools.sim.faults import NO_FAULTS, REALISTIC, Faults

Job = TypeVar("Job", barn.Job, buildings.Job, physics.Job)
_QUICK_WORLDS, _QUICK_TRIPS, _TRIPS = 25, 4, 40
_QUICK_ROOMS, _ROOMS = 10, 50
Names = Annotated[tuple[str, ...], tyro.conf.arg(metavar="NAME [NAME ...]")]


def eval_barn(
    data: Path,
    robot: Names = ("jackal",),
    quick: bool = False,
    every: int = 1,
    episode: Names = (),
    lag: float = 0.0,
    yaw_gain: float = 1.0,
    seed: int = 0,
    workers: int = os.cpu_count() or 1,
    out: Path = Path("out/barn"),
    json: bool = False,
) -> int:
    """The BARN challenge's cluttered worlds, by its rules.

    Args:
        data: A folder with barn/worlds.tar.xz, or with the challenge's files unpacked.
        robot: Presets, descriptor files, random-N, or random for a new body in each world.
        quick: Run 25 worlds, evenly spread.
        every: Run only every Nth world.
        episode: Run only these, such as jackal/12, and draw them.
        lag: Seconds of command delay that the descriptor does not declare.
        yaw_gain: The share of the commanded yaw rate that the base achieves.
        seed: For the planner and the sensors' noise.
        workers: Processes to run at once.
        out: Where pictures and the report go.
        json: Print the report as JSON.
    """
    _check("--every", every, 1, 300)
    _check("--lag", lag, 0, 1)
    _check("--yaw-gain", yaw_gain, 0.1, 2)
    courses = load_courses(data / "barn" if (data / "barn").is_dir() else data)
    if not episode:
        courses = courses[:: math.ceil(len(courses) / _QUICK_WORLDS) if quick else every]
    faults = Faults(lag_s=lag, yaw_gain=yaw_gain)
    jobs = [
        barn.Job(_body(name, seed, course.number), course, faults, seed, out, bool(episode))
        for name in _robots(robot, episode, seed)
        for course in courses
    ]
    results = _run(barn.run, jobs, episode, workers, out)
    return _report(results, "score", barn.BEST_SCORE, faults, seed, out, json)


def eval_buildings(
    data: Path | None = None,
    robot: Names = (),
    quick: bool = False,
    trips: int = _TRIPS,
    episode: Names = (),
    no_faults: bool = False,
    seed: int = 0,
    workers: int = os.cpu_count() or 1,
    out: Path = Path("out/buildings"),
    json: bool = False,
) -> int:
    """Trips of 6 to 16 m that need a detour, in buildings that the robot does not know.

    Args:
        data: A folder with ROS maps in maps/, or one map's YAML file. Default: generated worlds.
        robot: Presets, descriptor files, random-N, or random for a new body on each trip.
            Default: every preset.
        quick: Make 4 trips with each robot.
        trips: For each robot.
        episode: Run only these, such as go2/office/4, and draw them.
        no_faults: Simulate the robot just as it is declared, with exact odometry.
        seed: For the trips, the planner and the sensors' noise.
        workers: Processes to run at once.
        out: Where pictures and the report go.
        json: Print the report as JSON.
    """
    _check("--trips", trips, 1, 1000)
    sites, faults = buildings.find_sites(data), NO_FAULTS if no_faults else REALISTIC
    count = 1000 if episode else _QUICK_TRIPS if quick else trips
    stride = max(len(sites) // count, 1)
    jobs = [
        buildings.Job(
            _body(name, seed, n), sites[n % len(sites)], n, faults, seed, out, bool(episode)
        )
        for name in _robots(robot or preset_names(), episode, seed)
        for n in range(0, count * stride, stride)
    ]
    results = _run(buildings.run, jobs, episode, workers, out)
    return _report(results, "spl", 1.0, faults, seed, out, json)


def eval_physics(
    data: Path,
    robot: Names = ("go2", "g1"),
    quick: bool = False,
    worlds: int = _ROOMS,
    episode: Names = (),
    seed: int = 0,
    workers: int = os.cpu_count() or 1,
    out: Path = Path("out/physics"),
    json: bool = False,
) -> int:
    """Cluttered rooms, on bodies that walk in MuJoCo.

    Args:
        data: A folder with policies/ROBOT/model.xml and policies/ROBOT/policy.onnx.
        robot: Presets, or descriptor files that are named like their policy's folder.
        quick: Run 10 worlds with each robot.
        worlds: For each robot.
        episode: Run only these, such as g1/12, and draw them.
        seed: For the worlds, the planner and the sensors' noise.
        workers: Processes to run at once.
        out: Where pictures and the report go.
        json: Print the report as JSON.
    """
    require("mujoco", "physics")
    _check("--worlds", worlds, 1, 1000)
    policies = {name: physics.find_policy(data, name) for name in _robots(robot, episode, seed)}
    jobs = [
        physics.Job(name, policy, number, seed, out, bool(episode))
        for name, policy in policies.items()
        for number in range(1000 if episode else _QUICK_ROOMS if quick else worlds)
    ]
    results = _run(physics.run, jobs, episode, workers, out)
    return _report(results, "spl", 1.0, physics.FAULTS, seed, out, json)


def eval_parity(
    data: Path | None = None,
    quick: bool = False,
    seed: int = 0,
    ablations: bool = False,
    json: bool = False,
) -> int:
    """How often a plan is as good as that of a far slower reference planner.

    Args:
        data: Accepted as for every suite, but this one generates its own worlds.
        quick: Run fewer scenarios.
        seed: For the worlds and the planners.
        ablations: Also plan without validation and without the rig, and time deriving a descriptor.
        json: Print the report as JSON.
    """
    from fleetfoot_tools.evaluate.parity import evaluate

    _check("--seed", seed, 0, 99_999)
    result = evaluate(quick=quick, seed=seed, ablations=ablations)
    report(result, "\n".join(f"{key}: {value}" for key, value in result.items()), json=json)
    return 0


def main(args: list[str]) -> int:
    suites: dict[str, Verb] = {
        "barn": eval_barn,
        "buildings": eval_buildings,
        "degraded": "eval_degraded:eval_degraded",
        "parity": eval_parity,
        "physics": eval_physics,
        "pointgoal": "eval_pointgoal:eval_pointgoal",
        "rounds": "eval_rounds:eval_rounds",
    }
    return dispatch(suites, args, "eval")


def _check(option: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise InputError(f"{option} is {value}; it must be from {least} to {most}")


def _robots(names: Sequence[str], episodes: Sequence[str], seed: int) -> list[str]:
    """The robots to run, each checked. A named episode brings its own."""
    _check("--seed", seed, 0, 99_999)
    if episodes:
        given = {label_of(name): name for name in names}
        names = [given.get(label, label) for label in (name.split("/")[0] for name in episodes)]
    for name in names:
        find_robot(_body(name, seed, 0))
    return list(dict.fromkeys(names))


def _body(name: str, seed: int, number: int) -> str:
    # The extra term keeps a rig from always meeting the same one of eight maps.
    return f"random-{seed * 10_000 + number + number // 8}" if name == "random" else name


def _run(
    run: Callable[[Job], Result], jobs: list[Job], only: Sequence[str], workers: int, out: Path
) -> list[Result]:
    _check("--workers", workers, 1, 1024)
    if only:
        named = {job.name: job for job in jobs}
        for name in only:
            if name not in named:
                raise InputError(f"no episode {name!r}; {suggest(name, list(named)[:8])}")
        jobs = [named[name] for name in only]
    out.mkdir(parents=True, exist_ok=True)
    return list(progress(run_all(run, jobs, workers), "episodes", len(jobs)))


def _report(
    results: list[Result], merit: str, best: float, faults: Faults, seed: int, out: Path, json: bool
) -> int:
    overall = summarise(results, merit, best)
    robots = {
        name: summarise([result for result in results if result.robot == name], merit, best)
        for name in dict.fromkeys(result.robot for result in results)
    }
    whole = {**overall, "seed": seed, "faults": faults, "robots": robots, "results": results}
    (out / "report.json").write_bytes(msgspec.json.format(msgspec.json.encode(whole)))
    lines = [
        f"{r.name}: {r.outcome} after {r.time_s:.1f} s ({r.reason}); see {r.picture}"
        for r in results
        if r.picture
    ]
    lines.append(
        f"{'robot':<12}episodes  {'success (95%)':<22}{f'{merit} (95%)':<22}collisions  falls"
    )
    rows = robots if len(robots) == 1 else {**robots, "all": overall}
    lines += [_row(name, summary, merit) for name, summary in rows.items()]
    report(whole, "\n".join(lines), json=json)
    return 0


def _row(name: str, summary: dict[str, Any], merit: str) -> str:
    figures = (
        "{:.3f} ({:.3f}-{:.3f})   ".format(summary[key], *summary[f"{key}_ci95"])
        for key in ("success", merit)
    )
    mishaps = f"{summary['collisions']:<12}{summary['falls']}"
    return f"{name:<12}{summary['episodes']:>8}  {''.join(figures)}{mishaps}"
