"""How a base answers commands. Scalar and branch-free, so that loops over samples vectorise."""

import math

from fleetfoot.arrays import f32, floats_named
from fleetfoot.jit import exact_inline, fma

ZERO, HALF, ONE = f32(0), f32(0.5), f32(1)

AXIS = floats_named(
    *("lowest", "highest"),  # The range of commands.
    *("accel", "brake"),  # What the base can do, per second.
    "dead",  # Smaller commands are ignored.
    "delay_s",
    "response_s",
    "gain",  # The speed reached for a command of one.
)
"""A model is three of these: forward, leftward and yaw."""

DEAD_ZONE_SLACK = 1.05
"""`dead` is this far above the real dead zone, so that rounding cannot put a command inside it."""
PLANNED_BRAKING = 0.75
"""Plans use this share of the brakes, which leaves the rest for surprises."""


@exact_inline
def toward(value: float, target: float, rise: float, fall: float) -> float:
    """Move toward a target, by at most `rise` away from zero or `fall` toward it."""
    up = rise if value >= ZERO else fall
    down = rise if value <= ZERO else fall
    return min(max(target, value - down), value + up)


@exact_inline
def effective(command: float, dead: float) -> float:
    """The nearest command that is zero, or large enough to have an effect."""
    return math.copysign(max(abs(command), dead), command) if abs(command) > HALF * dead else ZERO


@exact_inline
def next_command(
    last: float, wanted: float, lowest: float, highest: float, rise: float, fall: float, dead: float
) -> float:
    """The admissible command nearest the wanted one. It steps across the dead zone at once."""
    wanted = effective(min(max(wanted, lowest), highest), dead)
    command = toward(last, wanted, rise, fall)
    if command * last < ZERO:  # Past zero it is speeding up again.
        command = min(max(command, -rise), rise)
    if abs(command) >= dead:
        return command
    return math.copysign(dead, command) if command * wanted > ZERO else ZERO


@exact_inline
def next_speed(speed: float, settled: float, share: float, rise: float, fall: float) -> float:
    """`share` is how much of the way to the settled speed the base goes in one step."""
    return toward(speed, speed + share * (settled - speed), rise, fall)


@exact_inline
def turned(cos: float, sin: float, angle_rad: float) -> tuple[float, float]:
    """Rotate a heading by a small angle."""
    square = angle_rad * angle_rad
    c = fma(square, fma(square, f32(1 / 24), -HALF), ONE)
    s = angle_rad * fma(square, f32(-1 / 6), ONE)
    return fma(-sin, s, cos * c), fma(cos, s, sin * c)


@exact_inline
def moved(
    x: float, y: float, cos: float, sin: float, ahead: float, left: float, turn_rad: float
) -> tuple[float, float, float, float]:
    """The pose after a short move given in the body frame, taken at the middle heading."""
    half = HALF * turn_rad
    forward, sideways = fma(-half, left, ahead), fma(half, ahead, left)
    next_cos, next_sin = turned(cos, sin, turn_rad)
    return (
        fma(cos, forward, fma(-sin, sideways, x)),
        fma(sin, forward, fma(cos, sideways, y)),
        next_cos,
        next_sin,
    )
