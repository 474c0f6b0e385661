"""Seeded interiors of many sorts, for training: rooms, corridors, dead ends and clutter."""

import math
import random

from fleetfoot_tools.sim.world import (
    WALL_HEIGHT_M,
    Pit,
    Point,
    Solid,
    Span,
    World,
    box,
    cylinder,
    pit,
    room,
    wall,
)


def interior(seed: int, side_m: float, body_width_m: float) -> World:
    """A walled square from the origin. Its narrowest doors only just admit the body."""
    dice = random.Random(seed)
    parts: list[Solid | Pit] = [*room((0.2, side_m - 0.2), (0.2, side_m - 0.2))]
    plan = _Plan(dice, dice.choice((2.5, 3.0, 3.5, 4.0, 5.0, 6.0, 9.0, side_m)), body_width_m)
    parts += plan.divide(((0.2, side_m - 0.2), (0.2, side_m - 0.2)))
    things = dice.sample((_crate, _post, _table, _shelf, _pocket, _chairs), dice.randint(1, 6))
    for _ in range(round(dice.choice((0.02, 0.06, 0.12, 0.2, 0.3)) * side_m**2)):
        parts += dice.choice(things)(dice, dice.uniform(0, side_m), dice.uniform(0, side_m))
    for _ in range(dice.choice((0, 0, 0, 4))):
        x, y = dice.uniform(0, side_m), dice.uniform(0, side_m)
        parts.append(
            pit((x, x + dice.uniform(1, 3)), (y, y + dice.uniform(1, 3)), dice.random() + 0.5)
        )
    return World(parts, WALL_HEIGHT_M)


class _Plan:
    def __init__(self, dice: random.Random, room_m: float, body_width_m: float) -> None:
        self._dice, self._room_m = dice, room_m
        self._thickness_m = dice.choice((0.06, 0.1, 0.2, 0.35))
        self._door_m = body_width_m + dice.choice((0.16, 0.25, 0.4, 0.7))

    def divide(self, spans: tuple[Span, Span]) -> list[Solid]:
        """Cut the longer way, by a wall or a corridor, until the pieces are the size of rooms."""
        dice = self._dice
        axis = int(spans[1][1] - spans[1][0] > spans[0][1] - spans[0][0])
        (low, high), other = spans[axis], spans[1 - axis]
        if high - low < self._room_m * dice.uniform(1.0, 1.8):
            return []
        cut = low + (high - low) * dice.uniform(0.35, 0.65)
        half = dice.uniform(0.6, 1.4) if high - low > 8 and dice.random() < 0.6 else 0.0
        walls = [w for at in {cut - half, cut + half} for w in self._wall(axis, at, other)]
        for piece in ((low, cut - half), (cut + half, high)):
            walls += self.divide((other, piece) if axis else (piece, other))
        return walls

    def _wall(self, axis: int, at: float, span: Span) -> list[Solid]:
        dice, ends = self._dice, [span[0]]
        doors = max(round((span[1] - span[0]) / dice.uniform(3.5, 7)), 1)
        for k in range(doors):
            share = (span[1] - span[0]) / doors
            width = min(self._door_m + dice.expovariate(3), share)
            start = span[0] + k * share + dice.uniform(0, share - width)
            ends += [start, start + width]
        points = [(along, at) if axis else (at, along) for along in (*ends, span[1])]
        return [
            wall(a, b, self._thickness_m) for a, b in zip(points[::2], points[1::2], strict=True)
        ]


def _turn(dice: random.Random) -> float:
    return dice.choice((0.0, math.pi / 2, math.pi, dice.uniform(0, math.tau)))


def _beside(x: float, y: float, yaw: float, u: float, v: float) -> Point:
    return x + u * math.cos(yaw) - v * math.sin(yaw), y + u * math.sin(yaw) + v * math.cos(yaw)


def _crate(dice: random.Random, x: float, y: float) -> list[Solid]:
    u, v, top = dice.uniform(0.1, 0.8), dice.uniform(0.1, 0.5), dice.choice((0.3, 0.5, 1.0, 2.0))
    return [box((x - u, x + u), (y - v, y + v), top).turned(_turn(dice))]


def _post(dice: random.Random, x: float, y: float) -> list[Solid]:
    return [cylinder(x, y, dice.choice((0.04, 0.08, 0.15, 0.3, 0.6)))]


def _chairs(dice: random.Random, x: float, y: float) -> list[Solid]:
    places = ((dice.gauss(x, 0.4), dice.gauss(y, 0.4)) for _ in range(dice.randint(2, 7)))
    return [cylinder(u, v, dice.uniform(0.03, 0.08)) for u, v in places]


def _table(dice: random.Random, x: float, y: float) -> list[Solid]:
    u, v, top, yaw = dice.uniform(0.4, 1), dice.uniform(0.3, 0.5), dice.uniform(0.4, 1), _turn(dice)
    legs = [cylinder(*_beside(x, y, yaw, a, b), 0.03, top) for a in (-u, u) for b in (-v, v)]
    return [box((x - u, x + u), (y - v, y + v), top, top - 0.06).turned(yaw), *legs]


def _shelf(dice: random.Random, x: float, y: float) -> list[Solid]:
    end = _beside(x, y, _turn(dice), dice.uniform(1, 5), 0)
    return [wall((x, y), end, dice.choice((0.06, 0.4, 0.9)))]


def _pocket(dice: random.Random, x: float, y: float) -> list[Solid]:
    """Two or three sides of a rectangle."""
    u, v, yaw = dice.uniform(0.5, 1.6), dice.uniform(0.5, 1.6), _turn(dice)
    corners = [_beside(x, y, yaw, a, b) for a, b in ((-u, v), (u, v), (u, -v), (-u, -v))]
    return [wall(corners[i], corners[i + 1]) for i in range(dice.randint(2, 3))]
