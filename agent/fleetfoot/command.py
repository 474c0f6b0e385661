"""What one planning cycle returns."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from fleetfoot.arrays import Doubles

State = Literal["idle", "driving", "arrived", "blocked", "unreachable", "holding"]
Twist = tuple[float, float, float]
"""Forward and leftward speed in m/s and yaw rate in rad/s, in the body frame."""


@dataclass(frozen=True)
class Plan:
    """Timed commands that passed the stopping check: the next command, then braking to rest."""

    start_s: float
    dt_s: float
    twists: Doubles
    """(n, 3). Row i is the command from `start_s + i * dt_s`."""
    path_odom: Doubles
    """(m, 3) x, y and yaw that the planner expects to drive through. For display only."""

    @property
    def expires_s(self) -> float:
        return self.start_s + self.dt_s * len(self.twists)

    def twist_at(self, now_s: float) -> Twist | None:
        """The command for this instant, or None outside the plan, where the caller must brake."""
        index = math.floor((now_s - self.start_s) / self.dt_s)
        if not 0 <= index < len(self.twists):
            return None
        vx, vy, wz = self.twists[index].tolist()
        return vx, vy, wz


class Doubt(NamedTuple):
    """How far the sensors are degraded, and what that costs."""

    stratum: int = 0
    """Zero is clear air. Higher is worse."""
    excess_m: float = 0.0
    """The calibrated doubt in the range ahead, beyond what the usual margin absorbs."""
    margin_m: float = 0.0
    speed_cap_mps: float | None = None
    """None while doubt does not limit speed."""


@dataclass(frozen=True)
class Command:
    vx: float
    vy: float
    wz: float
    state: State
    reason: str
    """What limits speed, with its value and threshold."""
    plan: Plan
    doubt: Doubt = Doubt()  # noqa: RUF009
