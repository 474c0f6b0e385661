"""Noticing that the robot is stuck."""

import math
from enum import Enum

from fleetfoot.geometry import wrapped
from fleetfoot.planning.goal import Pose2

LEAST_MOVE_M = 0.2
_STALL_S = 2.5
_RECOVERIES = 6
_VISIT_M = 0.5
_WANDERING_S = 30.0


class Advice(Enum):
    CARRY_ON = 0
    RECOVER = 1
    GIVE_UP = 2


class Progress:
    """Progress is new ground, or a lower cost-to-go than at any time since the last new ground."""

    SAVED: tuple[str, ...] = (
        "anchor",
        "moved_s",
        "stirred_s",
        "heading_rad",
        "gained_s",
        "least_m",
        "visited",
    )
    SAVED += ("recoveries", "nearest_m")

    def __init__(self, patience_s: float) -> None:
        self._patience_s = patience_s
        self.anchor: list[float] = []
        self.moved_s = self.stirred_s = self.gained_s = self.heading_rad = 0.0
        self.least_m = self.nearest_m = math.inf
        self.visited: dict[int, bool] = {}
        self.recoveries = 0

    def excuse(self, now_s: float) -> None:
        """Time spent held or waiting does not count against the robot."""
        self.moved_s = self.stirred_s = self.gained_s = now_s

    def bear_with(self, now_s: float) -> None:
        """Standing while others pass is not being stuck, though it cannot go on for ever."""
        self.moved_s = self.stirred_s = now_s

    def update(
        self, now_s: float, pose: Pose2, cost_m: float, distance_m: float, pace_mps: float
    ) -> Advice:
        """`pace_mps` is the speed allowed: a robot held to a crawl is given longer."""
        x_m, y_m, yaw_rad = pose
        if not self.anchor:
            self.excuse(now_s)
        if not self.anchor or math.dist(self.anchor, (x_m, y_m)) > LEAST_MOVE_M:
            self.anchor, self.moved_s, self.stirred_s = [x_m, y_m], now_s, now_s
        if abs(wrapped(yaw_rad - self.heading_rad)) > 0.6:
            self.heading_rad, self.stirred_s = yaw_rad, now_s
        place = hash((math.floor(x_m / _VISIT_M), math.floor(y_m / _VISIT_M)))
        if place not in self.visited or cost_m < self.least_m - LEAST_MOVE_M:
            self.visited[place], self.least_m, self.gained_s = True, cost_m, now_s
        if distance_m < self.nearest_m - 1.0:
            self.nearest_m, self.recoveries = distance_m, 0

        slack_s = LEAST_MOVE_M / max(pace_mps, 0.01)
        if (
            now_s - self.moved_s > self._patience_s + slack_s
            or now_s - self.gained_s > _WANDERING_S
        ):
            return Advice.GIVE_UP
        if now_s - self.stirred_s < _STALL_S + slack_s:
            return Advice.CARRY_ON
        self.stirred_s = now_s
        self.recoveries += 1
        return Advice.RECOVER if self.recoveries <= _RECOVERIES else Advice.GIVE_UP
