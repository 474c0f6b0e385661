"""The Navigator through its Python interface, and the lock-step simulator."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from fleetfoot.navigator import PLANNERS, Navigator
from fleetfoot.robot.loading import load_robot
from fleetfoot.site.map import SiteMap
from fleetfoot_tools.bench.cycle import cycle_times_ms
from fleetfoot_tools.bench.drives import trips, with_five_circles, with_lidar
from fleetfoot_tools.bench.peer import SAMPLES, peer_iteration
from fleetfoot_tools.bench.table import budgets
from fleetfoot_tools.bench.table.budgets import Row, against_copy, against_real_time
from fleetfoot_tools.bench.table.files import scattered_zones
from fleetfoot_tools.bench.timing import timed_ms, typical_ms
from fleetfoot_tools.sim.episode import Lockstep

_SIMULATED_S = 6.0


def rows(data: Path | None) -> Iterator[Row]:
    (lockstep,) = trips(with_five_circles(with_lidar(20_000)), 1)
    lockstep.wait(3.0)
    navigator = lockstep.navigator
    view, mppi, problem = navigator.map, navigator.pilot.mppi, navigator.pilot.problem
    assert problem is not None
    peer = peer_iteration(view.clearance_m, view.cell_m)
    ours_ms = typical_ms(partial(mppi.iterate, problem, mppi.sequence, SAMPLES))
    budget_ms = budgets.ITERATION_SHARE * typical_ms(peer)
    yield Row("MPPI iteration, 2000 x 56", ours_ms, budget_ms, "1/40 of pytorch-mppi")
    yield from _copies(lockstep)
    yield from _cycles(peer)
    for name in ("jackal", "go2", "anymal_d"):
        (lockstep,) = trips(load_robot(name), 1)
        lockstep.wait(0.5)
        took_ms = timed_ms(partial(lockstep.wait, _SIMULATED_S))
        yield against_real_time(f"lock-step simulation, {name}", took_ms, _SIMULATED_S)


def _copies(lockstep: Lockstep) -> Iterator[Row]:
    navigator = lockstep.navigator
    for name in ("map", "memory"):
        read = partial(getattr, navigator, name)
        arrays = [part for part in vars(read()).values() if isinstance(part, np.ndarray)]
        yield against_copy(f"navigator.{name}", read, sum(array.nbytes for array in arrays))
    blob, size = navigator.snapshot(), _state_bytes(navigator)
    yield against_copy("navigator.snapshot", navigator.snapshot, size)
    yield against_copy("navigator.restore", partial(navigator.restore, blob), size)


def _state_bytes(owner: object) -> int:
    if hasattr(owner, "SAVED"):
        return sum(_state_bytes(getattr(owner, name)) for name in owner.SAVED)
    return owner.nbytes if isinstance(owner, np.ndarray) else 8


def _cycles(peer: Callable[[], object]) -> Iterator[Row]:
    def row(name: str, lockstep: Lockstep, share: float = budgets.CYCLE_SHARE) -> Row:
        p95_ms = float(np.percentile(cycle_times_ms(lockstep, 120), 95))
        basis = f"{share:.2f} of pytorch-mppi"
        return Row(f"cycle p95, {name}", p95_ms, share * typical_ms(peer), basis)

    for points in (2_000, 20_000):
        yield row(f"{points:,} points", next(trips(with_lidar(points), 1)))
    yield row("200,000 points", next(trips(with_lidar(200_000), 1)), budgets.LARGE_CYCLE_SHARE)
    for count in (3, 200):
        (lockstep,) = trips(with_lidar(20_000), 1)
        _put_on_site(lockstep.navigator, count)
        yield row(f"{count} zones, a site map, 8 peers", lockstep)
    for planner in PLANNERS[1:]:
        yield row(f"planner {planner}, g1", next(trips(load_robot("g1"), 1, planner)))


def _put_on_site(navigator: Navigator, zones: int) -> None:
    """The robot starts in a speed zone, with keep-out zones and the peers 6 m away."""
    free = np.ones((1500, 1500), np.bool_)
    navigator.set_zones(scattered_zones(zones))
    navigator.set_site_map(SiteMap(free, ~free, 0.1, (430.0, 430.0, 0.0)))
    navigator.set_site_pose((-506.0, -500.0, 0.0))
    navigator.set_peers("a", [(f"b{i}", 6 * np.cos(i), 6 * np.sin(i), 0.0, 0.4) for i in range(8)])
