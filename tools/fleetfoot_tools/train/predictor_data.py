"""Examples for the predictor: degraded frames of random rigs in random scenes, and true ranges."""

import math
import random
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from fleetfoot.mapping import frames
from fleetfoot.robot.derived import Robot
from fleetfoot.uncertainty.queries import CANDIDATES, TIMES, queries_for
from fleetfoot.uncertainty.senses import Senses
from fleetfoot_tools.evaluate.running import find_robot
from fleetfoot_tools.sim.air import Air, Plume, extinction_per_m
from fleetfoot_tools.sim.faults import NO_FAULTS, REALISTIC
from fleetfoot_tools.sim.jumbles import jumble
from fleetfoot_tools.sim.sensors import usual_optics
from fleetfoot_tools.sim.simulation import Simulation
from fleetfoot_tools.sim.truth import true_ranges_m
from fleetfoot_tools.sim.world import Placement, World
from fleetfoot_tools.train.archives import Arrays

EXAMPLES = 200
"""In a shard, which has one body and a few scenes."""
_KEPT = 24
"""Candidates in an example."""
_SETTLING_S, _APART_S, _WALK = 0.3, 0.15, 5
_LEVEL = np.zeros(2)


@dataclass(frozen=True)
class Shard:
    robot: str
    seed: int


def make(shard: Shard) -> Arrays:
    dice, robot = random.Random(shard.seed), find_robot(shard.robot)
    senses, examples = Senses(robot), list[Arrays]()
    while len(examples) < EXAMPLES:
        world, starts = jumble(dice, robot)
        for start in starts:
            examples += _walk(dice, robot, senses, world, start)
    return {name: np.stack([each[name] for each in examples[:EXAMPLES]]) for name in examples[0]}


def random_air(dice: random.Random, near: Placement) -> Air:
    if dice.random() < 0.15:
        return Air()
    plumes = tuple(
        Plume(
            near[0] + dice.uniform(-4, 4),
            near[1] + dice.uniform(-4, 4),
            dice.uniform(1.0, 3.5),
            extinction_per_m(0.8) * dice.uniform(0.3, 3.5),
            *(dice.uniform(-0.4, 0.4) for _ in range(2)),
        )
        for _ in range(dice.choice((0, 0, 1, 2, 3)))
    )
    return Air(
        opacity=dice.choice((0.0, dice.uniform(0, 0.85), dice.uniform(0, 0.99))),
        plumes=plumes,
        backscatter=dice.uniform(0.1, 0.8),
        echo_range_m=dice.uniform(0.6, 3.0),
        lux=dice.choice((800.0, 50 * 16 ** dice.random())),
        dropout=dice.choice((0.0, 0.0, dice.uniform(0, 0.45))),
        dropout_s=dice.choice((0.4, 5.0)),
    )


def _walk(
    dice: random.Random, robot: Robot, senses: Senses, world: World, start: Placement
) -> list[Arrays]:
    """A few examples from a short drive, so that each has frames before it."""
    sensors, intensity = robot.descriptor.sensors, dice.random() < 0.5
    optics = {s.name: replace(usual_optics(s), intensity=intensity) for s in sensors}
    faults, seed = dice.choice((NO_FAULTS, REALISTIC)), dice.getrandbits(32)
    simulation = Simulation(robot, world, start, faults=faults, seed=seed, optics=optics)
    simulation.air = air = random_air(dice, start)
    simulation.command((dice.uniform(0, 2), 0.0, dice.gauss(0, 0.4)))
    colour = air.picture() if dice.random() < 0.5 else None
    live, names = (1 << len(sensors)) - 1, [sensor.name for sensor in sensors]
    if len(sensors) > 1 and dice.random() < 0.12:
        live -= 1 << dice.randrange(len(sensors))
    queries, examples = queries_for(robot, dice.uniform(0.5, 2.6)), []
    senses.reset()
    for wait_s in (_SETTLING_S, *[_APART_S] * (_WALK - 1)):
        for frame in simulation.advance(wait_s):
            sensor = names.index(frame.sensor)
            decoded = frames.decode(robot.mounts[sensor], frame.data, None, senses.serial)
            senses.sift(sensor, frame.t_s, decoded, frame.pose, _LEVEL, colour)
        if simulation.mishap or not all(math.isfinite(s.last_s) for s in senses.sifters):
            break
        kept = np.add.outer(np.array(dice.sample(range(CANDIDATES), _KEPT)) * TIMES, range(TIMES))
        kept = kept.reshape(-1)
        inputs = senses.inputs(simulation.odometry_pose, live, queries)
        example = {
            "image": inputs["image"][0].astype(np.float16),
            "rays": inputs["rays"][0, kept].astype(np.float16),
            "taps": inputs["taps"][0, kept].astype(np.int16),
            "true_m": true_ranges_m(robot, simulation, queries.rays[kept]).astype(np.float16),
            "index": np.array(senses.degradation(live)[0], np.float32),
        }
        examples.append(example)
    return examples
