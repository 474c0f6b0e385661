"""What one cycle knows, and what it decides."""

from dataclasses import dataclass, field

import numpy as np

from fleetfoot.arrays import Doubles, Records
from fleetfoot.command import State
from fleetfoot.planning.checking import StoppingCheck, Verdict
from fleetfoot.planning.goal import Pose2
from fleetfoot.planning.mppi import Solution
from fleetfoot.uncertainty.caution import Caution

_LONGEST_S = 0.075
"""A late cycle may change the command by no more than one that is a cycle and a half long."""


@dataclass(frozen=True)
class Situation:
    """What one cycle knows."""

    now_s: float
    elapsed_s: float
    pose: Pose2
    """In the odometry frame."""
    coasting: Doubles
    """The predicted states in the map frame if the robot braked from now."""
    last: Doubles
    still_for_s: float
    model: Records
    margin_m: float
    doubt_margin_s: float
    """What doubt adds to a rollout's margin for each m/s of its speed."""
    speed_mps: float
    """The most that is allowed."""
    samples: int
    busy: bool
    """Whether the map changed in this cycle."""
    check: StoppingCheck
    local: Doubles
    """x, y and yaw in the map frame."""
    twist: Doubles
    """As measured."""
    caution: Caution

    def verdict(self, wanted: Doubles) -> Verdict:
        """What the last check would make of a command."""
        return self.check.verdict(self.local, self.twist, wanted, min(self.elapsed_s, _LONGEST_S))


@dataclass(frozen=True)
class Intent:
    state: State
    reason: str
    """Empty if the speed allowed is all that limits the robot."""
    twist: Doubles = field(default_factory=lambda: np.zeros(3))
    solution: Solution | None = None
