"""Poses in the plane, as plain numbers. `a_from_b` chains: compose(a_from_b, b_from_c)."""

import math

Placement = tuple[float, float, float]
"""x and y in metres, and yaw in radians."""

ORIGIN: Placement = (0.0, 0.0, 0.0)


def compose(frame: Placement, local: Placement) -> Placement:
    """A placement given in `frame`, in the coordinates that `frame` itself is given in."""
    x, y, yaw = frame
    cos, sin = math.cos(yaw), math.sin(yaw)
    return x + cos * local[0] - sin * local[1], y + sin * local[0] + cos * local[1], yaw + local[2]


def inverse(placement: Placement) -> Placement:
    return relative(placement, ORIGIN)


def relative(frame: Placement, placement: Placement) -> Placement:
    """`placement` as seen from `frame`, with its yaw within half a turn."""
    x, y, yaw = difference(placement, frame)
    cos, sin = math.cos(frame[2]), math.sin(frame[2])
    return cos * x + sin * y, cos * y - sin * x, yaw


def difference(a: Placement, b: Placement) -> Placement:
    """a - b along the axes that both are given in, the short way round."""
    return a[0] - b[0], a[1] - b[1], math.remainder(a[2] - b[2], math.tau)


def apart(a: Placement, b: Placement) -> tuple[float, float]:
    """The distance in metres and the turn in radians, both unsigned."""
    x, y, yaw = difference(a, b)
    return math.hypot(x, y), abs(yaw)
