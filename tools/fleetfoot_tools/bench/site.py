"""`bench site`: what mapping and scan matching cost each preset, in processor time."""

import time
from collections.abc import Iterable

import numpy as np

from fleetfoot.robot.loading import load_robot, preset_names
from fleetfoot.site.localiser import Localiser
from fleetfoot.site.planar import compose, relative
from fleetfoot_tools.evaluate.stops import choose_round
from fleetfoot_tools.evaluate.trips import Floor, plan_of
from fleetfoot_tools.sim.faults import REALISTIC
from fleetfoot_tools.sim.generated import SIZE_M, levelled, office
from fleetfoot_tools.sim.leading import LedSimulation, lead, localise, stand
from fleetfoot_tools.sim.simulation import Frame, Simulation


def measure() -> dict[str, object]:
    """Each figure is the worst among the presets."""
    presets = [measure_preset(name) for name in preset_names()]
    return {key: max(figures[key] for figures in presets) for key in presets[0]}


def measure_preset(name: str) -> dict[str, float]:
    robot, world = load_robot(name), levelled(office(0))
    floor = Floor(plan_of(world, robot.descriptor, SIZE_M))
    chosen = choose_round(floor, robot.descriptor, np.random.default_rng(0))
    assert chosen is not None
    start, legs = chosen
    path = [point for leg in legs[:4] for point in leg.path]
    sim, localiser = LedSimulation(robot, world, start, faults=REALISTIC), Localiser(robot)
    _timed_s(localiser, sim, stand(sim, 0.1))
    localiser.start_mapping(sim.t_s)
    mapping_cores = sum(_timed_s(localiser, sim, lead(sim, robot.motion, path))) / sim.t_s
    began_s = time.process_time()
    localiser.adopt(*localiser.stop_mapping()())
    finish_s = time.process_time() - began_s

    localiser.seed(compose(relative(start, sim.placement), (0.6, -0.4, 0.2)))
    seeking_s, began_s = _timed_s(localiser, sim, stand(sim, 2.0)), sim.t_s
    matching_s = _timed_s(localiser, sim, lead(sim, robot.motion, path[::-1]))
    if not localiser.fix.usable:
        raise RuntimeError(f"{name}: {localiser.fix.reason}")
    return {
        "matching_cores": sum(matching_s) / (sim.t_s - began_s),
        "match_p99_ms": 1e3 * float(np.percentile(matching_s, 99)),
        "mapping_cores": mapping_cores,
        "seed_ms": 1e3 * max(seeking_s),
        "finish_map_ms": 1e3 * finish_s,
    }


def _timed_s(localiser: Localiser, sim: Simulation, steps: Iterable[list[Frame]]) -> list[float]:
    times_s = []
    for frames in steps:
        began_s = time.process_time()
        localise(localiser, sim, frames)
        times_s.append(time.process_time() - began_s)
    return times_s
