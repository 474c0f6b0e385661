"""An outside localiser: the true pose, noisy and late. Its site frame is the world's."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from fleetfoot.site.planar import Placement, compose, inverse
from fleetfoot_tools.sim.simulation import Simulation

NOISE = (0.03, 0.03, math.radians(1))
LATE_S = 0.2
_PERIOD_S = 0.1


class Located(NamedTuple):
    t_s: float
    """Of capture."""
    pose: Placement
    site_from_odom: Placement


class SimulatedLocaliser:
    def __init__(self, simulation: Simulation, seed: int = 0) -> None:
        self._simulation = simulation
        self._rng = np.random.default_rng(seed)
        self._due_s = 0.0
        self._in_transit: deque[Located] = deque()

    def poll(self) -> list[Located]:
        """What has arrived by the simulation's time."""
        sim = self._simulation
        if sim.t_s >= self._due_s - 1e-6:
            self._due_s = sim.t_s + _PERIOD_S
            x, y, yaw = self._rng.normal(sim.placement, NOISE).tolist()
            site_from_odom = compose((x, y, yaw), inverse(sim.to_odometry(sim.placement)))
            self._in_transit.append(Located(sim.t_s, (x, y, yaw), site_from_odom))
        arrived = []
        while self._in_transit and self._in_transit[0].t_s + LATE_S <= sim.t_s + 1e-6:
            arrived.append(self._in_transit.popleft())
        return arrived
