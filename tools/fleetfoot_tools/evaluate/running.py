"""What the suites share: naming robots, running episodes in parallel, and summing them up."""

import math
import multiprocessing
import os
import re
import signal
import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from scipy import special

from fleetfoot.robot.derived import Robot
from fleetfoot.robot.loading import build_robot, load_robot
from fleetfoot_tools.sim.bodies import random_descriptor
from fleetfoot_tools.sim.episode import Episode

Job = TypeVar("Job")
Done = TypeVar("Done")
MISHAPS = ("contact", "fall", "steep")


@dataclass(frozen=True)
class Result:
    name: str
    """What `--episode` takes."""
    robot: str
    outcome: str
    merit: float
    """The suite's own score for this episode."""
    time_s: float
    path_m: float
    reference_m: float
    least_clearance_m: float
    reason: str
    picture: str | None


@cache
def find_robot(name: str) -> Robot:
    """A preset, a descriptor file, or `random-N` for the body generated from seed N."""
    generated = re.fullmatch(r"random-(\d{1,9})", name)
    return build_robot(random_descriptor(int(generated[1]))) if generated else load_robot(name)


def label_of(robot: str) -> str:
    return Path(robot).stem


def group_of(robot: str) -> str:
    """The row of the report that a robot counts towards. Generated bodies share one."""
    return re.sub(r"^random-\d+$", "random", label_of(robot))


def draw(folder: Path, name: str, robot: Robot, episode: Episode) -> str:
    from fleetfoot_tools.sim.picture import save_episode

    path = folder / f"{name.replace('/', '_')}.png"
    save_episode(path, robot, episode, name)
    return str(path)


def run_all(
    run: Callable[[Job], Done], jobs: Sequence[Job], workers: int, scheduler: str | None = None
) -> Iterator[Done]:
    """Results in the order of the jobs. They depend on neither the workers nor the cluster.

    `scheduler` is the address of a Dask cluster, to use instead of local processes.
    """
    if scheduler is not None:
        from fleetfoot_tools.evaluate.cluster import run_on_cluster

        yield from run_on_cluster(run, jobs, scheduler)
        return
    if workers == 1 or len(jobs) <= 1:
        yield from map(run, jobs)
        return
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    pool = ProcessPoolExecutor(
        min(workers, len(jobs)),
        multiprocessing.get_context("spawn"),
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        yield from pool.map(run, jobs)
    finally:
        pool.shutdown(cancel_futures=True)


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """95% bounds on a rate. Unlike the normal approximation, they hold near zero and one."""
    z2 = 1.959964**2
    centre = successes + z2 / 2
    half = math.sqrt(z2 * (successes * (trials - successes) / trials + z2 / 4))
    return max(0.0, (centre - half) / (trials + z2)), min(1.0, (centre + half) / (trials + z2))


def mean_interval(values: Sequence[float], best: float) -> tuple[float, float]:
    """Student's 95% bounds on the mean of values that lie between zero and `best`."""
    if len(values) < 2:
        return 0.0, best
    error = statistics.stdev(values) / math.sqrt(len(values))
    mean, half = statistics.fmean(values), float(special.stdtrit(len(values) - 1, 0.975)) * error
    return max(0.0, mean - half), min(best, mean + half)


def summarise(results: Sequence[Result], merit: str, best: float) -> dict[str, Any]:
    outcomes = Counter(result.outcome for result in results)
    merits = [result.merit for result in results]
    return {
        "episodes": len(results),
        "success": outcomes["arrived"] / len(results),
        "success_ci95": wilson_interval(outcomes["arrived"], len(results)),
        merit: statistics.fmean(merits),
        f"{merit}_ci95": mean_interval(merits, best),
        "collisions": sum(outcomes[mishap] for mishap in MISHAPS),
        "falls": outcomes["fall"],
        "outcomes": dict(outcomes),
        "least_clearance_m": min(result.least_clearance_m for result in results),
    }
