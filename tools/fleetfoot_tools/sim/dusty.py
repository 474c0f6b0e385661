"""Courses for degraded sensing: fast runs with bends, and dark, thin things inside plumes."""

import itertools
import math
import random
from dataclasses import dataclass

import numpy as np
import shapely

from fleetfoot_tools.sim.air import Air, Plume, extinction_per_m
from fleetfoot_tools.sim.world import Placement, Point, Solid, World, box, cylinder, wall

KINDS = ("tunnel", "aisle", "hall")
_WIDTHS_M = {"tunnel": (3.0, 3.8), "aisle": (3.4, 4.4), "hall": (5.5, 7.0)}
_CEILINGS_M = {"tunnel": 2.4, "aisle": 6.0, "hall": math.inf}
_LENGTH_M = 16.0
_PLUMES = 2
_PLUME_THICKNESS = (2.0, 4.0)
"""Times the extinction that the trial's opacity gives the whole course."""
_WAY_PAST_M = 1.4


@dataclass(frozen=True)
class DustyCourse:
    world: World
    start: Placement
    goal: Point
    plumes: tuple[Plume, ...]
    """With extinctions as multiples of the course's own."""

    def air(self, opacity: float, lux: float, dropout: float) -> Air:
        density = extinction_per_m(opacity)
        plumes = (p._replace(extinction_per_m=p.extinction_per_m * density) for p in self.plumes)
        return Air(opacity=opacity, plumes=tuple(plumes) * bool(opacity), lux=lux, dropout=dropout)


def dusty_course(scene: int, seed: int) -> DustyCourse:
    """`scene` sets the walls, and `seed` what stands between them. A way past is always left."""
    dice, kind = random.Random(f"walls {scene}"), KINDS[scene % len(KINDS)]
    width_m, first_m = dice.uniform(*_WIDTHS_M[kind]), dice.uniform(5, 9)
    bend = dice.choice((-1, 1)) * dice.uniform(0.6, math.pi / 2)
    second_m = _LENGTH_M - first_m
    end = first_m + second_m * math.cos(bend), second_m * math.sin(bend)
    line = shapely.LineString([(0, 0), (first_m, 0), end])
    outline = line.buffer(width_m / 2, cap_style="square", join_style="mitre").exterior.coords
    solids = [wall((a[0], a[1]), (b[0], b[1])) for a, b in itertools.pairwise(outline)]

    dice, plumes = random.Random(f"contents {scene} {seed}"), []
    stations_m = [along_m + dice.uniform(-0.4, 0.4) for along_m in (4.0, 8.0, 12.0)]
    hidden = dice.sample(range(len(stations_m)), _PLUMES)
    for number, along_m in enumerate(stations_m):
        here, next_on = (np.array(line.interpolate(along_m + d).coords[0]) for d in (0, 0.1))
        dx, dy = (next_on - here) / np.linalg.norm(next_on - here)
        if number in hidden:
            drift = dice.uniform(-0.1, 0.1), dice.uniform(-0.1, 0.1)
            size = dice.uniform(1.5, 2.2), dice.uniform(*_PLUME_THICKNESS)
            plumes.append(Plume(here[0], here[1], *size, *drift))
        for aside_m, half_m in _row(dice, width_m, number in hidden):
            x, y = (
                here
                + aside_m * np.array([-dy, dx])
                + dice.uniform(-0.25, 0.25) * np.array([dx, dy])
            )
            solids.append(_thing(dice, x, y, half_m, number in hidden).turned(math.atan2(dy, dx)))
    return DustyCourse(World(solids, _CEILINGS_M[kind]), (0.0, 0.0, 0.0), end, tuple(plumes))


def _row(dice: random.Random, width_m: float, hidden: bool) -> list[tuple[float, float]]:
    """Offsets and half-widths of things across the way. Those in a plume are mostly poles."""
    count, thin = (round(width_m / 1.2), 0.85) if hidden else (round(width_m / 2.5), 0.4)
    while True:
        row = [
            (
                dice.gauss(0, 0.5) if n == 0 else dice.uniform(-0.45, 0.45) * width_m,
                dice.uniform(0.015, 0.03) if dice.random() < thin else dice.uniform(0.1, 0.3),
            )
            for n in range(count)
        ]
        walls = (-width_m / 2, 0.05), (width_m / 2, 0.05)
        spans = sorted((at - half, at + half) for at, half in (*row, *walls))
        if max(b[0] - a[1] for a, b in itertools.pairwise(spans)) >= _WAY_PAST_M:
            return row


def _thing(dice: random.Random, x: float, y: float, half_m: float, hidden: bool) -> Solid:
    dark = hidden or dice.random() < 0.4
    albedo = dice.uniform(0.02, 0.06) if dark else dice.uniform(0.3, 0.7)
    if half_m < 0.05:
        return cylinder(x, y, half_m, dice.uniform(0.9, 2.0))._replace(albedo=albedo)
    crate = box((x - 0.15, x + 0.15), (y - half_m, y + half_m), dice.uniform(0.45, 1.2))
    return crate._replace(albedo=albedo)
