"""The live view. It is made on the planner's thread, and only while someone is looking."""

import asyncio
import logging
import math
import time
import zlib
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from fleetfoot.command import Command
from fleetfoot.link.view import Grid, Point, View
from fleetfoot.mapping.cells import GridView
from fleetfoot.navigator import Navigator

log = logging.getLogger(__name__)
PERIOD_S, MEMORY_PERIOD_S = 0.18, 2.0
LINGER_S = 3.0
_STALE_S = 1.0
_FIRST_WAIT_S = 0.4
_MOST_POINTS = 40


class Watch:
    def __init__(self, max_speed_mps: float) -> None:
        self._max_speed_mps = max_speed_mps
        self._view: View | None = None
        self._memory: tuple[float, Grid] | None = None
        self._wanted_s = self._memory_wanted_s = -math.inf
        self._failed = False

    async def look(self, memory: bool) -> View | None:
        """On the event loop. The first look waits a moment for the planner's next cycle."""
        self._wanted_s = asked_s = time.monotonic()
        if memory:
            self._memory_wanted_s = asked_s
        while True:
            view, now_s = self._view, time.monotonic()
            fresh = view is not None and now_s - view.clock_s < _STALE_S
            if view is not None and fresh and (view.memory or not memory):
                return view if memory else msgspec.structs.replace(view, memory=None)
            if now_s - asked_s > _FIRST_WAIT_S:
                return view if fresh else None
            await asyncio.sleep(0.02)

    def after_cycle(self, navigator: Navigator, command: Command) -> None:
        now_s = command.plan.start_s
        if now_s - self._wanted_s > LINGER_S or (
            self._view and now_s - self._view.clock_s < PERIOD_S
        ):
            return
        try:
            self._view = self._made(navigator, command, now_s)
        except Exception:  # Looking at a robot must never be what stops it.
            if not self._failed:
                log.exception("The live view failed")
            self._failed = True

    def _made(self, navigator: Navigator, command: Command, now_s: float) -> View:
        if now_s - self._memory_wanted_s > LINGER_S:
            self._memory = None
        elif self._memory is None or now_s - self._memory[0] > MEMORY_PERIOD_S:
            self._memory = now_s, _packed(navigator.memory)
        local, motion, problem = navigator.map, navigator.robot.motion, navigator.pilot.problem
        planning = problem is not None and command.state == "driving"
        speeds = (min(mps, self._max_speed_mps) for mps in (motion.forward_mps, motion.lateral_mps))
        return View(
            clock_s=now_s,
            map=_packed(local),
            memory=self._memory and self._memory[1],
            footprint=navigator.robot.descriptor.body.footprint,
            limits=(next(speeds), next(speeds), motion.yaw_rate_rps),
            plan=_thinned(command.plan.path_odom[:, :2]),
            route=_thinned(problem.path[:, :2] + local.origin_m) if problem and planning else (),
            movers=tuple(
                (x, y, vx, vy, radius) for x, y, vx, vy, radius in navigator.movers.tolist()
            ),
        )


def _packed(grid: GridView) -> Grid:
    rows, columns = grid.cells.shape
    return Grid(grid.origin_m, grid.cell_m, (rows, columns), zlib.compress(grid.cells.tobytes(), 1))


def _thinned(points: NDArray[np.floating[Any]]) -> tuple[Point, ...]:
    kept = np.linspace(0, len(points) - 1, min(len(points), _MOST_POINTS)).astype(int)
    return tuple((x, y) for x, y in points[kept].tolist())
