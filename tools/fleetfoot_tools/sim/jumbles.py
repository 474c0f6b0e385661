"""Scenes to train on: buildings, passages and open ground, strewn with things dark and thin."""

import math
import random

from fleetfoot.robot.derived import Robot
from fleetfoot_tools.sim import generated
from fleetfoot_tools.sim.air import ORDINARY_ALBEDO
from fleetfoot_tools.sim.contact import Judge
from fleetfoot_tools.sim.world import Pit, Placement, Solid, World, box, cylinder, wall

_STARTS = 8


def jumble(dice: random.Random, robot: Robot) -> tuple[World, list[Placement]]:
    """A world of `generated.SIZE_M`, and some places in it where the body fits."""
    length_m, width_m = generated.SIZE_M
    kind = dice.choice(("office", "warehouse", "car_park", "passages", "passages", "open"))
    parts: list[Solid | Pit] = []
    ceiling_m = dice.choice((2.4, 4.0, math.inf))
    if kind == "passages":
        parts += _passages(dice)
    elif kind != "open":
        building = generated.GENERATORS[kind](dice.getrandbits(32) + (1 << 32))
        parts, ceiling_m = list(building.parts), building.ceiling_m
    for _ in range(round(length_m * width_m * dice.uniform(0.05, 0.45))):
        parts.append(_thing(dice, dice.uniform(0, length_m), dice.uniform(0, width_m)))
    world = World(parts, ceiling_m)
    if all(mount.kind == "scan" for mount in robot.mounts):
        world = generated.levelled(world)
    judge, starts = Judge(robot.descriptor, world), list[Placement]()
    for _ in range(20 * _STARTS):
        yaw = dice.choice((0, 0, 2, dice.uniform(0, 4))) * math.pi / 2 + dice.gauss(0, 0.2)
        start = dice.uniform(2, length_m - 2), dice.uniform(2, width_m - 2), yaw
        stance = judge.stance(start)
        if not stance.mishap and stance.ground_m == 0 and stance.clearance_m > 0.15:
            starts.append(start)
        if len(starts) == _STARTS:
            break
    return world, starts


def _passages(dice: random.Random) -> list[Solid]:
    length_m, width_m = generated.SIZE_M
    walls, y_m = [], 0.0
    while y_m < width_m:
        x_m, albedo = 0.0, dice.choice((ORDINARY_ALBEDO, dice.uniform(0.1, 0.7)))
        while x_m < length_m:
            end_m = x_m + dice.uniform(2, 12)
            walls.append(
                wall((x_m, y_m), (end_m, y_m), dice.uniform(0.1, 0.8))._replace(albedo=albedo)
            )
            if dice.random() < 0.3:
                walls.append(wall((end_m, y_m), (end_m, y_m + dice.uniform(0.5, 3))))
            x_m = end_m + dice.uniform(0.8, 3)
        y_m += dice.uniform(1.8, 6)
    return walls


def _thing(dice: random.Random, x: float, y: float) -> Solid:
    u, v, top = dice.uniform(0.1, 0.5), dice.uniform(0.05, 0.35), dice.uniform(0.25, 1.8)
    thing = dice.choice(
        (
            cylinder(x, y, dice.uniform(0.012, 0.05), dice.uniform(0.7, 2.4)),
            cylinder(x, y, dice.uniform(0.05, 0.3), top),
            box((x - u, x + u), (y - v, y + v), top),
            box((x - 2 * u, x + 2 * u), (y - 0.02, y + 0.02), top, top - dice.uniform(0.04, 0.2)),
        )
    )
    albedo = dice.choice((dice.uniform(0.02, 0.1), dice.uniform(0.1, 0.8)))
    return thing.turned(dice.uniform(0, math.pi))._replace(albedo=albedo)
